// Numbers that a graph computes from constants and known sizes, as exporters compute a scale from
// the shape of a query. Recognition runs before constants are folded, so it works them out here.
// Internal.

#ifndef COTANGENT_COMPILER_PASSES_KNOWN_NUMBER_H_
#define COTANGENT_COMPILER_PASSES_KNOWN_NUMBER_H_

#include <optional>

#include "cotangent/graph/variable.h"

namespace cotangent {

// The number that every element of `x` equals, up to rounding, if a few simple ops compute that.
std::optional<double> KnownNumber(const SDVariable& x);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_KNOWN_NUMBER_H_
