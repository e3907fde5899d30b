// What the ops that compute with positions share. Internal.

#ifndef COTANGENT_OPS_INDEXING_INDEX_RULES_H_
#define COTANGENT_OPS_INDEXING_INDEX_RULES_H_

#include <source_location>
#include <string_view>

#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {

// Runs `build`, whose nodes are credited to the caller's line and are added all or not at all.
template <typename Build>
auto AsOneOp(Ir& ir, std::source_location location, const Build& build) {
  const Ir::Transaction transaction(ir);
  const Ir::ScopedOrigin origin(ir, location);
  return build();
}

template <typename Build>
auto AsOneOp(const Input& x, const Build& build) {
  return AsOneOp(x.ir(), x.location(), build);
}

// The operand's variable, or its number as a scalar of that type.
SDVariable VariableOf(const Operand& operand, Ir& ir, DataType dtype);

// `shape` with `count` axes from `axis` on replaced.
Dims ReplaceAxes(Dims shape, int axis, int count, const Dims& replacement);
// `x` with `count` axes from `axis` on made into one.
SDVariable MergeAxes(const SDVariable& x, int axis, int count);
// A vector, as an array of that rank in which it lies along `axis`.
SDVariable LaidAlong(const SDVariable& vector, int axis, int rank);
// `count` positions of one axis, which must all exist. Unlike that of `Slice`, the result's size is
// `count` itself.
SDVariable Stretch(const SDVariable& x, int axis, const Dim& start, const Dim& count);
// Refuses `x` unless its axes from `axis` on start with those of `part`.
void RequireAxesOf(const SDVariable& part, const SDVariable& x, int axis, std::string_view role);

// A size that may be fed, in a form that `Reshape` cannot mistake for -1. Refuses a negative one.
Dim CheckedSize(const Dim& size, std::string_view what);
// An integer scalar as a size. Not for decompositions, which cannot call `AsDims`.
Dim LiftedSize(const SDVariable& count);
// One more than the greatest of some integers, and 0 if there are none. Lifted likewise.
Dim SizeToHold(const SDVariable& indices);

// The int64 vector 0, 1, ..., count - 1.
SDVariable Iota(Ir& ir, const Dim& count);
// Indices into an axis of that size, as int64 from its start. Computing them checks their range.
SDVariable AbsolutePositions(const SDVariable& indices, const Dim& size);
// For each element of an array of the shape `region`, the position in C order of the element of `x`
// that has the same index, except along `axis`, where `indices` gives it.
SDVariable FlatPositions(const SDVariable& x, const SDVariable& indices, int axis,
                         const Dims& region);
// The length of the index tuples that lie along the last axis of `tuples`.
int TupleLength(const SDVariable& x, const SDVariable& tuples, int64_t batch_axes);
// Each tuple as a position in the axes that it and the batch span, once these are merged.
SDVariable TuplePositions(const SDVariable& x, const SDVariable& tuples, int batch_axes);

// Moves the `count` axes from `from` on, so that they start at `to`.
SDVariable MovedAxes(const SDVariable& x, int from, int count, int to);
// For a gather or a scatter whose examples have indices of their own: their first operands end to
// end along the axis, and their indices into an axis of that size as indices into the result.
SDVariable JoinedTables(const BatchedNode& op, int axis);
SDVariable JoinedIndices(const BatchedNode& op, const Dim& size);

}  // namespace cotangent

#endif  // COTANGENT_OPS_INDEXING_INDEX_RULES_H_
