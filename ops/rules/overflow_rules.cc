#include "cotangent/ops/rules/overflow_rules.h"

#include <algorithm>
#include <cmath>

#include "cotangent/core/integer_overflow.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent {
namespace {}  // namespace

// A result that has wrapped is off by a multiple of 2^bits, which is far above the rounding error.
SDVariable WithoutOverflow(const SDVariable& y, std::initializer_list<int> indices) {
  if (!RefusesOverflow(y.dtype())) return y;
  const NodeView op = *ProducerOf(y);
  const Ir::ScopedOrigin origin(y.ir(), op.node().location);
  Variables inputs = op.inputs();
  for (int i = 0; i < op.input_count(); ++i) {
    if (std::ranges::count(indices, i) == 0) inputs[i] = Cast(inputs[i], DataType::kFloat64);
  }
  const SDVariable error = Abs(Reapply(op, inputs).front() - Cast(y, DataType::kFloat64));
  const SDVariable wrapped = error >= std::ldexp(0.5, static_cast<int>(8 * SizeOf(y.dtype())));
  return Check(y, Not(wrapped),
               OverflowMessage("the result of " + op.descriptor().name, y.dtype()));
}

SDVariable WithinType(const SDVariable& y, const Dim& least, const Dim& most) {
  if (!RefusesOverflow(y.dtype()) || y.dtype() == DataType::kInt64) return y;
  if (least.is_constant() && most.is_constant()) {
    for (const Dim& end : {least, most})
      RequireFits(static_cast<double>(end.value()), y.dtype(), "an element");
    return y;
  }
  const SDVariable ends = DimValues(y.ir(), {least, most}, DataType::kInt64);
  return Check(
      y, Equal(Cast(Cast(ends, y.dtype()), DataType::kFloat64), Cast(ends, DataType::kFloat64)),
      OverflowMessage("the range of the elements", y.dtype()));
}

}  // namespace cotangent
