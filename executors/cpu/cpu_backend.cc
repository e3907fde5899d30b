#include "cotangent/executors/cpu/cpu_backend.h"

#include <algorithm>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/inlined_vector.h"
#include "cotangent/compiler/movement.h"
#include "cotangent/executors/control_flow.h"
#include "cotangent/executors/cpu/arena_pool.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/executors/profiling/recorder.h"
#include "cotangent/executors/reference/primitives.h"
#include "cotangent/executors/run_meter.h"
#include "cotangent/kernels/cpu/float_mode.h"

namespace cotangent {
namespace {

const Lowering* FindLowering(const NodeView& op) {
  static const Lowerings* const kLowerings = [] {
    auto* all = new Lowerings;
    for (const auto family : {ArrayLowerings, LayerLowerings, ProductLowerings, WindowLowerings})
      all->merge(family());
    return all;
  }();
  const auto entry = kLowerings->find(op.descriptor().name);
  const bool usable = entry != kLowerings->end() && !HasEmptyArray(op) && entry->second.accepts(op);
  return usable ? &entry->second : nullptr;
}

// Small gradients fill a step's products and its updater with subnormals, which slow them severely.
bool GainsByFlushing(const Ir& ir, const Step& step) {
  return !step.nodes.empty() && std::ranges::all_of(step.nodes, [&](NodeId id) {
    const NodeView op(ir, ir.node(id));
    const OpDescriptor* backward_of = op.descriptor().backward_of;
    const OpDescriptor& forward = backward_of ? *backward_of : op.descriptor();
    return op.output().dtype() == DataType::kFloat32 &&
           (forward.multiplies || forward.name == "lstm" || step.writes_input);
  });
}

void FlushSubnormalsIn(const Ir& ir, Plan& plan) {
  for (Step& step : plan.steps) {
    if (!GainsByFlushing(ir, step)) continue;
    step.kernel = [kernel = std::move(step.kernel)](std::span<void* const> operands) {
      const cpu::ScopedFlushToZero flush;
      kernel(operands);
    };
  }
}

Plan MakePlan(const Backend& backend, const Function& function) {
  PlanBuilder plan(function, CpuPlanOptions());
  for (const Group& group : Fuse(function, TileType)) {
    const NodeView op(*function.ir, function.ir->node(group.nodes.front()));
    plan.Begin(group.nodes);
    if (group.dtype) {
      LowerFused(plan, function, group);
    } else if (!op.node().regions.empty()) {
      LowerControlFlow(backend, plan, op, group);
    } else if (const Lowering* lowering = FindLowering(op)) {
      lowering->lower(plan, op);
    } else if (!LowerMovement(plan, op)) {
      LowerToReference(plan, op);
    }
  }
  Plan finished = std::move(plan).Finish();
  if (backend.may_flush_subnormals()) FlushSubnormalsIn(*function.ir, finished);
  return finished;
}

class PlanExecutable final : public Executable {
 public:
  PlanExecutable(const Backend& backend, ArenaPool& arenas, Function specialized)
      : Executable(std::move(specialized)), arenas_(arenas), plan_(MakePlan(backend, function())) {}

  void Run(Buffers inputs, Buffers outputs) const override {
    const RunMeter::Memory metered(plan_.arena_bytes);
    const ArenaPool::Lease arena(arenas_, plan_.arena_bytes);
    const auto base = [&](const Address& address) -> void* {
      switch (address.space) {
        case Address::Space::kInput:
          return inputs[address.index];
        case Address::Space::kOutput:
          return outputs[address.index];
        case Address::Space::kConstant:
          return plan_.constants[address.index].raw_data();
        default:
          return arena.data();
      }
    };
    absl::InlinedVector<void*, 256> operands;
    bool may_stop = RunMeter::IsOn();
    const auto run = [&](const Step& step) {
      if (may_stop) RunMeter::CheckStop();
      may_stop = may_stop && !step.writes_input;
      operands.resize(step.operands.size());
      std::ranges::transform(step.operands, operands.begin(), [&](const Address& address) {
        return static_cast<std::byte*>(base(address)) + address.offset;
      });
      step.kernel(operands);
    };
    if (Recorder* recorder = Recorder::Current()) return recorder->Run(function(), plan_, run);
    std::ranges::for_each(plan_.steps, run);
  }

 private:
  ArenaPool& arenas_;
  Plan plan_;
};

class CpuBackend final : public Backend {
 public:
  using Backend::Backend;

  int64_t arena_bytes() const override { return arenas_.IdleBytes(); }

 private:
  SpecializeOptions specialize_options() const override {
    return {.keep = [](const NodeView& op) { return FindLowering(op) != nullptr; },
            .evaluate = EvaluatePrimitive,
            .widen_products = true};
  }

  std::unique_ptr<Executable> Lower(Function specialized) const override {
    return std::make_unique<PlanExecutable>(*this, arenas_, std::move(specialized));
  }

  mutable ArenaPool arenas_;
};

}  // namespace

PlanOptions& CpuPlanOptions() {
  thread_local absl::NoDestructor<PlanOptions> options;
  return *options;
}

std::unique_ptr<Backend> MakeCpuBackend(const SessionOptions& options) {
  return std::make_unique<CpuBackend>(options);
}

}  // namespace cotangent
