// The weighting and the reductions that all losses share. Internal.

#ifndef COTANGENT_OPS_NN_LOSSES_LOSS_RULES_H_
#define COTANGENT_OPS_NN_LOSSES_LOSS_RULES_H_

#include <string>
#include <vector>

#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/nn/losses.h"

namespace cotangent {

// A composite with the attribute "reduction", whose inputs may be followed by weights. `losses`
// gives the unweighted losses of the first `inputs`, and gets 16-bit floats as float32.
const OpDescriptor& LossOp(std::string name, std::string summary, int inputs,
                           std::vector<AttributeSpec> attributes,
                           std::function<SDVariable(const NodeView&, const Variables&)> losses);

// The same for a prediction and a target of one shape.
const OpDescriptor& PairedLossOp(std::string name, std::string summary,
                                 std::vector<AttributeSpec> attributes,
                                 SDVariable (*losses)(const SDVariable& prediction,
                                                      const SDVariable& target,
                                                      const NodeView& op));

SDVariable ApplyLoss(const OpDescriptor& op, std::vector<Input> inputs, const LossOptions& options,
                     Attributes attributes = {});

// A user's weights, with the type and the shape of `losses`.
SDVariable WeightsFor(const SDVariable& losses, const SDVariable& weights);

// `weights` is not `valid()`, or comes from `WeightsFor`.
SDVariable ReduceLosses(const SDVariable& losses, const SDVariable& weights, Reduction reduction);

// Refuses a label smoothing outside [0, 1].
double CheckedSmoothing(double smoothing);

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_LOSSES_LOSS_RULES_H_
