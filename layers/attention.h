// Attention with its projections, over x [..., tokens, features].

#ifndef COTANGENT_LAYERS_ATTENTION_H_
#define COTANGENT_LAYERS_ATTENTION_H_

#include <cstdint>
#include <optional>
#include <string>

#include "cotangent/layers/layer.h"

namespace cotangent::nn {

struct MultiHeadAttentionOptions {
  std::string name;
  // Lets token i see only the keys up to i.
  bool causal = false;
  // The rate at which training drops the attention weights.
  double dropout = 0;
  // The heads of the keys and the values, a divisor of `heads`. By default there are as many.
  std::optional<int64_t> key_heads;
  // The width of each head. By default features / heads.
  std::optional<int64_t> head_width;
  // Whether each projection has a bias, which starts as zeros.
  bool bias = true;
  // Of all four matrices. By default they start as those of PyTorch's MultiheadAttention.
  Initializer initializer;
};

// What an application may be given beside the queries.
struct AttentionInputs {
  // What the keys are projected from, [..., keys, any features]. By default x itself.
  SDVariable memory;
  // What the values are projected from. By default the same as the keys.
  SDVariable values;
  // Broadcasts to [..., heads, queries, keys]: bools that say which keys a query sees, or floats to
  // add to the scores.
  SDVariable mask;
  // [..., keys]: the keys where it is 0 are padding, which no query sees.
  SDVariable key_mask;
};

// The result has the shape of x. The scopes "query", "key", "value" and "projection" each hold
// "weights" [inputs, outputs] and a "bias".
class MultiHeadAttention : public Layer {
 public:
  explicit MultiHeadAttention(int64_t heads, const MultiHeadAttentionOptions& options = {});

  // Self-attention or, with a `memory`, cross-attention.
  SDVariable operator()(const Input& x, const AttentionInputs& inputs = {}) const;

 private:
  int64_t heads_;
  MultiHeadAttentionOptions options_;
};

}  // namespace cotangent::nn

#endif  // COTANGENT_LAYERS_ATTENTION_H_
