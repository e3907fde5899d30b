#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"

namespace cotangent::cpu {

ElementwiseLoop FindElementwiseLoop(ScalarOp op, DataType dtype) {
  const bool is_wide_float = dtype == DataType::kFloat32 || dtype == DataType::kFloat64;
  if (!is_wide_float || op == ScalarOp::kSelect) return FindIntegerLoop(op, dtype);
  const ElementwiseLoop arithmetic = FindFloatLoop(op, dtype);
  return arithmetic ? arithmetic : FindFunctionLoop(op, dtype);
}

}  // namespace cotangent::cpu
