// Ops that take or find positions.

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/image/boxes.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/gathering.h"
#include "cotangent/ops/indexing/scattering.h"
#include "cotangent/ops/indexing/searching.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/converters.h"

namespace cotangent::onnx {
namespace {

constexpr DataType kIndex = DataType::kInt64;

// Asking a shape for an axis that it lacks fails at once, which rules that rank out.
SDVariable Gathered(const Op& op) {
  const SDVariable y = Gather(op[0], op[1], op.Int("axis"));
  const std::optional<NDArray> indices = op.folder.ArrayOf(op[1]);
  if (!indices || !op.folder.ElementsOf(op[0])) return y;
  const int64_t size = op[0].dim(op.Int("axis")).value();
  for (const int64_t index : indices->ToVector<int64_t>()) {
    if (index >= -size && index < size) continue;
    Fail(ErrorCode::kOutOfRange, "the index ", index, " is out of range, since ", op[0], ".");
  }
  return y;
}

ScatterMode ModeOf(const Op& op) {
  return op.Choice<ScatterMode>("reduction", {{"none", ScatterMode::kUpdate},
                                              {"add", ScatterMode::kAdd},
                                              {"mul", ScatterMode::kMul},
                                              {"max", ScatterMode::kMax},
                                              {"min", ScatterMode::kMin}});
}

// Along the other axes, the indices may be shorter than x, and do not broadcast.
SDVariable GatherElements(const Op& op) {
  SDVariable x = op[0];
  const int along = NormalizeAxis(op.Int("axis"), x.rank());
  for (int axis = 0; axis < std::min(x.rank(), op[1].rank()); ++axis) {
    if (axis == along || x.dim(axis) == op[1].dim(axis)) continue;
    x = Slice(x, axis, {.stop = op[1].dim(axis)});
  }
  return TakeAlongAxis(x, op[1], along);
}

SDVariable ScatterElements(const Op& op) {
  return ScatterAlongAxis(op[0], op[1], op[2], ModeOf(op), op.Int("axis"));
}

// Writes a stretch of each example's cache, from that example's own position.
SDVariable TensorScatter(const Op& op) {
  const int rank = op[0].rank();
  const int64_t axis = op.Int("axis");
  SDVariable positions = Along(Arange(op.ir(), op[1].dim(axis), kIndex), axis, rank);
  if (op.HasInput(2)) positions += Along(op[2], 0, rank);
  if (op.Choice<bool>("mode", {{"linear", false}, {"circular", true}})) {
    positions = Mod(positions, op[0].dim(axis));
  }
  return ScatterAlongAxis(op[0], positions, op[1], ScatterMode::kUpdate, axis);
}

SDVariable OneHotRows(const Op& op) {
  const int rank = op[0].rank() + 1;
  const Dim depth = op.DimOf(1);
  const SDVariable indices = ExpandDims(As(op[0], kIndex), {op.Int("axis")});
  const SDVariable classes = Along(Arange(op.ir(), depth, kIndex), op.Int("axis"), rank);
  const SDVariable from_start =
      op.version < 11 ? indices : Select(indices < 0, indices + depth, indices);
  return Select(Equal(from_start, classes), At(op[2], 1), At(op[2], 0));
}

// The condition may be shorter than the axis.
SDVariable Compressed(const Op& op) {
  RequireRank(op[1], 1, 1, "[positions]");
  return Gather(op.Has("axis") ? op[0] : Reshape(op[0], {-1}), At(NonZero(op[1]), 0, 1),
                op.Get<int64_t>("axis", 0));
}

Variables Distinct(const Op& op) {
  UniqueOptions options = {.sorted = op.Flag("sorted")};
  if (op.Has("axis")) options.axis = op.Int("axis");
  const auto [values, indices, inverse, counts] = Unique(op[0], options);
  return {values, indices, inverse, counts};
}

// Rows of [example, class, box].
SDVariable Suppressed(const Op& op) {
  RequireRank(op[0], 3, 3, "[batch, boxes, 4]");
  SDVariable boxes = op[0];
  if (op.Flag("center_point_box")) {
    const Variables halves = Split(boxes, 2, 2);
    boxes = Concat({halves[0] - (halves[1] / 2), halves[0] + (halves[1] / 2)}, 2);
  }
  NonMaxSuppressionOptions options = {.iou_threshold = 0};
  if (op.HasInput(3)) options.iou_threshold = Reshape(op[3], {});
  if (op.HasInput(4)) options.score_threshold = Reshape(op[4], {});
  const Dim most = op.HasInput(2) ? MaxDim(op.DimOf(2), 0) : 0;
  const SDVariable kept = PaddedNonMaxSuppression(ExpandDims(boxes, {1}), op[1], most, options);
  const SDVariable places = NonZero(kept >= 0);
  return Concat({Slice(places, 1, {.stop = 2}), ExpandDims(GatherNd(kept, places), {1})}, 1);
}

// How often each row of `grams` occurs in each row of x, with `gap` - 1 items between its own.
SDVariable CountGrams(const SDVariable& x, const SDVariable& grams, int64_t gap) {
  const int64_t length = grams.dim(1).value();
  const Dim places = MaxDim(x.dim(1) - ((length - 1) * gap), 0);
  SDVariable found;
  for (int64_t i = 0; i < length; ++i) {
    const SDVariable items =
        EnsureShape(Slice(x, 1, {i * gap, places + (i * gap)}), {x.dim(0), places});
    const SDVariable same = Equal(ExpandDims(items, {2}), At(grams, i, 1));
    found = found.valid() ? And(found, same) : same;
  }
  return Sum(Cast(found, DataType::kFloat32), 1);
}

SDVariable TfIdf(const Op& op) {
  using Strings = std::vector<std::string>;
  const auto vector = [](const auto& values) {
    return NDArray::From({std::ssize(values)}, values);
  };
  const auto strings = op.Get<Strings>("pool_strings", {});
  const NDArray pool = strings.empty() ? vector(op.Get<Shape>("pool_int64s")).Cast(op[0].dtype())
                                       : NDArray::FromStrings({std::ssize(strings)}, strings);
  const NDArray columns = vector(op.Get<Shape>("ngram_indexes"));
  const SDVariable x = op[0].rank() == 1 ? ExpandDims(op[0], {0}) : op[0];
  Shape starts = op.Get<Shape>("ngram_counts");
  starts.push_back(pool.size());
  // Each count of skipped items takes nodes of its own. No gram skips more than the row holds.
  int64_t most_skipped = op.Int("max_gram_length") > 1 ? op.Int("max_skip_count") : 0;
  if (x.dim(1).is_constant()) most_skipped = std::min(most_skipped, x.dim(1).value());
  if (most_skipped > 1024) {
    Fail(ErrorCode::kLimitExceeded, "max_skip_count may be up to 1,024, not ",
         op.Int("max_skip_count"), ".");
  }

  Variables parts;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const NDArray grams = pool.Slice(0, {starts[length - 1], starts[length]}).Reshape({-1, length});
    SDVariable counts = Full(op.ir(), {DataType::kFloat32, {x.dim(0), grams.dim(0)}}, 0);
    const bool counted = length >= op.Int("min_gram_length") && length <= op.Int("max_gram_length");
    for (int64_t skipped = 0; counted && skipped <= (length == 1 ? 0 : most_skipped); ++skipped) {
      counts += CountGrams(x, Literal(op.ir(), grams.Dup()), skipped + 1);
    }
    parts.push_back(counts);
  }
  SDVariable y = Concat(parts, 1);
  const auto& mode = op.Get<std::string>("mode");
  if (mode == "IDF") y = Minimum(y, 1);
  if (mode != "TF" && op.Has("weights")) {
    y *= Literal(op.ir(), vector(op.Get<std::vector<double>>("weights")).Cast(DataType::kFloat32));
  }
  int64_t width = 0;
  for (const int64_t column : op.Get<Shape>("ngram_indexes")) width = std::max(width, column + 1);
  y = ScatterAdd(y, Literal(op.ir(), columns), width, 1);
  return op[0].rank() == 1 ? Squeeze(y, {0}) : y;
}

}  // namespace

Converters IndexingConverters() {
  return {
      {"Gather", Gathered},
      {"GatherElements", GatherElements},
      {"GatherND",
       [](const Op& op) { return GatherNd(op[0], op[1], op.Get<int64_t>("batch_dims", 0)); }},
      {"Scatter", ScatterElements},
      {"ScatterElements", ScatterElements},
      {"ScatterND", [](const Op& op) { return ScatterNd(op[0], op[1], op[2], ModeOf(op)); }},
      {"TensorScatter", TensorScatter},
      {"OneHot", OneHotRows},
      {"Compress", Compressed},
      {"NonZero", [](const Op& op) { return Transpose(NonZero(op[0])); }},
      {"Unique", Distinct},
      {"NonMaxSuppression", Suppressed},
      {"TfIdfVectorizer", TfIdf},
  };
}

}  // namespace cotangent::onnx
