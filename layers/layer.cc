#include "cotangent/layers/layer.h"

#include <span>

#include "cotangent/core/message.h"
#include "cotangent/layers/application.h"
#include "cotangent/ops/elementwise/unary.h"

namespace cotangent::nn {
namespace {

using internal::Application;
using ResultsBody = std::function<Variables(const Context&)>;

// Leaves in the graph only the nodes that the results and the updates of statistics need, so that
// none of the others passes for one of the graph's outputs.
Variables BuildPure(Application& application, const ResultsBody& body) {
  Ir& ir = application.graph.ir();
  const Ir::ScopedOrigin origin(ir, application.x.location());
  const NodeId first = ir.node_count();
  const size_t first_update = ir.record().state_updates.size();

  application.is_trial = true;
  Variables results = body(Context(application));
  application.is_trial = false;
  if (!application.drafts.empty()) {
    ir.DropUnused(first, {});
    for (Application::Draft& draft : application.drafts) application.Add(std::move(draft));
    results = body(Context(application));
  }

  std::vector<ValueId> needed = IdsOf(results);
  for (const StateUpdate& update : std::span(ir.record().state_updates).subspan(first_update))
    needed.push_back(update.value);
  ir.DropUnused(first, needed);
  return results;
}

// The result may be the input, or have a name that its maker relies on, so a new node stands for
// it.
Variables BuildOpen(Application& application, const ResultsBody& body) {
  const Context context(application);
  const SDVariable result = body(context).front();
  if (!result.valid()) context.Refuse(ErrorCode::kInvalidArgument, "its body returned nothing.");
  return {Identity({result, application.x.location()})};
}

}  // namespace

Layer::Layer(SDVariable (*function)(const Input&)) : function_(function) {}

Layer::Layer(std::string_view kind, std::string name, Body body, Purity purity)
    : state_(std::make_shared<internal::LayerState>(
          internal::LayerState{.kind = std::string(kind),
                               .given_name = std::move(name),
                               .body = std::move(body),
                               .is_pure = purity == Purity::kPure,
                               .remade_in = Application::RepeatedLayer()})) {}

SDVariable Layer::operator()(const Input& x) const {
  if (function_) return function_(x);
  return Apply(x, [&](const Context& context) { return Variables{state_->body(context, x)}; })
      .front();
}

Variables Layer::Apply(const Input& x, const ResultsBody& body) const {
  if (!state_) {
    Fail(ErrorCode::kInvalidArgument, LocationPrefix(x.location()),
         "this layer is a null function, or has been moved from.");
  }
  Application application(*state_, x);
  Ir& ir = application.graph.ir();
  const Ir::Transaction transaction(ir);
  Variables results = state_->is_pure ? BuildPure(application, body) : BuildOpen(application, body);
  results.front().Rename(ir.names().Fresh("output").substr(ir.names().scope.size()));
  state_->has_been_applied = true;
  return results;
}

std::string Layer::name() const { return state_ ? state_->name : ""; }

Variables Layer::weights() const { return state_ ? state_->used : Variables(); }

SDVariable Layer::weight(std::string_view name) const {
  if (!state_ || state_->used.empty()) {
    Fail(ErrorCode::kNotFound, "the layer has no weights, and so none named ", Quoted(name),
         ". A layer makes its weights when it is first applied.");
  }
  const std::string scope = state_->name + '/';
  const std::string scoped = scope + std::string(name);
  if (const auto own = state_->own.find(scoped); own != state_->own.end()) return own->second;
  std::vector<std::string_view> known;
  for (const SDVariable& weight : state_->used) {
    const std::string_view full = weight.name();
    if (full == scoped) return weight;
    if (full.starts_with(scope)) known.push_back(full.substr(scope.size()));
  }
  Fail(ErrorCode::kNotFound, "the layer ", Quoted(state_->name), " has no weight named ",
       Quoted(name), ".", DidYouMean(name, known));
}

Custom::Custom(std::string_view kind, Body body, std::string name)
    : Layer(kind, std::move(name), body, Purity::kOpen) {
  if (kind.empty() || !body)
    Fail(ErrorCode::kInvalidArgument, "a custom layer needs the name of its kind, and a body.");
}

}  // namespace cotangent::nn
