// Writes an imported op, such as LSTM, in the place of the nodes that it was converted to.
// Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_EXPORT_IMPORTED_OPS_H_
#define COTANGENT_SERIALIZATION_ONNX_EXPORT_IMPORTED_OPS_H_

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "cotangent/graph/ir.h"
#include "cotangent/serialization/onnx/export/builder.h"

namespace cotangent::onnx {

// The exporter still emits those nodes, since a gradient may read their values. They are pruned if
// nothing does.
class ImportedOps {
 public:
  explicit ImportedOps(const Ir& ir);

  // The values that those ops read, which our own nodes may have no use for.
  const std::vector<ValueId>& inputs() const { return inputs_; }

  // If `id` is a result of such an op, its name. The op is added when it is first asked for.
  std::optional<Name> Emit(ValueId id, const std::function<Name(ValueId)>& name_of,
                           Builder& builder);

 private:
  std::vector<ValueId> inputs_;
  std::map<ValueId, const ImportedOp*> by_output_;
  std::map<const ImportedOp*, Names> emitted_;
};

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_EXPORT_IMPORTED_OPS_H_
