#include "cotangent/benchmarks/other_models.h"

#include "cotangent/cotangent.h"

namespace cotangent::benchmarks {
namespace {

using V = const SDVariable&;

SDVariable Silu(const Input& x) { return Swish(x); }

}  // namespace

SDVariable OddMlp(Layers& net, V x, V y) {
  return SoftmaxCrossEntropy(net.Stack(x, {517, 129, 37}, Silu), y);
}

SDVariable MobileNet(Layers& net, V x, V y) {
  SDVariable h = Relu6(net.ConvNorm(x, 24, 3, 1));
  for (const auto& [filters, stride] : {std::pair(48, 1), {96, 2}, {96, 1}, {160, 2}}) {
    const int64_t channels = h.dim(1).value();
    h = Relu6(net.ConvNorm(Relu6(net.ConvNorm(h, channels, 3, stride, channels)), filters, 1, 1));
  }
  return SoftmaxCrossEntropy(net.Dense(Mean(h, {2, 3}), 10), y);
}

SDVariable WaveNet(Layers& net, V x, V y) {
  constexpr int64_t kChannels = 44;
  SDVariable h = net.Conv(x, kChannels, 1);
  for (const int64_t dilation : {1, 2, 4, 8, 16}) {
    const std::vector<SDVariable> halves =
        Split(net.Conv(h, 2 * kChannels, 3, {.dilations = {dilation}, .pads = {dilation}}), 2, 1);
    h += net.Conv(Tanh(halves[0]) * Sigmoid(halves[1]), kChannels, 1);
  }
  return MeanSquaredError(net.Conv(h, 1, 1), y);
}

SDVariable UNet(Layers& net, V x, V y) {
  const auto activate = [&](V h) { return Silu(net.NormInGroups(h, 8)); };
  const auto conv = [&](V h, int64_t filters, int64_t stride) {
    return activate(net.Conv(h, filters, 3, {.strides = {stride}, .pads = {1}}));
  };
  const auto up = [&](V h, V skip) {
    const int64_t filters = skip.dim(1).value();
    return conv(Concat({activate(net.Upsample(h, filters)), skip}, 1), filters, 1);
  };
  const SDVariable large = conv(x, 24, 1);
  const SDVariable medium = conv(large, 40, 2);
  const SDVariable small = conv(medium, 72, 2);
  return MeanSquaredError(net.Conv(up(up(small, medium), large), 3, 3, {.pads = {1}}), y);
}

SDVariable BidirectionalGru(Layers& net, V x, V y) {
  constexpr int64_t kUnits = 100;
  std::vector<SDVariable> halves;
  for (const Direction direction : {Direction::kForward, Direction::kBackward}) {
    const GruWeights weights{net.Weight({x.dim(-1).value(), 3 * kUnits}, kUnits),
                             net.Weight({kUnits, 3 * kUnits}, kUnits),
                             net.Weight({3 * kUnits}, kUnits), net.Weight({3 * kUnits}, kUnits)};
    halves.push_back(
        Gru(x, weights, {}, {.direction = direction}, {.linear_before_reset = true}).outputs);
  }
  return SoftmaxCrossEntropy(net.Dense(Concat(halves, -1), 17), y);
}

}  // namespace cotangent::benchmarks
