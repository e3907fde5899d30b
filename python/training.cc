// `Trainer` and `Fit`.

#include <chrono>

#include "bindings.h"
#include "cotangent/graph/ir.h"
#include "cotangent/training/fit.h"
#include "cotangent/training/step/update_rule.h"

namespace cotangent::python {
namespace {

// What is not given stays as the graph records it.
Trainer MakeTrainer(Graph& graph, const std::vector<std::string>& losses,
                    const std::optional<std::string>& updater, std::optional<double> rate,
                    std::string_view device, int threads) {
  const SessionOptions options = {.device = ParseDevice(device), .threads = threads};
  TrainingSettings settings = RecordedSettings(graph).value_or(TrainingSettings{});
  if (updater && ParseUpdater(*updater).index() != settings.updater.index())
    settings.updater = ParseUpdater(*updater);
  const bool as_recorded = graph.ir().record().training && !updater;
  if (rate && !as_recorded) settings = WithLearningRate(RuleOf(settings), *rate).settings;
  const Variables variables = Lookup(graph, losses);
  if (!as_recorded) return {graph, variables, settings, options};
  graph.SetLosses(variables);
  Trainer trainer(graph, options);
  if (rate) trainer.SetLearningRate(*rate);
  return trainer;
}

// Lets Python handle its signals, and tells a callback of each epoch.
class InPython final : public FitListener {
 public:
  using OnEpoch = std::function<bool(const Figures&)>;

  explicit InPython(const OnEpoch& should_stop) : should_stop_(should_stop) {}

  // Taking the GIL can cost milliseconds while another thread holds it.
  Verdict OnStep(const FitStatus& /*status*/) override {
    if (std::chrono::steady_clock::now() - checked_ < std::chrono::milliseconds(50))
      return Verdict::kContinue;
    const nb::gil_scoped_acquire gil;
    checked_ = std::chrono::steady_clock::now();
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    return Verdict::kContinue;
  }

  Verdict OnEpochEnd(const FitStatus& status) override {
    return should_stop_(status.history.epochs.back()) ? Verdict::kStop : Verdict::kContinue;
  }

 private:
  const OnEpoch& should_stop_;
  std::chrono::steady_clock::time_point checked_;
};

// The history's epochs, and whether a signal ended it.
std::pair<std::vector<Figures>, bool> FitArrays(Trainer& trainer, const NamedArrays& data,
                                                const NamedArrays& validation, FitOptions options,
                                                const InPython::OnEpoch& should_stop) {
  std::optional<ArrayData> held_out;
  if (!validation.empty()) options.validation = &held_out.emplace(validation);
  InPython listener(should_stop);
  options.listeners = {listener};
  const History history = Fit(trainer, ArrayData(data), options);
  return {history.epochs, history.ending == History::Ending::kInterrupted};
}

}  // namespace

void BindTraining(nb::module_& module) {
  using Path = std::filesystem::path;
  nb::class_<FitOptions>(module, "FitOptions")
      .def(nb::init())
      .def_rw("epochs", &FitOptions::epochs, nb::arg().none())
      .def_rw("batch_size", &FitOptions::batch_size, nb::arg().none())
      .def_rw("shuffle", &FitOptions::shuffle, nb::arg().none())
      .def_rw("seed", &FitOptions::seed, nb::arg().none())
      .def_rw("drop_last", &FitOptions::drop_last, nb::arg().none())
      .def_rw("show_progress", &FitOptions::show_progress)
      .def_rw("history_file", &FitOptions::history_file)
      .def("set_patience",
           [](FitOptions& self, int64_t epochs) { self.early_stopping = {.patience = epochs}; })
      .def("set_checkpoint",
           [](FitOptions& self, const Path& file, bool restart) {
             self.checkpoints = {.file = file, .restart = restart};
           })
      .def("set_tensorboard", [](FitOptions& self, const Path& folder) {
        self.tensorboard = {.folder = folder, .histograms = true};
      });

  nb::class_<Trainer>(module, "Trainer")
      .def_static("make", MakeTrainer, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
                  nb::arg(), nb::arg())
      .def(
          "step",
          [](Trainer& self, const Feeds& batch) {
            return self.Step(Conformed(self.graph(), batch));
          },
          WithoutGil())
      .def("fit", FitArrays, WithoutGil())
      .def("steps_taken", &Trainer::steps_taken, WithoutGil())
      .def("epochs_done", &Trainer::epochs_done, WithoutGil());
}

}  // namespace cotangent::python
