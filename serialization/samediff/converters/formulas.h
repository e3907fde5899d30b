// Functions of libnd4j that several families use, or that Cotangent has no op for. Internal.

#ifndef COTANGENT_SERIALIZATION_SAMEDIFF_CONVERTERS_FORMULAS_H_
#define COTANGENT_SERIALIZATION_SAMEDIFF_CONVERTERS_FORMULAS_H_

#include "cotangent/graph/variable.h"

namespace cotangent::samediff {

// Where `given` meets the `Condition` that ND4J numbers `mode`. Modes 0 and 1 compare within
// `epsilon`.
SDVariable Meets(const SDVariable& given, double mode, const Operand& value, double epsilon);

// exp(log_rate) - count log_rate. In full, with Stirling's approximation of log(count!).
SDVariable LogPoisson(const SDVariable& count, const SDVariable& log_rate, bool full);

// log |Gamma(x)|.
SDVariable LogGamma(const SDVariable& x);

// The regularised lower incomplete gamma function P(a, x), for a > 0 and x >= 0.
SDVariable IncompleteGamma(const SDVariable& a, const SDVariable& x);

}  // namespace cotangent::samediff

#endif  // COTANGENT_SERIALIZATION_SAMEDIFF_CONVERTERS_FORMULAS_H_
