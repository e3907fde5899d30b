// Ops that group the sub-arrays of `data` by integer ids, whose shape is that of its leading axes.
// The ids need not be sorted, and one outside [0, count) throws when the graph runs.
//
// By default `count` is one more than the greatest id. A session then compiles a plan for each
// count that it meets.

#ifndef COTANGENT_OPS_INDEXING_SEGMENTS_H_
#define COTANGENT_OPS_INDEXING_SEGMENTS_H_

#include <cstdint>
#include <optional>
#include <source_location>
#include <vector>

#include "cotangent/graph/variable.h"

namespace cotangent {

// result[s, ...] reduces the data[i, ...] with ids[i] = s. An empty segment gives 0, or 1 for the
// product. Extremes treat NaN and ties as `Max` does.
SDVariable SegmentSum(const Input& data, const Input& ids, const std::optional<Dim>& count = {});
SDVariable SegmentProd(const Input& data, const Input& ids, const std::optional<Dim>& count = {});
SDVariable SegmentMax(const Input& data, const Input& ids, const std::optional<Dim>& count = {});
SDVariable SegmentMin(const Input& data, const Input& ids, const std::optional<Dim>& count = {});
// Of floats: the sum over the size of the segment, or over the square root of that.
SDVariable SegmentMean(const Input& data, const Input& ids, const std::optional<Dim>& count = {});
SDVariable SegmentSqrtN(const Input& data, const Input& ids, const std::optional<Dim>& count = {});

// Part s stacks the data[i, ...] with ids[i] = s, in their order. A session compiles a plan for
// each set of sizes that it meets.
std::vector<SDVariable> DynamicPartition(const Input& data, const Input& ids, int64_t count);

// Merges parts: result[ids[p][i], ...] = data[p][i, ...]. Where an id repeats the last one wins,
// and where one is missing there are zeros.
SDVariable DynamicStitch(const std::vector<SDVariable>& data, const std::vector<SDVariable>& ids,
                         const std::optional<Dim>& count = {},
                         std::source_location location = std::source_location::current());

struct ConfusionMatrixOptions {
  std::optional<Dim> classes;  // The count, as above.
  // What each example counts for, in the shape of the labels. The result takes its type.
  std::optional<SDVariable> weights;
};

// result[l, p] is the int64 number of examples with the label l and the prediction p.
SDVariable ConfusionMatrix(const Input& labels, const Input& predictions,
                           const ConfusionMatrixOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_INDEXING_SEGMENTS_H_
