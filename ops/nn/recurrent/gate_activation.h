// How a node stores a `GateActivation`: in attributes whose names start with its role, such as
// "gate" or "candidate". Internal.

#ifndef COTANGENT_OPS_NN_RECURRENT_GATE_ACTIVATION_H_
#define COTANGENT_OPS_NN_RECURRENT_GATE_ACTIVATION_H_

#include <initializer_list>
#include <string>
#include <vector>

#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/nn/recurrent.h"

namespace cotangent {

// The specifications of the activations in those roles, after `others`.
std::vector<AttributeSpec> WithActivationSpecs(std::vector<AttributeSpec> others,
                                               std::initializer_list<std::string> roles);

void StoreActivation(const std::string& role, const GateActivation& activation,
                     Attributes& attributes);

// Applies the activation that `op` has in that role.
SDVariable Activate(const NodeView& op, const std::string& role, const SDVariable& x);

// `x`, held within plus and minus the attribute `bound`, which may be infinite.
SDVariable Bounded(const NodeView& op, const std::string& bound, const SDVariable& x);

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_RECURRENT_GATE_ACTIVATION_H_
