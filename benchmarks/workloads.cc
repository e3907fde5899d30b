#include "cotangent/benchmarks/workloads.h"

#include <algorithm>
#include <array>

#include "cotangent/benchmarks/other_models.h"
#include "cotangent/cotangent.h"

namespace cotangent::benchmarks {
namespace {

using V = const SDVariable&;

SDVariable TinyMlp(V x, V y) {
  const nn::Sequential net{nn::Dense(64), Tanh, nn::Dense(64), Tanh, nn::Dense(1)};
  return MeanSquaredError(net(x), y);
}

SDVariable Mlp(V x, V y) {
  const nn::Sequential net{nn::Dense(512), Relu, nn::Dense(256), Relu, nn::Dense(10)};
  return SoftmaxCrossEntropy(net(x), y);
}

SDVariable LeNet(V x, V y) {
  const nn::Sequential net{
      nn::Conv(20, 5), Relu,           nn::MaxPool(2), nn::Conv(50, 5), Relu, nn::MaxPool(2),
      nn::Flatten(),   nn::Dense(500), Relu,           nn::Dense(10)};
  return SoftmaxCrossEntropy(net(x), y);
}

SDVariable ResNet20(V x, V y) {
  SDVariable h = Relu(ConvNorm(16, 3, 1)(x));
  for (const int64_t filters : {16, 16, 16, 32, 32, 32, 64, 64, 64}) {
    const int64_t stride = h.dim(1) == filters ? 1 : 2;
    const SDVariable body = ConvNorm(filters, 3, 1)(Relu(ConvNorm(filters, 3, stride)(h)));
    h = Relu(body + (stride == 1 ? h : ConvNorm(filters, 1, stride)(h)));
  }
  return SoftmaxCrossEntropy(nn::Dense(10)(Mean(h, {2, 3})), y);
}

SDVariable Recurrent(V x, V y) {
  const nn::Sequential net{
      nn::Lstm(256, {.layout = SequenceLayout::kStepsFirst, .last_only = true}), nn::Dense(10)};
  return SoftmaxCrossEntropy(net(x), y);
}

// The peers project the queries, keys and values with one matrix, where `nn::TransformerBlock` has
// three, so the blocks are spelt out.
SDVariable Transformer(V x, V y) {
  constexpr int64_t kWords = 1000;
  constexpr int64_t kWidth = 256;
  constexpr int64_t kHeads = 4;
  const nn::Custom embed("input", [](const nn::Context& layer, V tokens) {
    const SDVariable positions =
        layer.Weight("positions", {layer.Size(tokens, 1), kWidth}, NDArray::Normal{0, 1});
    return nn::Embedding(kWords, kWidth)(tokens) + positions;
  });
  SDVariable h = embed(x);
  for (int block = 0; block < 4; ++block) {
    std::vector<SDVariable> qkv = Split(nn::Dense(3 * kWidth)(nn::LayerNorm()(h)), 3, -1);
    for (SDVariable& part : qkv)
      part = SwapAxes(Reshape(part, {x.dim(0), x.dim(1), kHeads, -1}), 1, 2);
    const SDVariable mixed = Attention(qkv[0], qkv[1], qkv[2], {.causal = true});
    h += nn::Dense(kWidth)(Reshape(SwapAxes(mixed, 1, 2), h.shape()));
    h += nn::Sequential{nn::LayerNorm(), nn::Dense(4 * kWidth), Gelu, nn::Dense(kWidth)}(h);
  }
  return SoftmaxCrossEntropy(nn::Dense(kWords)(nn::LayerNorm()(h)), y);
}

// The residual of Burgers' equation, u_t + u u_x = 0.01 u_xx.
SDVariable Pinn(V x, V t) {
  const nn::Sequential net{nn::Dense(64), Tanh, nn::Dense(64), Tanh,
                           nn::Dense(64), Tanh, nn::Dense(1)};
  const SDVariable u = net(Concat({x, t}, 1));
  const std::vector<SDVariable> du = Gradients(u, {x, t});
  return Mean(Square(du[1] + u * du[0] - 0.01 * Gradient(du[0], x)));
}

constexpr int64_t kBatch = -1;

struct InputSpec {
  Shape shape;
  int64_t classes = 0;  // If 0, normal floats.
};

struct Spec {
  std::string_view name;
  SDVariable (*loss)(V x, V y);
  int64_t batch_size;
  InputSpec x;
  InputSpec y;
};

constexpr size_t kMainWorkloads = 7;
const std::array<Spec, kMainWorkloads + 5> kSpecs = {{
    {"tiny_mlp", TinyMlp, 32, {{kBatch, 16}}, {{kBatch, 1}}},
    {"mlp", Mlp, 128, {{kBatch, 784}}, {{kBatch}, 10}},
    {"lenet", LeNet, 64, {{kBatch, 1, 28, 28}}, {{kBatch}, 10}},
    {"resnet20", ResNet20, 32, {{kBatch, 3, 32, 32}}, {{kBatch}, 10}},
    {"lstm", Recurrent, 32, {{64, kBatch, 64}}, {{kBatch}, 10}},
    {"transformer", Transformer, 8, {{kBatch, 128}, 1000}, {{kBatch, 128}, 1000}},
    {"pinn", Pinn, 1024, {{kBatch, 1}}, {{kBatch, 1}}},
    {"odd_mlp", OddMlp, 100, {{kBatch, 333}}, {{kBatch}, 37}},
    {"mobilenet", MobileNet, 16, {{kBatch, 3, 32, 32}}, {{kBatch}, 10}},
    {"wavenet", WaveNet, 8, {{kBatch, 1, 500}}, {{kBatch, 1, 500}}},
    {"unet", UNet, 6, {{kBatch, 3, 40, 40}}, {{kBatch, 3, 40, 40}}},
    {"bigru", BidirectionalGru, 24, {{50, kBatch, 40}}, {{50, kBatch}, 17}},
}};

SDVariable AddInput(Workload& workload, const std::string& name, InputSpec spec,
                    int64_t batch_size) {
  Dims dims = ToDims(spec.shape);
  std::ranges::replace(dims, Dim(kBatch), Dim("batch"));
  std::ranges::replace(spec.shape, kBatch, batch_size);
  const uint64_t seed = 1000 + workload.batch.size();
  const NDArray& feed = workload.batch[name] =
      spec.classes == 0
          ? NDArray::RandomNormal(spec.shape, seed)
          : NDArray::RandomUniform(spec.shape, seed, {0, static_cast<double>(spec.classes)},
                                   DataType::kInt64);
  return workload.graph.Placeholder(name, feed.dtype(), dims);
}

}  // namespace

std::vector<std::string> WorkloadNames() {
  std::vector<std::string> names = AllWorkloadNames();
  names.resize(kMainWorkloads);
  return names;
}

std::vector<std::string> AllWorkloadNames() {
  std::vector<std::string> names;
  names.reserve(kSpecs.size());
  for (const Spec& spec : kSpecs) names.emplace_back(spec.name);
  return names;
}

Workload MakeWorkload(std::string_view name, int64_t batch_size) {
  const auto* const spec = std::ranges::find(kSpecs, name, &Spec::name);
  if (spec == kSpecs.end())
    throw Error(ErrorCode::kNotFound, "there is no workload named " + std::string(name) + ".");
  if (batch_size == 0) batch_size = spec->batch_size;
  Workload workload;
  const SDVariable x = AddInput(workload, "x", spec->x, batch_size);
  const SDVariable y = AddInput(workload, "y", spec->y, batch_size);
  workload.loss = spec->loss(x, y).Rename("loss");
  return workload;
}

}  // namespace cotangent::benchmarks
