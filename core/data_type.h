#ifndef COTANGENT_CORE_DATA_TYPE_H_
#define COTANGENT_CORE_DATA_TYPE_H_

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

#include "cotangent/core/half.h"

namespace cotangent {

// Files store these by name, never by number.
enum class DataType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kString,  // UTF-8. Strings are moved, compared and saved, but never cast or computed with.
};

// Every type but `kString`: those that can be computed with, and cast to one another.
inline constexpr std::array kArithmeticDataTypes = {
    DataType::kBool,    DataType::kInt8,    DataType::kInt16,    DataType::kInt32,
    DataType::kInt64,   DataType::kUInt8,   DataType::kUInt16,   DataType::kUInt32,
    DataType::kUInt64,  DataType::kFloat16, DataType::kBFloat16, DataType::kFloat32,
    DataType::kFloat64,
};

// Bytes in one element.
int64_t SizeOf(DataType dtype);
// Bools and strings are neither floats nor integers.
bool IsFloat(DataType dtype);
bool IsInteger(DataType dtype);
bool IsUnsigned(DataType dtype);

// NumPy's name for the type: "bool", "uint8", "float32"; and "bfloat16" and "string".
std::string_view NameOf(DataType dtype);
// The inverse of `NameOf`. Throws for any other text.
DataType ParseDataType(std::string_view name);
std::ostream& operator<<(std::ostream& out, DataType dtype);

// The type of a new float array when none is named: float32, unless a scope has changed it.
DataType DefaultFloatType();

// Sets the calling thread's `DefaultFloatType` for as long as it lives. What already exists, and
// what is loaded from a file, keeps its own type.
class [[nodiscard]] ScopedDefaultFloatType {
 public:
  explicit ScopedDefaultFloatType(DataType dtype);
  ScopedDefaultFloatType(const ScopedDefaultFloatType&) = delete;
  ScopedDefaultFloatType& operator=(const ScopedDefaultFloatType&) = delete;
  ~ScopedDefaultFloatType();

 private:
  DataType previous_;
};

// A C++ type that an array can hold.
template <typename T>
concept Element = std::integral<T> || std::same_as<T, float> || std::same_as<T, double> ||
                  std::same_as<T, Float16> || std::same_as<T, BFloat16>;

// The type of an array of `T`s.
template <Element T>
constexpr DataType DataTypeOf() {
  if constexpr (std::same_as<T, bool>) {
    return DataType::kBool;
  } else if constexpr (std::integral<T>) {
    const DataType narrowest = std::is_signed_v<T> ? DataType::kInt8 : DataType::kUInt8;
    return static_cast<DataType>(static_cast<int>(narrowest) + std::countr_zero(sizeof(T)));
  } else if constexpr (std::floating_point<T>) {
    return std::same_as<T, float> ? DataType::kFloat32 : DataType::kFloat64;
  } else {
    return std::same_as<T, Float16> ? DataType::kFloat16 : DataType::kBFloat16;
  }
}

}  // namespace cotangent

#endif  // COTANGENT_CORE_DATA_TYPE_H_
