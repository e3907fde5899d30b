// How each op without regions is written as scalar code, and what that costs. Internal.

#ifndef COTANGENT_COMPILER_UNROLLING_RULES_H_
#define COTANGENT_COMPILER_UNROLLING_RULES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "cotangent/compiler/unrolling/array_code.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// A node that is being unrolled.
struct UnrolledNode {
  const NodeView& op;
  ScalarArrays inputs;
  const std::string& name;  // Labels its errors.

  Shape OutputShape(int i = 0) const { return ToShape(op.output(i).shape()); }
  ScalarArray Result(Scalars elements, int i = 0) const;
  ScalarCode::Failure Failure(ErrorCode code, std::string before, std::string after) const;
};

// The work of a node in both of its forms. The times are rough, and serve only to choose a form.
struct UnrollingCost {
  double instructions = 0;  // Of scalar code.
  double calls = 0;         // From scalar code to functions such as `exp`.
  double step_ns = 0;       // To start its kernels.
  double element_ns = 0;    // For those kernels to go through all its elements.

  double ScalarNs(const ScalarCodeSpeed& speed) const;
  double KernelNs() const { return step_ns + element_ns; }
  UnrollingCost& operator+=(const UnrollingCost& other);
};

// What it takes to start a simple kernel.
inline constexpr double kStepNs = 25;

struct UnrollingRule {
  OpHandle op;
  ScalarArrays (*unroll)(ArrayCode&, const UnrolledNode&);
  UnrollingCost (*cost)(const NodeView&);
  // Whether the code reads only a few elements of the first input, however large that is.
  bool picks = false;
};

using UnrollingRules = std::vector<UnrollingRule>;

// One for each file of rules.
UnrollingRules ArithmeticUnrollingRules();
UnrollingRules FactorizationUnrollingRules();
UnrollingRules MovementUnrollingRules();

// The rule of that node's op, or null. One rule serves all the ops that have a `ScalarOp`.
const UnrollingRule* FindUnrollingRule(const NodeView& op);

// The elements of a value whose sizes are known.
int64_t ElementsOf(const SDVariable& x);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_UNROLLING_RULES_H_
