#include "cotangent/ops/indexing/segments.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

template <auto Reduce>
SDVariable OfFour(In x) {
  return Reduce(x[0], x[1], 4);
}

void AddReductionCases(CaseTable& table) {
  using enum ErrorCode;

  const char* const name = "a matrix of ids, with empty segments";
  table.AddGolden("segment_sum", name, OfFour<SegmentSum>);
  table.AddGolden("segment_prod", name, OfFour<SegmentProd>);
  table.AddGolden("segment_max", name, OfFour<SegmentMax>);
  table.AddGolden("segment_min", name, OfFour<SegmentMin>);
  table.AddGolden("segment_mean", name, OfFour<SegmentMean>);
  table.AddGolden("segment_sqrt_n", name, OfFour<SegmentSqrtN>);

  const auto counted = [](In x) {
    return std::vector{SegmentSum(x[0], x[1]), SegmentProd(x[0], x[1]), SegmentMax(x[0], x[1]),
                       SegmentMin(x[0], x[1])};
  };
  table.Add("segment_sum", "as many segments as the ids need", {"[3, 6, 4]", Int64s("[0, 0, 1]")},
            counted, {"[9, 4]", "[18, 4]", "[6, 4]", "[3, 4]"}, kNumbers);
  table.Add("segment_sum", "no data", {Counting({0}), Int64s(Counting({0}))}, counted,
            {Counting({0}), Counting({0}), Counting({0}), Counting({0})});
  table.Add("segment_mean", "a scalar id", {"[3, 6]", Int64s("1")},
            [](In x) { return SegmentMean(x[0], x[1]); }, {"[[0, 0], [3, 6]]"});
  table.Add("segment_prod", "a long segment, with a zero",
            {"[2, 3, 1.5, 0, -1, 5, 0.5, 2]", Int64s("[1, 0, 1, 1, 1, 0, 1, 1]")},
            OfFour<SegmentProd>, {"[15, 0, 1, 1]"});
  table.AddForward("segment_max", "NaN and infinities",
                   {"[1, nan, 3, -inf, -2]", Int64s("[0, 0, 0, 1, 2]")},
                   [](In x) { return std::vector{OfFour<SegmentMax>(x), OfFour<SegmentMin>(x)}; },
                   {"[nan, -inf, -2, 0]", "[nan, -inf, -2, 0]"});
  table.Refuse("segment_sum", "a negative id", {"[1]", Int64s("[-1]")}, OfFour<SegmentSum>,
               kOutOfRange, "outside [0, 4)");
  table.Refuse("segment_max", "an id past the count", {"[1]", Int64s("[4]")}, OfFour<SegmentMax>,
               kOutOfRange, "outside [0, 4)");
  table.Refuse("segment_prod", "too few ids", {"[1, 2]", Int64s("[0]")}, OfFour<SegmentProd>,
               kShapeMismatch, "the ids must have the sizes");
  table.Refuse("segment_mean", "integers", {Int64s("[1]"), Int64s("[0]")}, OfFour<SegmentMean>,
               kTypeMismatch, "needs floats");
}

void AddSegmentCases(CaseTable& table) {
  using enum ErrorCode;
  AddReductionCases(table);

  const auto partition = [](In x) { return DynamicPartition(x[0], x[1], 3); };
  table.Add("dynamic_partition", "an empty part", {Counting({5}), Int64s("[2, 0, 0, 2, 0]")},
            partition, {"[2, 3, 5]", Counting({0}), "[1, 4]"}, kAnyType);
  table.Add("dynamic_partition", "rows, by a matrix of ids",
            {Counting({1, 3, 2}), Int64s("[[1, 2, 0]]")}, partition,
            {"[[5, 6]]", "[[1, 2]]", "[[3, 4]]"});
  table.Refuse("dynamic_partition", "an id past the count", {"[1]", Int64s("[3]")}, partition,
               kOutOfRange, "outside [0, 3)");

  const auto stitch = [](In x) { return DynamicStitch({x[0], x[1]}, {x[2], x[3]}); };
  table.Add("dynamic_stitch", "a repeat and a gap",
            {"[[1, 2], [3, 4]]", "[5, 6]", Int64s("[2, 0]"), Int64s("2")}, stitch,
            {"[[3, 4], [0, 0], [5, 6]]"}, kAnyType);
  table.Refuse("dynamic_stitch", "a negative id", {"[1]", "[2]", Int64s("[0]"), Int64s("[-1]")},
               stitch, kOutOfRange, "an id is");
  table.Refuse(
      "dynamic_stitch", "a part without ids", {"[1]", Int64s("[0]")},
      [](In x) { return DynamicStitch({x[0], x[0]}, {x[1]}); }, kInvalidArgument, "2 parts and 1");

  const auto counts = [](In x) { return ConfusionMatrix(x[0], x[1]); };
  const auto weighted = [](In x) {
    return ConfusionMatrix(x[0], x[1], {.classes = 2, .weights = x[2]});
  };
  table.Add("confusion_matrix", "counts", {"[0, 1, 1, 1]", "[0, 2, 1, 2]"}, counts,
            {Int64s("[[1, 0, 0], [0, 1, 2], [0, 0, 0]]")}, kIntegers);
  table.Add("confusion_matrix", "weights", {Int64s("[0, 1, 1]"), Int64s("[0, 0, 0]"), "[1, 2, 4]"},
            weighted, {"[[1, 0], [6, 0]]"});
  table.Refuse("confusion_matrix", "a class past the count", {Int64s("[0]"), Int64s("[2]"), "[1]"},
               weighted, kOutOfRange, "outside [0, 2)");
  table.Refuse("confusion_matrix", "too few predictions", {Int64s("[0, 1]"), Int64s("[0]")}, counts,
               kShapeMismatch, "the predictions must have");
}

const CaseFamily kCases(AddSegmentCases);

}  // namespace
}  // namespace cotangent
