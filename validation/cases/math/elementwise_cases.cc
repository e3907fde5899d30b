#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/functions.h"
#include "cotangent/ops/elementwise/merging.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using enum ErrorCode;

void AddArithmetic(CaseTable& table) {
  table.Add(
      "cube", "values", {"[-2, 0, 3]"}, [](In x) { return Cube(x[0]); }, {"[-8, 0, 27]"},
      kSignedIntegers, kFloats);
  table.Add(
      "squared_difference", "a broadcast", {"[[1], [5]]", "[2, 5, 7]"},
      [](In x) { return SquaredDifference(x[0], x[1]); }, {"[[1, 16, 36], [9, 0, 4]]"}, kNumbers);

  const auto remainder = [](In x) { return Fmod(x[0], x[1]); };
  table.AddGolden("fmod", "every sign", remainder);
  table.Add("fmod", "integers", {"[-9, 9, -9, 7, -128, -128]", "[4, -4, -4, 0, -1, 3]"}, remainder,
            {"[-1, 1, -1, 0, 0, -2]"}, kSignedIntegers);
  table.AddForward("fmod", "zeros and infinities", {"[1, inf, -3]", "[0, 2, inf]"}, remainder,
                   {"[nan, nan, -3]"});
  table.Refuse("fmod", "bools", {Bools("[1]"), Bools("[1]")}, remainder, kTypeMismatch,
               "needs numbers");

  table.Add(
      "unit_step", "below, on and above", {"[1, 2, 3]"}, [](In x) { return UnitStep(x[0], 2); },
      {"[0, 0, 1]"}, kNumbers);
}

void AddFloatFunctions(CaseTable& table) {
  table.AddGolden("reciprocal", "values", [](In x) { return Reciprocal(x[0]); });
  table.AddGolden("log_base", "values", [](In x) { return Log(x[0], 10); });
  table.Refuse(
      "log_base", "base 1", {"[2]"}, [](In x) { return Log(x[0], 1); }, kInvalidArgument,
      "the base must be");

  const auto erfc = [](In x) { return Erfc(x[0]); };
  table.AddGolden("erfc", "values", erfc);
  table.Add("erfc", "the far tail", {"5"}, erfc, {"1.5374598e-12"}, kWideFloats);

  table.Add("times_one_minus", "values", {"[1, 2, 3]"}, [](In x) { return TimesOneMinus(x[0]); },
            {"[0, -2, -6]"});
  table.AddGolden("rectified_tanh", "values", [](In x) { return RectifiedTanh(x[0]); });

  const auto rational = [](In x) { return RationalTanh(x[0]); };
  table.AddGolden("rational_tanh", "values", rational);
  table.AddForward("rational_tanh", "infinities", {"[-inf, inf, nan]"}, rational,
                   {"[-1.7159, 1.7159, nan]"});

  table.Add("set_range", "inside and outside", {"[0.5, 1.01, 3.5, -1.5]"},
            [](In x) { return SetRange(x[0], 0.1, 1); }, {"[0.5, 0.1, 3.1, -1.9]"});
  table.Add("set_range", "the unit range", {"[0.5, 2, -3, 100]"},
            [](In x) { return SetRange(x[0], 0, 1); }, {"[0.5, 0, 0, 1]"});
  table.Refuse(
      "set_range", "an empty range", {"[1]"}, [](In x) { return SetRange(x[0], 2, 1); },
      kInvalidArgument, "is empty");
}

void AddClipping(CaseTable& table) {
  const auto between = [](In x) { return Clip(x[0], x[1], x[2]); };
  const auto fixed = [](In x) { return Clip(x[0], 2, 5); };
  table.Add("clip", "numbers for bounds", {"[1, 2, 3, 5, 9]"}, fixed, {"[2, 2, 3, 5, 5]"},
            kNumbers);
  table.Add("clip", "bounds that broadcast or cross", {"[-1, 1, 4]", "[[0], [3]]", "2"}, between,
            {"[[0, 1, 2], [2, 2, 2]]"});
  table.AddForward("clip", "NaN and infinities", {"[nan, -inf, inf]"}, fixed, {"[nan, 2, 5]"});
  table.Refuse("clip", "a bound of another type", {"[1]", Int64s("0"), "2"}, between, kTypeMismatch,
               "the types differ");
}

void AddMerging(CaseTable& table) {
  const std::initializer_list<Sample> parts = {"[[1, 8], [6, 2]]", "[3, 4]", "5"};
  const auto sum = [](In x) { return MergeSum(x); };
  const auto mean = [](In x) { return MergeMean(x); };
  table.Add("merge_sum", "a broadcast", parts, sum, {"[[9, 17], [14, 11]]"}, kNumbers);
  table.Add("merge_sum", "one part", {"[1, 2]"}, sum, {"[1, 2]"});
  table.Add("merge_mean", "a broadcast", parts, mean, {"[[3, 5.666667], [4.666667, 3.666667]]"});
  table.AddForward("merge_mean", "a sum beyond float16", {"49152", "49152"}, mean, {"49152"});
  table.Add(
      "merge_max", "a broadcast", parts, [](In x) { return MergeMax(x); }, {"[[5, 8], [6, 5]]"},
      kNumbers);
  table.Add(
      "merge_min", "a broadcast", parts, [](In x) { return MergeMin(x); }, {"[[1, 4], [3, 2]]"},
      kNumbers);
  table.Add(
      "merge_argmax", "the first of a tie", {"[1, 5, 2]", "[3, 5, 2]", "[3, 0, 7]"},
      [](In x) { return MergeArgMax(x); }, {Int64s("[1, 0, 2]")}, kNumbers);
  table.Refuse(
      "merge_sum", "no parts", {"1"}, [](In) { return MergeSum({}); }, kInvalidArgument,
      "at least one");
  table.Refuse("merge_sum", "shapes that clash", {"[1, 2]", "[1, 2, 3]"}, sum, kShapeMismatch,
               "do not broadcast");
}

void AddElementwiseCases(CaseTable& table) {
  AddArithmetic(table);
  AddFloatFunctions(table);
  AddClipping(table);
  AddMerging(table);
}

const CaseFamily kCases(AddElementwiseCases);

}  // namespace
}  // namespace cotangent
