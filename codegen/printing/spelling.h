// How C spells types, numbers, names and text. Internal.

#ifndef COTANGENT_CODEGEN_PRINTING_SPELLING_H_
#define COTANGENT_CODEGEN_PRINTING_SPELLING_H_

#include <string>
#include <string_view>

#include "cotangent/core/data_type.h"
#include "cotangent/kernels/scalar_code/arithmetic.h"

namespace cotangent::codegen {

// The type of an array's elements, and that of a variable which holds one. They differ only for
// 16-bit floats, which are stored as uint16_t and computed as float.
std::string StorageType(DataType dtype);
std::string ValueType(DataType dtype);

// An expression of the value type with exactly that value. It needs no further parentheses.
std::string Number(ScalarBits bits, DataType dtype);
inline std::string NumberOf(double value, DataType dtype) {
  return Number(BitsOf(value, SizeOf(dtype) == 2 && IsFloat(dtype) ? DataType::kFloat32 : dtype),
                dtype);
}
// Appends an element of an array, as an initialiser of the storage type.
void AppendElement(std::string& text, const void* element, DataType dtype);

// The text with '_' for each run of characters that an identifier cannot have.
std::string Identifier(std::string_view text);
// Whether C or C++, or a header that the file includes, has a use for the identifier.
bool IsReserved(std::string_view identifier);

// A string literal with exactly those bytes. It is also safe within a comment.
std::string StringLiteral(std::string_view text);

}  // namespace cotangent::codegen

#endif  // COTANGENT_CODEGEN_PRINTING_SPELLING_H_
