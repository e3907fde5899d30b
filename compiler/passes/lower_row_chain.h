// Compiles the tiles of a row chain, and has the target add the step that runs them. Internal.

#ifndef COTANGENT_COMPILER_PASSES_LOWER_ROW_CHAIN_H_
#define COTANGENT_COMPILER_PASSES_LOWER_ROW_CHAIN_H_

#include "cotangent/compiler/plan/plan_builder.h"
#include "cotangent/compiler/row_chain.h"
#include "cotangent/compiler/target.h"

namespace cotangent {

void LowerRowChain(PlanBuilder& plan, const RowChain& chain, const Target& target);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_LOWER_ROW_CHAIN_H_
