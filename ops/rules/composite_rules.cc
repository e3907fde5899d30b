#include "cotangent/ops/rules/composite_rules.h"

#include <utility>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent {
namespace {

Decomposition Over(TypeClass allowed, Formula formula) {
  return [allowed, formula = std::move(formula)](const NodeView& op, const Variables& inputs) {
    for (const SDVariable& x : inputs) {
      RequireType(x, allowed);
      RequireSameType(inputs[0], x);
    }
    return InWideFloat(inputs, [&](const Variables& wide) { return Variables{formula(op, wide)}; });
  };
}

}  // namespace

SDVariable As(const SDVariable& x, DataType dtype) {
  return x.dtype() == dtype ? x : Cast(x, dtype);
}

Decomposition OverFloats(Formula formula) { return Over(TypeClass::kFloat, std::move(formula)); }
Decomposition OverNumbers(Formula formula) { return Over(TypeClass::kNumeric, std::move(formula)); }

const OpDescriptor& UnaryFloatComposite(std::string name, std::string summary,
                                        SDVariable (*function)(const SDVariable&)) {
  return RegisterOp({
      .name = std::move(name),
      .summary = std::move(summary),
      .decompose = OverFloats([=](const NodeView&, const Variables& x) { return function(x[0]); }),
  });
}

Variables Broadcasted(const NodeView& op, Variables inputs, TypeClass allowed) {
  const Dims shape = ElementwiseShape(op);
  for (SDVariable& x : inputs) {
    RequireType(x, allowed);
    RequireSameType(inputs[0], x);
    if (x.shape() != shape) x = BroadcastTo(x, shape);
  }
  return inputs;
}

SDVariable ScalarOf(Ir& ir, const Dim& dim, DataType dtype) {
  return Reshape(DimValues(ir, {dim}, dtype), {});
}

SDVariable WithSize(const SDVariable& x, int64_t axis, const Dim& size) {
  if (x.dim(axis) == size) return x;
  const Dim missing = MaxDim(size - x.dim(axis), 0);
  Dims after(x.rank());
  after[NormalizeAxis(axis, x.rank())] = missing;
  const SDVariable padded = missing == 0 ? x : Pad(x, Dims(x.rank()), after);
  return SplitSizes(padded, {size, padded.dim(axis) - size}, axis).front();
}

}  // namespace cotangent
