// The C target: its rules, and the printing of a plan. Internal.

#ifndef COTANGENT_CODEGEN_LOWERING_LOWERING_H_
#define COTANGENT_CODEGEN_LOWERING_LOWERING_H_

#include <string>
#include <vector>

#include "cotangent/codegen/lowering/routine.h"
#include "cotangent/compiler/plan/lowering.h"
#include "cotangent/compiler/target.h"

namespace cotangent::codegen {

// One for each file of rules.
KernelRules IndexingRules();
KernelRules LineRules();
KernelRules MatrixRules();
KernelRules ProductRules();
KernelRules RandomRules();

void LowerElementwise(PlanBuilder& plan, const ElementwiseGroup& group);
void LowerScalarCode(PlanBuilder& plan, ScalarCodeStep step);
void LowerControlFlow(PlanBuilder& plan, const NodeView& op);

// A faster copy of scalar code, which gives the same results if the values that it watches are all
// finite. Its stores to a buffer beyond those of the original only keep such values alive.
struct Speculation {
  ScalarCode code;
  std::vector<bool> is_watched;  // By value.
  bool pays = false;
};
// If it `drops_zeros` from sums and products, a result of 0 may have the other sign.
Speculation Speculate(const ScalarCode& exact, bool drops_zeros);

// A rule for an op whose 16-bit floats are computed in float32, between casts.
inline KernelRule Widening(OpHandle op, LowerNode lower) {
  return {.op = op, .accepts = Always, .lower = std::move(lower), .widens = true};
}

// Compiles a function whose sizes are all numbers, and prints its calls into `body`. There is a
// pointer for each input and each output, and "work" points to the arena. Returns the arena's
// bytes.
int64_t PrintFunction(Context& context, const Function& function,
                      const std::vector<std::string>& inputs,
                      const std::vector<std::string>& outputs, Body& body);

}  // namespace cotangent::codegen

#endif  // COTANGENT_CODEGEN_LOWERING_LOWERING_H_
