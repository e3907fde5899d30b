// Ops that combine any number of arrays, element by element. They have one type, and their shapes
// broadcast.

#ifndef COTANGENT_OPS_ELEMENTWISE_MERGING_H_
#define COTANGENT_OPS_ELEMENTWISE_MERGING_H_

#include <source_location>
#include <vector>

#include "cotangent/graph/variable.h"

namespace cotangent {

// parts[0] + parts[1] + ...
SDVariable MergeSum(const std::vector<SDVariable>& parts,
                    std::source_location location = std::source_location::current());
// Of floats.
SDVariable MergeMean(const std::vector<SDVariable>& parts,
                     std::source_location location = std::source_location::current());

// NaN if any is. Parts that tie share the gradient equally.
SDVariable MergeMax(const std::vector<SDVariable>& parts,
                    std::source_location location = std::source_location::current());
SDVariable MergeMin(const std::vector<SDVariable>& parts,
                    std::source_location location = std::source_location::current());

// The int64 number of the first part that has the greatest element.
SDVariable MergeArgMax(const std::vector<SDVariable>& parts,
                       std::source_location location = std::source_location::current());

}  // namespace cotangent

#endif  // COTANGENT_OPS_ELEMENTWISE_MERGING_H_
