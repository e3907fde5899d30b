#ifndef COTANGENT_OPS_NN_ATTENTION_H_
#define COTANGENT_OPS_NN_ATTENTION_H_

#include <cstdint>
#include <optional>

#include "cotangent/graph/variable.h"

namespace cotangent {

struct AttentionOptions {
  // Lets query i see only the keys up to i.
  bool causal = false;
  // Positive. By default 1 / sqrt(width).
  std::optional<double> scale;
  // If given, broadcasts to [..., queries, keys]: bools that say which keys a query sees, or
  // floats to add to the scores.
  SDVariable mask;
};

// softmax(scale * query key^T) value, for query [..., queries, width], key [..., keys, width] and
// value [..., keys, value width], with the same leading axes. A query that sees no key gives zeros,
// and has a zero gradient.
SDVariable Attention(const Input& query, const Input& key, const Input& value,
                     const AttentionOptions& options = {});

// The softmax alone, [..., queries, keys]: how much of each value a query takes.
SDVariable AttentionWeights(const Input& query, const Input& key,
                            const AttentionOptions& options = {});

// Each is [inputs, outputs], as for `Linear`. The heads lie side by side.
struct AttentionProjections {
  SDVariable query;   // [query features, heads * width]
  SDVariable key;     // [key features, heads * width]
  SDVariable value;   // [value features, heads * value width]
  SDVariable output;  // [heads * value width, outputs]
  // Optional.
  SDVariable query_bias;
  SDVariable key_bias;
  SDVariable value_bias;
  SDVariable output_bias;
};

// See `AttentionOptions` for the first three. Here the mask's axes are [..., heads, queries, keys].
struct MultiHeadAttentionOptions {
  bool causal = false;
  std::optional<double> scale;
  SDVariable mask;
  // If given, [..., keys]: the keys where it is 0 are padding, which no query sees.
  SDVariable key_mask;
};

struct MultiHeadAttentionResult {
  SDVariable output;   // [..., queries, outputs]
  SDVariable weights;  // [..., heads, queries, keys]. A run that does not need them skips them.
};

// Projects the three inputs, which are [..., tokens, features], attends with each head, and
// projects the joined results.
MultiHeadAttentionResult MultiHeadAttention(const Input& query, const Input& key,
                                            const Input& value,
                                            const AttentionProjections& projections, int64_t heads,
                                            const MultiHeadAttentionOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_ATTENTION_H_
