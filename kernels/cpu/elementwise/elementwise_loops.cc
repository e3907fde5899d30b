#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"

namespace cotangent::cpu {

ElementwiseLoop FindElementwiseLoop(ScalarOp op, DataType dtype) {
  if (op == ScalarOp::kSelect || !IsFloat(dtype)) return FindIntegerLoop(op, dtype);
  if (dtype != DataType::kFloat32 && dtype != DataType::kFloat64) return nullptr;
  const ElementwiseLoop arithmetic = FindFloatLoop(op, dtype);
  return arithmetic ? arithmetic : FindFunctionLoop(op, dtype);
}

}  // namespace cotangent::cpu
