// Whether a node can be unrolled into scalar code, and at what cost. Internal.

#ifndef COTANGENT_COMPILER_UNROLLING_SURVEY_H_
#define COTANGENT_COMPILER_UNROLLING_SURVEY_H_

#include <optional>
#include <vector>

#include "cotangent/compiler/target.h"
#include "cotangent/compiler/unrolling/rules.h"

namespace cotangent {

// The fewest rows that are computed as a batch, with a row in each lane of a vector.
inline constexpr int64_t kLeastBatchRows = 20;

// Nothing if the node, or anything in its regions or its decomposition, has no rule, has a size
// that is open or 0, or is large. Only the stacks and sequences of a scan, and the tables from
// which a region picks a few elements, may be large. The cost of a loop is that of one iteration.
std::optional<UnrollingCost> SurveyNode(const NodeView& op, const std::vector<bool>& wanted,
                                        const Target& target);

// The same for a node with regions, whatever becomes of its outputs.
std::optional<UnrollingCost> SurveyRegions(const NodeView& op, const std::vector<bool>& wanted,
                                           const Target& target);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_UNROLLING_SURVEY_H_
