#include "cotangent/serialization/onnx/storage_types.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "cotangent/serialization/onnx/element_types.h"

namespace cotangent::onnx {
namespace {

using Tensor = ::onnx::TensorProto;
using enum StorageType::Kind;

constexpr auto kStorageTypes = std::to_array<StorageType>({
    {Tensor::INT2, 2, DataType::kInt8},
    {Tensor::INT4, 4, DataType::kInt8},
    {Tensor::UINT2, 2, DataType::kUInt8},
    {Tensor::UINT4, 4, DataType::kUInt8},
    {Tensor::FLOAT4E2M1, 4, DataType::kFloat32, kFinite, 1, 1},
    {Tensor::FLOAT8E4M3FN, 8, DataType::kFloat32, kOneNan, 3, 7},
    {Tensor::FLOAT8E4M3FNUZ, 8, DataType::kFloat32, kUnsignedZero, 3, 8},
    {Tensor::FLOAT8E5M2, 8, DataType::kFloat32, kIeee, 2, 15},
    {Tensor::FLOAT8E5M2FNUZ, 8, DataType::kFloat32, kUnsignedZero, 2, 16},
    {Tensor::FLOAT8E8M0, 8, DataType::kFloat32, kPowerOfTwo, 0, 127},
});

}  // namespace

double StorageType::ValueOf(int code) const {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  const int sign_bit = 1 << (bits - 1);
  if (kind == kInteger) return IsUnsigned(held_as) ? code : (code ^ sign_bit) - sign_bit;
  if (kind == kPowerOfTwo) return code == 0xFF ? kNan : std::ldexp(1.0, code - exponent_bias);

  const int magnitude = code & (sign_bit - 1);
  const int exponent = magnitude >> mantissa_bits;
  const int mantissa = magnitude - (exponent << mantissa_bits);
  const double sign = code < sign_bit ? 1 : -1;
  if (kind == kOneNan && magnitude == sign_bit - 1) return kNan;
  if (kind == kUnsignedZero && code == sign_bit) return kNan;
  if (kind == kIeee && exponent == (sign_bit - 1) >> mantissa_bits) {
    return mantissa == 0 ? sign * std::numeric_limits<double>::infinity() : kNan;
  }
  // A subnormal number has the least exponent of the normal ones, and no leading 1.
  const int significand = exponent == 0 ? mantissa : mantissa + (1 << mantissa_bits);
  return sign * std::ldexp(significand, std::max(exponent, 1) - exponent_bias - mantissa_bits);
}

double StorageType::Largest() const {
  double largest = 0;
  for (int code = 0; code < 1 << bits; ++code) {
    if (std::isfinite(ValueOf(code))) largest = std::max(largest, ValueOf(code));
  }
  return largest;
}

const StorageType* FindStorageType(int64_t element_type) {
  const auto* type = std::ranges::find(kStorageTypes, element_type, &StorageType::element_type);
  return type == kStorageTypes.end() ? nullptr : type;
}

const StorageType& PackedIntegerType(int64_t bits, DataType held_as) {
  return *std::ranges::find_if(kStorageTypes, [&](const StorageType& type) {
    return type.bits == bits && type.held_as == held_as;
  });
}

DataType HeldTypeFrom(int64_t element_type) {
  const StorageType* type = FindStorageType(element_type);
  return type ? type->held_as : DataTypeFrom(element_type);
}

NDArray Decoded(const NDArray& bytes, const StorageType& type, const Shape& shape, DataType dtype) {
  const int codes = 1 << type.bits;
  std::vector<double> values(codes);
  for (int code = 0; code < codes; ++code) values[code] = type.ValueOf(code);
  const NDArray table = NDArray::From({codes}, values).Cast(dtype);
  const NDArray dense = bytes.Contiguous();
  NDArray result = NDArray::Empty(shape, dtype);

  const auto* const entries = static_cast<const char*>(table.raw_data());
  const auto* const in = static_cast<const uint8_t*>(dense.raw_data());
  auto* const out = static_cast<char*>(result.raw_data());
  const int64_t width = SizeOf(dtype);
  for (int64_t i = 0, count = result.size(); i < count; ++i) {
    const int64_t bit = i * type.bits;
    const int code = (in[bit / 8] >> (bit % 8)) & (codes - 1);
    std::memcpy(out + (i * width), entries + (code * width), width);
  }
  return result;
}

}  // namespace cotangent::onnx
