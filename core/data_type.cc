#include "cotangent/core/data_type.h"

#include <ostream>

#include "cotangent/core/message.h"

namespace cotangent {
namespace {

enum class Family : uint8_t { kBool, kSigned, kUnsigned, kFloat, kString };

struct Traits {
  std::string_view name;
  int64_t size;
  Family family;
};

constexpr std::array<Traits, kArithmeticDataTypes.size() + 1> kTraits = {{
    {"bool", 1, Family::kBool},
    {"int8", 1, Family::kSigned},
    {"int16", 2, Family::kSigned},
    {"int32", 4, Family::kSigned},
    {"int64", 8, Family::kSigned},
    {"uint8", 1, Family::kUnsigned},
    {"uint16", 2, Family::kUnsigned},
    {"uint32", 4, Family::kUnsigned},
    {"uint64", 8, Family::kUnsigned},
    {"float16", 2, Family::kFloat},
    {"bfloat16", 2, Family::kFloat},
    {"float32", 4, Family::kFloat},
    {"float64", 8, Family::kFloat},
    {"string", 8, Family::kString},  // A number in the table of core/storage/string_table.h.
}};

thread_local DataType default_float_type = DataType::kFloat32;

const Traits& TraitsOf(DataType dtype) { return kTraits[static_cast<size_t>(dtype)]; }

}  // namespace

int64_t SizeOf(DataType dtype) { return TraitsOf(dtype).size; }
bool IsFloat(DataType dtype) { return TraitsOf(dtype).family == Family::kFloat; }
bool IsUnsigned(DataType dtype) { return TraitsOf(dtype).family == Family::kUnsigned; }
bool IsInteger(DataType dtype) {
  return TraitsOf(dtype).family == Family::kSigned || IsUnsigned(dtype);
}
std::string_view NameOf(DataType dtype) { return TraitsOf(dtype).name; }

DataType ParseDataType(std::string_view name) {
  if (name == NameOf(DataType::kString)) return DataType::kString;
  for (const DataType dtype : kArithmeticDataTypes) {
    if (NameOf(dtype) == name) return dtype;
  }
  Fail(ErrorCode::kInvalidArgument, Quoted(name), " is not a data type. The types are ",
       Bracketed(kArithmeticDataTypes), " and string.");
}

std::ostream& operator<<(std::ostream& out, DataType dtype) { return out << NameOf(dtype); }

DataType DefaultFloatType() { return default_float_type; }

ScopedDefaultFloatType::ScopedDefaultFloatType(DataType dtype) : previous_(default_float_type) {
  if (!IsFloat(dtype)) {
    Fail(ErrorCode::kTypeMismatch, "the default float type cannot be ", dtype, ".");
  }
  default_float_type = dtype;
}

ScopedDefaultFloatType::~ScopedDefaultFloatType() { default_float_type = previous_; }

}  // namespace cotangent
