#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void AddSourceCases(CaseTable& table) {
  using enum ErrorCode;

  table.Add(
      "literal", "numbers take the variable's type", {"[1, 2]"}, [](In x) { return 3 * x[0] + 1; },
      {"[4, 7]"}, kNumbers);
  table.Add(
      "literal", "zeros and ones", {"[[5, 6]]"},
      [](In x) { return std::vector{ZerosLike(x[0]), OnesLike(x[0])}; }, {"[[0, 0]]", "[[1, 1]]"},
      kCastableTypes);

  const auto shape_of = [](In x) { return ShapeOf(x[0]); };
  table.Add("dim_values", "a shape", {Counting({2, 0, 3})}, shape_of, {Int64s("[2, 0, 3]")});
  table.Add("dim_values", "a scalar's shape", {"1"}, shape_of, {Int64s(Counting({0}))});

  const auto arange = [](In x) { return Arange(x[0].ir(), x[0].dim(0), x[0].dtype()); };
  table.Add("arange", "as long as an input", {"[7, 7, 7]"}, arange, {"[0, 1, 2]"}, kNumbers);
  table.Add("arange", "no elements", {Counting({0})}, arange, {Counting({0})});
  const auto fed_count = [](In x) { return Arange(x[0].ir(), AsDims(x[0])[0], DataType::kInt64); };
  table.Refuse("arange", "a negative count", {Setting("-1")}, fed_count, kInvalidArgument,
               "the count must be 0 or more");

  table.Add("as_dims", "a size as an operand", {"[2, 4]", Setting("3")},
            [](In x) { return x[0] * AsDims(x[1])[0]; }, {"[6, 12]"});
  table.Add("as_dims", "a size computed from another", {"5", Setting("[1, 2]")},
            [](In x) {
              const SDVariable ones = Full(x[0].ir(), {DataType::kInt64, AsDims(x[1])}, 1);
              return BroadcastTo(x[0], AsDims(Sum(ones) + 1));
            },
            {"[5, 5, 5]"});
  table.Refuse(
      "as_dims", "floats", {"[1]"}, [](In x) { return Reshape(x[0], AsDims(x[0])); }, kTypeMismatch,
      "needs integers");
  table.Refuse(
      "as_dims", "a matrix", {Setting("[[1]]")}, [](In x) { return Reshape(x[0], AsDims(x[0])); },
      kShapeMismatch, "a scalar, or a vector");
}

const CaseFamily kCases(AddSourceCases);

}  // namespace
}  // namespace cotangent
