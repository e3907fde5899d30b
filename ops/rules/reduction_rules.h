// What the ops that reduce axes share. All of it also serves for axes that are fed. Internal.

#ifndef COTANGENT_OPS_RULES_REDUCTION_RULES_H_
#define COTANGENT_OPS_RULES_REDUCTION_RULES_H_

#include <vector>

#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {

inline constexpr ReduceOptions kKeepDims = {.keep_dims = true};

// "axes" and "keep_dims", then `more`.
std::vector<AttributeSpec> ReduceAttributes(std::vector<AttributeSpec> more = {});
const Dims& ReducedAxes(const NodeView& op);
ReduceOptions ReduceOptionsOf(const NodeView& op);

// Adds a node with those attributes. The axes are those of the inputs' broadcast shape.
Variables ApplyReduction(const OpDescriptor& op, std::initializer_list<Input> inputs,
                         const Axes& axes, ReduceOptions options, Attributes more = {});

// How many elements go into each result.
Dim ReducedCount(const SDVariable& x, const Dims& axes);
// The first element along `axes`, which keep size 1, as a constant. Statistics are taken of x less
// this pivot: then equal values are exactly 0, however large, and their mean has no rounding error.
SDVariable Pivot(const SDVariable& x, const Dims& axes);
// x less its mean along `axes`, by way of the pivot.
SDVariable Centred(const SDVariable& x, const Dims& axes);

// The axes that `axes` does not name, in order.
Dims OtherAxes(const Dims& axes, int rank);

// `x` with `axes` merged, in C order, into one last axis.
SDVariable AsRows(const SDVariable& x, const Dims& axes);
// `y`, which has one element for each result of the op, in the shape of those results.
SDVariable AsResult(const NodeView& op, const SDVariable& y);
// `x`, with one position of `fill` along those of `axes` that are empty, so that it has extremes.
SDVariable WithoutEmptyAxes(const SDVariable& x, const Dims& axes, double fill);

}  // namespace cotangent

#endif  // COTANGENT_OPS_RULES_REDUCTION_RULES_H_
