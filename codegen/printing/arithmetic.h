// The scalar ops as C expressions. They mean what the reference kernels compute, so integers wrap,
// a division by zero does not trap, and a cast to an integer saturates. Internal.

#ifndef COTANGENT_CODEGEN_PRINTING_ARITHMETIC_H_
#define COTANGENT_CODEGEN_PRINTING_ARITHMETIC_H_

#include <string>
#include <vector>

#include "cotangent/codegen/printing/source_file.h"
#include "cotangent/kernels/scalar_program.h"

namespace cotangent::codegen {

// `op` of operands of that type, each of which is a name, an element or a number. Any op but a
// cast.
std::string Computed(SourceFile& file, ScalarOp op, DataType dtype,
                     const std::vector<std::string>& operands);
// A cast, which rounds also to a 16-bit float.
std::string Converted(SourceFile& file, const std::string& x, DataType from, DataType to);

// From an element of an array to the value type, and back.
std::string Loaded(SourceFile& file, const std::string& element, DataType dtype);
std::string Stored(SourceFile& file, const std::string& value, DataType dtype);

}  // namespace cotangent::codegen

#endif  // COTANGENT_CODEGEN_PRINTING_ARITHMETIC_H_
