#include "cotangent/ops/nn/activations/activation_rules.h"

#include <utility>

#include "cotangent/ops/elementwise/arithmetic.h"

namespace cotangent {

const OpDescriptor& ActivationOp(std::string name, std::string summary,
                                 const std::vector<std::string>& parameters,
                                 ActivationFormula value, Chain chain) {
  OpDescriptor descriptor = {
      .name = std::move(name),
      .summary = std::move(summary),
      .decompose =
          OverFloats([value](const NodeView& op, const Variables& x) { return value(x[0], op); }),
      .elementwise = true,
  };
  for (const std::string& parameter : parameters) {
    descriptor.attributes.push_back({parameter, AttributeType::kFloat});
  }
  if (chain) {
    descriptor.gradient = [chain](const Backward& op) {
      return Variables{chain(op.cotangent(), op, 0)};
    };
    descriptor.tangent = [chain = std::move(chain)](const ForwardNode& op) {
      return Variables{chain(op.tangent(), op, 0)};
    };
  }
  return RegisterOp(std::move(descriptor));
}

Chain WithSlope(ActivationFormula slope) {
  return [slope](const SDVariable& g, const NodeView& op, int) {
    return ChainMul(g, InWideFloat(op.input(), [&](const SDVariable& x) { return slope(x, op); }));
  };
}

}  // namespace cotangent
