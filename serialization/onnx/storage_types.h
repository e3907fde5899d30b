// ONNX's element types that no `DataType` stands for: integers of 2 or 4 bits, and floats of 4 or 8
// bits. A graph holds their values exactly, in a wider type. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_STORAGE_TYPES_H_
#define COTANGENT_SERIALIZATION_ONNX_STORAGE_TYPES_H_

#include <cstdint>
#include <filesystem>
#include <optional>

#include "cotangent/core/ndarray.h"

namespace onnx {
class TensorProto;
}  // namespace onnx

namespace cotangent::onnx {

struct StorageType {
  enum class Kind : uint8_t {
    kInteger,
    kFinite,        // Every code is a number.
    kOneNan,        // The greatest magnitude is NaN, and there is no infinity.
    kUnsignedZero,  // The code of -0 is NaN, and there is no infinity.
    kIeee,
    kPowerOfTwo,  // There is only an exponent, whose greatest value is NaN.
  };

  // The number that a code stands for, and the greatest finite one.
  double ValueOf(int code) const;
  double Largest() const;

  int element_type;
  int bits;
  DataType held_as;
  Kind kind = Kind::kInteger;
  int mantissa_bits = 0;
  int exponent_bias = 0;
};

// The annotation of a MatMulNBits node's packed weights with its attribute "accuracy_level", which
// says how far ONNX Runtime may round the other operand. Only an export reads it.
inline constexpr const char* kAccuracyLevel = "onnx/accuracy_level";

// Null for any other element type.
const StorageType* FindStorageType(int64_t element_type);
// The integers of 2 or 4 bits that are held as int8 or uint8.
const StorageType& PackedIntegerType(int64_t bits, DataType held_as);

// `DataTypeFrom`, but a storage type gives the type that it is held as.
DataType HeldTypeFrom(int64_t element_type);

// The elements of a tensor of a storage type as they are stored: a uint8 vector.
NDArray StoredBytesFrom(const ::onnx::TensorProto& tensor,
                        const std::optional<std::filesystem::path>& file);
// The values of those bytes, which must be enough for the shape.
NDArray Decoded(const NDArray& bytes, const StorageType& type, const Shape& shape, DataType dtype);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_STORAGE_TYPES_H_
