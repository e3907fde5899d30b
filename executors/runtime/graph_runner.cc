#include "cotangent/executors/runtime/graph_runner.h"

#include <algorithm>
#include <mutex>
#include <new>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "cotangent/core/fork_safety.h"
#include "cotangent/core/message.h"
#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/core/storage/string_table.h"
#include "cotangent/executors/runtime/run_meter.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/kernels/cpu/float_mode.h"

namespace cotangent {
namespace {

void RequireFeedable(const Value& value) {
  if (CanBeFed(value)) return;
  Fail(ErrorCode::kInvalidArgument, "only placeholders can be fed, and the kind of ",
       Quoted(value.name), " is ", NameOf(value.kind), ".");
}

// A feed may go by a path.
Feeds ByOwnNames(const Ir& ir, const Feeds& feeds) {
  Feeds renamed;
  for (const auto& [name, feed] : feeds) {
    const std::string& own = ir.value(ir.Find(name)).name;
    if (!renamed.emplace(own, feed).second)
      Fail(ErrorCode::kInvalidArgument, Quoted(own), " is fed twice, under two of its names.");
  }
  return renamed;
}

}  // namespace

// The values of a program's size symbols, as the feeds reveal them.
class GraphRunner::Sizes {
 public:
  explicit Sizes(std::span<const std::string> symbols)
      : symbols_(symbols), values_(symbols.size()), setters_(symbols.size()) {}

  // Checks a feed's shape against its placeholder's and against the feeds before it.
  void Bind(const Value& placeholder, const NDArray& feed) {
    const Dims& shape = placeholder.type.shape;
    const auto fits = [](const Dim& dim, int64_t size) {
      return !dim.is_constant() || dim == size;
    };
    if (!std::ranges::equal(shape, feed.shape(), fits)) {
      Fail(ErrorCode::kShapeMismatch, "the placeholder ", Quoted(placeholder.name), " is ",
           placeholder.type, ", but its feed has the shape ", Bracketed(feed.shape()), ".");
    }
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const size_t i = IndexOf(shape[axis]);
      if (i == symbols_.size()) continue;
      if (setters_[i] && values_[i] != feed.shape()[axis]) {
        Fail(ErrorCode::kShapeMismatch, "the size ", Quoted(symbols_[i]), " is ", values_[i],
             " in the feed for ", Quoted(setters_[i]->name), ", but ", feed.shape()[axis],
             " in the feed for ", Quoted(placeholder.name), ".");
      }
      values_[i] = feed.shape()[axis];
      setters_[i] = &placeholder;
    }
  }

  bool LacksSizeOf(const Value& placeholder) const {
    return std::ranges::any_of(placeholder.type.shape, [&](const Dim& dim) {
      const size_t i = IndexOf(dim);
      return i < symbols_.size() && !setters_[i];
    });
  }

  std::span<const int64_t> Complete(const Ir& ir) const {
    for (size_t i = 0; i < symbols_.size(); ++i) {
      if (setters_[i]) continue;
      Fail(ErrorCode::kInvalidArgument, "the requested outputs depend on the size ",
           Quoted(symbols_[i]), ". Feed ", Quoted(ir.value(ir.FindSymbol(symbols_[i])->value).name),
           ".");
    }
    return values_;
  }

 private:
  size_t IndexOf(const Dim& dim) const {
    return std::ranges::find(symbols_, SymbolName(dim).value_or("")) - symbols_.begin();
  }

  std::span<const std::string> symbols_;
  absl::InlinedVector<int64_t, 16> values_;
  absl::InlinedVector<const Value*, 16> setters_;
};

GraphRunner::GraphRunner(const Backend& backend, std::shared_ptr<const Ir> ir,
                         std::vector<ValueId> outputs, std::vector<StateUpdate> updates)
    : backend_(backend),
      program_(backend, {std::move(ir), {}, std::move(outputs), std::move(updates)}) {
  if (backend.inspector()) inspection_ = backend.inspector()(program_.function());
}

const NDArray& GraphRunner::FeedFor(const Value& placeholder, const Feeds& feeds) const {
  const auto feed = feeds.find(placeholder.name);
  if (feed == feeds.end()) {
    std::string missing;
    for (const SDVariable& input : ir().Handles(program_.function().inputs)) {
      if (input.kind() != VariableKind::kPlaceholder || feeds.contains(input.name())) continue;
      missing += Text(missing.empty() ? "" : ", ", Quoted(input.name()), " (", input.type(), ")");
    }
    Fail(ErrorCode::kInvalidArgument, "the requested outputs need a feed for ", missing, ".");
  }
  if (feed->second.dtype() != placeholder.type.dtype) {
    Fail(ErrorCode::kTypeMismatch, "the placeholder ", Quoted(placeholder.name), " is ",
         placeholder.type, ", but its feed is ", feed->second.dtype(), ". Convert it with Cast.");
  }
  return feed->second;
}

auto GraphRunner::Bind(const Feeds& feeds) const -> BoundFeeds {
  BoundFeeds bound;
  Sizes sizes(program_.size_symbols());
  for (const ValueId id : program_.function().inputs) {
    const Value& input = ir().value(id);
    if (!input.array) sizes.Bind(input, *bound.arrays.emplace_back(&FeedFor(input, feeds)));
  }
  // A feed whose elements are not needed may still be the only one to give a size.
  for (const auto& [name, feed] : feeds) {
    const Value& placeholder = ir().value(ir().Find(name));
    RequireFeedable(placeholder);
    if (sizes.LacksSizeOf(placeholder)) sizes.Bind(placeholder, feed);
  }
  const std::span<const int64_t> values = sizes.Complete(ir());
  bound.sizes.assign(values.begin(), values.end());
  return bound;
}

std::vector<NDArray> GraphRunner::RunOnWeights(std::span<const int64_t> sizes,
                                               std::span<const NDArray* const> feeds) const {
  // The stack holds the addresses of a large model's weights, so that a warm run allocates nothing.
  absl::InlinedVector<void*, 2048> inputs;
  const StringScope in_the_arena;

  DeviceCopies& copies = ir().weights().device_copies();
  const bool on_gpu = backend_.options().device == Device::kCuda;
  for (const ValueId id : program_.function().inputs) {
    void*& address = inputs.emplace_back();
    const std::optional<NDArray>& weight = ir().value(id).array;
    if (weight && !on_gpu) copies.BringToHost(*weight);
    // Each plan and each stage holds in place the weights whose memory it touches.
    if (weight) address = on_gpu ? copies.OnDevice(*weight) : Residency::AddressOf(*weight);
  }
  const auto plan = [&] { return program_.PlanFor(sizes); };
  const auto run_in_stages = [&] { return program_.RunInStages(sizes, inputs); };
  std::vector<NDArray> results = backend_.Run(
      {{inputs.data(), inputs.size()}, feeds, program_.fed_inputs(), plan, run_in_stages});
  for (const NDArray& result : results) KeepStrings(result);
  for (const StateUpdate& update : program_.function().updates) {
    const NDArray& weight = *ir().value(update.variable).array;
    if (on_gpu) {
      copies.WrittenOnDevice(weight);
    } else {
      copies.WrittenOnHost(weight);
    }
    if (weight.dtype() != DataType::kString) continue;
    copies.BringToHost(weight);
    KeepStrings(weight);
  }
  return results;
}

std::vector<NDArray> GraphRunner::Run(const Feeds& feeds) const {
  const ForkGuard whole_run;
  const cpu::ScopedSubnormals whatever_the_caller_has_set;
  const RunMeter meter;
  std::vector<ValueId> overridden;
  for (const auto& [name, feed] : feeds) {
    const ValueId id = ir().Find(name);
    RequireFeedable(ir().value(id));
    if (name != ir().value(id).name) return Run(ByOwnNames(ir(), feeds));
    if (ir().value(id).array) overridden.push_back(id);
  }
  if (!overridden.empty()) return RunOverriding(overridden, feeds);
  if (inspection_) inspection_(feeds);

  const BoundFeeds bound = Bind(feeds);
  std::shared_lock reading(ir().weights().mutex(), std::defer_lock);
  std::unique_lock writing(ir().weights().mutex(), std::defer_lock);
  if (program_.function().updates.empty()) {
    reading.lock();
  } else {
    writing.lock();
  }
  const ScopedThreadCount threads(backend_.options().threads);
  try {
    return RunOnWeights(bound.sizes, bound.arrays);
  } catch (const std::bad_alloc&) {
    Fail(ErrorCode::kOutOfMemory, "there is not enough memory for this run.");
  }
}

}  // namespace cotangent
