#include "cotangent/executors/reference/reference_backend.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "cotangent/compiler/passes/bind.h"
#include "cotangent/compiler/passes/expand.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/executors/reference/primitives.h"
#include "cotangent/executors/runtime/control_flow.h"
#include "cotangent/executors/runtime/needs.h"
#include "cotangent/executors/runtime/run_meter.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {
namespace {

NDArray ArrayAt(void* data, const TensorType& type) {
  return NDArray::Wrap(data, ToShape(type.shape), type.dtype);
}

class Interpreter final : public Executable {
 public:
  Interpreter(const Backend& backend, Function specialized)
      : Executable(std::move(specialized)),
        ir_(*function().ir),
        last_reader_(ir_.value_count(), kNoNode) {
    for (const ValueId id : function().inputs) {
      if (ir_.value(id).array) held_.push_back(Residency::Held(*ir_.value(id).array));
    }
    for (const NodeId id : function().Nodes()) {
      if (const NodeView op(ir_, ir_.node(id)); op.Is(ops::kLiteral))
        held_.push_back(Residency::Held(op.Get<NDArray>("value")));
      steps_.push_back({id, ir_.node(id).inputs, nullptr});
      for (const ValueId input : ir_.node(id).inputs) last_reader_[input] = id;
    }
    for (const ValueId result : function().Results()) last_reader_[result] = ir_.node_count();
    for (Step& step : steps_) {
      const Node& node = ir_.node(step.node);
      if (node.regions.empty()) continue;
      std::vector<bool> wanted;
      wanted.reserve(node.outputs.size());
      for (const ValueId output : node.outputs) wanted.push_back(last_reader_[output] != kNoNode);
      step.inputs = RunTimeInputs({ir_, node});
      step.control_flow = ControlFlow::Create(backend, {ir_, node}, wanted);
    }
    peak_bytes_ = PeakBytes();
  }

  void Run(Buffers inputs, Buffers outputs) const override {
    Values values(ir_.value_count());
    for (size_t i = 0; i < inputs.size(); ++i) {
      values[function().inputs[i]] = ArrayAt(inputs[i], ir_.value(function().inputs[i]).type);
    }
    const Values given = function().updates.empty() ? Values() : values;
    std::optional<RunMeter::Memory> metered;
    try {
      metered.emplace(peak_bytes_);
    } catch (const Error& error) {
      BlameLargestNode(error);
    }
    for (const Step& step : steps_) {
      RunMeter::CheckStop();
      RunStep(step, values);
    }

    // An output may be a view of an input that another one overwrites.
    for (const ValueId id : function().outputs) {
      if (!function().overwrites.empty()) values[id] = values[id]->Dup();
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const ValueId id = function().outputs[i];
      ArrayAt(outputs[i], ir_.value(id).type).Assign(*values[id]);
    }
    // A new value may be a view of a variable that is about to change, so all are copied first.
    std::vector<NDArray> fresh;
    for (const StateUpdate& update : function().updates)
      fresh.push_back(values[update.value]->Dup());
    for (size_t i = 0; i < fresh.size(); ++i)
      given[function().updates[i].variable]->Assign(fresh[i]);
  }

 private:
  using Values = std::vector<std::optional<NDArray>>;

  struct Step {
    NodeId node;
    std::vector<ValueId> inputs;
    std::unique_ptr<ControlFlow> control_flow;
  };

  // Of the computed values that are alive at once, as if none were a view.
  int64_t PeakBytes() const {
    std::vector<double> freed(ir_.node_count() + 1);
    double alive = 0;
    double peak = 0;
    for (const Step& step : steps_) {
      for (const ValueId id : ir_.node(step.node).outputs) {
        const bool is_read = last_reader_[id] != kNoNode;
        if (!is_read && step.control_flow) continue;
        alive += BytesOf(ir_.value(id).type);
        freed[is_read ? last_reader_[id] : ir_.node_count()] += BytesOf(ir_.value(id).type);
      }
      peak = std::max(peak, alive);
      alive -= freed[step.node];
    }
    return static_cast<int64_t>(std::min(peak, 0x1p62));
  }

  void RunStep(const Step& step, Values& values) const {
    const Node& node = ir_.node(step.node);
    std::vector<NDArray> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId id : step.inputs) inputs.push_back(Residency::Held(*values[id]));
    for (const ValueId id : node.inputs) {
      if (last_reader_[id] == step.node) values[id].reset();
    }
    if (!step.control_flow) {
      std::vector<NDArray> outputs = EvaluatePrimitive({ir_, node}, inputs);
      for (size_t i = 0; i < outputs.size(); ++i) values[node.outputs[i]] = std::move(outputs[i]);
      return;
    }
    std::vector<void*> from;
    from.reserve(inputs.size());
    std::vector<void*> to;
    for (NDArray& input : inputs) from.push_back((input = input.Contiguous()).raw_data());
    for (const ValueId id : node.outputs) {
      const TensorType& type = ir_.value(id).type;
      if (last_reader_[id] != kNoNode) values[id] = NDArray::Empty(ToShape(type.shape), type.dtype);
      to.push_back(values[id] ? values[id]->raw_data() : nullptr);
    }
    step.control_flow->Run(from, to, Allocate(step.control_flow->scratch_bytes()).get());
  }

  const Ir& ir_;
  std::vector<NodeId> last_reader_;  // By value.
  std::vector<Step> steps_;
  std::vector<NDArray> held_;  // The weights and the constants.
  int64_t peak_bytes_ = 0;
};

class ReferenceBackend final : public Backend {
 public:
  using Backend::Backend;

 private:
  std::unique_ptr<Executable> Build(const Function& function, const Binding& binding,
                                    const CompileOptions& options) const override {
    const Function bound = Bind(function, binding, options.training);
    return std::make_unique<Interpreter>(*this, ExpandComposites(bound, Target()));
  }
};

}  // namespace

std::unique_ptr<Backend> MakeReferenceBackend(const SessionOptions& options) {
  return std::make_unique<ReferenceBackend>(options);
}

}  // namespace cotangent
