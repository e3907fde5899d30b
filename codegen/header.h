// The text of NAME.h, and the functions that it declares. Internal.

#ifndef COTANGENT_CODEGEN_HEADER_H_
#define COTANGENT_CODEGEN_HEADER_H_

#include <string>
#include <vector>

#include "cotangent/codegen/c_export.h"
#include "cotangent/codegen/lowering/routine.h"

namespace cotangent::codegen {

// Gives each array an identifier that no other has, and that no header can have defined.
void ChooseIdentifiers(CFunction& function);

// The parameters of the exported function.
std::vector<Body::Parameter> ParametersOf(const CFunction& function);

std::string HeaderOf(const CFunction& function);

// The definitions of NAME_init, which copies `initial` into the state, and of NAME_error.
std::string InitializerOf(const CFunction& function, const std::vector<NDArray>& initial,
                          SourceFile& file);
std::string ErrorFunctionOf(const SourceFile& file);

}  // namespace cotangent::codegen

#endif  // COTANGENT_CODEGEN_HEADER_H_
