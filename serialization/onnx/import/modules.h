// Gives an imported graph the paths that PyTorch had for its parameters, modules and values.
// Internal, and slow to compile.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_MODULES_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_MODULES_H_

#include <span>

#include "cotangent/graph/ir.h"
#include "cotangent/serialization/onnx/import/modules/node_modules.h"

namespace cotangent::onnx {

// `ir` is what the model has been converted to. A model from elsewhere gets no paths.
void AddModulePaths(const proto::ModelProto& model, Initializers& initializers, Ir& ir);

// The part of that for the weights.
void AddParameterPaths(std::span<const PlacedNode> nodes, Initializers& initializers, Ir& ir);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_MODULES_H_
