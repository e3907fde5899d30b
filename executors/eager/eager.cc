// Each call builds its small graph, which is cheap and applies the ops' checks. A description of
// that graph then finds the plan of an earlier call.

#include "cotangent/executors/eager/eager.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <optional>

#include "cotangent/core/fork_safety.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/accelerator.h"
#include "cotangent/core/workspace.h"
#include "cotangent/executors/devices/create_backend.h"
#include "cotangent/executors/runtime/graph_runner.h"
#include "cotangent/executors/runtime/lru_cache.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/graph.h"

namespace cotangent {
namespace {

constexpr int kCachedPlans = 256;

// Numbers that are the same for two graphs only if they compute the same, with the same errors.
class Description {
 public:
  explicit Description(const Ir& ir) {
    for (const ValueId id : ir.sources()) {
      const Value& source = ir.value(id);
      complete_ = complete_ && source.kind == VariableKind::kPlaceholder;
      Add(source.type.dtype);
      Add(source.type.shape);
    }
    for (const NodeId id : ir.region(kRootRegion).nodes) Add(ir.node(id));
    words_.insert(words_.end(), ir.record().outputs.begin(), ir.record().outputs.end());
    Add(std::ssize(ir.sources()));
    Add(std::ssize(ir.record().outputs));
  }

  // Nothing for a graph with regions, state, large literals or sizes that depend on values.
  std::optional<std::span<const int64_t>> words() const {
    return complete_ ? std::optional<std::span<const int64_t>>(words_) : std::nullopt;
  }

 private:
  void Add(int64_t integer) { words_.push_back(integer); }
  void Add(bool flag) { words_.push_back(flag); }
  void Add(double real) { Add(std::bit_cast<int64_t>(real)); }
  void Add(DataType dtype) { Add(static_cast<int64_t>(dtype)); }
  void Add(const std::string& text) { AddBytes(text.data(), std::ssize(text)); }

  void Add(const Dim& dim) {
    complete_ = complete_ && dim.is_constant();
    Add(DimExpression::Constant(dim));
  }

  void Add(const Dims& dims) {
    Add(std::ssize(dims));
    for (const Dim& dim : dims) Add(dim);
  }

  void Add(const NDArray& array) {
    constexpr int64_t kMostBytes = 1024;
    complete_ = complete_ && array.bytes() <= kMostBytes;
    Add(array.dtype());
    Add(ToDims(array.shape()));
    if (complete_) AddBytes(array.Contiguous().raw_data(), array.bytes());
  }

  void Add(const Node& node) {
    complete_ = complete_ && node.regions.empty();
    Add(std::bit_cast<int64_t>(node.op));
    Add(std::bit_cast<int64_t>(node.location.file_name()));
    Add(int64_t{node.location.line()});
    for (const std::vector<ValueId>* ids : {&node.inputs, &node.outputs}) {
      Add(std::ssize(*ids));
      words_.insert(words_.end(), ids->begin(), ids->end());
    }
    for (const auto& [name, attribute] : node.attributes) {
      std::visit([this](const auto& value) { Add(value); }, attribute);
    }
  }

  void AddBytes(const void* bytes, int64_t count) {
    Add(count);
    const size_t start = words_.size();
    words_.resize(start + (count + 7) / 8);
    if (count > 0) std::memcpy(words_.data() + start, bytes, count);
  }

  std::vector<int64_t> words_;
  bool complete_ = true;
};

// One device, and the plans of its latest calls.
class Engine {
 public:
  explicit Engine(Device device)
      : backend_(CreateBackend({.device = device, .results_on_device = true})) {}

  std::vector<NDArray> Run(const std::shared_ptr<const Ir>& ir, const Feeds& feeds) {
    const ForkGuard for_the_cache;
    const auto make = [&] {
      return std::make_shared<GraphRunner>(*backend_, ir, ir->record().outputs);
    };
    const Description description(*ir);
    const auto key = description.words();
    return (key ? runners_.Get(*key, make) : make())->Run(feeds);
  }

 private:
  std::unique_ptr<Backend> backend_;
  LruCache<int64_t, GraphRunner> runners_{kCachedPlans};
};

Engine& CpuEngine() {
  static auto* const engine = new Engine(Device::kCpu);
  return *engine;
}

// Plans depend on the settings, so new ones get a new engine.
std::shared_ptr<Engine> CudaEngine() {
  struct Latest {
    ForkSafeMutex mutex;
    std::shared_ptr<const CudaSettings> settings;
    std::shared_ptr<Engine> engine;
  };
  static auto* const latest = new Latest;
  const std::scoped_lock lock(latest->mutex);
  if (auto settings = CurrentCudaSettings(); settings != latest->settings) {
    latest->engine = std::make_shared<Engine>(Device::kCuda);
    latest->settings = std::move(settings);
  }
  return latest->engine;
}

}  // namespace

std::vector<NDArray> EagerAll(const Backward::Function& function,
                              const std::vector<NDArray>& arrays) {
  Graph graph;
  Feeds feeds;
  Variables placeholders(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    const std::string name = "array_" + std::to_string(i);
    placeholders[i] = graph.Placeholder(name, arrays[i].dtype(), ToDims(arrays[i].shape()));
    feeds.emplace(name, arrays[i]);
  }
  {
    const Workspace::Pause for_literals;
    graph.SetOutputs(function(placeholders));
  }
  const std::shared_ptr<const Ir> ir = graph.ir().shared_from_this();
  const bool on_gpu = std::ranges::find(arrays, Device::kCuda, &NDArray::device) != arrays.end();
  return on_gpu ? CudaEngine()->Run(ir, feeds) : CpuEngine().Run(ir, feeds);
}

void internal::StoreResult(const NDArray& result, const NDArray& out) {
  if (TypeOf(result) != TypeOf(out)) {
    Fail(result.dtype() != out.dtype() ? ErrorCode::kTypeMismatch : ErrorCode::kShapeMismatch,
         "the result is ", TypeOf(result), ", but the array to hold it is ", TypeOf(out), ".");
  }
  out.Assign(result);
}

}  // namespace cotangent
