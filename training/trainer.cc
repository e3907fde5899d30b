#include "cotangent/training/trainer.h"

#include <cmath>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/core/workspace.h"
#include "cotangent/executors/devices/create_backend.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/training/parallel/agreement.h"
#include "cotangent/training/step/counters.h"
#include "cotangent/training/step/fields.h"
#include "cotangent/training/step/record.h"
#include "cotangent/training/step/samediff_rule.h"
#include "cotangent/training/step/step_runner.h"

namespace cotangent {
namespace {

std::unique_ptr<Backend> TrainingBackend(SessionOptions options) {
  options.training = true;
  options.results_on_device = false;
  std::unique_ptr<Backend> backend = CreateBackend(options);
  backend->AllowFlushingSubnormals();
  return backend;
}

TrainingRule RecordedRule(const Graph& graph) {
  const std::optional<TrainingConfig>& config = graph.ir().record().training;
  if (!config || graph.Losses().empty()) {
    Fail(ErrorCode::kInvalidArgument, "the graph records no ", config ? "loss" : "updater",
         ". Give the Trainer a loss and an updater.");
  }
  return RuleOf(*config);
}

[[noreturn]] void FailAsRefused(const std::string& reason) {
  Fail(ErrorCode::kNumerical, reason, " Nothing has changed.\n",
       "SessionOptions::check_finite finds the op where that begins.");
}

}  // namespace

// The graph's `RecordLock` guards all of this.
class Trainer::State {
 public:
  // What shapes the step's graph, beside the model.
  struct Recipe {
    TrainingRule rule;
    std::vector<std::string> watched;
    std::shared_ptr<Exchange> exchange;
  };

  State(Graph& model, Variables minimised, TrainingRule rule, SessionOptions session)
      : graph(model.ir().shared_from_this()),
        options(std::move(session)),
        losses(std::move(minimised)),
        backend_(TrainingBackend(options)) {
    if (losses.empty()) Fail(ErrorCode::kInvalidArgument, "a Trainer needs a loss.");
    for (const SDVariable& loss : losses) {
      graph.ir().RootIdOf(loss);
      if (!IsFloat(loss.dtype()))
        Fail(ErrorCode::kTypeMismatch, "a loss must be a float, but ", loss, ".");
    }
    const RecordLock lock(graph.ir().weights());
    Prepare({std::move(rule)});
  }

  // If it throws, the old recipe stays.
  void Prepare(Recipe next) {
    const Workspace::Pause on_the_heap;
    Ir& ir = graph.ir();
    if (!has_begun) counters = CountersFor(ir, next.rule.name);
    // With `check_finite` a step is refused anyway, by an error that says more.
    const StepRequest request = {losses,       next.rule,           counters,
                                 next.watched, next.exchange.get(), !options.check_finite};
    runner_ =
        std::make_unique<StepRunner>(*backend_, ir, BuildStep(graph, request), next.exchange.get());
    recipe = std::move(next);
    if (recipe.exchange) recipe.exchange->SetBuckets(runner_->step().buckets);
    if (has_begun) RecordUpdaterState(ir, runner_->step().state);
    if (has_begun || !HasOtherProgress(ir, recipe.rule.name)) Record();
    revision_ = ir.revision();
    training_revision_ = ir.weights().training_revision();
  }

  void Record() {
    // Other threads may be reading the losses of a graph that already has these.
    if (graph.ir().record().losses != IdsOf(losses)) graph.SetLosses(losses);
    const bool was_current = training_revision_ == graph.ir().weights().training_revision();
    RecordTraining(graph.ir(), recipe.rule, counters);
    if (was_current) training_revision_ = graph.ir().weights().training_revision();
  }

  // Until its first step, a trainer follows the state that the graph's other trainers leave.
  StepRunner& Current() {
    if (revision_ != graph.ir().revision() ||
        (!has_begun && training_revision_ != graph.ir().weights().training_revision())) {
      Prepare(recipe);
    }
    return *runner_;
  }

  // The loss, having kept the other outputs; or nothing, having kept the refusal.
  std::optional<double> Run(const Feeds& batch, const StepOptions& step) {
    watched.clear();
    refusal.clear();
    StepRunner::Outcome outcome = RunAtSomeScale(Current(), batch, step);
    refusal = std::move(outcome.refusal);
    if (outcome.outputs.empty()) return std::nullopt;
    Begin();
    FlushIfAtLeast(recipe.rule.settings.accumulate);
    for (size_t i = 1; i < outcome.outputs.size(); ++i)
      watched[recipe.watched[i - 1]] = std::move(outcome.outputs[i]);
    return outcome.outputs.front().Item<double>();
  }

  void FlushIfAtLeast(int64_t batches) {
    StepRunner& runner = Current();
    const std::optional<NDArray>& gathered = runner.step().batches_gathered;
    if (!gathered || ReadCounter(graph.ir(), *gathered) < batches) return;
    if (const StepRunner::Outcome outcome = runner.Flush(); outcome.outputs.empty())
      FailAsRefused(outcome.refusal);
    Begin();
  }

  Graph graph;
  SessionOptions options;
  Variables losses;
  Counters counters;
  Recipe recipe;
  NamedArrays watched;
  std::string refusal;
  // Whether it has taken a step, with which its counters and state have become the graph's.
  bool has_begun = false;

 private:
  void Begin() {
    if (std::exchange(has_begun, true)) return;
    Record();
    RecordUpdaterState(graph.ir(), runner_->step().state);
    runner_->KeepUp();
  }

  // Halves the loss scale until the gradients fit float16, or plainly never will.
  StepRunner::Outcome RunAtSomeScale(StepRunner& runner, const Feeds& batch,
                                     const StepOptions& step) {
    constexpr double kLeastScale = 0x1p-10;
    StepRunner::Outcome outcome = runner.Run(batch, step.weight);
    if (outcome.refusal != kGradientNotFinite ||
        recipe.rule.settings.compute_type != DataType::kFloat16) {
      return outcome;
    }
    const double first = ReadCounter(graph.ir(), counters.loss_scale);
    for (double scale = first; outcome.refusal == kGradientNotFinite && scale > kLeastScale;) {
      scale /= 2;
      WriteCounter(graph.ir(), counters.loss_scale, scale);
      outcome = runner.Run(batch, step.weight);
    }
    if (outcome.outputs.empty()) WriteCounter(graph.ir(), counters.loss_scale, first);
    return outcome;
  }

  std::unique_ptr<Backend> backend_;
  // Those of the graph, when the step was built.
  int64_t revision_ = 0;
  int64_t training_revision_ = 0;
  std::unique_ptr<StepRunner> runner_;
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
  const RecordLock lock(graph().ir().weights());
  if (const std::optional<double> loss = state_->Run(batch, options)) return *loss;
  FailAsRefused(state_->refusal);
}

std::optional<double> Trainer::TryStep(const Feeds& batch, const StepOptions& options) {
  const RecordLock lock(graph().ir().weights());
  return state_->Run(batch, options);
}

std::string Trainer::refusal() const {
  const RecordLock lock(graph().ir().weights());
  return state_->refusal;
}

void Trainer::Flush() {
  const RecordLock lock(graph().ir().weights());
  state_->FlushIfAtLeast(1);
}

void Trainer::EndEpoch() {
  const RecordLock lock(graph().ir().weights());
  const NDArray& epochs = state_->counters.epochs;
  WriteCounter(graph().ir(), epochs, ReadCounter(graph().ir(), epochs) + 1);
}

void Trainer::SetLearningRate(const Schedule& rate) {
  const RecordLock lock(graph().ir().weights());
  State::Recipe recipe = state_->recipe;
  recipe.rule = WithLearningRate(recipe.rule, rate);
  state_->Prepare(std::move(recipe));
}

void Trainer::Watch(const std::vector<std::string>& names) {
  const RecordLock lock(graph().ir().weights());
  if (names == state_->recipe.watched) return;
  State::Recipe recipe = state_->recipe;
  recipe.watched = names;
  state_->Prepare(std::move(recipe));
}

NamedArrays Trainer::watched() const {
  const RecordLock lock(graph().ir().weights());
  return state_->watched;
}

void Trainer::Distribute(std::shared_ptr<Communicator> ranks, const DistributeOptions& options) {
  if (!ranks) Fail(ErrorCode::kInvalidArgument, "Distribute needs a communicator.");
  CheckSetting("bucket_bytes", static_cast<double>(options.bucket_bytes), kCount);
  if (state_->options.listener || state_->options.check_finite) {
    Fail(ErrorCode::kUnsupported, "a session's listener and check_finite work on one rank only.");
  }
  const RecordLock lock(graph().ir().weights());
  State::Recipe recipe = state_->recipe;
  AgreeOnModel(*ranks, graph(), state_->losses,
               Text(ToString(recipe.rule.record), options.bucket_bytes),
               ReadCounter(graph().ir(), state_->counters.steps));
  recipe.exchange = std::make_shared<Exchange>(std::move(ranks), options.bucket_bytes);
  state_->Prepare(std::move(recipe));
}

int64_t Trainer::steps_taken() const {
  const RecordLock lock(graph().ir().weights());
  return std::llround(ReadCounter(graph().ir(), state_->counters.steps));
}

int64_t Trainer::epochs_done() const {
  const RecordLock lock(graph().ir().weights());
  return std::llround(ReadCounter(graph().ir(), state_->counters.epochs));
}

double Trainer::learning_rate() const {
  const RecordLock lock(graph().ir().weights());
  return state_->Current().LearningRate();
}

double Trainer::Penalty() const {
  const RecordLock lock(graph().ir().weights());
  return state_->Current().Penalty();
}

Graph& Trainer::graph() const { return state_->graph; }

const SessionOptions& Trainer::options() const { return state_->options; }

Communicator* Trainer::ranks() const {
  const RecordLock lock(graph().ir().weights());
  return state_->recipe.exchange ? &state_->recipe.exchange->ranks() : nullptr;
}

void Trainer::Record() {
  const RecordLock lock(graph().ir().weights());
  state_->Current();
  state_->Record();
}

void Trainer::Restore(const Graph& checkpoint) {
  const RecordLock lock(graph().ir().weights());
  State::Recipe recipe = state_->recipe;
  recipe.rule = RecordedRule(checkpoint);
  CopyTrainingState(checkpoint, graph());
  state_->has_begun = false;
  state_->Prepare(std::move(recipe));
}

std::optional<TrainingSettings> RecordedSettings(const Graph& graph) {
  const std::optional<TrainingConfig>& config = graph.ir().record().training;
  if (!config || config->updater.starts_with(kSameDiffPrefix)) return std::nullopt;
  return SettingsOf(config->settings);
}

}  // namespace cotangent
