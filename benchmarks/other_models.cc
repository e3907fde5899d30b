#include "cotangent/benchmarks/other_models.h"

#include "cotangent/cotangent.h"

namespace cotangent::benchmarks {
namespace {

using V = const SDVariable&;

SDVariable Silu(const Input& x) { return Swish(x); }

}  // namespace

nn::Layer ConvNorm(int64_t filters, int64_t size, int64_t stride, int64_t groups) {
  const nn::ConvOptions options = {
      .strides = {stride}, .pads = {size / 2}, .groups = groups, .bias = false};
  return nn::Sequential{nn::Conv(filters, size, options), nn::BatchNorm()};
}

SDVariable OddMlp(V x, V y) {
  const nn::Sequential net{nn::Dense(517), Silu, nn::Dense(129), Silu, nn::Dense(37)};
  return SoftmaxCrossEntropy(net(x), y);
}

SDVariable MobileNet(V x, V y) {
  SDVariable h = Relu6(ConvNorm(24, 3, 1)(x));
  for (const auto& [filters, stride] : {std::pair(48, 1), {96, 2}, {96, 1}, {160, 2}}) {
    const int64_t channels = h.dim(1).value();
    h = Relu6(ConvNorm(filters, 1, 1)(Relu6(ConvNorm(channels, 3, stride, channels)(h))));
  }
  return SoftmaxCrossEntropy(nn::Dense(10)(Mean(h, {2, 3})), y);
}

SDVariable WaveNet(V x, V y) {
  constexpr int64_t kChannels = 44;
  SDVariable h = nn::Conv(kChannels, 1)(x);
  for (const int64_t dilation : {1, 2, 4, 8, 16}) {
    const nn::Conv wide(2 * kChannels, 3, {.dilations = {dilation}, .pads = {dilation}});
    const std::vector<SDVariable> halves = Split(wide(h), 2, 1);
    h += nn::Conv(kChannels, 1)(Tanh(halves[0]) * Sigmoid(halves[1]));
  }
  return MeanSquaredError(nn::Conv(1, 1)(h), y);
}

SDVariable UNet(V x, V y) {
  const auto activate = [](V h) { return Silu(nn::GroupNorm(8)(h)); };
  const auto conv = [&](V h, int64_t filters, int64_t stride) {
    return activate(nn::Conv(filters, 3, {.strides = {stride}, .pads = {1}})(h));
  };
  const auto up = [&](V h, V skip) {
    const int64_t filters = skip.dim(1).value();
    const nn::ConvTranspose enlarge(filters, 4, {.strides = {2}, .pads = {1}});
    return conv(Concat({activate(enlarge(h)), skip}, 1), filters, 1);
  };
  const SDVariable large = conv(x, 24, 1);
  const SDVariable medium = conv(large, 40, 2);
  const SDVariable small = conv(medium, 72, 2);
  return MeanSquaredError(nn::Conv(3, 3, {.pads = {1}})(up(up(small, medium), large)), y);
}

SDVariable BidirectionalGru(V x, V y) {
  const nn::Sequential net{
      nn::Gru(100, {.bidirectional = true, .layout = SequenceLayout::kStepsFirst}), nn::Dense(17)};
  return SoftmaxCrossEntropy(net(x), y);
}

}  // namespace cotangent::benchmarks
