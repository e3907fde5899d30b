// Tables of learnt vectors, for tokens and for their positions.

#ifndef COTANGENT_LAYERS_EMBEDDING_H_
#define COTANGENT_LAYERS_EMBEDDING_H_

#include <cstdint>
#include <optional>
#include <string>

#include "cotangent/layers/layer.h"

namespace cotangent::nn {

struct EmbeddingOptions {
  std::string name;
  // That row starts as zeros, and gets no gradient from being looked up.
  std::optional<int64_t> padding_index;
  DataType dtype = DefaultFloatType();
  // By default the standard normal distribution.
  Initializer initializer;
};

// From integers [...] to their rows [..., width] of the table "weights" [count, width].
class Embedding : public Layer {
 public:
  Embedding(int64_t count, int64_t width, const EmbeddingOptions& options = {});
};

struct TiedDenseOptions {
  std::string name;
  // Whether it has a "bias" [count] of its own, which starts as zeros.
  bool bias = false;
};

// An output layer whose matrix is an embedding's table, transposed: from [..., width] to
// [..., count]. The embedding must be applied first.
class TiedDense : public Layer {
 public:
  explicit TiedDense(const Embedding& embedding, const TiedDenseOptions& options = {});
};

struct PositionEmbeddingOptions {
  std::string name;
  // By default the standard normal distribution.
  Initializer initializer;
};

// Adds row t of "weights" [max_length, features] to token t of x [..., tokens, features].
class PositionEmbedding : public Layer {
 public:
  explicit PositionEmbedding(int64_t max_length, const PositionEmbeddingOptions& options = {});
};

}  // namespace cotangent::nn

#endif  // COTANGENT_LAYERS_EMBEDDING_H_
