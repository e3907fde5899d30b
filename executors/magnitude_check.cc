#include "cotangent/executors/magnitude_check.h"

#include <utility>

#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/logic.h"
#include "cotangent/ops/unary.h"

namespace cotangent {

SDVariable CheckMagnitudes(const SDVariable& x, const Variables& values, double limit,
                           std::string message) {
  static const auto* const kOp = new OpDescriptor{
      .name = "check_magnitudes",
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

}  // namespace cotangent
