// What the rules for layers use to see past the ways in which exporters spell one thing. Internal.

#ifndef COTANGENT_COMPILER_PASSES_SPELLINGS_H_
#define COTANGENT_COMPILER_PASSES_SPELLINGS_H_

#include <optional>

#include "cotangent/compiler/pattern.h"

namespace cotangent {

// The number that every element of a constant is, perhaps after reshapes and casts between floats.
std::optional<double> UniformValueOf(const SDVariable& x);
// A pattern for such a constant.
Pattern Uniform(double number);

// Whether two values are one, or come from the same few ops on the same inputs. Recognition runs
// before common subexpressions are merged.
bool AreSame(const SDVariable& a, const SDVariable& b);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_SPELLINGS_H_
