// The compiler's first stage: copies the nodes that a function needs into a graph of their own, in
// which every size is known. On the way it checks them again, and expands composites.

#ifndef COTANGENT_COMPILER_SPECIALIZER_H_
#define COTANGENT_COMPILER_SPECIALIZER_H_

#include <functional>

#include "cotangent/compiler/function.h"
#include "cotangent/compiler/simplifier.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

struct SpecializeOptions {
  // Whether a composite stays whole, because the executor has a kernel for it. By default none do.
  std::function<bool(const NodeView&)> keep;
  // If set, the graph is also simplified, and this folds its constants.
  Evaluator evaluate;

  // Whether ops that multiply 16-bit floats do so in float32, and round their results.
  bool widen_products = false;

  // The value of `is_training`.
  bool training = false;
};

// `binding` has every symbol that the nodes use. The bodies of loops and branches only have these
// substituted: each is a function of its own, specialised when it first runs.
Function Specialize(const Function& function, const Binding& binding,
                    const SpecializeOptions& options);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_SPECIALIZER_H_
