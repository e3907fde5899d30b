// Ops that treat an axis as a sequence: to reverse it, mask it, or take it apart.

#ifndef COTANGENT_OPS_ARRAYS_SEQUENCES_H_
#define COTANGENT_OPS_ARRAYS_SEQUENCES_H_

#include <cstdint>
#include <optional>
#include <source_location>
#include <vector>

#include "cotangent/graph/variable.h"

namespace cotangent {

// Reverses each of the axes.
SDVariable Reverse(const Input& x, Dims axes);

struct ReverseSequenceOptions {
  int64_t batch_axis = 0;
  int64_t sequence_axis = 1;
};

// Reverses the first `lengths[b]` steps of each sequence b, and leaves the rest in place. A length
// outside [0, steps] throws when the graph runs.
SDVariable ReverseSequence(const Input& x, const Input& lengths,
                           ReverseSequenceOptions options = {});

// result[..., t] = t < lengths[...], for t below `steps`: by default, the greatest length.
SDVariable SequenceMask(const Input& lengths, const std::optional<Dim>& steps = std::nullopt,
                        DataType dtype = DataType::kBool);

// The inverse of `Stack`. `count` is needed only if the size of the axis is not fixed.
std::vector<SDVariable> Unstack(const Input& x, int64_t axis = 0,
                                std::optional<int64_t> count = std::nullopt);

// One vector of all the elements of all the parts, each of which is read in that order.
SDVariable Ravel(const std::vector<SDVariable>& parts, Order order = Order::kC,
                 std::source_location location = std::source_location::current());

}  // namespace cotangent

#endif  // COTANGENT_OPS_ARRAYS_SEQUENCES_H_
