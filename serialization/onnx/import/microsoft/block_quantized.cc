// ONNX Runtime's ops on weights of 2, 4 or 8 bits that have a scale for each block. Only a reshape
// comes between a stored array and `UnpackBits` or `Dequantize`, so a kernel can pack it once.

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/quantized.h"

namespace cotangent::onnx {
namespace {

constexpr DataType kBytes = DataType::kUInt8;

int64_t BitsOf(const Op& op) {
  const auto bits = op.Get<int64_t>("bits", 4);
  if (bits == 2 || bits == 4 || bits == 8) return bits;
  Fail(ErrorCode::kUnsupported, "its bits must be 2, 4 or 8, not ", bits, ".");
}

Shape FixedShape(const SDVariable& x) {
  if (x.rank() > 0 && AllConstant(x.shape())) return ToShape(x.shape());
  Fail(ErrorCode::kUnsupported, "quantised weights need axes of fixed sizes, but ", x, ".");
}

// Older files hold the scales and the zero points as vectors.
SDVariable InShape(const SDVariable& x, const Shape& shape, std::string_view role) {
  if (!MayBeEqual(Product(x.shape()), ElementCount(shape))) {
    Fail(ErrorCode::kShapeMismatch, role, " must have the elements of ", Bracketed(shape), ", but ",
         x, ".");
  }
  return x.shape() == ToDims(shape) ? x : Reshape(x, ToDims(shape));
}

SDVariable Codes(const SDVariable& packed, int64_t bits, const Shape& shape,
                 std::string_view role) {
  if (packed.dtype() != kBytes)
    Fail(ErrorCode::kTypeMismatch, role, " must be uint8, but ", packed, ".");
  return bits == 8 ? InShape(packed, shape, role) : UnpackBits(packed, bits, shape, kBytes);
}

// Input 3, in the shape of the scales. Each row of packed zero points starts with a new byte.
SDVariable ZeroPoints(const Op& op, int64_t bits, const Shape& shape) {
  constexpr std::string_view kRole = "the zero points";
  if (!op.HasInput(3)) return Literal(op.ir(), NDArray::Full({}, 1 << (bits - 1), kBytes));
  if (IsFloat(op[3].dtype())) return InShape(op[3], shape, kRole);
  const int64_t per_byte = 8 / bits;
  Shape padded = shape;
  padded.back() = (shape.back() + per_byte - 1) / per_byte * per_byte;
  SDVariable codes = Codes(op[3], bits, padded, kRole);
  if (bits == 8) return codes;
  if (op[3].kind() != VariableKind::kConstant) return Slice(codes, -1, {.stop = shape.back()});
  const NDArray all =
      Decoded(*op.ir().value(op[3].id()).array, PackedIntegerType(bits, kBytes), padded, kBytes);
  return op.graph.Constant(all.Slice(all.rank() - 1, {0, shape.back()}).Contiguous());
}

SDVariable MatMulNBits(const Op& op) {
  RefuseInput(op, 4, "g_idx");
  RefuseFlag(op, "weight_prepacked");
  const int64_t bits = BitsOf(op);
  const int64_t depth = CountOf(op, "K");
  const int64_t columns = CountOf(op, "N");
  const int64_t block_size = CountOf(op, "block_size");
  const int64_t blocks = (depth + block_size - 1) / block_size;
  const SDVariable codes = Codes(op[1], bits, {columns, blocks * block_size}, "the weights");
  const SDVariable scales = InShape(op[2], {columns, blocks}, "the scales");
  SDVariable weights = Dequantize(codes, scales, ZeroPoints(op, bits, {columns, blocks}),
                                  {.axis = 1, .block_size = block_size});
  if (blocks * block_size != depth) weights = Slice(weights, 1, {.stop = depth});
  if (op.Flag("accuracy_level") && op[1].kind() == VariableKind::kConstant)
    op.ir().annotations(op[1].id())[kAccuracyLevel] = op.Int("accuracy_level");
  SDVariable product = MatMul(op[0], Transpose(weights));
  if (!op.HasInput(5)) return product;
  RequireShape(op[5], {columns}, "the bias");
  return product + op[5];
}

// A table of uint8 is packed along its last axis. One of a storage type has been unpacked already.
SDVariable GatherBlockQuantized(const Op& op) {
  const Op full = Restated(op, op.items, {{"block_size", int64_t{128}}});
  const QuantizeOptions options = {.axis = op.Get<int64_t>("quantize_axis", 1),
                                   .block_size = CountOf(full, "block_size")};
  SDVariable codes = op[0];
  SDVariable zero;
  if (FindStorageType(op.Int("data_type"))) {
    zero = ZeroPointAt(op, 3, codes.dtype());
  } else {
    const int64_t bits = BitsOf(op);
    Shape shape = FixedShape(codes);
    if (shape.back() > INT64_MAX / 8) Fail(ErrorCode::kLimitExceeded, "its table is too wide.");
    shape.back() *= 8 / bits;
    codes = Codes(codes, bits, shape, "the table");
    zero = ZeroPoints(op, bits, FixedShape(op[2]));
  }
  return Gather(Dequantize(codes, op[2], zero, options), op[1], op.Get<int64_t>("gather_axis", 0));
}

}  // namespace

DomainOps BlockQuantizedOps() {
  return {
      {{"GatherBlockQuantized", GatherBlockQuantized},
       4,
       {"bits", "block_size", "data_type", "gather_axis", "quantize_axis"}},
      {{"MatMulNBits", MatMulNBits},
       6,
       {"K", "N", "accuracy_level", "bits", "block_size", "weight_prepacked"}},
  };
}

}  // namespace cotangent::onnx
