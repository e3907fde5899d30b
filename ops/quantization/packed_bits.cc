// Codes that share a byte.

#include <span>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/bitwise.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/quantization/codes.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

int64_t CodesPerByte(int64_t bits, DataType dtype) {
  if (bits != 2 && bits != 4)
    Fail(ErrorCode::kInvalidArgument, "packed codes have 2 or 4 bits, not ", bits, ".");
  if (dtype != DataType::kInt8 && dtype != DataType::kUInt8)
    Fail(ErrorCode::kTypeMismatch, "packed codes are int8 or uint8, not ", dtype, ".");
  return 8 / bits;
}

const OpDescriptor& kUnpackBits = RegisterOp({
    .name = "unpack_bits",
    .summary = "The codes of 2 or 4 bits that lie several to a byte.",
    .attributes = {{"bits", AttributeType::kInt},
                   {"shape", AttributeType::kDims},
                   {"dtype", AttributeType::kDataType}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      const auto bits = op.Get<int64_t>("bits");
      const auto dtype = op.Get<DataType>("dtype");
      const Dims& shape = op.Get<Dims>("shape");
      const int64_t per_byte = CodesPerByte(bits, dtype);
      RequireAtLeast(shape, 0, "the shape");
      const Dim count = Product(shape);
      const Dim bytes = (count + (per_byte - 1)) / per_byte;
      if (in[0].dtype() != DataType::kUInt8 || !MayBeEqual(Product(in[0].shape()), bytes)) {
        Fail(ErrorCode::kShapeMismatch, count, " codes of ", bits, " bits take ", bytes,
             " elements of uint8, but ", in[0], ".");
      }
      // Each code goes to the top of its byte first, so that a signed one keeps its sign.
      const SDVariable flat = Cast(Reshape(in[0], {bytes}), dtype);
      Variables codes;
      for (int64_t above = 8 - bits; above >= 0; above -= bits)
        codes.push_back(ShiftRight(ShiftLeft(flat, above), 8 - bits));
      const SDVariable all = Reshape(Stack(codes, 1), {bytes * per_byte});
      return {Reshape(all.dim(0) == count ? all : Slice(all, 0, {.stop = count}), shape)};
    },
    .differentiable = false,
});

}  // namespace

NDArray PackBits(const NDArray& codes, int64_t bits) {
  const int64_t per_byte = CodesPerByte(bits, codes.dtype());
  const auto [least, most] = CodeRange(codes.dtype(), bits);
  const NDArray dense = codes.To(Device::kCpu).Contiguous();
  const std::span bytes(static_cast<const uint8_t*>(dense.raw_data()), dense.size());
  NDArray packed = NDArray::Zeros({(dense.size() + per_byte - 1) / per_byte}, DataType::kUInt8);
  auto* const out = static_cast<uint8_t*>(packed.raw_data());
  const int64_t wrap = least < 0 ? 256 : 0;
  for (int64_t i = 0; i < dense.size(); ++i) {
    const int64_t code = bytes[i] < 128 ? bytes[i] : bytes[i] - wrap;
    if (code < least || code > most)
      Fail(ErrorCode::kInvalidArgument, "the code ", code, " does not fit in ", bits, " bits.");
    out[i / per_byte] |= (bytes[i] & (most - least)) << (i % per_byte * bits);
  }
  return packed;
}

SDVariable UnpackBits(const Input& packed, int64_t bits, const Shape& shape, DataType dtype) {
  return Apply(kUnpackBits, {packed}, {{"bits", bits}, {"shape", ToDims(shape)}, {"dtype", dtype}});
}

}  // namespace cotangent
