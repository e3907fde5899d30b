// The step of a row chain: one parallel region, in which each thread runs a small plan on one tile
// after another. Internal.

#ifndef COTANGENT_EXECUTORS_CPU_TILED_STEP_H_
#define COTANGENT_EXECUTORS_CPU_TILED_STEP_H_

#include "cotangent/compiler/target.h"

namespace cotangent {

void AddTiledStep(PlanBuilder& plan, TiledStep step);

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_CPU_TILED_STEP_H_
