#include "cotangent/training/fit.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <iostream>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "cotangent/core/message.h"
#include "cotangent/executors/runtime/run_limits.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/training/data/data_checks.h"
#include "cotangent/training/fit/checkpoints.h"
#include "cotangent/training/fit/early_stopper.h"
#include "cotangent/training/fit/evaluator.h"
#include "cotangent/training/fit/fingerprints.h"
#include "cotangent/training/fit/interrupts.h"
#include "cotangent/training/fit/logs.h"
#include "cotangent/training/fit/position.h"
#include "cotangent/training/fit/progress_bar.h"
#include "cotangent/training/fit/unfinished_run.h"
#include "cotangent/training/fit/watchdog.h"
#include "cotangent/training/parallel/agreement.h"
#include "cotangent/training/step/fields.h"

namespace cotangent {
namespace {

using Ending = History::Ending;
using Verdict = FitListener::Verdict;

// One call of `Fit`.
class Run {
 public:
  Run(Trainer& trainer, const DataSource& data, const FitOptions& options)
      : trainer_(trainer),
        data_(data),
        options_(options),
        ranks_(trainer.ranks()),
        record_(trainer.graph()),
        training_metrics_(options.training_metrics) {}

  History Go() && {
    Together([&] { FindPosition(); });
    if (ranks_) Together([&] { ShareCheckpoint(*ranks_, start_.checkpoint); });
    Together([&] { Prepare(); });
    if (ranks_) RequireSameOnAllRanks(*ranks_, Itinerary(), "the data, the batches or the epochs");
    if (!options_.checkpoints.file.empty()) interrupts_.emplace();
    try {
      Together([&] { Start(); });
      while (!ending_ && trainer_.epochs_done() < position_.last_epoch) RunEpoch();
      Together([&] {
        Finish();
        StopIfDiverged();
      });
    } catch (const Error& error) {
      if (!SaveWhatIsDone()) throw;
      Fail(error.code(), error.what(), "\nThe work so far is saved in ",
           options_.checkpoints.file.string(), ".");
    } catch (...) {
      SaveWhatIsDone();
      throw;
    }
    Together([&] {
      if (checkpoints_) checkpoints_->Save();
      for (FitListener& listener : listeners_) listener.OnEnd(status_);
    });
    return std::move(history_);
  }

 private:
  Pass PassFor(int64_t epoch) const {
    return {.batch_size = position_.batch_size,
            .drop_last = position_.drop_last,
            .seed = position_.shuffle ? std::optional(position_.seed) : std::nullopt,
            .epoch = epoch,
            .rows_done = position_.tally.rows_done,
            .prefetch = options_.prefetch,
            .rank = ranks_ ? ranks_->rank() : 0,
            .ranks = ranks_ ? ranks_->size() : 1};
  }

  std::string Itinerary() const {
    const Position& p = position_;
    return Text(p.shuffle, p.drop_last, p.seed,
                Bracketed(Shape{p.rows, p.batch_size, trainer_.epochs_done(), p.last_epoch,
                                p.tally.rows_done}));
  }

  Ir& ir() const { return trainer_.graph().ir(); }
  bool leads() const { return !ranks_ || ranks_->rank() == 0; }

  void FindPosition() {
    const Graph& graph = trainer_.graph();
    trainer_.Record();
    position_ = Position::Resume(record_, trainer_, data_, options_);
    CheckData(graph, data_, PassFor(0));
    if (options_.checkpoints.file.empty() || !leads()) return;
    checkpoints_.emplace(options_.checkpoints, trainer_);
    start_ = FindStart(trainer_, FingerprintOfRun(graph, data_, position_), options_.checkpoints);
  }

  // The run ends where it would have if it had started now.
  void GoOnFrom(const Graph& checkpoint) {
    const int64_t last_epoch = position_.last_epoch;
    trainer_.Restore(checkpoint);
    position_ = Position::Resume(record_, trainer_, data_, options_);
    if (options_.epochs) position_.last_epoch = last_epoch;
    if (leads() && options_.show_progress) {
      std::cout << "going on from step " << trainer_.steps_taken() << " of the same run, in "
                << options_.checkpoints.file.string() << '\n';
    }
  }

  // Refuses all that it can, before the first step.
  void Prepare() {
    const Graph& graph = trainer_.graph();
    if (start_.checkpoint) GoOnFrom(*std::exchange(start_.checkpoint, std::nullopt));
    history_.epochs = record_.Epochs();
    std::vector<std::string> watched = training_metrics_.Needs(FirstBatch(graph, data_, 1));
    for (const FitListener& listener : options_.listeners)
      std::ranges::copy(listener.Watches(), std::back_inserter(watched));
    trainer_.Watch(watched);

    CheckSetting("validate_every", options_.validate_every, kCount);
    Figures of_validation;
    if (options_.validation) {
      of_validation = PrepareValidation();
    } else if (!options_.metrics.empty()) {
      Fail(ErrorCode::kInvalidArgument,
           "there are metrics, but no validation data. Did you mean training_metrics?");
    }
    training_metrics_.Reset();
    const Figures figures = FiguresOfEpoch(of_validation);
    if (const std::optional<EarlyStopping> stopping = StoppingFor(figures))
      stopper_.emplace(*stopping, figures, graph, record_);

    if (leads()) PrepareOutput();
    listeners_.insert(listeners_.end(), options_.listeners.begin(), options_.listeners.end());
  }

  std::optional<EarlyStopping> StoppingFor(const Figures& figures) const {
    if (options_.early_stopping || options_.epochs == 0) return options_.early_stopping;
    std::optional<EarlyStopping> recorded = EarlyStopper::Recorded(record_);
    if (!recorded || figures.contains(recorded->monitor)) return recorded;
    if (leads()) {
      std::cerr << "warning: the run stops early by " << Quoted(recorded->monitor)
                << ", which needs its validation data again. Without that it ends with its last "
                   "weights, and the best so far stay in the checkpoint.\n";
    }
    return std::nullopt;
  }

  // Tries the first batch, which meets most that would fail a pass, and returns its figures.
  Figures PrepareValidation() try {
    SessionOptions session = trainer_.options();
    session.training = false;
    const bool is_fixed = FixedBatchSize(trainer_.graph(), *options_.validation).has_value();
    const Pass pass = {.batch_size = position_.batch_size,
                       .drop_last = is_fixed && position_.drop_last,
                       .prefetch = options_.prefetch};
    validator_.emplace(trainer_.graph(), *options_.validation, pass, options_.metrics, session);
    return validator_->Run([] { return true; });
  } catch (const Error& error) {
    throw error.In("the validation data");
  }

  void PrepareOutput() {
    writers_.push_back(std::make_unique<ProgressBar>(options_.show_progress));
    if (!options_.history_file.empty())
      writers_.push_back(std::make_unique<CsvLog>(options_.history_file));
    if (!options_.tensorboard.folder.empty())
      writers_.push_back(std::make_unique<TensorBoardLog>(options_.tensorboard, trainer_));
    for (const auto& writer : writers_) listeners_.emplace_back(*writer);
  }

  void Start() {
    // With no epochs asked for, an interrupted run stays as it is.
    if (options_.epochs != 0) {
      const RecordLock one_change(ir().weights());
      position_.SaveRun(record_);
      if (checkpoints_) RecordStart(record_, start_.identity);
      if (stopper_) stopper_->Begin({&data_, options_.validation});
    }
    if (checkpoints_) checkpoints_->Start();
    status_.epoch = trainer_.epochs_done() + 1;
    status_.last_epoch = position_.last_epoch;
    for (FitListener& listener : listeners_) listener.OnStart(status_);
  }

  void RunEpoch() {
    std::optional<Batches> batches;
    Batch batch;
    bool has_batch = false;
    const auto fetch = [&] {
      has_batch = !batches->done();
      if (has_batch && !wish_) batch = batches->Next();
    };
    Together([&] {
      batches.emplace(trainer_.graph(), data_, PassFor(trainer_.epochs_done()));
      StartEpoch(batches->rows());
      fetch();
    });
    while (has_batch && !ending_) {
      const bool is_last = batches->done();
      Step(batch, is_last);
      Together([&] {
        AfterStep(batch, is_last);
        fetch();
      });
    }
    if (has_batch) return;
    // An epoch whose batches are all done is ended even if the run is to stop, but a signal does
    // not wait for validation.
    Figures validated;
    if (validator_ && status_.epoch % options_.validate_every == 0) {
      Together([&] { validated = validator_->Run([&] { return IsInterrupted(); }); });
      if (ending_ == Ending::kInterrupted) return;
    }
    Together([&] { EndEpoch(FiguresOfEpoch(validated)); });
  }

  bool IsInterrupted() const { return interrupts_ && Interrupts::Pending(); }

  void StartEpoch(int64_t rows) {
    if (position_.tally.rows_done == 0)
      position_.tally = {.learning_rate = trainer_.learning_rate()};
    status_.epoch = trainer_.epochs_done() + 1;
    status_.rows = rows;
    ShowTally();
    training_metrics_.Reset();
    for (FitListener& listener : listeners_) listener.OnEpochStart(status_);
  }

  void Step(const Batch& batch, bool is_last) {
    const RecordLock one_change(ir().weights());
    try {
      status_.loss =
          trainer_.TryStep(batch.feeds, batch.weight > 0 ? StepOptions{} : StepOptions{0});
      status_.refusal = status_.loss ? "" : Blame(batch, trainer_.refusal());
      if (is_last) trainer_.Flush();
    } catch (const Error& error) {
      throw error.In(Text("epoch ", status_.epoch, ", ", batch.Label()));
    }
    EpochTally& tally = position_.tally;
    tally.rows_done += batch.rows_of_all_ranks;
    has_learnt_ |= status_.loss.has_value();
    tally.skipped += !status_.loss;
    // An accumulated batch in which no label counts may have no loss of its own.
    if (status_.loss && std::isfinite(*status_.loss)) {
      tally.rows_learnt += batch.rows_of_all_ranks;
      tally.loss_sum += *status_.loss * batch.rows_of_all_ranks;
    }
    position_.SaveTally(record_);
    ShowTally();
  }

  void ShowTally() {
    status_.rows_done = position_.tally.rows_done;
    status_.skipped = position_.tally.skipped;
    status_.mean_loss = position_.tally.mean_loss();
  }

  void AfterStep(const Batch& batch, bool is_last) {
    if (status_.loss && batch.weight > 0 && !options_.training_metrics.empty())
      training_metrics_.Add(batch, trainer_.watched());
    for (FitListener& listener : listeners_) Heed(listener.OnStep(status_));
    if (watchdog_.Note(batch, status_.loss) == 1) StopIfDiverged();
    if (const std::optional<std::string> reason = watchdog_.DiagnoseRefusals(
            status_.refusal, is_last && position_.tally.rows_learnt == 0)) {
      GiveUp(*reason);
    }
    if (checkpoints_ && status_.loss && !is_last && !wish_ && checkpoints_->IsDueAfterStep())
      Save();
  }

  void StopIfDiverged() {
    if (const std::optional<std::string> reason = watchdog_.DiagnoseWeights()) GiveUp(*reason);
  }

  [[noreturn]] void GiveUp(const std::string& reason) {
    const RecordLock one_change(ir().weights());
    // These weights are not worth a checkpoint, but the best ones are.
    has_learnt_ = stopper_ && stopper_->RestoreBest();
    if (position_.tally.rows_learnt == 0) position_.tally = {};
    position_.SaveTally(record_);
    Fail(ErrorCode::kNumerical, "epoch ", status_.epoch, ": ", reason);
  }

  void Save() {
    StopIfDiverged();
    checkpoints_->Save();
  }

  Figures FiguresOfEpoch(const Figures& of_validation) const {
    Figures figures = training_metrics_.Summary();
    // Another kind of updater counts its epochs afresh, but the history goes on.
    AddFigure("epoch", std::max(status_.epoch, std::ssize(history_.epochs) + 1), figures);
    AddFigure("step", trainer_.steps_taken(), figures);
    AddFigure("loss", position_.tally.mean_loss(), figures);
    AddFigure("learning_rate", position_.tally.learning_rate, figures);
    AddFigure("skipped", position_.tally.skipped, figures);
    for (const auto& [name, value] : of_validation) AddFigure("validation_" + name, value, figures);
    return figures;
  }

  void EndEpoch(const Figures& figures) {
    {
      const RecordLock one_change(ir().weights());
      trainer_.EndEpoch();
      position_.tally = {};
      position_.SaveTally(record_);
      record_.AddEpoch(figures);
      history_.epochs.push_back(figures);
      if (stopper_ && stopper_->ShouldStop(figures)) wish_ = Ending::kStoppedEarly;
    }
    for (FitListener& listener : listeners_) Heed(listener.OnEpochEnd(status_));
    if (checkpoints_ && !wish_ && status_.epoch < position_.last_epoch &&
        checkpoints_->IsDueAfterEpoch()) {
      Save();
    }
  }

  void Finish() {
    const bool is_over =
        ending_ == Ending::kStoppedEarly || trainer_.epochs_done() >= position_.last_epoch;
    if (is_over && ending_ == Ending::kInterrupted) ending_.reset();
    history_.ending = ending_.value_or(Ending::kFinished);
    if (const RecordLock one_change(ir().weights()); is_over && options_.epochs != 0) {
      if (stopper_) stopper_->RestoreBest();
      record_.EraseRun(/*keeps_early_stopping=*/!stopper_);
    } else if (ending_ == Ending::kStoppedByListener) {
      RecordDeliberateStop(record_);
    }
  }

  // Returns whether it has written a checkpoint.
  bool SaveWhatIsDone() noexcept {
    bool saved = false;
    try {
      // The error may be that the run was cancelled.
      const ScopedRunLimits unlimited({});
      if (checkpoints_ && has_learnt_ && !watchdog_.DiagnoseWeights()) {
        checkpoints_->Save();
        saved = true;
      }
      if (!writers_.empty() && !options_.history_file.empty() && !history_.epochs.empty())
        SaveHistory(history_, options_.history_file);
    } catch (const std::exception&) {
      return saved;  // The first error is the one to report.
    }
    return saved;
  }

  void Heed(Verdict verdict) {
    if (verdict == Verdict::kStop && !wish_) wish_ = Ending::kStoppedByListener;
  }

  // Does work that may throw or ask to stop, and has all ranks do so if any does.
  void Together(absl::FunctionRef<void()> work) {
    std::exception_ptr failure;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    if (IsInterrupted() && !wish_) wish_ = Ending::kInterrupted;
    // A count for each ending; that of `kFinished` stands for failures.
    std::array<double, 4> votes = {failure ? 1.0 : 0.0};
    if (wish_) votes[static_cast<size_t>(*wish_)] = 1;
    if (ranks_) ranks_->Sum(votes);
    if (failure) std::rethrow_exception(failure);
    if (votes[0] > 0) FailWithOtherRank();
    for (const Ending ending :
         {Ending::kStoppedByListener, Ending::kInterrupted, Ending::kStoppedEarly}) {
      if (votes[static_cast<size_t>(ending)] > 0) ending_ = ending;
    }
  }

  Trainer& trainer_;
  const DataSource& data_;
  const FitOptions& options_;
  Communicator* ranks_;
  RunRecord record_;
  Metrics training_metrics_;
  Watchdog watchdog_{trainer_};

  RunStart start_;
  Position position_;
  History history_;
  FitStatus status_ = {trainer_, history_};
  std::optional<DataEvaluator> validator_;
  std::optional<EarlyStopper> stopper_;
  std::optional<Checkpoints> checkpoints_;
  std::optional<Interrupts> interrupts_;
  std::vector<std::unique_ptr<FitListener>> writers_;
  std::vector<std::reference_wrapper<FitListener>> listeners_;

  std::optional<Ending> wish_;    // Of this rank.
  std::optional<Ending> ending_;  // Of all.
  bool has_learnt_ = false;       // Whether the weights are worth saving after an error.
};

}  // namespace

History Fit(Trainer& trainer, const DataSource& data, const FitOptions& options) {
  const RecordRollback rollback(trainer);
  return Run(trainer, data, options).Go();
}

}  // namespace cotangent
