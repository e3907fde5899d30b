#include "cotangent/training/trainer.h"

#include <map>
#include <mutex>
#include <utility>

#include "cotangent/autodiff/reverse.h"
#include "cotangent/core/message.h"
#include "cotangent/core/workspace.h"
#include "cotangent/executors/graph_runner.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/ops/arithmetic.h"
#include "cotangent/ops/reductions.h"
#include "cotangent/ops/sources.h"
#include "cotangent/ops/unary.h"
#include "cotangent/training/samediff_rule.h"
#include "cotangent/training/update_rule.h"

namespace cotangent {
namespace {

using UpdaterState = std::map<std::string, NDArray>;

// Extends a copy of a graph, which shares its weights, into a whole training step.
class StepBuilder {
 public:
  StepBuilder(const Graph& graph, const UpdateRule& rule)
      : step_(CloneGraph(graph.ir(), {.share_variables = true})),
        rule_(rule),
        steps_taken_(ir().training && ir().training->updater == rule.name
                         ? ir().training->steps_taken
                         : NDArray::Scalar(0.0)) {}

  // Returns the scalar loss.
  SDVariable Build(const Variables& losses) {
    const Graph::NameScope scope(step_, "training");
    const SDVariable loss = Total(losses);
    const Variables weights = step_.TrainableVariables();
    const Variables gradients = Backpropagate({loss}, {OnesLike(loss)}, weights);
    if (std::ranges::none_of(gradients, &SDVariable::valid)) {
      Fail(ErrorCode::kInvalidArgument, "the loss ", Quoted(losses.front().name()),
           " depends on no trainable variable. Make the weights with Graph::Variable.");
    }
    const SDVariable step = Incremented(StateVariable(steps_taken_));
    if (step_.Has(kRandomState) && step_.Get(kRandomState).kind() == VariableKind::kVariable) {
      const SDVariable state = step_.Get(kRandomState);
      ir().state_updates.push_back({state.id(), (state + Arange(step_, 2, state.dtype())).id()});
    }
    for (size_t i = 0; i < weights.size(); ++i) {
      if (gradients[i].valid()) AddUpdate(weights[i], gradients[i], step);
    }
    return loss.rank() == 0 ? loss : Sum(loss);
  }

  // Leaves the configuration and the updater's state with the user's graph.
  void Publish(Graph& graph) {
    const std::unique_lock lock(ir().weights_mutex());
    for (auto& [name, state] : state_)
      graph.ir().updater_state(graph.ir().Find(name)) = std::move(state);
    graph.ir().training = {rule_.name, rule_.settings, steps_taken_};
    ir().device_copies().DropUnused();
  }

  Ir& ir() const { return step_.ir(); }
  const NDArray& steps_taken() const { return steps_taken_; }

 private:
  // Of the copies of `losses`. A single one is left for the end to sum, if it needs that.
  SDVariable Total(const Variables& losses) {
    SDVariable total = step_.Get(losses.front().name());
    for (const SDVariable& loss : std::span(losses).subspan(1)) {
      total = Sum(total) + Cast(Sum(step_.Get(loss.name())), total.dtype());
    }
    return total;
  }

  SDVariable StateVariable(const NDArray& array) {
    return ir().AddSource(
        {ir().names().Fresh("state"), TypeOf(array), VariableKind::kVariable, array});
  }

  SDVariable Incremented(const SDVariable& counter) {
    SDVariable next = counter + 1;
    ir().state_updates.push_back({counter.id(), next.id()});
    return next;
  }

  // What this kind of updater has kept for the weight under that name, or else a new array.
  SDVariable StateOf(const SDVariable& weight, const std::string& name, const TensorType& type,
                     double initial = 0) {
    const std::string key = rule_.name + "/" + name;
    const UpdaterState& saved = ir().value(weight.id()).updater_state;
    const auto found = saved.find(key);
    const bool usable = found != saved.end() && TypeOf(found->second) == type;
    return StateVariable(state_[weight.name()][key] =
                             usable ? found->second
                                    : NDArray::Full(ToShape(type.shape), initial, type.dtype));
  }

  void AddUpdate(const SDVariable& weight, const SDVariable& gradient,
                 const SDVariable& shared_step) {
    const Graph::NameScope scope(step_, "update/" + weight.name());
    // The squares of gradients, and epsilon, would vanish in 16 bits.
    const DataType dtype = SizeOf(weight.dtype()) > 2 ? weight.dtype() : DataType::kFloat32;
    state_[weight.name()] = {};
    Variables before;
    for (const std::string& name : rule_.state)
      before.push_back(StateOf(weight, name, {dtype, weight.shape()}, rule_.initial_state));
    // Each weight has its own count, since it may have joined late or belong to one of two
    // trainers.
    const SDVariable step = rule_.counts_steps
                                ? Incremented(StateOf(weight, "step", {DataType::kFloat64, {}}))
                                : shared_step;
    Variables after = before;
    const SDVariable updated = rule_.apply(Cast(weight, dtype), Cast(gradient, dtype), after, step);
    ir().state_updates.push_back({weight.id(), Cast(updated, weight.dtype()).id()});
    for (size_t i = 0; i < before.size(); ++i) {
      ir().state_updates.push_back({before[i].id(), after[i].id()});
    }
  }

  Graph step_;
  const UpdateRule& rule_;

  NDArray steps_taken_;
  std::map<std::string, UpdaterState> state_;  // By the weight's name.
};

std::unique_ptr<Backend> TrainingBackend(SessionOptions options) {
  options.training = true;
  options.results_on_device = false;
  return Backend::Create(options);
}

}  // namespace

struct Trainer::State {
  // Builds the step for the weights that are trainable now.
  void Prepare() {
    const Workspace::Pause on_the_heap;
    StepBuilder builder(graph, rule);
    const SDVariable total = builder.Build(losses);
    step = builder.ir().shared_from_this();
    runner =
        std::make_unique<GraphRunner>(*backend, step, std::vector{total.id()}, step->state_updates);
    steps_taken = builder.steps_taken();
    revision = graph.ir().revision();
    builder.Publish(graph);
  }

  Graph graph;
  Variables losses;
  UpdateRule rule;
  std::unique_ptr<Backend> backend;

  std::mutex mutex;
  int64_t revision = 0;
  std::shared_ptr<const Ir> step;
  NDArray steps_taken;
  std::unique_ptr<GraphRunner> runner;
};

Trainer::Trainer(Graph& graph, const SDVariable& loss, const Updater& updater,
                 SessionOptions options) {
  graph.ir().RootIdOf(loss);
  if (!IsFloat(loss.dtype())) {
    Fail(ErrorCode::kTypeMismatch, "a loss must be a float, but ", loss, ".");
  }
  state_ = std::make_unique<State>(Graph(graph.ir().shared_from_this()), Variables{loss},
                                   RuleOf(updater), TrainingBackend(std::move(options)));
  state_->Prepare();
  graph.SetLosses({loss});
}

Trainer::Trainer(Graph& graph, SessionOptions options) {
  const std::optional<TrainingConfig>& config = graph.ir().training;
  if (!config || graph.Losses().empty()) {
    Fail(ErrorCode::kInvalidArgument, "the graph records no ", config ? "loss" : "updater",
         ". Give the Trainer a loss and an updater.");
  }
  state_ = std::make_unique<State>(Graph(graph.ir().shared_from_this()), graph.Losses(),
                                   RuleOf(*config), TrainingBackend(std::move(options)));
  state_->Prepare();
}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

double Trainer::Step(const Feeds& batch) {
  const std::scoped_lock lock(state_->mutex);
  if (state_->revision != state_->graph.ir().revision()) state_->Prepare();
  return state_->runner->Run(batch).front().Item<double>();
}

void Trainer::EndEpoch() {
  const std::scoped_lock lock(state_->mutex);
  TrainingConfig config = {state_->rule.name, state_->rule.settings};
  const auto epochs = config.settings.find(kEpochCount);
  if (epochs == config.settings.end()) return;
  epochs->second = std::get<double>(epochs->second) + 1;
  state_->rule = RuleOf(config);
  state_->Prepare();
}

int64_t Trainer::steps_taken() const {
  const std::scoped_lock own(state_->mutex);
  const std::shared_lock lock(state_->step->weights_mutex());
  state_->step->device_copies().BringToHost(state_->steps_taken);
  return state_->steps_taken.Item<int64_t>();
}

}  // namespace cotangent
