#include "cotangent/executors/runtime/magnitude_check.h"

#include <cmath>
#include <unordered_set>
#include <utility>

#include "cotangent/core/error.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"

namespace cotangent {

SDVariable CheckMagnitudes(const SDVariable& x, const Variables& values, double limit,
                           std::string message) {
  static const auto* const kOp = new OpDescriptor{
      .name = std::string(ops::kCheckMagnitudes.name()),
      .operands = {1, Arity::kAny},
      .attributes = {{"limit", AttributeType::kFloat}, {"message", AttributeType::kString}},
      .infer = [](const NodeView& op) { return std::vector{op.input().type()}; },
      .decompose = [](const NodeView& op, const Variables& in) -> Variables {
        SDVariable checked = in.front();
        for (const SDVariable& value : std::span(in).subspan(1)) {
          checked =
              Check(checked, Abs(value) <= op.Get<double>("limit"), op.Get<std::string>("message"));
        }
        return {checked};
      },
      .differentiable = false,
  };
  Variables operands = {x};
  operands.insert(operands.end(), values.begin(), values.end());
  return ApplyAll(*kOp, AsInputs(operands), {{"limit", limit}, {"message", std::move(message)}})
      .front();
}

Variables ValuesToCheck(const NodeView& op) {
  const auto is_passing_literal = [&](const SDVariable& x) {
    if (x.op() != ops::kLiteral || x.rank() > 0) return false;
    const NodeView literal(op.ir(), op.ir().node(op.ir().value(x.id()).producer));
    return std::abs(literal.Get<NDArray>("value").Item()) <= op.Get<double>("limit");
  };
  Variables values;
  std::unordered_set<ValueId> seen;
  for (int i = 1; i < op.input_count(); ++i) {
    const SDVariable x = op.input(i);
    if (seen.insert(x.id()).second && !is_passing_literal(x)) values.push_back(x);
  }
  return values;
}

void FailMagnitudeCheck(const NodeView& op) {
  throw Error(ErrorCode::kInvalidArgument, op.Get<std::string>("message"));
}

}  // namespace cotangent
