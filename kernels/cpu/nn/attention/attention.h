// Scaled dot-product attention and its gradient, in float or double. A thread takes a block of
// queries through the keys, one tile at a time, so memory is linear in the length. The gradient
// computes the weights again, and needs nothing from the forward pass.

#ifndef COTANGENT_KERNELS_CPU_NN_ATTENTION_ATTENTION_H_
#define COTANGENT_KERNELS_CPU_NN_ATTENTION_ATTENTION_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "cotangent/core/storage/layout.h"

namespace cotangent::cpu {

inline constexpr int kMostAttentionMasks = 2;

struct AttentionMask {
  Layout layout;  // [..., group, queries, keys], with any strides.
  bool is_bool;   // Otherwise it holds numbers to add to the scores.
};

// The leading axes count the heads of the keys. A `group` of query heads shares each of those. All
// arrays but the masks have a dense last axis.
struct AttentionProblem {
  Layout query;                      // [..., group, queries, width]
  Layout key;                        // [..., keys, width]
  Layout value;                      // [..., keys, value width]
  Layout output;                     // [..., group, queries, value width], or its cotangent.
  std::vector<AttentionMask> masks;  // They apply in order.

  double scale;
  // Query i sees no key past i + offset. From -queries to keys, which hides nothing.
  int64_t causal_offset;
  double hidden_score;  // What a bool mask puts in the place of a score that it hides.
  double dropout;       // The rate, below 1.

  // A query whose scores are all -infinity gives zeros, or else NaN. One with a NaN among its
  // weights gives NaN, or else zeros.
  bool blind_rows_are_zero;
  bool nan_rows_are_zero;

  int threads;  // The most that may run it.
};

template <typename T>
struct AttentionInputs {
  const T* query;
  const T* key;
  const T* value;
  std::array<const void*, kMostAttentionMasks> masks;
  // Dropout draws one word of this key's `RandomBits` for each weight, in C order. Null if nothing
  // is to be dropped.
  const uint64_t* random_key;
};

template <typename T>
int64_t AttentionScratchBytes(const AttentionProblem& problem);

template <typename T>
void Attention(const AttentionProblem& problem, const AttentionInputs<T>& inputs, T* output,
               void* scratch);

// One thing for the gradient of each input.
template <typename Item>
struct AttentionGradients {
  Item query;
  Item key;
  Item value;
  std::array<Item, kMostAttentionMasks> masks;
};

// The gradients that are wanted, with the axes of their inputs. A mask's is dense but for the axes
// along which the mask is broadcast, where its stride is 0.
using AttentionGradientLayouts = AttentionGradients<std::optional<Layout>>;

template <typename T>
int64_t AttentionGradientScratchBytes(const AttentionProblem& problem,
                                      const AttentionGradientLayouts& wanted);

template <typename T>
void AttentionGradient(const AttentionProblem& problem, const AttentionGradientLayouts& wanted,
                       const AttentionInputs<T>& inputs, const T* cotangent,
                       const AttentionGradients<T*>& gradients, void* scratch);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_ATTENTION_ATTENTION_H_
