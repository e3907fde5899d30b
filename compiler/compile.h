// The compiler: from part of a graph to a plan, for any back end. Internal.

#ifndef COTANGENT_COMPILER_COMPILE_H_
#define COTANGENT_COMPILER_COMPILE_H_

#include <ostream>

#include "cotangent/compiler/function.h"
#include "cotangent/compiler/plan/plan.h"
#include "cotangent/compiler/target.h"
#include "cotangent/graph/dim_expression.h"

namespace cotangent {

struct CompileOptions {
  // The value of `is_training`.
  bool training = false;
  // If set, it is sent the function after each pass, and then the plan.
  std::ostream* log = nullptr;
};

// `binding` has the size of every symbol that the function uses.
Plan Compile(const Function& function, const Binding& binding, const Target& target,
             const CompileOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_COMPILE_H_
