// Shorthands that register whole families of ops, so that each op states only what is its own.
// Internal.

#ifndef COTANGENT_OPS_RULES_OP_FAMILIES_H_
#define COTANGENT_OPS_RULES_OP_FAMILIES_H_

#include <functional>
#include <string>
#include <vector>

#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {

// A gradient rule that calls `rule` for each input whose cotangent is wanted.
GradientRule PerInput(std::function<SDVariable(const Backward&, int input)> rule);

// `g` times the derivative of an elementwise op's output by one input, at the output's shape. The
// Jacobian is diagonal, so the one statement serves reverse and forward mode alike.
using Chain = std::function<SDVariable(const SDVariable& g, const NodeView& op, int input)>;

// Broadcasts inputs of one type. Without `chain`, it is not differentiable.
const OpDescriptor& ElementwiseOp(std::string name, std::string summary, int arity,
                                  TypeClass allowed, Chain chain = {});
// The same, giving bools.
const OpDescriptor& PredicateOp(std::string name, std::string summary, int arity,
                                TypeClass allowed);
// `slope` is dy/dx, from the input x and the output y.
const OpDescriptor& UnaryFloatOp(std::string name, std::string summary,
                                 SDVariable (*slope)(const SDVariable& x, const SDVariable& y));

// A composite whose gradient is one node too, `<name>_grad`, so that an executor can have a kernel
// for each direction. The decomposition stays as the definition of both, and as the source of
// higher derivatives. Of the op's `outputs`, the last `saved` are there for the backward kernel.
const OpDescriptor& FusedOp(OpDescriptor forward, int outputs = 1, int saved = 0);

// The broadcast of the inputs' shapes.
Dims ElementwiseShape(const NodeView& op);

// Applies `op` to `inputs` and then `operands`. Numbers and `Dim`s among those become nodes, with
// the type of the first variable beside them.
SDVariable ApplyToOperands(const OpDescriptor& op, std::vector<Input> inputs,
                           std::initializer_list<Operand> operands);
SDVariable ApplyBinary(const OpDescriptor& op, const Operand& a, const Operand& b);

// `x` in the type of `like`, with no new node if it has that type already.
SDVariable CastLike(const SDVariable& x, const SDVariable& like);

// Runs `body` in float32 if `x` is a 16-bit float, where long sums would overflow or stall.
SDVariable InWideFloat(const SDVariable& x, const std::function<SDVariable(SDVariable)>& body);

// The same for several values: all 16-bit floats go in as float32, and all float results come back
// in the type of the first float among `inputs`.
Variables InWideFloat(const Variables& inputs,
                      const std::function<Variables(const Variables&)>& body);

}  // namespace cotangent

#endif  // COTANGENT_OPS_RULES_OP_FAMILIES_H_
