// What can be told about a value from the nodes that compute it, before any run. Each answer looks
// a few nodes back, and is "no" when in doubt. Internal.

#ifndef COTANGENT_AUTODIFF_VALUE_FACTS_H_
#define COTANGENT_AUTODIFF_VALUE_FACTS_H_

#include <functional>
#include <optional>

#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// Whether the op's result has the elements of its first input, perhaps moved or repeated.
bool OnlyMovesElements(std::string_view op);

// The number that every element equals.
std::optional<double> ConstantOf(const SDVariable& x);

// Both are about exact arithmetic, in which exp(x) is never 0.
struct SignFacts {
  bool non_negative = false;
  bool non_zero = false;
};
SignFacts SignFactsOf(const SDVariable& x);

// Whether a value depends on the variables of a derivative.
using Varies = std::function<bool(const SDVariable&)>;

// Whether `x` is a linear function of the variables, plus a constant.
bool IsAffine(const SDVariable& x, const Varies& varies);

}  // namespace cotangent

#endif  // COTANGENT_AUTODIFF_VALUE_FACTS_H_
