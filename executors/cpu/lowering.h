// How the CPU executor turns nodes into plan steps. Internal.

#ifndef COTANGENT_EXECUTORS_CPU_LOWERING_H_
#define COTANGENT_EXECUTORS_CPU_LOWERING_H_

#include <map>
#include <optional>
#include <string>

#include "cotangent/compiler/fusion.h"
#include "cotangent/compiler/lowering.h"
#include "cotangent/core/error.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

using Lowering = LoweringWith<PlanBuilder>;
using Lowerings = std::map<std::string, Lowering, std::less<>>;

// None of these ever sees an empty array.
Lowerings ArrayLowerings();
Lowerings LayerLowerings();
Lowerings ProductLowerings();
Lowerings WindowLowerings();

// See `FusedType`.
std::optional<DataType> TileType(const NodeView& op);
void LowerFused(PlanBuilder& plan, const Function& function, const Group& group);

void LowerToReference(PlanBuilder& plan, const NodeView& op);

// What follows is shared by the lowerings.

// The elements in C order, converted to `dtype`.
Tensor DenseAs(PlanBuilder& plan, const Tensor& tensor, DataType dtype);

// For a kernel that checks its data: runs `body`, and puts `label` before an error.
template <typename Body>
void Labelled(const std::string& label, const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    throw error.In(label);
  }
}

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_CPU_LOWERING_H_
