// Where an array's extremes lie, and what a type's extremes are. NaN counts as an extreme.

#ifndef COTANGENT_OPS_REDUCTIONS_EXTREMES_H_
#define COTANGENT_OPS_REDUCTIONS_EXTREMES_H_

#include "cotangent/graph/graph.h"
#include "cotangent/ops/reductions/reductions.h"

namespace cotangent {

struct FlatArgOptions {
  bool keep_dims = false;
  // Of elements that tie, takes the last and not the first.
  bool last = false;
};

// The int64 position of the extreme of each sub-array that `axes` span, counted in C order.
SDVariable FlatArgMax(const Input& x, const Axes& axes = {}, FlatArgOptions options = {});
SDVariable FlatArgMin(const Input& x, const Axes& axes = {}, FlatArgOptions options = {});

// Bools in the shape of x: true at the first greatest element of each sub-array that `axes` span.
SDVariable IsMax(const Input& x, const Axes& axes = {});

// The least and the greatest finite value of a type, as a scalar.
SDVariable LowestValue(Graph& graph, DataType dtype);
SDVariable HighestValue(Graph& graph, DataType dtype);

}  // namespace cotangent

#endif  // COTANGENT_OPS_REDUCTIONS_EXTREMES_H_
