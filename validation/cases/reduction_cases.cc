#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

// Along rows, down columns, and over both sides of a middle axis.
template <auto kReduce>
std::vector<SDVariable> EveryWay(In x) {
  return {kReduce(x[0], -1, {}), kReduce(x[0], 0, {}), kReduce(x[0], {0, 2}, {.keep_dims = true}),
          kReduce(x[0], 1, {}), kReduce(x[0], {}, {})};
}

void AddSums(CaseTable& table) {
  using enum ErrorCode;

  const auto total = [](In x) { return Sum(x[0]); };
  const auto fed = [](In x) { return Sum(x[0], AsDims(x[1])); };
  table.Add("sum", "every way", {Counting({2, 2, 3})}, EveryWay<Sum>,
            {"[[6, 15], [24, 33]]", "[[8, 10, 12], [14, 16, 18]]", "[[[30], [48]]]",
             "[[5, 7, 9], [17, 19, 21]]", "78"},
            kNumbers);
  table.Add("sum", "a scalar", {"3"}, total, {"3"});
  table.Add(
      "sum", "an empty axis", {Counting({2, 0})}, [](In x) { return Sum(x[0], 1); }, {"[0, 0]"},
      kNumbers);
  table.Add("sum", "no axes", {"[1, 2]"}, [](In x) { return Sum(x[0], Dims()); }, {"[1, 2]"});
  table.Add("sum", "fed axes", {Counting({2, 2, 3}), Setting("[-1, 0]")}, fed, {"[30, 48]"});
  table.AddForward("sum", "opposite infinities", {"[inf, 1, -inf]"}, total, {"nan"});
  table.AddLarge("sum", "odd sizes", {Random({17, 17, 131})}, EveryWay<Sum>);
  table.AddLarge("sum", "short rows", {Random({4099, 3, 3})}, EveryWay<Sum>);
  table.AddLarge("sum", "of a product with a transpose", {Random({37, 131}), Random({131, 75})},
                 [](In x) {
                   const SDVariable product = x[0] * Transpose(Slice(x[1], 1, {1, {}, 2}));
                   return std::vector{Sum(product, 0), Sum(product, 1)};
                 });
  table.Refuse(
      "sum", "an axis outside", {"[1]"}, [](In x) { return Sum(x[0], 1); }, kOutOfRange,
      "axis 1 is out of range");
  table.Refuse("sum", "a fed axis twice", {"[[1]]", Setting("[1, -1]")}, fed, kInvalidArgument,
               "twice");
  table.Refuse("sum", "bools", {Bools("[1]")}, total, kTypeMismatch, "needs numbers");

  table.Add("mean", "every way", {Counting({2, 2, 3})}, EveryWay<Mean>,
            {"[[2, 5], [8, 11]]", "[[4, 5, 6], [7, 8, 9]]", "[[[5], [8]]]",
             "[[2.5, 3.5, 4.5], [8.5, 9.5, 10.5]]", "6.5"});
  table.Add("mean", "fed axes", {Counting({2, 3}), Setting("[-2]")},
            [](In x) { return Mean(x[0], AsDims(x[1]), {.keep_dims = true}); },
            {"[[2.5, 3.5, 4.5]]"});
  table.AddForward("mean", "no elements", {Counting({0})}, [](In x) { return Mean(x[0]); },
                   {"nan"});
  table.AddLarge("mean", "odd sizes", {Random({5, 17, 70})}, EveryWay<Mean>);
  table.Refuse(
      "mean", "integers", {Int64s("[1]")}, [](In x) { return Mean(x[0]); }, kTypeMismatch,
      "needs floats");

  table.Add("variance", "both divisors", {"[[1, 2, 6], [4, 4, 4]]"},
            [](In x) {
              return std::vector{Variance(x[0], -1),
                                 Variance(x[0], 0, {.keep_dims = true, .correction = 0})};
            },
            {"[7, 0]", "[[2.25, 1, 1]]"});
  table.Add(
      "variance", "far from zero", {"[10001, 10002, 10003]"}, [](In x) { return Variance(x[0]); },
      {"1"}, kWideFloats);
  table.AddLarge("variance", "odd sizes", {Random({5, 17, 70})}, EveryWay<Variance>);
}

void AddExtremes(CaseTable& table) {
  using enum ErrorCode;

  const char* const cube = "[[[3, 9], [4, 1]], [[8, 2], [6, 7]]]";
  const auto extremes = [](In x) { return std::vector{Max(x[0], -1), Min(x[0], -1)}; };
  table.Add("max", "every way", {cube}, EveryWay<Max>,
            {"[[9, 4], [8, 7]]", "[[8, 9], [6, 7]]", "[[[9], [7]]]", "[[4, 9], [8, 7]]", "9"},
            kNumbers);
  table.Add("min", "every way", {cube}, EveryWay<Min>,
            {"[[3, 1], [2, 6]]", "[[3, 2], [4, 1]]", "[[[2], [1]]]", "[[3, 1], [6, 2]]", "1"},
            kNumbers);
  table.Add("max", "ties below zero", {"[-4, -1, -4, -1]"}, extremes, {"-1", "-4"}, kSignedIntegers,
            kFloats);
  table.AddForward("max", "NaN and infinities",
                   {"[[1, nan, 3], [-inf, -inf, -inf], [inf, inf, inf]]"}, extremes,
                   {"[nan, -inf, inf]", "[nan, -inf, inf]"});
  table.Add("max", "no rows", {Counting({0, 2})}, extremes, {Counting({0}), Counting({0})});
  table.Add("min", "fed axes", {cube, Setting("[2, -3]")},
            [](In x) { return Min(x[0], AsDims(x[1])); }, {"[2, 1]"});
  table.AddLarge("max", "odd sizes", {Random({17, 17, 131})}, EveryWay<Max>);
  table.AddLarge("min", "odd sizes", {Random({5, 17, 70})}, EveryWay<Min>);
  table.Refuse("max", "an empty axis", {Counting({0})}, extremes, kShapeMismatch, "no extreme");

  const auto positions = [](In x) {
    return std::vector{ArgMax(x[0], -1), ArgMin(x[0], 0, {.keep_dims = true})};
  };
  table.Add("argmax", "the first of a tie", {"[[1, 5, 5], [1, 0, 7]]"}, positions,
            {Int64s("[1, 2]"), Int64s("[[0, 1, 0]]")}, kNumbers);
  table.Add("argmin", "NaN wins", {"[[1, nan, 9], [nan, nan, 2]]"}, positions,
            {Int64s("[1, 0]"), Int64s("[[1, 0, 1]]")});
  table.AddLarge("argmax", "odd sizes", {Random({37, 131})}, positions);
  table.Refuse("argmax", "an empty axis", {Counting({2, 0})}, positions, kShapeMismatch,
               "no extreme");
}

void AddReductionCases(CaseTable& table) {
  AddSums(table);
  AddExtremes(table);

  const auto along_rows = [](In x) { return LogSumExp(x[0], -1); };
  table.Add("logsumexp", "rows and all", {"[[1, 2, 4], [-1, 0.5, 0]]"},
            [](In x) {
              return std::vector{LogSumExp(x[0], 1), LogSumExp(x[0], {}, {.keep_dims = true})};
            },
            {"[4.169846, 1.104131]", "[[4.215412]]"});
  table.Add("logsumexp", "large values", {"[[1000, 1000], [-1000, -inf]]"}, along_rows,
            {"[1000.693147, -1000]"}, kWideFloats);
  table.AddForward("logsumexp", "infinities", {"[[-inf, -inf], [inf, 0]]"}, along_rows,
                   {"[-inf, inf]"});
  table.AddLarge("logsumexp", "odd sizes", {Random({5, 17, 70})}, EveryWay<LogSumExp>);
}

const CaseFamily kCases(AddReductionCases);

}  // namespace
}  // namespace cotangent
