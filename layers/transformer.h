// One block of a transformer, over x [..., tokens, features].

#ifndef COTANGENT_LAYERS_TRANSFORMER_H_
#define COTANGENT_LAYERS_TRANSFORMER_H_

#include <cstdint>
#include <optional>
#include <string>

#include "cotangent/layers/layer.h"
#include "cotangent/ops/nn/activations.h"

namespace cotangent::nn {

// Where a block normalises, around each of its parts f.
enum class NormPlacement : uint8_t {
  kPre,   // x + f(norm(x)). A stack of such blocks wants one more norm at its end.
  kPost,  // norm(x + f(x)).
};

struct TransformerBlockOptions {
  std::string name;
  // Lets token i see only the tokens up to i. It does not apply to a memory.
  bool causal = false;
  // The rate at which training drops attention weights, hidden units and the result of each part.
  double dropout = 0;
  NormPlacement norm = NormPlacement::kPre;
  // RMS norms in the place of layer norms.
  bool rms_norm = false;
  double epsilon = 1e-5;
  // Between the two dense layers.
  Layer activation = Gelu;
  // See `MultiHeadAttentionOptions`.
  std::optional<int64_t> key_heads;
  // Whether the projections and the layer norms have biases.
  bool bias = true;
  // Of all the matrices. By default they start as those of `MultiHeadAttention` and `Dense`.
  Initializer initializer;
};

// What an application may be given beside the tokens. The masks are as in `AttentionInputs`.
struct TransformerInputs {
  SDVariable mask;
  SDVariable key_mask;
  // An encoder's output, [..., keys, any features], which makes this a decoder's block.
  SDVariable memory;
  SDVariable memory_mask;
  SDVariable memory_key_mask;
};

// Self-attention; then attention to the memory, if there is one; then two dense layers with
// `hidden` units between them. Each part has a residual connection and a norm. Their scopes are
// "attention", "cross_attention" and "feed_forward", and the same with "_norm".
class TransformerBlock : public Layer {
 public:
  TransformerBlock(int64_t heads, int64_t hidden, const TransformerBlockOptions& options = {});

  // The result has the shape of x.
  SDVariable operator()(const Input& x, const TransformerInputs& inputs = {}) const;

 private:
  int64_t heads_;
  int64_t hidden_;
  TransformerBlockOptions options_;
};

}  // namespace cotangent::nn

#endif  // COTANGENT_LAYERS_TRANSFORMER_H_
