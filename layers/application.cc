#include "cotangent/layers/application.h"

#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "cotangent/core/message.h"
#include "cotangent/core/philox.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/ops/arrays/sources.h"

namespace cotangent::nn {
namespace {

thread_local internal::Application* innermost = nullptr;

// The name's FNV-1a hash, encrypted under the graph's seed. Neither depends on the standard
// library, so a program draws the same weights wherever it is built.
uint64_t SeedFor(const Ir& ir, std::string_view name) {
  const std::optional<ValueId> state = ir.names().Find(kRandomState);
  const uint64_t seed = state ? ir.Handle(*state).value().Get<uint64_t>({0}) : 0;
  uint64_t hash = 0xCBF29CE484222325;
  for (const char c : name) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3;
  const auto words =
      Philox4x32({LowWord(hash), HighWord(hash), 0, 0}, {LowWord(seed), HighWord(seed)});
  return uint64_t{words[0]} << 32 | words[1];
}

Fans DefaultFans(const Shape& shape) {
  return shape.size() >= 2 ? FansOf(shape) : Fans{ElementCount(shape), ElementCount(shape)};
}

std::shared_ptr<Ir> IrOf(const Input& x, std::string_view kind) try {
  x.ir().CheckVisible(x.ir().IdOf(x));
  return x.ir().shared_from_this();
} catch (const Error& error) {
  throw error.In(Text(LocationPrefix(x.location()), kind));
}

}  // namespace

namespace internal {

Application::Application(LayerState& state, const Input& input)
    : layer(state),
      x(input),
      graph(IrOf(input, state.kind)),
      name(state.name),
      outer_(innermost),
      outer_scope_(graph.ir().names().scope) {
  if (layer.used.empty()) {
    ChooseName();
  } else if (layer.ir.lock().get() != &graph.ir()) {
    Context(*this).Refuse(ErrorCode::kInvalidArgument,
                          Text("its weights are in another graph than ", Quoted(x.name()),
                               ".\nMake new layers for each graph."));
  }
  graph.ir().names().scope = name + '/';
  innermost = this;
}

Application::~Application() {
  innermost = outer_;
  graph.ir().names().scope = std::move(outer_scope_);
}

void Application::ChooseName() {
  NameTable& names = graph.ir().names();
  if (layer.given_name.empty()) {
    // A layer without weights holds its scope by the name of its output.
    name = names.FreshScope(layer.kind, "output");
    return;
  }
  name = names.Scoped(layer.given_name);
  if (names.HasArraysIn(name)) {
    Context(*this).Refuse(ErrorCode::kAlreadyExists,
                          "the graph already has weights in that scope.\nChoose another name or, "
                          "to share weights, apply one layer twice.");
  }
}

std::string Application::RepeatedLayer() {
  for (const Application* open = innermost; open; open = open->outer_) {
    if (open->layer.has_been_applied) return open->name;
  }
  return "";
}

SDVariable Application::Add(Draft draft) {
  // The name is final, so no scope may be put before it.
  std::string& scope = graph.ir().names().scope;
  const std::string open = std::exchange(scope, "");
  const absl::Cleanup reopen = [&] { scope = open; };
  const SDVariable weight = graph.Variable(draft.name, std::move(draft.value), {draft.trainable});
  layer.own.emplace(std::move(draft.name), weight);
  Use(weight);
  return weight;
}

void Application::Use(const SDVariable& weight) {
  for (Application* open = this; open; open = open->outer_) {
    LayerState& user = open->layer;
    if (&open->graph.ir() != &graph.ir() || !user.used_ids.insert(weight.id()).second) continue;
    user.used.push_back(weight);
    user.ir = graph.ir().weak_from_this();
    user.name = open->name;
  }
}

}  // namespace internal

Graph& Context::graph() const { return application_->graph; }

SDVariable Context::Weight(std::string_view name, const Shape& shape,
                           const Initializer& initializer, const WeightOptions& options) const {
  internal::Application& now = *application_;
  const Ir& ir = graph().ir();
  const DataType dtype =
      options.dtype.value_or(IsFloat(now.x.dtype()) ? now.x.dtype() : DefaultFloatType());
  const TensorType type = {dtype, ToDims(shape)};
  std::string scoped = ir.names().Scoped(name);

  if (const auto made = now.layer.own.find(scoped); made != now.layer.own.end()) {
    const SDVariable& weight = made->second;
    if (weight.type() != type) {
      Refuse(
          weight.dtype() != dtype ? ErrorCode::kTypeMismatch : ErrorCode::kShapeMismatch,
          Text("it was first applied to an input of another ",
               weight.dtype() != dtype ? "type" : "size", ": ", weight, ", and would have to be ",
               type, " now that ", now.x, ".\nMake another layer for this input."));
    }
    now.Use(weight);
    return weight;
  }

  if (!now.layer.remade_in.empty()) {
    Refuse(ErrorCode::kInvalidArgument,
           Text("it is constructed anew in each application of ", Quoted(now.layer.remade_in),
                ", which would then not share its weights.\nConstruct it outside the function, "
                "and capture it."));
  }
  NDArray value;
  try {
    ir.names().CheckFree(scoped);
    if (options.trainable && !IsFloat(dtype))
      Fail(ErrorCode::kTypeMismatch, "only floats can be trained, not ", dtype, ".");
    value = initializer(
        {shape, dtype, options.fans ? *options.fans : DefaultFans(shape), SeedFor(ir, scoped)});
  } catch (const Error& error) {
    Refuse(error.code(), Text("making ", Quoted(name), ": ", error.what()));
  }
  internal::Application::Draft draft = {std::move(scoped), std::move(value), options.trainable};
  if (!now.is_trial) return now.Add(std::move(draft));
  now.drafts.push_back(std::move(draft));
  return Full(graph(), type.shape, 0, dtype).Rename(name);
}

int64_t Context::Size(const SDVariable& x, int64_t axis, std::string_view meaning) const {
  if (axis < -x.rank() || axis >= x.rank()) {
    Refuse(ErrorCode::kShapeMismatch,
           Text("it takes the ", meaning, " from axis ", axis, ", but ", x, "."));
  }
  const Dim& size = x.dim(axis);
  if (!size.is_constant()) {
    Refuse(ErrorCode::kShapeMismatch,
           Text("its weights need a fixed number of ", meaning, ", but ", x, ", where axis ", axis,
                " is symbolic.\nGive the placeholder a number there, or use EnsureShape."));
  }
  if (size == 0) Refuse(ErrorCode::kShapeMismatch, Text(x, ", which has no ", meaning, "."));
  return size.value();
}

void Context::Refuse(ErrorCode code, std::string_view message) const {
  Fail(code, LocationPrefix(application_->x.location()), application_->layer.kind, ' ',
       Quoted(application_->name), ": ", message);
}

}  // namespace cotangent::nn
