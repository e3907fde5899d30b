#include "cotangent/ops/elementwise/trigonometry.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

template <auto kFunction>
constexpr auto kOf = [](In x) { return kFunction(x[0]); };

void AddTrigonometryCases(CaseTable& table) {
  table.AddGolden("tan", "values", kOf<Tan>);
  table.AddGolden("asin", "values", kOf<Asin>);
  table.AddGolden("acos", "values", kOf<Acos>);
  table.AddGolden("atan", "values", kOf<Atan>);
  table.AddGolden("sinh", "values", kOf<Sinh>);
  table.AddGolden("cosh", "values", kOf<Cosh>);
  table.AddGolden("asinh", "values", kOf<Asinh>);
  table.AddGolden("acosh", "values", kOf<Acosh>);
  table.AddGolden("atanh", "values", kOf<Atanh>);

  table.AddForward("asin", "the edges", {"[-1, 1, 2]"}, kOf<Asin>, {"[-1.570796, 1.570796, nan]"});
  table.AddForward("acos", "the edges", {"[-1, 1, 2]"}, kOf<Acos>, {"[3.141593, 0, nan]"});
  table.AddForward("atan", "infinities", {"[-inf, inf]"}, kOf<Atan>, {"[-1.570796, 1.570796]"});
  table.AddForward("acosh", "the edges", {"[0.5, 1, inf]"}, kOf<Acosh>, {"[nan, 0, inf]"});
  table.AddForward("atanh", "the edges", {"[-1, 1, 2]"}, kOf<Atanh>, {"[-inf, inf, nan]"});
  table.Add("atanh", "a tiny scalar", {"1e-10"}, kOf<Atanh>, {"1e-10"}, kWideFloats);
  table.Add("sinh", "no elements", {Counting({0, 2})}, kOf<Sinh>, {Counting({0, 2})});
  table.Refuse("tan", "integers", {Int64s("[1]")}, kOf<Tan>, ErrorCode::kTypeMismatch,
               "needs floats");

  const auto angle = [](In x) { return Atan2(x[0], x[1]); };
  table.AddGolden("atan2", "every quadrant", angle);
  table.Add("atan2", "squares that overflow float16", {"[384]", "[512]"}, angle, {"[0.6435011]"});
  table.AddForward("atan2", "zeros and infinities", {"[0, 0, inf, nan]", "[0, -1, inf, 1]"}, angle,
                   {"[0, 3.141593, 0.7853982, nan]"});
}

const CaseFamily kCases(AddTrigonometryCases);

}  // namespace
}  // namespace cotangent
