// The iterations behind `FindRoot` and `FixedPoint`, on rows of unknowns. Internal.

#ifndef COTANGENT_SOLVERS_ROOT_SEARCH_H_
#define COTANGENT_SOLVERS_ROOT_SEARCH_H_

#include <cstdint>

#include "cotangent/solvers/iteration.h"

namespace cotangent {

struct SearchLimits {
  double relative_tolerance;
  double absolute_tolerance;
  int64_t max_iterations;
};

struct RootSearch {
  SDVariable x;  // The last iterate that was finite.
  SDVariable status;
  SDVariable iterations;
};

RootSearch SearchByDogleg(const RowFunction& residual, const SDVariable& guess,
                          const SearchLimits& limits);

RootSearch SearchByRepetition(const RowFunction& map, const SDVariable& guess,
                              const SearchLimits& limits);

}  // namespace cotangent

#endif  // COTANGENT_SOLVERS_ROOT_SEARCH_H_
