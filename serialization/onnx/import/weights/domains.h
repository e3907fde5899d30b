// The weights of the ops outside ONNX's default domain. Internal, and slow to compile.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_WEIGHTS_DOMAINS_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_WEIGHTS_DOMAINS_H_

#include <vector>

#include "cotangent/serialization/onnx/import/weights.h"

namespace cotangent::onnx {

// The use of each input of such an op, of which the last stands for any more. Null for the ops of
// the default domain and for a model's own functions.
const std::vector<Use>* DomainUses(const proto::NodeProto& node);

// ONNX Runtime's transformer optimiser keeps PyTorch's marks, but has none on the weights that it
// merges or transposes for a fused op. This withdraws their choices, so that their uses decide.
void ReopenFusedWeights(const proto::GraphProto& graph, Initializers& initializers);

// The ops of ai.onnx.ml hold their weights and statistics in attributes. This moves each to an
// initializer "<node>.<attribute>" that has its choice, and makes that a further input of the node.
void LiftAttributes(proto::GraphProto& graph, Initializers& initializers);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_WEIGHTS_DOMAINS_H_
