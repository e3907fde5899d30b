// The walk over a graph that builds its ONNX form. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_EXPORT_EXPORTER_H_
#define COTANGENT_SERIALIZATION_ONNX_EXPORT_EXPORTER_H_

#include "cotangent/graph/ir.h"
#include "cotangent/serialization/onnx/export/model.h"

namespace cotangent::onnx {

// The initializers are the graph's own arrays, so hold its weights' lock while they are in use.
PlainGraph Export(const Ir& ir, const std::vector<ValueId>& outputs, bool keep_inputs);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_EXPORT_EXPORTER_H_
