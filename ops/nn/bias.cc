#include "cotangent/ops/nn/bias.h"

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/nn/layer_rules.h"

namespace cotangent {
namespace {

const OpDescriptor& kBiasAdd = RegisterOp({
    .name = "bias_add",
    .summary = "Adds a vector along one axis.",
    .operands = {2},
    .attributes = {{"axis", AttributeType::kInt}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      RequireType(in[0], TypeClass::kNumeric);
      RequireSameType(in[0], in[1]);
      return {in[0] + AlongAxesOf(in[0], {op.Get<int64_t>("axis")}, in[1], "the bias")};
    },
});

}  // namespace

SDVariable BiasAdd(const Input& x, const Input& bias, int64_t axis) {
  return Apply(kBiasAdd, {x, bias}, {{"axis", axis}});
}

}  // namespace cotangent
