// What is known of an array while a pattern is being found. Internal.

#ifndef COTANGENT_SPARSITY_TRACED_H_
#define COTANGENT_SPARSITY_TRACED_H_

#include <optional>
#include <span>
#include <vector>

#include "cotangent/core/ndarray.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/variable.h"
#include "cotangent/sparsity/index_sets.h"

namespace cotangent::sparsity {

// The values that integers can have: each is its element of `first` plus k * `step`, for some k
// below `count`. An index into one row of a flattened batch is of that form, and so the rows stay
// apart.
struct Choices {
  NDArray first;
  int64_t step;
  int64_t count;
};

// An axis whose size is not known has one position here, which stands for all that it will have.
struct Traced {
  static Traced Of(NDArray fixed);

  void ForgetValues() {
    fixed.reset();
    choices.reset();
  }

  std::vector<SetId> sets;  // For each element, in C order.
  // The elements, if they follow from constants alone. That is how indices, masks and the counters
  // of loops are followed.
  std::optional<NDArray> fixed;
  std::optional<Choices> choices;  // For some int64 arrays that are not fixed.
};

// The sizes, with 1 for those that are not known.
Shape TracedShape(const Dims& dims, const Binding& binding = {});
inline Shape TracedShape(const SDVariable& x) { return TracedShape(x.shape()); }

// The sets of an array in another shape, with the last axes aligned. Along an axis whose size
// changes, each new position gets the union of all the old ones.
std::vector<SetId> Fitted(IndexSets& sets, std::span<const SetId> from, const Shape& from_shape,
                          const Shape& to_shape);

}  // namespace cotangent::sparsity

#endif  // COTANGENT_SPARSITY_TRACED_H_
