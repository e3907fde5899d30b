// Quantised tensors of 8 to 32 bits. Sums are exact, and the ops are for agreement, not for speed.

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/tiling.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/converters.h"

namespace cotangent::onnx {
namespace {

// A scale or a zero point for the whole tensor, for each position of an axis, or for each block.
SDVariable Spread(const Op& op, const SDVariable& parameter) {
  const SDVariable x = op[0];
  if (Product(parameter.shape()) == 1) return Reshape(parameter, {});
  const int64_t axis = op.Get<int64_t>("axis", 1);
  if (!op.Flag("block_size")) return Along(parameter, axis, x.rank());
  return Slice(Repeat(parameter, op.Int("block_size"), axis), axis, {.stop = x.dim(axis)});
}

// A cast to an integer saturates, which is what ONNX asks for.
SDVariable Quantized(const SDVariable& scaled, const SDVariable& zero, DataType dtype) {
  const SDVariable whole = As(Round(scaled), DataType::kFloat32);
  return Cast(zero.valid() ? whole + Cast(zero, DataType::kFloat32) : whole, dtype);
}

SDVariable Quantize(const Op& op) {
  const DataType dtype = op.HasInput(2) ? op[2].dtype() : op.Type("output_dtype", DataType::kUInt8);
  const DataType precision = op.Type("precision", op[1].dtype());
  return Quantized(As(op[0], precision) / As(Spread(op, op[1]), precision),
                   op.HasInput(2) ? Spread(op, op[2]) : SDVariable(), dtype);
}

SDVariable Dequantize(const Op& op) {
  SDVariable x = As(op[0], DataType::kFloat32);
  if (op.HasInput(2)) x -= As(Spread(op, op[2]), DataType::kFloat32);
  return As(x * As(Spread(op, op[1]), DataType::kFloat32), op.Type("output_dtype", op[1].dtype()));
}

// In float64, which holds any sum of products exactly. A vector lies along `axis`.
SDVariable Wide(const SDVariable& parameter, int64_t axis, int rank) {
  const SDVariable wide = As(parameter, DataType::kFloat64);
  if (Product(wide.shape()) == 1) return Reshape(wide, {});
  return wide.rank() == 1 ? Along(wide, axis, rank) : wide;
}

SDVariable Centred(const SDVariable& x, const SDVariable& zero, int64_t axis) {
  const SDVariable wide = Cast(x, DataType::kFloat64);
  return zero.valid() ? wide - Wide(zero, axis, x.rank()) : wide;
}

SDVariable IntegerProduct(const Op& op) {
  return Cast(MatMul(Centred(op[0], op.Optional(2), -2), Centred(op[1], op.Optional(3), -1)),
              DataType::kInt32);
}

SDVariable IntegerConvolution(const Op& op) {
  return Cast(
      Convolve(op, Centred(op[0], op.Optional(2), 1), Centred(op[1], op.Optional(3), 0), {}),
      DataType::kInt32);
}

// The inputs of both are triples of values, scale and zero point, of which the last lacks values.
SDVariable Requantized(const Op& op, const SDVariable& sums, int64_t left_axis,
                       int64_t right_axis) {
  const int rank = sums.rank();
  const SDVariable scale =
      Wide(op[1], left_axis, rank) * Wide(op[4], right_axis, rank) / Wide(op[6], left_axis, rank);
  return Quantized(sums * scale, Wide(op[7], left_axis, rank), op[7].dtype());
}

SDVariable QuantizedProduct(const Op& op) {
  return Requantized(op, MatMul(Centred(op[0], op[2], -2), Centred(op[3], op[5], -1)), -2, -1);
}

SDVariable QuantizedConvolution(const Op& op) {
  const SDVariable bias = op.HasInput(8) ? Cast(op[8], DataType::kFloat64) : SDVariable();
  return Requantized(op, Convolve(op, Centred(op[0], op[2], 1), Centred(op[3], op[5], 0), bias), 1,
                     1);
}

}  // namespace

Converters QuantizationConverters() {
  return {{"ConvInteger", IntegerConvolution}, {"DequantizeLinear", Dequantize},
          {"MatMulInteger", IntegerProduct},   {"QLinearConv", QuantizedConvolution},
          {"QLinearMatMul", QuantizedProduct}, {"QuantizeLinear", Quantize}};
}

}  // namespace cotangent::onnx
