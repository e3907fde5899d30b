#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/reductions/statistics.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using enum ErrorCode;

std::vector<SDVariable> Both(const MomentsResult& moments) {
  return {moments.mean, moments.variance};
}

void AddHistograms(CaseTable& table) {
  const auto own = [](In x) { return Histogram(x[0], 7); };
  const auto given = [](In x) { return Histogram(x[0], AsDims(x[1])[0], x[2], x[3]); };
  table.AddGolden("histogram", "its own range", own);
  table.Add(
      "histogram", "values on the edges", {"[0, 0, 0, 5, 5, 5, 10, 10, 10]"},
      [](In x) { return Histogram(x[0], 10); }, {Int64s("[3, 0, 0, 0, 0, 3, 0, 0, 0, 3]")},
      kNumbers);
  table.Add("histogram", "equal values", {"[4, 4]"}, own, {Int64s("[2, 0, 0, 0, 0, 0, 0]")});
  table.Add("histogram", "no values", {Counting({0})}, own, {Int64s("[0, 0, 0, 0, 0, 0, 0]")});
  table.Add("histogram", "NaN and infinities", {"[nan, -inf, 0, 3, 7, inf]"}, own,
            {Int64s("[2, 0, 0, 1, 0, 0, 2]")});
  table.Add("histogram", "fed bins and bounds", {"[-1, 0, 1.5, 2, 5, 15]", Setting("5"), "0", "5"},
            given, {Int64s("[2, 1, 1, 0, 2]")});
  table.Add(
      "histogram", "fractional bounds for integers", {"[0, 1, 1, 2]"},
      [](In x) { return Histogram(x[0], 3, -0.5, 2.5); }, {Int64s("[1, 2, 1]")}, kIntegers);
  table.Refuse("histogram", "no bins", {"[1]", Setting("0"), "0", "1"}, given, kInvalidArgument,
               "number of bins");
  table.Refuse("histogram", "bounds in the wrong order", {"[1]", Setting("2"), "1", "0"}, given,
               kOutOfRange, "the lower one first");
}

void AddStatisticsCases(CaseTable& table) {
  const auto deviation = [](In x) { return StandardDeviation(x[0]); };
  table.AddGolden("standard_deviation", "both divisors", [](In x) {
    return std::vector{StandardDeviation(x[0], -1),
                       StandardDeviation(x[0], {0, 2}, {.keep_dims = true, .correction = 0})};
  });
  table.Add("standard_deviation", "three values", {"[0.9296161, 0.31637555, 0.1839188]"}, deviation,
            {"0.3978427"}, kWideFloats);
  table.AddForward("standard_deviation", "one value", {"[3]"}, deviation, {"nan"});

  table.AddGolden("standardize", "two axes", [](In x) { return Standardize(x[0], {0, -1}); });
  table.AddForward("standardize", "equal values", {"[[0.1, 0.1, 0.1], [1, 2, 3]]"},
                   [](In x) { return Standardize(x[0], 1); },
                   {"[[0, 0, 0], [-1.224745, 0, 1.224745]]"});

  table.AddGolden("moments", "columns",
                  [](In x) { return Both(Moments(x[0], 0, {.keep_dims = true})); });
  table.Add(
      "moments_from_sums", "of 11, 12, 13, 16 and of 8, 8, 12, 12", {"4", "[12, 0]", "[50, 16]"},
      [](In x) { return Both(MomentsFromSums(x[0], x[1], x[2], 10)); }, {"[13, 10]", "[3.5, 4]"});

  table.AddGolden("entropy", "nats and bits", [](In x) {
    return std::vector{Entropy(x[0], 1), Entropy(x[0], {}, {.base = 2})};
  });
  table.AddForward("entropy", "a zero and a negative value", {"[[0.5, 0, 0.5], [1, -1, 1]]"},
                   [](In x) { return Entropy(x[0], 1, {.base = 2}); }, {"[1, nan]"});

  table.Add("logsumexp", "no rows", {Counting({0, 2})}, [](In x) { return LogSumExp(x[0], 1); },
            {Counting({0})});
  table.AddForward("logsumexp", "an empty axis", {Counting({0, 2})},
                   [](In x) { return LogSumExp(x[0], 0); }, {"[-inf, -inf]"});
  AddHistograms(table);
}

const CaseFamily kCases(AddStatisticsCases);

}  // namespace
}  // namespace cotangent
