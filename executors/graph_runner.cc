#include "cotangent/executors/graph_runner.h"

#include <algorithm>
#include <mutex>
#include <new>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "cotangent/core/message.h"
#include "cotangent/core/parallel.h"
#include "cotangent/executors/trace.h"

namespace cotangent {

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
  if (backend.options().listener || backend.options().check_finite) {
    trace_ = std::make_unique<Trace>(backend.options(), program_.function());
  }
}

GraphRunner::~GraphRunner() = default;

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

std::vector<NDArray> GraphRunner::Run(const Feeds& feeds) const {
  if (trace_) trace_->Run(feeds);
  for (const auto& [name, feed] : feeds) {
    const VariableKind kind = ir().value(ir().Find(name)).kind;
    if (kind != VariableKind::kPlaceholder) {
      Fail(ErrorCode::kInvalidArgument, "only placeholders can be fed, and the kind of ",
           Quoted(name), " is ", NameOf(kind), ".");
    }
  }

  // Reused, since a model has too many weights for a buffer on the stack. It is taken out of its
  // place meanwhile, because a user's kernel may run a graph too.
  thread_local std::vector<void*> spare;
  std::vector<void*> inputs = std::move(spare);
  const absl::Cleanup put_back = [&] { spare = std::move(inputs); };
  inputs.clear();
  std::vector<NDArray> dense_copies;
  Sizes sizes(program_.size_symbols());
  for (const ValueId id : program_.function().inputs) {
    const Value& input = ir().value(id);
    const NDArray* array = input.array ? &*input.array : &FeedFor(input, feeds);
    if (!input.array) sizes.Bind(input, *array);
    if (!array->IsContiguous()) array = &dense_copies.emplace_back(array->Dup());
    inputs.push_back(array->raw_data());
  }
  // A feed whose elements are not needed may still be the only one to give a size.
  for (const auto& [name, feed] : feeds) {
    const Value& placeholder = ir().value(ir().Find(name));
    if (sizes.LacksSizeOf(placeholder)) sizes.Bind(placeholder, feed);
  }

  std::shared_lock reading(ir().weights_mutex(), std::defer_lock);
  std::unique_lock writing(ir().weights_mutex(), std::defer_lock);
  program_.function().updates.empty() ? reading.lock() : writing.lock();
  const ScopedThreadCount threads(backend_.options().threads);
  try {
    return program_.Prepare(sizes.Complete(ir()), inputs)->Run(inputs);
  } catch (const std::bad_alloc&) {
    Fail(ErrorCode::kOutOfMemory, "there is not enough memory for this run.");
  }
}

}  // namespace cotangent
