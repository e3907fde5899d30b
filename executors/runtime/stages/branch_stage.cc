// A cond, a call or a recompute whose sizes depend on its values. Its results are handed on
// uncopied.

#include <deque>

#include "cotangent/executors/runtime/stages/port.h"
#include "cotangent/executors/runtime/stages/schedule.h"

namespace cotangent {
namespace {

class BranchStage final : public Stage {
 public:
  BranchStage(StageContext& context, const NodeView& op, const std::vector<bool>& wanted)
      : backend_(context.backend),
        label_(context.ir.Label(op.node())),
        operands_(PortsOf(context, op.node().operands())) {
    for (int i = 0; i < op.output_count(); ++i) {
      if (wanted[i]) outputs_.emplace_back(context, op.node().outputs[i]);
    }
    for (int i = 0; i < op.descriptor().regions; ++i) {
      const std::vector<ValueId> results = ResultsToCompute(op, i, wanted);
      const Region& region = op.region(i);
      std::vector<ValueId> inner = region.parameters;
      for (const ValueId id : results) {
        if (context.ir.value(id).region == op.node().regions[i]) inner.push_back(id);
      }
      branches_.push_back({Schedule(context, {op.node().regions[i], results, region.parameters}),
                           PortsOf(context, region.parameters), PortsOf(context, results),
                           context.slots.Of(inner)});
    }
  }

  void Run(Frame& frame) const override {
    const bool is_first =
        branches_.size() == 1 || backend_.IsTrue(operands_[0].block(frame).data());
    const Branch& branch = is_first ? branches_.front() : branches_.back();
    for (size_t i = 0; i < branch.parameters.size(); ++i)
      Pass(frame, operands_[i], branch.parameters[i]);
    branch.schedule.Run(frame);
    for (size_t i = 0; i < outputs_.size(); ++i) Pass(frame, branch.results[i], outputs_[i]);
    for (const int slot : branch.inner) frame.values[slot] = {};
  }

 private:
  struct Branch {
    Schedule schedule;
    std::vector<Port> parameters;
    std::vector<Port> results;
    std::vector<int> inner;  // The slots that are left to empty.
  };

  void Pass(Frame& frame, const Port& from, const Port& to) const {
    to.SettleLike(frame, from, label_);
    to.block(frame) = from.block(frame);
  }

  const Backend& backend_;
  std::string label_;
  std::vector<Port> operands_;
  std::vector<Port> outputs_;  // The wanted ones.
  std::deque<Branch> branches_;
};

}  // namespace

std::unique_ptr<Stage> MakeBranchStage(StageContext& context, const NodeView& op,
                                       const std::vector<bool>& wanted) {
  return std::make_unique<BranchStage>(context, op, wanted);
}

}  // namespace cotangent
