// Shorthands for writing decompositions. Internal.

#ifndef COTANGENT_OPS_RULES_COMPOSITE_RULES_H_
#define COTANGENT_OPS_RULES_COMPOSITE_RULES_H_

#include <functional>

#include "cotangent/ops/rules/op_families.h"

namespace cotangent {

using Formula = std::function<SDVariable(const NodeView&, const Variables& inputs)>;

// The decomposition of an op whose inputs have one type, and are floats or are any numbers.
// `formula` sees 16-bit floats as float32, and its result is converted back.
Decomposition OverFloats(Formula formula);
Decomposition OverNumbers(Formula formula);

// Registers a composite that is an elementwise function of floats.
const OpDescriptor& UnaryFloatComposite(std::string name, std::string summary,
                                        SDVariable (*function)(const SDVariable& x));

// Checks that the inputs have one type of that class, and broadcasts them to one shape.
Variables Broadcasted(const NodeView& op, Variables inputs, TypeClass allowed);

// The value of a size, as a scalar.
SDVariable ScalarOf(Ir& ir, const Dim& dim, DataType dtype);

// `x` with `size` positions along `axis`: cut short, or padded with zeros at the end.
SDVariable WithSize(const SDVariable& x, int64_t axis, const Dim& size);

}  // namespace cotangent

#endif  // COTANGENT_OPS_RULES_COMPOSITE_RULES_H_
