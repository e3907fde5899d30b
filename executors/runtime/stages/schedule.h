// Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_STAGES_SCHEDULE_H_
#define COTANGENT_EXECUTORS_RUNTIME_STAGES_SCHEDULE_H_

#include <memory>
#include <vector>

#include "cotangent/executors/runtime/needs.h"
#include "cotangent/executors/runtime/stages/stage.h"

namespace cotangent {

// Whether a node gets a stage of its own: because it settles sizes, or because it is a scan of a
// symbolic length, whose plans then serve every length.
bool RunsOutsidePlans(const NodeView& op, const Needs& needs);

// The stages that compute some values of one region. Each node runs once, as early as the sizes
// that it uses are known, so that its plan is keyed by as few of them as can be.
class Schedule {
 public:
  struct Request {
    RegionId region;
    std::vector<ValueId> results;
    // Values in the frame that the stages may drop after their last use, or overwrite.
    std::vector<ValueId> given_up;
    std::vector<StateUpdate> updates;
  };

  Schedule(StageContext& context, const Request& request);

  // Leaves the results in the frame.
  void Run(Frame& frame) const;
  // Afterwards, writes the variables.
  void Update(Frame& frame) const;

 private:
  class Builder;
  struct Entry {
    std::unique_ptr<Stage> stage;
    std::vector<int> last_used;  // The slots to empty after it.
  };

  std::vector<Entry> entries_;
  std::unique_ptr<Stage> update_;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_STAGES_SCHEDULE_H_
