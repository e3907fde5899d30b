#include "cotangent/layers/transformer.h"

#include "cotangent/layers/parts.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/random/dropout.h"

namespace cotangent::nn {
namespace {

// One application of a block.
struct Block {
  const Context& layer;
  int64_t heads;
  int64_t hidden;
  const TransformerBlockOptions& options;

  SDVariable Build(const Input& x, const TransformerInputs& inputs) const {
    RequireInput(layer, x, "[..., tokens, features]", 2);
    RequireCount(layer, "the number of hidden units", hidden);
    RequireFraction(layer, "the dropout", options.dropout);
    if (!inputs.memory.valid() && (inputs.memory_mask.valid() || inputs.memory_key_mask.valid()))
      layer.Refuse(ErrorCode::kInvalidArgument, "there is a mask for the memory, but no memory.");

    SDVariable result = Residual("attention", x, [&](const Input& h) {
      return Attend(h, options.causal, {.mask = inputs.mask, .key_mask = inputs.key_mask});
    });
    if (inputs.memory.valid()) {
      result = Residual("cross_attention", {result, x.location()}, [&](const Input& h) {
        return Attend(h, /*causal=*/false,
                      {.memory = inputs.memory,
                       .mask = inputs.memory_mask,
                       .key_mask = inputs.memory_key_mask});
      });
    }
    return Residual("feed_forward", {result, x.location()}, [&](const Input& h) {
      const SDVariable units = options.activation({Project("up", h, hidden), h.location()});
      return Project("down", {Drop(units), h.location()}, layer.Size(x, -1));
    });
  }

  SDVariable Residual(const std::string& name, const Input& x,
                      const std::function<SDVariable(const Input&)>& part) const {
    const auto added = [&](const SDVariable& input) {
      const Graph::NameScope scope(layer.graph(), name);
      return x + Drop(part({input, x.location()}));
    };
    if (options.norm == NormPlacement::kPre) return added(Normalize(name + "_norm", x));
    return Normalize(name + "_norm", {added(x), x.location()});
  }

  SDVariable Normalize(std::string_view name, const Input& x) const {
    const Graph::NameScope scope(layer.graph(), name);
    if (options.rms_norm) return BuildRmsNorm(layer, x, {.epsilon = options.epsilon});
    return BuildLayerNorm(layer, x, {.epsilon = options.epsilon, .bias = options.bias});
  }

  SDVariable Attend(const Input& x, bool causal, const AttentionInputs& inputs) const {
    return BuildAttention(layer, x, heads,
                          {.causal = causal,
                           .dropout = options.dropout,
                           .key_heads = options.key_heads,
                           .bias = options.bias,
                           .initializer = options.initializer},
                          inputs);
  }

  SDVariable Project(std::string_view name, const Input& x, int64_t units) const {
    const Graph::NameScope scope(layer.graph(), name);
    return BuildDense(layer, x, units, {.bias = options.bias, .initializer = options.initializer});
  }

  SDVariable Drop(const SDVariable& x) const {
    return options.dropout > 0 ? cotangent::Dropout(x, options.dropout) : x;
  }
};

}  // namespace

TransformerBlock::TransformerBlock(int64_t heads, int64_t hidden,
                                   const TransformerBlockOptions& options)
    : Layer("transformer_block", options.name,
            [=](const Context& layer, const Input& x) {
              return Block{layer, heads, hidden, options}.Build(x, {});
            }),
      heads_(heads),
      hidden_(hidden),
      options_(options) {}

SDVariable TransformerBlock::operator()(const Input& x, const TransformerInputs& inputs) const {
  const auto body = [&](const Context& layer) {
    return std::vector{Block{layer, heads_, hidden_, options_}.Build(x, inputs)};
  };
  return Apply(x, body).front();
}

}  // namespace cotangent::nn
