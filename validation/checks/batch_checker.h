// Internal.

#ifndef COTANGENT_VALIDATION_CHECKS_BATCH_CHECKER_H_
#define COTANGENT_VALIDATION_CHECKS_BATCH_CHECKER_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/graph/ir.h"

namespace cotangent {

// Vectorises `build` over two examples of the inputs that are listed in `batched`, and holds the
// results to those of each example alone. Returns what differs.
std::optional<std::string> CheckVectorized(const std::function<Variables(const Variables&)>& build,
                                           const std::vector<NDArray>& inputs,
                                           const std::vector<size_t>& batched);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_BATCH_CHECKER_H_
