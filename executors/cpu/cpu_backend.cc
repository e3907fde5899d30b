#include "cotangent/executors/cpu/cpu_backend.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>
#include <vector>

#include "cotangent/compiler/unrolling/open_loop.h"
#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/executors/cpu/arena_pool.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/executors/cpu/tiled_step.h"
#include "cotangent/executors/reference/primitives.h"
#include "cotangent/executors/runtime/control_flow.h"
#include "cotangent/executors/runtime/step_loop.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/kernels/cpu/arrays/copy.h"
#include "cotangent/kernels/cpu/caches.h"
#include "cotangent/kernels/cpu/float_mode.h"
#include "cotangent/kernels/cpu/panel_product.h"

namespace cotangent {
namespace {

constinit std::atomic default_unrolling = PlanOptions::Unrolling::kWherePays;

const KernelTable& Kernels() {
  static const auto* const kKernels = new KernelTable({
      AttentionRules,
      BFloat16ConvolutionRules,
      CheckRules,
      FactorizationRules,
      IndexingRules,
      IntegerProductRules,
      LineRules,
      NarrowProductRules,
      PaddingRules,
      RandomRules,
      ReductionRules,
      SamplingRules,
      LayerRules,
      ProductRules,
      RecurrentRules,
      WeightCodeRules,
      WindowRules,
  });
  return *kKernels;
}

class CpuPlanBuilder final : public PlanBuilder {
 public:
  using PlanBuilder::PlanBuilder;

 private:
  Kernel MakeCopy(const Tensor& from, const Tensor& to) override {
    const StridedCopy copy(from.layout, to.layout, SizeOf(to.dtype), cpu::CopyTileInVectors);
    return [copy](Buffers operands) { copy(operands[0], operands[1]); };
  }
};

// Small gradients fill a step's products and its updater with subnormals, which slow them severely.
bool GainsByFlushing(const Ir& ir, const Step& step) {
  const auto is_float32 = [&](NodeId id) {
    return ir.value(ir.node(id).outputs.front()).type.dtype == DataType::kFloat32;
  };
  const auto multiplies = [&](NodeId id) {
    const OpDescriptor& op = *ir.node(id).op;
    const OpDescriptor& forward = op.backward_of ? *op.backward_of : op;
    return is_float32(id) &&
           (forward.multiplies ||
            IsOneOf(forward.name, {ops::kLstm, ops::kMixedMatmul, ops::kMixedConvolution,
                                   ops::kQuantizedMatmul}));
  };
  if (step.nodes.empty() || !step.nested.empty()) return false;
  return multiplies(step.nodes.front()) ||
         (step.writes_input && std::ranges::all_of(step.nodes, is_float32));
}

void FlushSubnormalsIn(Plan& plan) {
  for (Step& step : plan.steps) {
    if (!GainsByFlushing(*plan.function.ir, step)) continue;
    step.kernel = [kernel = std::move(step.kernel)](Buffers operands) {
      const cpu::ScopedFlushToZero flush;
      kernel(operands);
    };
  }
}

// The few arrays that are alive within a tile stay in the L2 cache, beside the weights.
RowTiling CpuRowTiling(const PlanOptions& options) {
  const int64_t cache = cpu::L2CacheBytes();
  const bool is_forced = options.row_tile_bytes > 0;
  return {.tile_bytes = is_forced ? options.row_tile_bytes : cache / 8,
          .least_bytes = is_forced ? 0 : 256 << 10,
          .most_shared_bytes = cache * 5 / 16,
          .least_ratio = is_forced ? 0 : 2,
          .threads = ThreadCount()};
}

Target CpuTarget(const Backend& backend, const PlanOptions& options, bool flushes) {
  return {
      .kernels = &Kernels(),
      .widens_products = true,
      .has_narrow_products = true,
      .multiplies_bfloat16 = cpu::HasFastBFloat16Products(),
      .row_tiling = CpuRowTiling(options),
      .scalar_code = CpuScalarCodeSpeed(options),
      .has_scalar_op = [](ScalarOp, DataType dtype) { return dtype != DataType::kString; },
      .evaluate = EvaluatePrimitive,
      .new_builder =
          [options](const Function& function) {
            return std::make_unique<CpuPlanBuilder>(function, options);
          },
      .lower_elementwise = LowerElementwise,
      .lower_tiles =
          [flushes](PlanBuilder& plan, TiledStep step) {
            if (flushes) std::ranges::for_each(step.plans, FlushSubnormalsIn);
            AddTiledStep(plan, std::move(step));
          },
      .lower_scalar_code = LowerScalarCode,
      .lower_control_flow = std::bind_front(LowerControlFlow, std::cref(backend)),
      .lower_fallback = LowerToReference,
  };
}

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(ArenaPool& arenas, Plan plan)
      : Executable(plan.function), arenas_(arenas), plan_(std::move(plan)) {
    for (const NDArray& constant : plan_.constants)
      constants_.push_back(Residency::AddressOf(constant));
  }

  int64_t own_bytes() const override { return Executable::own_bytes() + OwnBytesOf(plan_); }
  int64_t arena_bytes() const override { return plan_.arena_bytes; }

  void Run(Buffers inputs, Buffers outputs) const override {
    std::optional<RunMeter::Memory> metered;
    std::optional<ArenaPool::Lease> arena;
    try {
      metered.emplace(plan_.arena_bytes);
      arena.emplace(arenas_, plan_.arena_bytes);
    } catch (const Error& error) {
      BlameLargestNode(error);
    }
    RunIn(arena->data(), inputs, outputs);
  }

  void RunIn(std::byte* arena, Buffers inputs, Buffers outputs) const override {
    StepLoop loop(plan_, arena, inputs, outputs, constants_);
    loop.RunAll([&](const Step& step) { step.kernel(loop.Enter(step)); });
  }

 private:
  ArenaPool& arenas_;
  Plan plan_;
  std::vector<void*> constants_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(const SessionOptions& options, const PlanOptions& plan_options)
      : Backend(options), plan_options_(plan_options) {}

  int64_t arena_bytes() const override { return Backend::arena_bytes() + arenas_.IdleBytes(); }

 private:
  std::unique_ptr<Executable> Build(const Function& function, const Binding& binding,
                                    const CompileOptions& options) const override {
    const Target target = CpuTarget(*this, plan_options_, may_flush_subnormals());
    Plan plan = cotangent::Compile(function, binding, target, options);
    if (may_flush_subnormals()) FlushSubnormalsIn(plan);
    return std::make_unique<CpuExecutable>(arenas_, std::move(plan));
  }

  std::unique_ptr<Executable> BuildLoop(const OpenLoop& loop) const override {
    std::optional<Plan> plan = CompileOpenLoop(loop, CpuTarget(*this, plan_options_, false));
    return plan ? std::make_unique<CpuExecutable>(arenas_, *std::move(plan)) : nullptr;
  }

  PlanOptions plan_options_;
  mutable ArenaPool arenas_;
};

}  // namespace

std::unique_ptr<Backend> MakeCpuBackend(const SessionOptions& options,
                                        const PlanOptions& plan_options) {
  PlanOptions chosen = plan_options;
  if (chosen.unrolling == PlanOptions::Unrolling::kWherePays) chosen.unrolling = default_unrolling;
  return std::make_unique<CpuBackend>(options, chosen);
}

ScopedUnrolling::ScopedUnrolling(PlanOptions::Unrolling unrolling)
    : previous_(default_unrolling.exchange(unrolling)) {}

ScopedUnrolling::~ScopedUnrolling() { default_unrolling = previous_; }

}  // namespace cotangent
