// Distances between the sub-arrays that the given axes span. The two shapes broadcast first, so
// the distances of all pairs of rows are
//
//   EuclideanDistance(ExpandDims(a, {1}), b, -1);

#ifndef COTANGENT_OPS_REDUCTIONS_DISTANCES_H_
#define COTANGENT_OPS_REDUCTIONS_DISTANCES_H_

#include "cotangent/ops/reductions/reductions.h"

namespace cotangent {

// sqrt(sum((a - b)^2)). Where it is 0, so is its gradient.
SDVariable EuclideanDistance(const Input& a, const Input& b, const Axes& axes = {},
                             ReduceOptions options = {});
// sum |a - b|.
SDVariable ManhattanDistance(const Input& a, const Input& b, const Axes& axes = {},
                             ReduceOptions options = {});
// The int64 number of elements that differ, of any type.
SDVariable HammingDistance(const Input& a, const Input& b, const Axes& axes = {},
                           ReduceOptions options = {});
// 1 - sum(min(a, b)) / sum(max(a, b)), for values that are not negative. It is 0 if all are 0.
SDVariable JaccardDistance(const Input& a, const Input& b, const Axes& axes = {},
                           ReduceOptions options = {});

// sum(a b) / (|a| |b|). If either norm is 0, the similarity and its gradient are 0.
SDVariable CosineSimilarity(const Input& a, const Input& b, const Axes& axes = {},
                            ReduceOptions options = {});
// 1 less the similarity.
SDVariable CosineDistance(const Input& a, const Input& b, const Axes& axes = {},
                          ReduceOptions options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_REDUCTIONS_DISTANCES_H_
