#include "cotangent/executors/stateful_session.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <utility>

#include "cotangent/core/fork_safety.h"
#include "cotangent/core/message.h"
#include "cotangent/core/workspace.h"
#include "cotangent/executors/devices/create_backend.h"
#include "cotangent/executors/runtime/graph_runner.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/ops/control/in_place.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/scattering.h"

namespace cotangent {
namespace {

struct State {
  enum class Kind : uint8_t { kAppended, kInPlace, kReplaced };

  std::string name;
  ValueId input;  // In the user's graph, as is the next.
  ValueId output;
  Kind kind = Kind::kReplaced;
  // In the session's graph: the placeholder that `array` is fed to, and its new value.
  SDVariable fed;
  SDVariable next;
  std::optional<NDArray> array;

  // Of a state that is appended to. Its array has room for more than `length` along `axis`.
  NodeId concat = kNoNode;
  int axis = 0;
  int64_t length = 0;

  NDArray Value() const {
    return kind == Kind::kAppended ? array->Slice(axis, {0, length}) : *array;
  }
};

// A size that only the state's feed can give counts its length, and a run's feeds tell by how much
// that grows.
bool NoteAppending(const Ir& ir, State& state) {
  SDVariable output = ir.Handle(state.output);
  while (output.op() == ops::kIdentity) output = output.inputs().front();
  const std::optional<NodeView> op = ProducerOf(output);
  if (!op || !op->Is(ops::kConcat) || op->input_count() != 2 || op->node().inputs[0] != state.input)
    return false;
  const int axis = NormalizeAxis(op->Get<int64_t>("axis"), op->input().rank());
  SymbolSet symbols;
  CollectSymbols({op->input(1).dim(axis)}, symbols);
  if (!SymbolName(op->input().dim(axis)) || std::ranges::any_of(symbols, IsValueSymbol))
    return false;
  state.concat = ir.value(op->output().id()).producer;
  state.axis = axis;
  return true;
}

State StateOf(const Graph& graph, const StateLink& link) {
  const Ir& ir = graph.ir();
  const SDVariable input = graph.Get(link.input);
  const SDVariable output = graph.Get(link.output);
  if (input.kind() != VariableKind::kPlaceholder) {
    Fail(ErrorCode::kInvalidArgument, "a state is read from a placeholder, and the kind of ",
         Quoted(link.input), " is ", NameOf(input.kind()), ".");
  }
  if (input.dtype() != output.dtype() || input.rank() != output.rank()) {
    Fail(input.dtype() != output.dtype() ? ErrorCode::kTypeMismatch : ErrorCode::kShapeMismatch,
         "a state keeps its type and rank, but ", input, " and ", output, ".");
  }
  State state = {link.input, input.id(), ir.RootIdOf(output)};
  if (input.dtype() == DataType::kString) return state;  // An array has to own its strings.
  if (NoteAppending(ir, state)) {
    state.kind = State::Kind::kAppended;
  } else if (input.type() == output.type() &&
             OriginInPlace(ir, state.output, [&](ValueId id) { return id == state.input; })) {
    state.kind = State::Kind::kInPlace;
  }
  return state;
}

void BindSizes(const Dims& dims, const Shape& shape, Binding& sizes) {
  for (size_t axis = 0; axis < std::min(dims.size(), shape.size()); ++axis) {
    if (const auto symbol = SymbolName(dims[axis])) sizes.emplace(*symbol, shape[axis]);
  }
}

}  // namespace

std::vector<StateLink> FindStateLinks(const Graph& graph) {
  std::vector<StateLink> links;
  for (const SDVariable& input : graph.Variables(VariableKind::kPlaceholder)) {
    for (const std::string_view word : {"past_key_values", "past"}) {
      std::string output = input.name();
      const size_t at = output.find(word);
      if (at == std::string::npos ||
          !graph.ir().names().Find(output.replace(at, word.size(), "present")))
        continue;
      links.push_back({input.name(), output});
      break;
    }
  }
  return links;
}

class StatefulSession::Impl {
 public:
  Impl(const Graph& graph, std::span<const StateLink> links, const SessionOptions& options)
      : graph_(graph.ir().shared_from_this()),
        device_(options.device == Device::kCuda ? Device::kCuda : Device::kCpu),
        results_device_(options.results_on_device ? device_ : Device::kCpu),
        backend_(CreateBackend(graph.ir(), KeepingResultsOnDevice(options))),
        runners_(options.cached_plans) {
    for (const StateLink& link : links) {
      if (std::ranges::count(states_, link.input, &State::name) > 0)
        Fail(ErrorCode::kInvalidArgument, Quoted(link.input), " is linked twice.");
      states_.push_back(StateOf(graph, link));
    }
    CopyGraph();
  }

  NamedArrays Run(const Feeds& given, const std::vector<std::string>& names) {
    const ForkGuard for_the_cache;
    std::vector<ValueId> outputs;
    outputs.reserve(names.size());
    for (const std::string& name : names) outputs.push_back(CopyOf(name));
    std::vector<State> states = states_;
    const std::vector<int64_t> appended = Prepare(given, states);
    const auto make = [&] { return MakeRunner(outputs); };
    std::vector<NDArray> results;
    {
      const Workspace::Pause since_some_become_state;
      results = runners_.Get(outputs, make)->Run(WithState(given, states));
    }

    NamedArrays named;
    auto result = results.begin();
    for (const std::string& name : names) named.emplace(name, result++->To(results_device_));
    for (size_t i = 0; i < states.size(); ++i) {
      states[i].length += appended[i];
      if (states[i].kind == State::Kind::kReplaced) states[i].array = *result++;
    }
    states_ = std::move(states);
    return named;
  }

  std::vector<std::string> DefaultOutputs() const {
    std::vector<std::string> names;
    for (const SDVariable& y : graph_.Outputs()) {
      if (std::ranges::count(states_, y.id(), &State::output) == 0) names.push_back(y.name());
    }
    return names;
  }

  NDArray Get(std::string_view name) {
    const State& state = Find(name);
    if (!state.array)
      Fail(ErrorCode::kInvalidArgument, "the state ", Quoted(name), " has no value before a run.");
    return state.Value().Dup().To(results_device_);
  }

  void Set(std::string_view name, const NDArray& value) {
    State& state = Find(name);
    const SDVariable input = graph_.ir().Handle(state.input);
    if (value.dtype() != input.dtype() || !MayBeEqual(ToDims(value.shape()), input.shape())) {
      Fail(value.dtype() != input.dtype() ? ErrorCode::kTypeMismatch : ErrorCode::kShapeMismatch,
           "the state ", input, ", but the array is ", TypeOf(value), ".");
    }
    const Workspace::Pause on_the_heap;
    state.array = value.To(device_).Dup();
    if (state.kind == State::Kind::kAppended) state.length = value.dim(state.axis);
  }

  void Truncate(int64_t length) {
    if (length < 0)
      Fail(ErrorCode::kInvalidArgument, "a state cannot have the length ", length, ".");
    if (std::ranges::count(states_, State::Kind::kAppended, &State::kind) == 0)
      Fail(ErrorCode::kUnsupported, "none of the states is appended to. Use Get and Set.");
    for (State& state : states_) state.length = std::min(state.length, length);
  }

  void Reset() {
    for (State& state : states_) state.array.reset();
  }

  int64_t plans_compiled() const { return backend_->plans_compiled(); }

 private:
  static SessionOptions KeepingResultsOnDevice(SessionOptions options) {
    options.results_on_device = true;
    return options;
  }

  State& Find(std::string_view name) {
    const auto state = std::ranges::find(states_, name, &State::name);
    if (state == states_.end())
      Fail(ErrorCode::kNotFound, Quoted(name), " is not the input of a state.");
    return *state;
  }

  // In the copy, a state that is appended to is a view of a buffer, and its concatenation a scatter
  // into that buffer. The original placeholder remains, to give the length its symbol.
  void CopyGraph() {
    const Ir& ir = graph_.ir();
    copy_->ShareWeightsOf(ir);
    const auto append = [&](const Node& node, Variables copies) -> Variables {
      const NodeId id = node.outputs.empty() ? kNoNode : ir.value(node.outputs.front()).producer;
      const auto state = std::ranges::find(states_, id, &State::concat);
      if (id == kNoNode || state == states_.end()) return copies;
      const Graph::NameScope scope(copy_graph_, kScope);
      const NodeView concat = *ProducerOf(copies.front());
      const Dim length = concat.input().dim(state->axis);
      const SDVariable positions = Iota(*copy_, concat.input(1).dim(state->axis)) + length;
      state->next =
          Scatter(state->fed, positions, concat.input(1), ScatterMode::kUpdate, state->axis);
      return {Stretch(state->next, state->axis, 0, concat.output().dim(state->axis))};
    };
    Cloner cloner(ir, *copy_, {}, {.share_variables = true, .after_node = append});
    for (const ValueId id : ir.sources()) {
      const std::shared_lock lock(ir.weights().mutex());
      cloner.CloneSource(id);
    }
    for (State& state : states_) {
      state.fed = copy_->Handle(cloner.Lookup(state.input));
      if (state.kind != State::Kind::kAppended) continue;
      const Graph::NameScope scope(copy_graph_, kScope);
      Dims shape = state.fed.shape();
      // The states of one length share a capacity, so that the layers' plans are alike.
      const Dim length =
          std::exchange(shape[state.axis], Dim::Symbol(Text(kScope, '/', shape[state.axis])));
      state.fed = copy_graph_.Placeholder(state.name, state.fed.dtype(), shape);
      cloner.Map(state.input, Stretch(state.fed, state.axis, 0, length).id());
    }
    cloner.CloneNodes(ir.region(kRootRegion));
    for (State& state : states_) {
      if (!state.next.valid()) state.next = copy_->Handle(cloner.Lookup(state.output));
    }
    for (const SDVariable& x : graph_.Variables()) {
      if (ir.value(x.id()).region == kRootRegion) copies_.emplace(x.id(), cloner.Lookup(x.id()));
    }
  }

  ValueId CopyOf(const std::string& name) const {
    const auto entry = copies_.find(graph_.ir().RootIdOf(graph_.Get(name)));
    if (entry != copies_.end()) return entry->second;
    Fail(ErrorCode::kNotFound, Quoted(name), " was added to the graph after the session was made.");
  }

  std::shared_ptr<const GraphRunner> MakeRunner(std::vector<ValueId> outputs) const {
    std::vector<StateUpdate> overwrites;
    for (const State& state : states_) {
      if (state.kind == State::Kind::kReplaced) {
        outputs.push_back(state.next.id());
      } else {
        overwrites.push_back({state.fed.id(), state.next.id()});
      }
    }
    return std::make_shared<GraphRunner>(*backend_, copy_, std::move(outputs),
                                         std::move(overwrites));
  }

  // Gives each state a value, and room for what this run appends to it. Returns those counts.
  std::vector<int64_t> Prepare(const Feeds& feeds, std::vector<State>& states) const {
    const Workspace::Pause on_the_heap;
    const Ir& ir = graph_.ir();
    Binding sizes;
    for (const auto& [name, feed] : feeds) {
      if (std::ranges::count(states, name, &State::name) > 0)
        Fail(ErrorCode::kInvalidArgument, Quoted(name), " is a state, and cannot be fed. Use Set.");
      BindSizes(graph_.Get(name).shape(), feed.shape(), sizes);
    }
    for (const State& state : states) {
      if (state.array) BindSizes(ir.value(state.input).type.shape, state.Value().shape(), sizes);
    }
    std::vector<int64_t> appended;
    std::map<std::string, int64_t> capacities;  // By the symbol of the length.
    for (State& state : states) {
      if (!state.array) Start(state, sizes);
      if (state.kind != State::Kind::kAppended) {
        appended.push_back(0);
        continue;
      }
      // Where a feed is missing, the run says so.
      const Dim count =
          Substitute(NodeView(ir, ir.node(state.concat)).input(1).dim(state.axis), sizes);
      appended.push_back(count.is_constant() ? std::max<int64_t>(count.value(), 0) : 0);
      int64_t& capacity = capacities[Text(state.fed.dim(state.axis))];
      capacity = std::max(capacity, CapacityFor(state, state.length + appended.back()));
    }
    for (State& state : states) {
      if (state.kind == State::Kind::kAppended)
        Resize(state, capacities[Text(state.fed.dim(state.axis))]);
    }
    return appended;
  }

  // An open size that no feed gives is taken from the state's new value, if feeds give that.
  void Start(State& state, Binding& sizes) const {
    const TensorType& type = graph_.ir().value(state.input).type;
    const Dims next = Substitute(graph_.ir().value(state.output).type.shape, sizes);
    Shape shape;
    for (const Dim& size : Substitute(type.shape, sizes)) {
      const Dim& known = size.is_constant() ? size : next[shape.size()];
      shape.push_back(known.is_constant() ? known.value() : 0);
    }
    BindSizes(type.shape, shape, sizes);
    state.length = state.kind == State::Kind::kAppended ? shape[state.axis] : 0;
    state.array = NDArray::Zeros(std::move(shape), type.dtype).To(device_);
  }

  static int64_t CapacityFor(const State& state, int64_t length) {
    constexpr int64_t kLeastCapacity = 64;
    int64_t capacity = state.array->dim(state.axis);
    if (capacity >= length) return capacity;
    for (capacity = kLeastCapacity; capacity < length;) capacity *= 2;
    return capacity;
  }

  void Resize(State& state, int64_t capacity) const {
    Shape shape = state.array->shape();
    if (std::exchange(shape[state.axis], capacity) == capacity) return;
    const NDArray larger = NDArray::EmptyOn(device_, std::move(shape), state.array->dtype());
    larger.Slice(state.axis, {0, state.length}).Assign(state.Value());
    state.array = larger;
  }

  static Feeds WithState(Feeds feeds, const std::vector<State>& states) {
    for (const State& state : states) {
      feeds.emplace(state.fed.name(), *state.array);
      // Only its sizes are read.
      if (state.kind == State::Kind::kAppended) feeds.emplace(state.name, state.Value());
    }
    return feeds;
  }

  static constexpr std::string_view kScope = "state_buffer";

  Graph graph_;
  Graph copy_graph_;
  std::shared_ptr<Ir> copy_ = copy_graph_.ir().shared_from_this();
  std::map<ValueId, ValueId> copies_;
  std::vector<State> states_;
  Device device_;
  Device results_device_;
  std::unique_ptr<Backend> backend_;
  LruCache<ValueId, GraphRunner> runners_;
};

StatefulSession::StatefulSession(const Graph& graph, std::span<const StateLink> links,
                                 const SessionOptions& options) {
  if (links.empty()) {
    Fail(ErrorCode::kInvalidArgument, "the session has no state. Name each placeholder that holds ",
         "some, with the variable that is its next value.");
  }
  const Workspace::Pause on_the_heap;
  impl_ = std::make_unique<Impl>(graph, links, options);
}

StatefulSession::StatefulSession(const Graph& graph, const SessionOptions& options)
    : StatefulSession(graph, FindStateLinks(graph), options) {}
StatefulSession::StatefulSession(StatefulSession&&) noexcept = default;
StatefulSession& StatefulSession::operator=(StatefulSession&&) noexcept = default;
StatefulSession::~StatefulSession() = default;

NamedArrays StatefulSession::Run(const Feeds& feeds, const std::vector<std::string>& outputs) {
  return impl_->Run(feeds, outputs);
}
NamedArrays StatefulSession::Run(const Feeds& feeds) { return Run(feeds, impl_->DefaultOutputs()); }
NDArray StatefulSession::Get(std::string_view input) const { return impl_->Get(input); }
void StatefulSession::Set(std::string_view input, const NDArray& value) {
  impl_->Set(input, value);
}
void StatefulSession::Truncate(int64_t length) { impl_->Truncate(length); }
void StatefulSession::Reset() { impl_->Reset(); }
int64_t StatefulSession::plans_compiled() const { return impl_->plans_compiled(); }

}  // namespace cotangent
