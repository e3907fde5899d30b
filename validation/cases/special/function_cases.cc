#include "cotangent/ops/special/gamma.h"
#include "cotangent/ops/special/incomplete.h"
#include "cotangent/ops/special/matrix_exponential.h"
#include "cotangent/ops/special/normal.h"
#include "cotangent/ops/special/sinc.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

// Ops whose decompositions are long have one type and one variable argument here, which keeps the
// table quick. tests/ops/special_functions_test.cc has the rest.
constexpr TypeSet kDoubles = kFloats.last(1);

void AddSpecialFunctionCases(CaseTable& table) {
  table.AddGolden("log_gamma", "values", [](In x) { return LogGamma(x[0]); });
  table.AddGolden("polygamma", "digamma", [](In x) { return Digamma(x[0]); });
  table.AddGolden("log_beta", "values", [](In x) { return LogBeta(x[0], 9); }, kDoubles);
  table.AddGolden(
      "lower_incomplete_gamma", "values", [](In x) { return LowerIncompleteGamma(x[0], 0.25); },
      kDoubles);
  table.AddGolden(
      "upper_incomplete_gamma", "values", [](In x) { return UpperIncompleteGamma(3, x[0]); },
      kDoubles);
  table.AddGolden(
      "incomplete_beta", "values", [](In x) { return IncompleteBeta(3, 2, x[0]); }, kDoubles);
  table.AddGolden("normal_cdf", "values", [](In x) { return NormalCdf(x[0]); });
  table.AddGolden("log_normal_cdf", "values", [](In x) { return LogNormalCdf(x[0]); });
  table.AddGolden("sinc", "values", [](In x) { return Sinc(x[0]); });
  table.AddGolden(
      "matrix_exponential", "values", [](In x) { return MatrixExponential(x[0]); }, kDoubles);
}

const CaseFamily kCases(AddSpecialFunctionCases);

}  // namespace

}  // namespace cotangent
