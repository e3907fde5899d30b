#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/reductions/cumulative.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

template <auto kRunning>
std::vector<SDVariable> EveryWay(In x) {
  return {kRunning(x[0], -1, {}), kRunning(x[0], 0, {.exclusive = true}),
          kRunning(x[0], 0, {.reverse = true}),
          kRunning(x[0], 1, {.exclusive = true, .reverse = true})};
}

void AddCumulativeCases(CaseTable& table) {
  using enum ErrorCode;

  const auto fed_sum = [](In x) { return CumSum(x[0], AsDims(x[1])[0]); };
  table.AddGolden("cumsum", "every way", EveryWay<CumSum>, kNumbers);
  table.Add("cumsum", "a fed middle axis", {Counting({2, 2, 2}), Setting("-2")}, fed_sum,
            {"[[[1, 2], [4, 6]], [[5, 6], [12, 14]]]"});
  table.Add("cumsum", "an empty axis", {Counting({2, 0}), Setting("1")}, fed_sum,
            {Counting({2, 0})});
  table.Refuse("cumsum", "a fed axis outside", {"[1]", Setting("1")}, fed_sum, kOutOfRange,
               "axis 1 is out of range");
  table.Refuse("cumsum", "bools", {Bools("[1]"), Setting("0")}, fed_sum, kTypeMismatch,
               "needs numbers");

  table.AddGolden("cumprod", "every way", EveryWay<CumProd>, kNumbers);
  table.AddGolden("cumprod", "one zero and two", EveryWay<CumProd>);
  const auto product = [](In x) { return CumProd(x[0], 0); };
  table.Add("cumprod", "signs", {"[-2, 3, -1]"}, product, {"[-2, -6, 6]"}, kSignedIntegers);
  table.AddForward("cumprod", "zero times infinity", {"[0, inf, 2]"}, product, {"[0, nan, nan]"});
  table.Refuse("cumprod", "a scalar", {"1"}, product, kOutOfRange, "axis 0 is out of range");

  const auto rows = [](In x) { return Prod(x[0], -1); };
  table.Add(
      "prod", "several axes", {"[[[1, 2], [3, 1]], [[2, 2], [1, 5]]]"},
      [](In x) {
        return std::vector{Prod(x[0]), Prod(x[0], {2, 0}, {.keep_dims = true}), Prod(x[0], 1)};
      },
      {"120", "[[[8], [15]]]", "[[3, 2], [2, 10]]"}, kNumbers);
  table.Add("prod", "zeros", {"[[3, 0, 5], [0, 0, 5], [0, 0, 0]]"}, rows, {"[0, 0, 0]"});
  table.Add("prod", "an empty axis", {Counting({2, 0})}, rows, {"[1, 1]"}, kNumbers);
  table.Add("prod", "a scalar", {"3"}, [](In x) { return Prod(x[0]); }, {"3"});
  table.Add("prod", "fed axes", {"[[[1, 2], [3, 1]], [[2, 2], [1, 5]]]", Setting("[-1, 0]")},
            [](In x) { return Prod(x[0], AsDims(x[1])); }, {"[8, 15]"});
  table.AddForward("prod", "a partial product beyond float16", {"[1024, 1024, 0.0009765625]"}, rows,
                   {"1024"});
}

const CaseFamily kCases(AddCumulativeCases);

}  // namespace
}  // namespace cotangent
