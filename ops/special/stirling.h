// The logarithm of the gamma function and its derivatives for positive arguments, in the forms that
// avoid cancellation. T stands for `StirlingThreshold`, and psi_n for the polygamma function.
// Internal.

#ifndef COTANGENT_OPS_SPECIAL_STIRLING_H_
#define COTANGENT_OPS_SPECIAL_STIRLING_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

// The least argument at which Stirling's series reaches the precision of the type of `x`.
int StirlingThreshold(const SDVariable& x);
// log gamma(z) - (z - 1/2) log(z) + z - log(2 pi) / 2, for z >= T.
SDVariable StirlingRemainder(const SDVariable& z);

// log gamma(x) for x >= 0.
SDVariable PositiveLogGamma(const SDVariable& x);
// log gamma(1 + x) for 0 <= x <= T, accurate near 0.
SDVariable LogGammaOfOnePlus(const SDVariable& x);

// The next three leave out a logarithm, so that the caller can merge it with one that would cancel
// it. The increments need x > 0 and h > -x / 2, and are accurate however small h is.

// psi_n(x) for x > 0, less log(x + T) if n is 0.
SDVariable PolygammaLessLog(int n, const SDVariable& x);
// psi_n(x + h) - psi_n(x), less log(1 + h / (x + T)) if n is 0.
SDVariable PolygammaIncrementLessLog(int n, const SDVariable& x, const SDVariable& h);
// log gamma(x + h) - log gamma(x) - h log(x + h + T), for h <= max(x, T).
SDVariable LogGammaIncrementLessLog(const SDVariable& x, const SDVariable& h);

}  // namespace cotangent

#endif  // COTANGENT_OPS_SPECIAL_STIRLING_H_
