#include "cotangent/layers/attention.h"

#include "cotangent/core/message.h"
#include "cotangent/layers/parts.h"
#include "cotangent/ops/nn/attention.h"

namespace cotangent::nn {
namespace {

// PyTorch draws three square projections as one Xavier matrix of three times the width, which
// halves their variance.
constexpr VarianceScaling kPackedXavier = {0.5, VarianceScaling::Fan::kAverage, true};

int64_t HeadWidth(const Context& layer, const Input& x, int64_t heads,
                  std::optional<int64_t> given) {
  if (given) {
    RequireCount(layer, "the width of a head", *given);
    return *given;
  }
  const int64_t features = layer.Size(x, -1);
  if (features % heads != 0) {
    layer.Refuse(ErrorCode::kShapeMismatch,
                 Text(heads, " heads do not divide the ", features, " features: ", x, "."));
  }
  return features / heads;
}

}  // namespace

SDVariable BuildAttention(const Context& layer, const Input& x, int64_t heads,
                          const MultiHeadAttentionOptions& options, const AttentionInputs& inputs) {
  const int64_t key_heads = options.key_heads.value_or(heads);
  RequireCount(layer, "the number of heads", heads);
  RequireCount(layer, "the number of key heads", key_heads);
  if (heads % key_heads != 0) {
    layer.Refuse(ErrorCode::kInvalidArgument,
                 Text(key_heads, " key heads do not divide the ", heads, " heads."));
  }
  const SDVariable keys = inputs.memory.valid() ? inputs.memory : SDVariable(x);
  const SDVariable values = inputs.values.valid() ? inputs.values : keys;
  for (const SDVariable& source : {SDVariable(x), keys, values})
    RequireInput(layer, source, "[..., tokens, features]", 2);

  const int64_t features = layer.Size(x, -1);
  const int64_t key_features = layer.Size(keys, -1);
  const int64_t value_features = layer.Size(values, -1);
  const int64_t width = HeadWidth(layer, x, heads, options.head_width);
  const int64_t query_width = ElementCount({heads, width});
  const VarianceScaling usual =
      key_features == features && value_features == features ? kPackedXavier : kXavierUniform;

  AttentionProjections p;
  const auto make = [&](std::string_view name, const Shape& shape, const VarianceScaling& scheme,
                        SDVariable& weights, SDVariable& bias) {
    const Graph::NameScope scope(layer.graph(), name);
    weights = layer.Weight("weights", shape, options.initializer.Or(scheme));
    if (options.bias) bias = layer.Weight("bias", {shape[1]}, 0);
  };
  make("query", {features, query_width}, usual, p.query, p.query_bias);
  make("key", {key_features, key_heads * width}, usual, p.key, p.key_bias);
  make("value", {value_features, key_heads * width}, usual, p.value, p.value_bias);
  make("projection", {query_width, features}, kFanInUniform, p.output, p.output_bias);
  return cotangent::MultiHeadAttention(x, keys, values, p, heads,
                                       {.causal = options.causal,
                                        .mask = inputs.mask,
                                        .key_mask = inputs.key_mask,
                                        .dropout = options.dropout,
                                        .key_heads = key_heads})
      .output;
}

MultiHeadAttention::MultiHeadAttention(int64_t heads, const MultiHeadAttentionOptions& options)
    : Layer("attention", options.name,
            [=](const Context& layer, const Input& x) {
              return BuildAttention(layer, x, heads, options, {});
            }),
      heads_(heads),
      options_(options) {}

SDVariable MultiHeadAttention::operator()(const Input& x, const AttentionInputs& inputs) const {
  const auto body = [&](const Context& layer) {
    return std::vector{BuildAttention(layer, x, heads_, options_, inputs)};
  };
  return Apply(x, body).front();
}

}  // namespace cotangent::nn
