// Elementwise composites that state their own derivatives. Autodiff never looks inside such an op,
// so its decomposition may branch and loop freely, and a gradient keeps only its inputs. Internal.

#ifndef COTANGENT_OPS_SPECIAL_DERIVATIVE_FAMILY_H_
#define COTANGENT_OPS_SPECIAL_DERIVATIVE_FAMILY_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/ops/rules/composite_rules.h"

namespace cotangent {

// The derivative of an elementwise op's output by one of its inputs.
using Slope = std::function<SDVariable(const NodeView& op, int input)>;

// Registers a function of floats that broadcast. `op` gives the name, summary, operands and
// attributes. `formula` sees 16-bit floats as float32, and its inputs are not yet broadcast.
const OpDescriptor& SmoothOp(OpDescriptor op, Formula formula, Slope slope);

// Registers a function together with all of its partial derivatives. For each input, `orders` names
// an integer attribute that says how often the function is differentiated by that input, so the
// derivative of a node is the same op with one order raised. A sum of orders above `highest` is
// refused.
const OpDescriptor& DerivativeFamily(OpDescriptor op, std::vector<std::string> orders, int highest,
                                     Formula formula);

// The same elementwise formula, applied to one block of a large array after another. The
// temporaries of a long or looping formula then have the size of a block, and stay in the cache.
Formula InBlocks(Formula formula);

// One of the attributes that count derivatives.
int OrderOf(const NodeView& op, std::string_view name = "order");

}  // namespace cotangent

#endif  // COTANGENT_OPS_SPECIAL_DERIVATIVE_FAMILY_H_
