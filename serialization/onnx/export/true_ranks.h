// Exports a graph whose inputs or outputs are padded: see ops/arrays/open_rank.h. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_EXPORT_TRUE_RANKS_H_
#define COTANGENT_SERIALIZATION_ONNX_EXPORT_TRUE_RANKS_H_

#include <vector>

#include "cotangent/graph/ir.h"
#include "cotangent/serialization/onnx/export/model.h"

namespace cotangent::onnx {

// `Export`, with nodes that pad those inputs and take the padding off those outputs, as a `Session`
// does.
PlainGraph ExportWithTrueRanks(const Ir& ir, const std::vector<ValueId>& outputs, bool keep_inputs);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_EXPORT_TRUE_RANKS_H_
