#ifndef COTANGENT_OPS_NN_ATTENTION_H_
#define COTANGENT_OPS_NN_ATTENTION_H_

#include <cstdint>
#include <optional>

#include "cotangent/graph/variable.h"

namespace cotangent {

struct AttentionOptions {
  // Lets query i see only the keys up to i + `causal_offset`.
  bool causal = false;
  // Positive. By default 1 / sqrt(width).
  std::optional<double> scale;
  // If given, broadcasts to [..., queries, keys]: bools that say which keys a query sees, or
  // floats to add to the scores.
  SDVariable mask;
  // With a cache, the number of keys that come before the first query's own: usually
  // `key.dim(-2) - query.dim(-2)`. It may be symbolic or negative, and needs `causal`.
  Dim causal_offset;
  // In training, zeroes each weight with this probability, which is below 1, and divides the others
  // by 1 - dropout.
  double dropout = 0;
  // A bool scalar that says whether to drop. By default `IsTraining`.
  SDVariable training;
};

// softmax(scale * query key^T) value, for query [..., queries, width], key [..., keys, width] and
// value [..., keys, value width], with the same leading axes. A query that sees no key gives zeros,
// and has a zero gradient.
//
// The axis before the tokens counts the heads. The key and the value may have fewer than the query,
// if their number divides the query's: each then serves a group of consecutive query heads.
SDVariable Attention(const Input& query, const Input& key, const Input& value,
                     const AttentionOptions& options = {});

// The softmax alone, [..., queries, keys]: how much of each value a query takes.
SDVariable AttentionWeights(const Input& query, const Input& key,
                            const AttentionOptions& options = {});

// Each is [inputs, outputs], as for `Linear`. The heads lie side by side.
struct AttentionProjections {
  SDVariable query;   // [query features, heads * width]
  SDVariable key;     // [key features, key heads * width]
  SDVariable value;   // [value features, key heads * value width]
  SDVariable output;  // [heads * value width, outputs]
  // Optional.
  SDVariable query_bias;
  SDVariable key_bias;
  SDVariable value_bias;
  SDVariable output_bias;
};

// See `AttentionOptions` for those that it shares. Here the mask's axes are [..., heads, queries,
// keys].
struct MultiHeadAttentionOptions {
  bool causal = false;
  std::optional<double> scale;
  SDVariable mask;
  // If given, [..., keys]: the keys where it is 0 are padding, which no query sees.
  SDVariable key_mask;
  Dim causal_offset;
  double dropout = 0;
  SDVariable training;
  // The heads of the keys and the values, a divisor of `heads`. By default there are as many.
  std::optional<int64_t> key_heads;
};

struct MultiHeadAttentionResult {
  SDVariable output;   // [..., queries, outputs]
  SDVariable weights;  // [..., heads, queries, keys], after dropout. Computed only if needed.
};

// Projects the three inputs, which are [..., tokens, features], attends with each head, and
// projects the joined results.
MultiHeadAttentionResult MultiHeadAttention(const Input& query, const Input& key,
                                            const Input& value,
                                            const AttentionProjections& projections, int64_t heads,
                                            const MultiHeadAttentionOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_ATTENTION_H_
