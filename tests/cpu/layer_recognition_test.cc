// Layers that a graph spells out in small ops become fused ops, and near misses do not.

#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <sstream>
#include <string>

#include "cotangent/autodiff/gradients.h"
#include "cotangent/core/compare.h"
#include "cotangent/executors/session.h"
#include "cotangent/graph/graph.h"
#include "cotangent/graph/ir.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/functions.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gathering.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/normalization.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/tests/support/kernels.h"
#include "cotangent/training/trainer.h"

namespace cotangent {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using V = const SDVariable&;

constexpr ReduceOptions kKeep = {.keep_dims = true};

// A layer on x, which is [batch, 4, 6, 8] with an open batch and depends on a weight.
class Example {
 public:
  using Layer = std::function<SDVariable(Example&, const SDVariable& x)>;

  explicit Example(const Layer& layer) {
    const SDVariable fed = graph_.Placeholder("x", DataType::kFloat64, {"batch", 4, 6, 8});
    y_ = layer(*this, fed + Weight({4, 6, 8}));
    loss_ = Sum(Square(y_ + 0.5));
  }

  SDVariable Weight(const Shape& shape) {
    const std::string name = "w" + std::to_string(weights_.size());
    return weights_.emplace_back(graph_.Variable(name, Random(shape)));
  }

  // What the compiler has after recognition.
  std::string Recognized() const {
    std::ostringstream log;
    Session(graph_, {.compiler_log = &log}).Eval(feeds_, y_);
    const std::string all = log.str();
    const size_t start = all.find("after recognize");
    return all.substr(start, all.find("after expand") - start);
  }

  std::vector<std::string> Kernels() const {
    return KernelsOf([&] { Session(graph_).Eval(feeds_, y_); });
  }

  // Holds the value, and the gradients by which a step of SGD moves the weights, to the reference.
  // Returns the step's kernels.
  std::vector<std::string> ExpectSameMeaning() {
    constexpr Tolerance kRounding = {1e-11, 1e-11};
    const Session reference(graph_, {.device = Device::kReference});
    EXPECT_EQ(
        DescribeDifference(Session(graph_).Eval(feeds_, y_), reference.Eval(feeds_, y_), kRounding),
        std::nullopt);
    Variables moved = Gradients(loss_, weights_);
    for (size_t i = 0; i < moved.size(); ++i) moved[i] = weights_[i] - moved[i];
    const std::vector<NDArray> expected = reference.Eval(feeds_, moved);
    Trainer trainer(graph_, loss_, Sgd{.learning_rate = 1});
    std::vector<std::string> kernels = KernelsOf([&] { trainer.Step(feeds_); });
    const std::vector<NDArray> actual = reference.Eval({}, weights_);
    for (size_t i = 0; i < actual.size(); ++i)
      EXPECT_EQ(DescribeDifference(actual[i], expected[i], kRounding), std::nullopt) << i;
    return kernels;
  }

 private:
  NDArray Random(const Shape& shape) {
    return NDArray::RandomNormal(shape, ++seed_).Cast(DataType::kFloat64);
  }

  uint64_t seed_ = 0;
  Graph graph_;
  Feeds feeds_ = {{"x", Random({3, 4, 6, 8})}};
  Variables weights_;
  SDVariable y_;
  SDVariable loss_;
};

using Layers = std::vector<Example::Layer>;

// Each layer runs on the kernel `op`, and its training step on `backward` too.
void ExpectKernels(const std::string& op, const std::string& backward, const Layers& layers) {
  for (size_t i = 0; i < layers.size(); ++i) {
    SCOPED_TRACE(i);
    Example example(layers[i]);
    EXPECT_THAT(example.Kernels(), Contains(op));
    EXPECT_THAT(example.ExpectSameMeaning(), Contains(backward).Times(op == backward ? 2 : 1));
  }
}

void ExpectLeftAlone(const std::string& op, const Layers& layers) {
  for (size_t i = 0; i < layers.size(); ++i) {
    SCOPED_TRACE(i);
    Example example(layers[i]);
    EXPECT_THAT(example.Recognized(), Not(HasSubstr(op)));
    example.ExpectSameMeaning();
  }
}

SDVariable Centred(V x, const Dims& axes) { return x - Mean(x, axes, kKeep); }

SDVariable SpelledLayerNorm(V x, const Dims& axes) {
  const SDVariable centred = Centred(x, axes);
  return centred / Sqrt(Mean(Pow(centred, 2), axes, kKeep) + 1e-3);
}

TEST(LayerRecognitionTest, RmsNorm) {
  ExpectKernels(
      "rms_norm", "rms_norm_grad",
      {[](Example&, V x) { return x * Rsqrt(Mean(Square(x), -1, kKeep) + 0.1); },
       [](Example&, V x) { return (1 / Sqrt(0.1 + Mean(x * x, {2, 3}, kKeep))) * x; },
       [](Example&, V x) { return x * Reciprocal(Sqrt(Mean(Pow(x, 2), 1, kKeep))); },
       [](Example& e, V x) { return e.Weight({8}) * (x / Sqrt(Mean(x * x, 3, kKeep) + 0.1)); },
       // A centring along another axis is not part of the norm.
       [](Example&, V x) {
         const SDVariable centred = Centred(x, {2});
         return centred * Pow(Mean(Square(centred), 3, kKeep) + 0.1, -0.5);
       }});
}

TEST(LayerRecognitionTest, LayerNorm) {
  ExpectKernels(
      "layer_norm", "layer_norm_grad",
      {[](Example& e, V x) { return SpelledLayerNorm(x, {-1}) * e.Weight({8}) + e.Weight({8}); },
       [](Example& e, V x) { return SpelledLayerNorm(x, {1}) * e.Weight({4, 1, 1}); },
       // The weights have the right number of elements, but lie along other axes.
       [](Example& e, V x) { return SpelledLayerNorm(x, {3}) * e.Weight({8, 1, 1, 1, 1}); },
       [](Example& e, V x) { return SpelledLayerNorm(x, {3, 2}) + e.Weight({8}); },
       [](Example&, V x) {
         const SDVariable mean = Mean(x, -1, kKeep);
         return (x - mean) / Sqrt(Mean(Square(x - mean), -1, kKeep) + 0.1);
       },
       [](Example&, V x) {
         return Centred(x, {3}) * Rsqrt(Variance(x, 3, {.keep_dims = true, .correction = 0}) + 0.1);
       }});
}

TEST(LayerRecognitionTest, TheScaleAndTheBiasJoinTheNorm) {
  const Example example([](Example& e, V x) {
    return e.Weight({6, 8}) + e.Weight({1, 6, 8}) * SpelledLayerNorm(x, {2, 3});
  });
  EXPECT_THAT(example.Kernels(), ElementsAre("add", "layer_norm"));
}

TEST(LayerRecognitionTest, NearMissesOfNorms) {
  const auto mean_square = [](V x) { return Mean(Square(x), -1, kKeep); };
  ExpectLeftAlone(
      "_norm",
      {[=](Example&, V x) { return x / (Sqrt(mean_square(x)) + 0.1); },
       [=](Example&, V x) { return x * Rsqrt(mean_square(2 * x) + 0.1); },
       [=](Example&, V x) { return x * Rsqrt(mean_square(x) + -1e-3); },
       [=](Example& e, V x) { return x * Rsqrt(mean_square(x) + Square(e.Weight({}))); },
       [](Example&, V x) { return x * Rsqrt(Mean(Pow(x, 4), -1, kKeep) + 0.1); },
       [](Example&, V x) { return Centred(x, {3}) * Rsqrt(Variance(x, 3, {.keep_dims = true})); },
       // The mean has another user.
       [=](Example&, V x) {
         const SDVariable mean = mean_square(x);
         return x * Rsqrt(mean + 0.1) + mean;
       }});
}

TEST(LayerRecognitionTest, GroupNormAsPyTorchExportsIt) {
  const auto exported = [](Example& e, V x, int64_t groups) {
    const SDVariable grouped = Reshape(x, {x.dim(0), groups, 192 / groups});
    const SDVariable ones = OnesLike(Sum(grouped, {0, 2}));
    const SDVariable y = Reshape(InstanceNorm(grouped, ones, ZerosLike(ones)), x.shape());
    return y * e.Weight({4, 1, 1}) + e.Weight({4, 1, 1});
  };
  ExpectKernels("group_norm", "group_norm_grad",
                {[=](Example& e, V x) { return exported(e, x, 2); }});
  // These groups cut through channels.
  ExpectLeftAlone("group_norm", {[=](Example& e, V x) { return exported(e, x, 3); }});
}

TEST(LayerRecognitionTest, GeluAndSilu) {
  constexpr double kRoot = 0.7978845608;
  for (const Example::Layer& layer : Layers{
           [](Example&, V x) { return x * (Erf(x / std::numbers::sqrt2) + 1) * 0.5; },
           [](Example&, V x) { return x * (0.5 * (1 + Erf(x * 0.70711))); },
           [](Example&, V x) { return 0.5 * x * (1 + Tanh(kRoot * (x + 0.044715 * Pow(x, 3)))); },
           [](Example&, V x) { return x / 2 * (1 + Tanh(x * kRoot * (1 + 0.044715 * x * x))); },
           [](Example&, V x) { return Sigmoid(x) * x; },
           [](Example&, V x) { return x * Sigmoid(1.702 * x); }}) {
    Example example(layer);
    EXPECT_THAT(example.Recognized(), HasSubstr("self_gated"));
    example.ExpectSameMeaning();
  }
  ExpectLeftAlone("self_gated", {[](Example&, V x) { return x * (Erf(x) + 1) * 0.4; },
                                 [](Example&, V x) { return x * (Erf(x) + 2) * 0.5; },
                                 [](Example&, V x) { return x * Sigmoid(x + 1); },
                                 [](Example&, V x) { return x * Sigmoid(x + x * x); },
                                 [](Example&, V x) { return x * Sigmoid(Pow(x, 5)); },
                                 [](Example& e, V x) { return x * Sigmoid(x * e.Weight({})); }});
}

TEST(LayerRecognitionTest, ASpelledOutGateKeepsItsValuesAtInfinity) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  Graph graph;
  const SDVariable x =
      graph.Variable("x", NDArray::From<float>({3}, {-kInfinity, kInfinity, 1e30}));
  const NDArray expected = NDArray::From<float>({3}, {std::nanf(""), kInfinity, 1e30});
  for (const SDVariable& y : {x * Sigmoid(x), 0.5 * x * (1 + Tanh(x + 0.04 * Pow(x, 3)))})
    EXPECT_TRUE(AllClose(Session(graph).Eval({}, y), expected));
}

SDVariable Half(V x, int64_t k) { return Slice(x, -1, {.start = 4 * k, .stop = 4 * k + 4}); }
SDVariable EveryOther(V x, int64_t k) { return Slice(x, -1, {.start = k, .step = 2}); }
SDVariable Interleaved(V a, V b) { return Reshape(Stack({a, b}, -1), {a.dim(0), 4, 6, 8}); }

SDVariable WithTurned(Example& e, V x, V turned) {
  return x * e.Weight({6, 8}) + e.Weight({1, 6, 8}) * turned;
}

Variables Rotated(Example& e, V a, V b) {
  const SDVariable cos = e.Weight({6, 4});
  const SDVariable sin = e.Weight({6, 4});
  return {cos * a - b * sin, b * cos + sin * a};
}

TEST(LayerRecognitionTest, RotaryEmbeddings) {
  ExpectKernels(
      "rotary_embedding", "rotary_embedding",
      {[](Example& e, V x) { return WithTurned(e, x, Concat({-Half(x, 1), Half(x, 0)}, 3)); },
       [](Example& e, V x) {
         const Variables halves = Split(x, 2, -1);
         return WithTurned(e, x, Concat({-halves[1], halves[0]}, -1));
       },
       [](Example& e, V x) {
         return WithTurned(e, x, Interleaved(-EveryOther(x, 1), EveryOther(x, 0)));
       },
       [](Example& e, V x) { return Concat(Rotated(e, Half(x, 0), Half(x, 1)), -1); },
       [](Example& e, V x) {
         const SDVariable pairs = Reshape(x, {x.dim(0), 4, 6, 4, 2});
         const Variables y = Rotated(e, At(pairs, 0, -1), At(pairs, 1, -1));
         return Interleaved(y[0], y[1]);
       }});
}

TEST(LayerRecognitionTest, NearMissesOfRotaryEmbeddings) {
  ExpectLeftAlone(
      "rotary_embedding",
      {[](Example& e, V x) { return WithTurned(e, x, Concat({-Half(x, 0), Half(x, 1)}, -1)); },
       [](Example& e, V x) { return WithTurned(e, 2 * x, Concat({-Half(x, 1), Half(x, 0)}, -1)); },
       [](Example& e, V x) { return WithTurned(e, x, Interleaved(-Half(x, 1), Half(x, 0))); },
       [](Example& e, V x) {
         return WithTurned(e, x, Reshape(Concat({-Half(x, 1), Half(x, 0)}, 2), x.shape()));
       },
       [](Example& e, V x) { return Concat(Rotated(e, EveryOther(x, 0), EveryOther(x, 1)), -1); },
       [](Example& e, V x) { return Concat(Rotated(e, Half(x, 0), Half(2 * x, 1)), -1); }});
}

TEST(LayerRecognitionTest, ALogProbabilityOfEachExampleIsACrossEntropy) {
  const auto taken = [](V x, int64_t softmax_axis) {
    const SDVariable from_the_end = ArgMax(x, 1, kKeep) - 4;
    return TakeAlongAxis(LogSoftmax(x, softmax_axis), from_the_end, 1);
  };
  ExpectKernels("softmax_cross_entropy", "softmax_cross_entropy_grad",
                {[=](Example&, V x) { return taken(x, 1); }});
  ExpectLeftAlone("softmax_cross_entropy", {[=](Example&, V x) { return taken(x, 2); }});
}

}  // namespace
}  // namespace cotangent
