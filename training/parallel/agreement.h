// Keeping the ranks of a job in step outside of training steps. Internal.

#ifndef COTANGENT_TRAINING_PARALLEL_AGREEMENT_H_
#define COTANGENT_TRAINING_PARALLEL_AGREEMENT_H_

#include <cstdint>
#include <string_view>

#include "cotangent/graph/graph.h"
#include "cotangent/graph/ir.h"
#include "cotangent/training/parallel/communicator.h"

namespace cotangent {

// Throws on every rank unless all give the same text. `what` says what would differ.
void RequireSameOnAllRanks(Communicator& ranks, std::string_view text, std::string_view what);

// Requires graphs that are alike and equally far in their training, and gives each the variables of
// rank 0.
void AgreeOnModel(Communicator& ranks, const Graph& graph, const Variables& losses,
                  std::string_view settings, double steps);

// What a rank throws when it has to stop because of another.
[[noreturn]] void FailWithOtherRank();

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_PARALLEL_AGREEMENT_H_
