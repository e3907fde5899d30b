#include "cotangent/training/trainer.h"

#include <cmath>
#include <mutex>
#include <utility>
#include <variant>

#include "absl/strings/match.h"
#include "cotangent/core/fork_safety.h"
#include "cotangent/core/message.h"
#include "cotangent/core/workspace.h"
#include "cotangent/executors/graph_runner.h"
#include "cotangent/executors/run_limits.h"
#include "cotangent/training/parallel/agreement.h"
#include "cotangent/training/step/counters.h"
#include "cotangent/training/step/fields.h"
#include "cotangent/training/step/record.h"
#include "cotangent/training/step/samediff_rule.h"
#include "cotangent/training/step/step_graph.h"

namespace cotangent {
namespace {

std::unique_ptr<Backend> TrainingBackend(SessionOptions options) {
  options.training = true;
  options.results_on_device = false;
  return Backend::Create(options);
}

TrainingRule RecordedRule(const Graph& graph) {
  const std::optional<TrainingConfig>& config = graph.ir().training;
  if (!config || graph.Losses().empty()) {
    Fail(ErrorCode::kInvalidArgument, "the graph records no ", config ? "loss" : "updater",
         ". Give the Trainer a loss and an updater.");
  }
  return RuleOf(*config);
}

// A step's graph, and a runner for each thing that is asked of it.
struct Runners {
  Runners(const Backend& backend, StepGraph built)
      : step(std::move(built)),
        main(backend, step.ir, step.outputs,
             step.batches_gathered ? step.gathering_updates : step.updates),
        learning_rate(backend, step.ir, {step.learning_rate}),
        penalty(backend, step.ir, {step.penalty}) {
    if (step.batches_gathered)
      flush.emplace(backend, step.ir, std::vector{step.learning_rate}, step.updates);
  }

  StepGraph step;
  GraphRunner main;
  std::optional<GraphRunner> flush;
  GraphRunner learning_rate;
  GraphRunner penalty;
};

}  // namespace

class Trainer::State {
 public:
  // What shapes the step's graph, beside the model.
  struct Recipe {
    TrainingRule rule;
    std::vector<std::string> watched;
    std::shared_ptr<Exchange> exchange;
  };

  State(Graph& model, Variables losses, TrainingRule rule, SessionOptions session)
      : graph(model.ir().shared_from_this()),
        options(std::move(session)),
        counters(CountersFor(graph.ir(), rule.name)),
        losses_(std::move(losses)),
        backend_(TrainingBackend(options)) {
    if (losses_.empty()) Fail(ErrorCode::kInvalidArgument, "a Trainer needs a loss.");
    for (const SDVariable& loss : losses_) {
      graph.ir().RootIdOf(loss);
      if (!IsFloat(loss.dtype()))
        Fail(ErrorCode::kTypeMismatch, "a loss must be a float, but ", loss, ".");
    }
    Prepare({std::move(rule)});
  }

  // If it throws, the old recipe stays.
  void Prepare(Recipe next) {
    const Workspace::Pause on_the_heap;
    // With `check_finite` a step is refused anyway, by an error that says more.
    const StepRequest request = {losses_,      next.rule,           counters,
                                 next.watched, next.exchange.get(), !options.check_finite};
    runners_ = std::make_unique<Runners>(*backend_, BuildStep(graph, request));
    recipe = std::move(next);
    if (recipe.exchange) recipe.exchange->SetBuckets(runners_->step.buckets);
    revision_ = graph.ir().revision();
    Record();
  }

  void Record() {
    // Other threads may be reading the losses of a graph that already has these.
    if (graph.ir().losses != IdsOf(losses_)) graph.SetLosses(losses_);
    RecordTraining(graph.ir(), recipe.rule, counters);
  }

  const Runners& Current() {
    if (revision_ != graph.ir().revision()) Prepare(recipe);
    return *runners_;
  }

  // The outputs or, if there are none, the message of the check that refused the step.
  using Attempt = std::variant<std::vector<NDArray>, std::string_view>;

  Attempt Run(const Feeds& batch, const StepOptions& step) {
    if (!recipe.exchange) CheckSetting("weight", step.weight, kPositive);
    const Runners& runners = Current();
    const double weight = runners.step.sums_rows && step.weight > 0 ? 1 : step.weight;
    std::optional<Feeds> weighted;
    if (runners.step.weight_input)
      weighted.emplace(batch)[*runners.step.weight_input] = NDArray::Scalar(weight);
    Attempt attempt = RunAtSomeScale(runners.main, weighted ? *weighted : batch, weight);
    FlushIfAtLeast(recipe.rule.settings.accumulate);
    return attempt;
  }

  void FlushIfAtLeast(int64_t batches) {
    const Runners& runners = Current();
    if (!runners.flush || ReadCounter(graph.ir(), *runners.step.batches_gathered) < batches) return;
    // The batches are in, so it is too late to cancel their step.
    const ScopedRunLimits unlimited({});
    runners.flush->Run({});
  }

  // The loss, having kept the other outputs.
  std::optional<double> Take(Attempt& attempt) {
    auto* outputs = std::get_if<std::vector<NDArray>>(&attempt);
    if (!outputs) return std::nullopt;
    for (size_t i = 1; i < outputs->size(); ++i)
      watched[recipe.watched[i - 1]] = std::move((*outputs)[i]);
    return outputs->front().Item<double>();
  }

  ForkSafeMutex mutex;
  Graph graph;
  SessionOptions options;
  Counters counters;
  Recipe recipe;
  NamedArrays watched;

 private:
  Attempt RunOnce(const GraphRunner& runner, const Feeds& batch, double weight) {
    watched.clear();
    try {
      if (!recipe.exchange) return runner.Run(batch);
      return recipe.exchange->Round(weight, [&] {
        CheckSetting("weight", weight, kNotNegative);
        return runner.Run(batch);
      });
    } catch (const Error& error) {
      for (const std::string_view refusal : {kLossNotFinite, kGradientNotFinite}) {
        if (absl::StrContains(error.what(), refusal)) return refusal;
      }
      throw;
    }
  }

  // Halves the loss scale until the gradients fit float16, or plainly never will.
  Attempt RunAtSomeScale(const GraphRunner& runner, const Feeds& batch, double weight) {
    constexpr double kLeastScale = 0x1p-10;
    const auto overflowed = [](const Attempt& attempt) {
      const auto* refusal = std::get_if<std::string_view>(&attempt);
      return refusal && *refusal == kGradientNotFinite;
    };
    Attempt attempt = RunOnce(runner, batch, weight);
    if (!overflowed(attempt) || recipe.rule.settings.compute_type != DataType::kFloat16)
      return attempt;
    const double first = ReadCounter(graph.ir(), counters.loss_scale);
    double scale = first;
    while (overflowed(attempt) && scale > kLeastScale) {
      scale /= 2;
      WriteCounter(graph.ir(), counters.loss_scale, scale);
      attempt = RunOnce(runner, batch, weight);
    }
    if (overflowed(attempt)) WriteCounter(graph.ir(), counters.loss_scale, first);
    return attempt;
  }

  Variables losses_;
  std::unique_ptr<Backend> backend_;
  int64_t revision_ = 0;
  std::unique_ptr<Runners> runners_;
};

Trainer::Trainer(Graph& graph, const SDVariable& loss, const Updater& updater,
                 SessionOptions options)
    : Trainer(graph, loss, TrainingSettings{.updater = updater}, std::move(options)) {}

Trainer::Trainer(Graph& graph, const SDVariable& loss, const TrainingSettings& settings,
                 SessionOptions options)
    : Trainer(graph, Variables{loss}, settings, std::move(options)) {}

Trainer::Trainer(Graph& graph, const std::vector<SDVariable>& losses,
                 const TrainingSettings& settings, SessionOptions options)
    : state_(std::make_unique<State>(graph, losses, RuleOf(settings), std::move(options))) {}

Trainer::Trainer(Graph& graph, SessionOptions options)
    : state_(std::make_unique<State>(graph, graph.Losses(), RecordedRule(graph),
                                     std::move(options))) {}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

double Trainer::Step(const Feeds& batch, const StepOptions& options) {
  const std::scoped_lock lock(state_->mutex);
  State::Attempt attempt = state_->Run(batch, options);
  if (const std::optional<double> loss = state_->Take(attempt)) return *loss;
  Fail(ErrorCode::kNumerical, std::get<std::string_view>(attempt), " Nothing has changed.\n",
       "SessionOptions::check_finite finds the op where that begins.");
}

std::optional<double> Trainer::TryStep(const Feeds& batch, const StepOptions& options) {
  const std::scoped_lock lock(state_->mutex);
  State::Attempt attempt = state_->Run(batch, options);
  return state_->Take(attempt);
}

void Trainer::Flush() {
  const std::scoped_lock lock(state_->mutex);
  state_->FlushIfAtLeast(1);
}

void Trainer::EndEpoch() {
  const std::scoped_lock lock(state_->mutex);
  const NDArray& epochs = state_->counters.epochs;
  WriteCounter(graph().ir(), epochs, ReadCounter(graph().ir(), epochs) + 1);
}

void Trainer::SetLearningRate(const Schedule& rate) {
  const std::scoped_lock lock(state_->mutex);
  State::Recipe recipe = state_->recipe;
  recipe.rule = WithLearningRate(recipe.rule, rate);
  state_->Prepare(std::move(recipe));
}

void Trainer::Watch(const std::vector<std::string>& names) {
  const std::scoped_lock lock(state_->mutex);
  if (names == state_->recipe.watched) return;
  State::Recipe recipe = state_->recipe;
  recipe.watched = names;
  state_->Prepare(std::move(recipe));
}

NamedArrays Trainer::watched() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->watched;
}

void Trainer::Distribute(std::shared_ptr<Communicator> ranks, const DistributeOptions& options) {
  if (!ranks) Fail(ErrorCode::kInvalidArgument, "Distribute needs a communicator.");
  CheckSetting("bucket_bytes", static_cast<double>(options.bucket_bytes), kCount);
  if (state_->options.listener || state_->options.check_finite) {
    Fail(ErrorCode::kUnsupported, "a session's listener and check_finite work on one rank only.");
  }
  const std::scoped_lock lock(state_->mutex);
  State::Recipe recipe = state_->recipe;
  state_->Record();
  AgreeOnModel(*ranks, graph(), options.bucket_bytes);
  recipe.exchange = std::make_shared<Exchange>(std::move(ranks), options.bucket_bytes);
  state_->Prepare(std::move(recipe));
}

int64_t Trainer::steps_taken() const {
  return std::llround(ReadCounter(graph().ir(), state_->counters.steps));
}

int64_t Trainer::epochs_done() const {
  return std::llround(ReadCounter(graph().ir(), state_->counters.epochs));
}

double Trainer::learning_rate() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->Current().learning_rate.Run({}).front().Item();
}

double Trainer::Penalty() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->Current().penalty.Run({}).front().Item();
}

Graph& Trainer::graph() const { return state_->graph; }

const SessionOptions& Trainer::options() const { return state_->options; }

Communicator* Trainer::ranks() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->recipe.exchange ? &state_->recipe.exchange->ranks() : nullptr;
}

void Trainer::Record() {
  const std::scoped_lock lock(state_->mutex);
  state_->Record();
}

std::optional<TrainingSettings> RecordedSettings(const Graph& graph) {
  const std::optional<TrainingConfig>& config = graph.ir().training;
  if (!config || config->updater.starts_with(kSameDiffPrefix)) return std::nullopt;
  return SettingsOf(config->settings);
}

}  // namespace cotangent
