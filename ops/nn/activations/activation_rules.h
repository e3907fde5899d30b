// The shorthand that registers an activation. Internal.

#ifndef COTANGENT_OPS_NN_ACTIVATIONS_ACTIVATION_RULES_H_
#define COTANGENT_OPS_NN_ACTIVATIONS_ACTIVATION_RULES_H_

#include <string>
#include <vector>

#include "cotangent/ops/nn/layer_rules.h"

namespace cotangent {

// A function of one float, and of the attributes of `op`. It gets a 16-bit x as float32.
using ActivationFormula = SDVariable (*)(const SDVariable& x, const NodeView& op);

// An elementwise composite, whose `parameters` are float attributes. Give `chain` where it is
// cheaper or better behaved than the derivative of `value`.
const OpDescriptor& ActivationOp(std::string name, std::string summary,
                                 const std::vector<std::string>& parameters,
                                 ActivationFormula value, Chain chain = {});

// The chain rule of a function with that slope.
Chain WithSlope(ActivationFormula slope);

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_ACTIVATIONS_ACTIVATION_RULES_H_
