#include "cotangent/sparsity/traced.h"

#include <algorithm>
#include <utility>

#include "cotangent/compiler/op_layouts.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/storage/residency.h"

namespace cotangent::sparsity {

Traced Traced::Of(NDArray fixed) {
  fixed = Residency::Borrowed(fixed);
  std::vector<SetId> sets(fixed.size(), kIndependent);
  if (fixed.dtype() != DataType::kString) {
    const NDArray is_nonzero = fixed.Cast(DataType::kBool).Contiguous();
    std::copy_n(is_nonzero.data<bool>(), sets.size(), sets.begin());
  }
  return {std::move(sets), std::move(fixed)};
}

Shape TracedShape(const Dims& dims, const Binding& binding) {
  Shape shape;
  shape.reserve(dims.size());
  for (const Dim& dim : dims) {
    const Dim size = Substitute(dim, binding);
    shape.push_back(size.is_constant() ? std::max<int64_t>(size.value(), 0) : 1);
  }
  return shape;
}

std::vector<SetId> Fitted(IndexSets& sets, std::span<const SetId> from, const Shape& from_shape,
                          const Shape& to_shape) {
  const size_t rank = std::max(from_shape.size(), to_shape.size());
  const Shape source = Joined(Shape(rank - from_shape.size(), 1), from_shape);
  const Shape target = Joined(Shape(rank - to_shape.size(), 1), to_shape);
  if (source == target) return {from.begin(), from.end()};

  Shape kept = source;
  Shape merged = source;
  for (size_t axis = 0; axis < rank; ++axis)
    (source[axis] == target[axis] ? merged : kept)[axis] = 1;
  const Strides strides = Layout::Dense(source).strides;
  const std::vector<int64_t> within = OffsetsOf({merged, strides});
  std::vector<SetId> terms(within.size());
  std::vector<SetId> unions;
  for (const int64_t first : OffsetsOf({kept, strides})) {
    for (size_t i = 0; i < within.size(); ++i) terms[i] = from[first + within[i]];
    unions.push_back(sets.Union(terms));
  }
  std::vector<SetId> fitted;
  for (const int64_t offset : OffsetsOf(Layout::Dense(kept).BroadcastTo(target)))
    fitted.push_back(unions[offset]);
  return fitted;
}

}  // namespace cotangent::sparsity
