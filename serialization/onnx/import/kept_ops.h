// The ops of a model that an export writes again as they were. Internal, and slow to compile.
//
// We convert an op such as LSTM or GridSample to many nodes. Other runtimes have a kernel for the
// op itself, and other tools can read it, so the graph remembers it beside those nodes.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_KEPT_OPS_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_KEPT_OPS_H_

#include "cotangent/serialization/onnx/import/scope.h"

namespace cotangent::onnx {

// Adds a node that has just been converted to `ModelRecord::imported_ops`, if it is of that kind.
void KeepForExport(const proto::NodeProto& node, const Scope& scope, Ir& ir);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_KEPT_OPS_H_
