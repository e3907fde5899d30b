// The parts that a program is cut into where its sizes depend on its values. Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_STAGES_STAGE_H_
#define COTANGENT_EXECUTORS_RUNTIME_STAGES_STAGE_H_

#include <memory>
#include <string>
#include <vector>

#include "cotangent/executors/runtime/backend.h"
#include "cotangent/executors/runtime/plan_cache.h"
#include "cotangent/executors/runtime/stages/frame.h"
#include "cotangent/executors/runtime/stages/slots.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// Reads values and sizes from a frame, and puts others there. Any number of threads may run it.
class Stage {
 public:
  Stage() = default;
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  virtual ~Stage() = default;

  virtual void Run(Frame& frame) const = 0;
};

// What the stages of one program are built with.
struct StageContext {
  // A function's plans, which the stages that compute the same share.
  struct SharedPlans {
    SharedPlans(const Backend& backend, Function compiled, const SymbolSet& symbols)
        : function(std::move(compiled)), cache(backend, symbols) {}

    Function function;
    PlanCache<Executable> cache;
  };

  const Backend& backend;
  const Ir& ir;
  // Sizes that are new in most runs. The nodes that use them get stages of their own.
  SymbolSet volatile_sizes;
  Slots slots;
  std::vector<std::shared_ptr<const SharedPlans>> plans;
};

// Runs a plan for the function, whose inputs and outputs are in the frame. The inputs that it
// overwrites are taken out of the frame.
std::unique_ptr<Stage> MakePlanStage(StageContext& context, Function function);

// Gives lifted symbols their values. Each is an element of `source`.
std::unique_ptr<Stage> MakeLiftingStage(StageContext& context, ValueId source,
                                        const std::vector<std::string>& symbols);

// For a dim_values node of int64: writes the sizes, so that no plan is keyed by them for that.
std::unique_ptr<Stage> MakeSizesStage(StageContext& context, const NodeView& op);

// For an identity, an ensure_shape, a reshape, or a slice of a vector with a step of 1: gives the
// output the memory of the input.
std::unique_ptr<Stage> MakeAliasStage(StageContext& context, const NodeView& op);

// These run a control-flow node outside any plan. A loop takes the operands that it `last_used` out
// of the frame, so that it can change them in place.
std::unique_ptr<Stage> MakeBranchStage(StageContext& context, const NodeView& op,
                                       const std::vector<bool>& wanted);
std::unique_ptr<Stage> MakeLoopStage(StageContext& context, const NodeView& op,
                                     const std::vector<bool>& wanted,
                                     const std::vector<bool>& last_used);

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_STAGES_STAGE_H_
