#include "cotangent/ops/control/guards.h"

#include "cotangent/graph/failure.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

Types StatedType(const NodeView& op) {
  RequireAtLeast(op.Get<Dims>("shape"), 0, "the sizes");
  return {{op.Get<DataType>("dtype"), op.Get<Dims>("shape")}};
}

const OpDescriptor& kFail = RegisterOp({
    .name = "fail",
    .summary = "Throws an error, in the place of a branch that cannot run.",
    .operands = {0},
    .attributes = {{"dtype", AttributeType::kDataType},
                   {"shape", AttributeType::kDims},
                   {"code", AttributeType::kInt},
                   {"message", AttributeType::kString}},
    .infer = StatedType,
    .differentiable = false,
});

const OpDescriptor& kUndefined = RegisterOp({
    .name = "undefined",
    .summary = "An array of any values, such as a residual of the branch that was not taken.",
    .operands = {0},
    .attributes = {{"dtype", AttributeType::kDataType}, {"shape", AttributeType::kDims}},
    .infer =
        [](const NodeView& op) {
          if (op.Get<DataType>("dtype") == DataType::kString)
            Fail(ErrorCode::kTypeMismatch, "strings cannot be undefined.");
          return StatedType(op);
        },
    .differentiable = false,
});

}  // namespace

Variables FailWhenRun(Ir& ir, const Types& types, const Error& error) {
  Variables results;
  for (const TensorType& type : types) results.push_back(AddFailure(ir, type, error));
  return results;
}

SDVariable Undefined(Ir& ir, const TensorType& type) {
  if (type.dtype == DataType::kString) return Full(ir, type, 0);
  return ir.AddNode({&kUndefined, {}, {{"dtype", type.dtype}, {"shape", type.shape}}}).front();
}

}  // namespace cotangent
