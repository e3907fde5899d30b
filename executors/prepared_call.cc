#include "cotangent/executors/prepared_call.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <utility>
#include <vector>

#include "cotangent/core/message.h"
#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/core/storage/strided_copy.h"
#include "cotangent/core/workspace.h"
#include "cotangent/executors/devices/create_backend.h"
#include "cotangent/executors/runtime/graph_runner.h"
#include "cotangent/executors/runtime/needs.h"
#include "cotangent/executors/runtime/run_meter.h"
#include "cotangent/executors/runtime/stages/frame.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/kernels/cpu/float_mode.h"

namespace cotangent {
namespace {

Layout LayoutOf(const NDArray& array) { return {array.shape(), array.strides()}; }

// Whether the bytes between the first and the last elements of the two overlap.
bool MayOverlap(const NDArray& a, const NDArray& b) {
  const auto extent = [](const NDArray& x) {
    std::pair range(static_cast<const std::byte*>(x.raw_data()),
                    static_cast<const std::byte*>(x.raw_data()) + SizeOf(x.dtype()));
    for (int axis = 0; axis < x.rank(); ++axis) {
      const int64_t reach = (x.dim(axis) - 1) * x.strides()[axis] * SizeOf(x.dtype());
      (reach < 0 ? range.first : range.second) += reach;
    }
    return range;
  };
  if (a.size() == 0 || b.size() == 0) return false;
  return std::less()(extent(a).first, extent(b).second) &&
         std::less()(extent(b).first, extent(a).second);
}

void CheckArrays(const NamedArrays& arrays) {
  for (const auto& [name, array] : arrays) {
    if (array.device() == Device::kCpu && array.dtype() != DataType::kString) continue;
    Fail(ErrorCode::kUnsupported,
         "a prepared call takes arrays of numbers on the host, and the one for ", Quoted(name),
         " is not.");
  }
}

std::unique_ptr<Backend> BackendFor(const Graph& graph, const SessionOptions& options) {
  if (options.device == Device::kCuda || options.listener || options.check_finite) {
    Fail(ErrorCode::kUnsupported, "a prepared call runs on the host, with no listener and no ",
         "check_finite. Use a Session.");
  }
  std::unique_ptr<Backend> backend = CreateBackend(graph.ir(), options);
  backend->CompileAhead();
  return backend;
}

// An array of the caller's that a plan cannot use where it is, and the dense one in its place.
struct Detour {
  NDArray from;
  NDArray to;
  StridedCopy copy;

  Detour(NDArray source, NDArray target)
      : from(std::move(source)),
        to(std::move(target)),
        copy(LayoutOf(from), LayoutOf(to), SizeOf(to.dtype())) {}
  void operator()() const { copy(from.raw_data(), to.raw_data()); }
};

}  // namespace

class PreparedCall::State {
 public:
  State(const Graph& graph, const Feeds& inputs, const NamedArrays& outputs,
        const SessionOptions& options)
      : source_(graph.ir().shared_from_this()), backend_(BackendFor(graph, options)) {
    CheckArrays(inputs);
    CheckArrays(outputs);
    std::vector<ValueId> wanted;
    for (const auto& [name, array] : outputs) wanted.push_back(source_->RootIdOf(graph.Get(name)));
    runner_.emplace(*backend_, copy_, CopyGraph(wanted, inputs));
    BindInputs(inputs);
    BindOutputs(outputs, inputs);
  }

  void Run() {
    const cpu::ScopedSubnormals whatever_the_caller_has_set;
    const RunMeter meter;
    const ScopedThreadCount threads(threads_);
    if (source_->weights().mutex().writes() != writes_seen_) TakeUpNewWeights();
    for (const Detour& detour : gathers_) detour();
    if (plan_) {
      plan_->RunIn(arena_.get(), inputs_, outputs_);
    } else {
      runner_->program().RunInStages(sizes_, inputs_, [this](size_t i, Block& block, auto shape) {
        CheckOutput(i, shape);
        backend_->CopyIfApart(outputs_[i], block.data(), given_[i].bytes());
      });
    }
    for (const Detour& detour : scatters_) detour();
  }

 private:
  // Plans share a graph's locks and packed weights, so this call has a graph of its own.
  std::vector<ValueId> CopyGraph(const std::vector<ValueId>& outputs, const Feeds& inputs) {
    const Needs needs(*source_, kRootRegion, outputs);
    Cloner cloner(*source_, *copy_);
    const std::shared_lock lock(source_->weights().mutex());
    writes_seen_ = source_->weights().mutex().writes();
    for (const ValueId id : source_->sources()) {
      const Value& original = source_->value(id);
      Value value = {original.name, original.type, original.kind, original.array};
      // A run must never have to unpack an array, or wait for another thread that does.
      if (value.array && needs.values.contains(id))
        value.array = held_.emplace_back(Residency::Held(*value.array));
      if (original.kind == VariableKind::kVariable && CanBeFed(original) &&
          inputs.contains(value.name)) {
        value = {original.name, original.type, VariableKind::kPlaceholder};
      } else if (original.kind == VariableKind::kVariable && needs.values.contains(id)) {
        source_->weights().device_copies().BringToHost(*original.array);
        weights_.emplace_back(id, *(value.array = original.array->Dup()));
      }
      cloner.Map(id, copy_->AddSource(std::move(value)).id());
    }
    for (const ValueId id : needs.values) {
      if (source_->value(id).type.dtype != DataType::kString) continue;
      Fail(ErrorCode::kUnsupported, "a prepared call cannot work on strings, and ",
           source_->Handle(id), ".");
    }
    cloner.CloneNodes(NodesInUse(*source_, source_->region(kRootRegion).nodes, outputs));
    return IdsOf(cloner.Lookup(outputs));
  }

  void BindInputs(const Feeds& feeds) {
    const GraphRunner::BoundFeeds bound = runner_->Bind(feeds);
    sizes_.assign(bound.sizes.begin(), bound.sizes.end());
    const auto* feed = bound.arrays.begin();
    for (const ValueId id : runner_->program().function().inputs) {
      const std::optional<NDArray>& weight = copy_->value(id).array;
      NDArray array = weight ? *weight : **feed++;
      if (!array.IsContiguous())
        array = gathers_.emplace_back(array, NDArray::Empty(array.shape(), array.dtype())).to;
      inputs_.push_back(held_.emplace_back(std::move(array)).raw_data());
    }
    const ScopedThreadCount threads(backend_->options().threads);
    threads_ = ThreadCount();
    plan_ = runner_->program().PlanFor(sizes_);
    if (plan_) arena_ = Allocate(plan_->arena_bytes());
  }

  void BindOutputs(const NamedArrays& outputs, const Feeds& inputs) {
    for (const auto& [name, array] : outputs) {
      const size_t i = given_.size();
      const auto overlaps = [&](const NDArray& other) { return MayOverlap(array, other); };
      const bool is_apart = std::ranges::none_of(given_, overlaps) &&
                            std::ranges::none_of(inputs, overlaps, &Feeds::value_type::second);
      given_.push_back(array);
      const Function& function = plan_ ? plan_->function() : runner_->program().function();
      const TensorType& type = function.ir->value(function.outputs[i]).type;
      if (type.dtype != array.dtype()) {
        Fail(ErrorCode::kTypeMismatch, "the output ", Quoted(name), " is ", type,
             ", but its array is ", array.dtype(), ".");
      }
      if (plan_) CheckOutput(i, ToShape(type.shape));
      if (array.size() > 0 && LayoutOf(array).IsBroadcast())
        Fail(ErrorCode::kInvalidArgument, "the array for ", Quoted(name), " is a broadcast view.");
      const bool is_direct = array.IsContiguous() && is_apart;
      outputs_.push_back(
          is_direct ? array.raw_data()
                    : scatters_.emplace_back(NDArray::Empty(array.shape(), array.dtype()), array)
                          .from.raw_data());
    }
  }

  void CheckOutput(size_t i, std::span<const int64_t> shape) const {
    if (std::ranges::equal(shape, given_[i].shape())) return;
    Fail(ErrorCode::kShapeMismatch, "the output ",
         Quoted(copy_->value(runner_->program().function().outputs[i]).name), " has the shape ",
         Bracketed(shape), ", but its array has ", Bracketed(given_[i].shape()), ".");
  }

  void TakeUpNewWeights() {
    const std::shared_lock reading(source_->weights().mutex(), std::try_to_lock);
    if (!reading) return;
    writes_seen_ = source_->weights().mutex().writes();
    const std::scoped_lock so_that_they_are_packed_again(copy_->weights().mutex());
    for (const auto& [id, own] : weights_) {
      const NDArray& current = *source_->value(id).array;
      source_->weights().device_copies().BringToHost(current);
      backend_->CopyIfApart(own.raw_data(), Residency::AddressOf(current), own.bytes());
    }
  }

  std::shared_ptr<const Ir> source_;
  std::shared_ptr<Ir> copy_ = Ir::Create();
  std::vector<std::pair<ValueId, NDArray>> weights_;  // A variable of the source, and its copy.
  int64_t writes_seen_ = 0;

  std::unique_ptr<Backend> backend_;
  std::optional<GraphRunner> runner_;
  std::shared_ptr<const Executable> plan_;  // Null if the program runs in stages.
  std::shared_ptr<std::byte> arena_;
  int threads_ = 1;

  std::vector<int64_t> sizes_;
  std::vector<void*> inputs_;
  std::vector<void*> outputs_;
  std::vector<NDArray> held_;   // The inputs, and the graph's own arrays.
  std::vector<NDArray> given_;  // The caller's arrays for the outputs.
  std::vector<Detour> gathers_;
  std::vector<Detour> scatters_;
};

PreparedCall::PreparedCall(const Graph& graph, const Feeds& inputs, const NamedArrays& outputs,
                           const SessionOptions& options) {
  const Workspace::Pause on_the_heap;
  state_ = std::make_unique<State>(graph, inputs, outputs, options);
}

PreparedCall::PreparedCall(PreparedCall&&) noexcept = default;
PreparedCall& PreparedCall::operator=(PreparedCall&&) noexcept = default;
PreparedCall::~PreparedCall() = default;

void PreparedCall::Run() { state_->Run(); }

}  // namespace cotangent
