#include "cotangent/executors/runtime/program.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/workspace.h"
#include "cotangent/executors/runtime/needs.h"
#include "cotangent/executors/runtime/stages/port.h"
#include "cotangent/executors/runtime/stages/schedule.h"
#include "cotangent/graph/passes/dependencies.h"

namespace cotangent {
namespace {

std::vector<ValueId> Values(const std::vector<StateUpdate>& updates, ValueId StateUpdate::* side) {
  std::vector<ValueId> values(updates.size());
  std::ranges::transform(updates, values.begin(), side);
  return values;
}

// Whether at most half of the function's nodes use one of the sizes.
bool IsMostlyIndependentOf(const Function& function, const SymbolSet& sizes) {
  // Stages cost more than compiling a small function again.
  constexpr size_t kLeastNodes = 64;
  const Ir& ir = *function.ir;
  const std::vector<NodeId> nodes = function.Nodes();
  const size_t users = std::ranges::count_if(nodes, [&](NodeId id) {
    SymbolSet symbols;
    CollectFreeSymbols(ir, ir.node(id), symbols);
    for (const ValueId input : ir.node(id).inputs)
      CollectSymbols(ir.value(input).type.shape, symbols);
    return std::ranges::any_of(sizes,
                               [&](const std::string& size) { return symbols.contains(size); });
  });
  return nodes.size() >= kLeastNodes && 2 * users <= nodes.size();
}

}  // namespace

struct Program::Stages {
  Stages(const Program& program, StageContext context)
      : schedule(context, {kRootRegion,
                           Joined(program.function_.outputs,
                                  Values(program.overwritten_feeds_, &StateUpdate::value)),
                           Values(program.overwritten_feeds_, &StateUpdate::variable),
                           program.function_.updates}),
        inputs(context.slots.Of(program.function_.inputs)),
        outputs(PortsOf(context, program.function_.outputs)) {
    for (const std::string& symbol : program.size_symbols())
      sizes.push_back(context.slots.Of(symbol));
    const std::vector<ValueId>& ids = program.function_.inputs;
    for (const auto [feed, value] : program.overwritten_feeds_) {
      overwrites.push_back({static_cast<size_t>(std::ranges::lower_bound(ids, feed) - ids.begin()),
                            Port(context, feed), Port(context, value)});
    }
    value_count = context.slots.value_count();
    symbol_count = context.slots.symbol_count();
  }

  struct OverwrittenFeed {
    size_t input;
    Port feed;
    Port value;
  };

  Schedule schedule;
  std::vector<int> inputs;
  std::vector<Port> outputs;
  std::vector<int> sizes;
  std::vector<OverwrittenFeed> overwrites;
  size_t value_count;
  size_t symbol_count;
};

Program::Program(const Backend& backend, Function function)
    : backend_(backend), function_(std::move(function)) {
  const Ir& ir = *function_.ir;
  const Needs needs(ir, kRootRegion,
                    Joined(function_.Results(), Values(function_.updates, &StateUpdate::variable)));
  const auto is_of_feed = [&](const StateUpdate& update) {
    return !ir.value(update.variable).array;
  };
  std::ranges::copy_if(function_.updates, std::back_inserter(overwritten_feeds_), is_of_feed);
  std::erase_if(function_.updates, is_of_feed);

  SymbolSet sizes = needs.symbols;
  std::erase_if(sizes, IsValueSymbol);
  for (const ValueId id : ir.sources()) {
    if (ir.value(id).kind == VariableKind::kConstant || !needs.values.contains(id)) continue;
    if (!ir.value(id).array) fed_inputs_.push_back(function_.inputs.size());
    function_.inputs.push_back(id);
    CollectSymbols(ir.value(id).type.shape, sizes);
  }
  plans_.emplace(backend, sizes);
  changes_.resize(sizes.size());

  const auto runs_outside = [&](NodeId id) { return RunsOutsidePlans({ir, ir.node(id)}, needs); };
  if (needs.has_inner_symbols || !overwritten_feeds_.empty() ||
      std::ranges::any_of(needs.nodes, runs_outside)) {
    CutIntoStages({});
  }
}

Program::~Program() = default;

void Program::CutIntoStages(const SymbolSet& volatile_sizes) const {
  const Workspace::Pause on_the_heap;
  stages_ = all_stages_
                .emplace_back(std::make_unique<Stages>(
                    *this, StageContext{backend_, *function_.ir, volatile_sizes}))
                .get();
}

// A size counts as volatile once it has changed in that many runs in a row which had to compile.
void Program::NoteNewSizes(std::span<const int64_t> sizes) const {
  constexpr int kMostChanges = 3;
  constexpr size_t kMostAttempts = 8;
  const std::scoped_lock lock(mutex_);
  if (considered_.size() == kMostAttempts || !function_.updates.empty()) return;
  SymbolSet volatile_sizes;
  for (size_t i = 0; i < last_sizes_.size(); ++i) {
    changes_[i] = sizes[i] == last_sizes_[i] ? 0 : changes_[i] + 1;
    if (changes_[i] >= kMostChanges) volatile_sizes.insert(size_symbols()[i]);
  }
  last_sizes_.assign(sizes.begin(), sizes.end());
  if (volatile_sizes.empty() || !considered_.insert(volatile_sizes).second) return;
  Function all = function_;
  all.updates = overwritten_feeds_;
  if (IsMostlyIndependentOf(all, volatile_sizes)) CutIntoStages(volatile_sizes);
}

std::shared_ptr<const Executable> Program::PlanFor(std::span<const int64_t> sizes) const {
  if (stages_) return nullptr;
  return plans_->Get([&](size_t i) { return sizes[i]; },
                     [&](const Binding& binding) {
                       NoteNewSizes(sizes);
                       return backend_.Compile(function_, binding);
                     });
}

void Program::RunInStages(std::span<const int64_t> sizes, Buffers inputs, Delivery deliver) const {
  const Stages& stages = *stages_;
  const int64_t compiled_before = backend_.plans_compiled();
  std::unique_ptr<Frame> leased = backend_.TakeFrame();
  Frame& frame = *leased;
  const absl::Cleanup give_back = [&] { backend_.ReturnFrame(std::move(leased)); };
  frame.values.resize(stages.value_count);
  frame.sizes.resize(stages.symbol_count);
  for (size_t i = 0; i < sizes.size(); ++i) frame.sizes[stages.sizes[i]] = sizes[i];
  for (size_t i = 0; i < inputs.size(); ++i)
    frame.values[stages.inputs[i]] = Block::Borrow(inputs[i]);
  for (const auto& [input, feed, value] : stages.overwrites)
    feed.block(frame) = Block::Borrow(inputs[input], true);

  {
    const Workspace::Pause for_temporaries;
    stages.schedule.Run(frame);
  }
  for (size_t i = 0; i < stages.outputs.size(); ++i)
    deliver(i, stages.outputs[i].block(frame), stages.outputs[i].shape(frame));
  // A new value that is not in its place may be in that of another feed.
  for (const bool is_copying_back : {false, true}) {
    for (const auto& [input, feed, value] : stages.overwrites) {
      Block& block = value.block(frame);
      if (block.data() == inputs[input]) continue;
      feed.Settle(frame, value.shape(frame), "the state");
      const int64_t bytes = feed.BytesOf(feed.shape(frame));
      if (is_copying_back) {
        backend_.CopyIfApart(inputs[input], block.data(), bytes);
      } else {
        block = frame.CopyIfBorrowed(std::move(block), bytes, "the state");
      }
    }
  }
  stages.schedule.Update(frame);
  backend_.Await();
  if (backend_.plans_compiled() != compiled_before) NoteNewSizes(sizes);
}

std::vector<NDArray> Program::RunInStages(std::span<const int64_t> sizes, Buffers inputs) const {
  // A smaller result is copied, so that its memory serves the next run.
  constexpr int64_t kLeastBytesToAdopt = 1 << 16;
  const Ir& ir = *function_.ir;
  const std::vector<ValueId>& outputs = function_.outputs;
  std::vector<NDArray> results;
  results.reserve(outputs.size());
  RunInStages(sizes, inputs, [&](size_t i, Block& block, std::span<const int64_t> shape) {
    const DataType dtype = ir.value(outputs[i]).type.dtype;
    const bool may_adopt =
        backend_.options().device != Device::kCuda && dtype != DataType::kString &&
        BytesOf(dtype, shape) >= kLeastBytesToAdopt && std::ranges::count(outputs, outputs[i]) == 1;
    if (std::shared_ptr<std::byte> memory = may_adopt ? block.Detach() : nullptr) {
      results.push_back(NDArray::Wrap(block.data(), {shape.begin(), shape.end()}, dtype, Order::kC,
                                      std::move(memory)));
    } else {
      results.push_back(backend_.CopyOut(block.data(), {shape.begin(), shape.end()}, dtype));
    }
  });
  return results;
}

}  // namespace cotangent
