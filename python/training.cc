// `Trainer` and `Fit`.

#include <chrono>

#include "bindings.h"
#include "cotangent/graph/ir.h"
#include "cotangent/training/fit.h"
#include "cotangent/training/tuning/setting_changes.h"

namespace cotangent::python {
namespace {

Trainer MakeTrainer(Graph& graph, const std::vector<std::string>& losses,
                    const SettingChanges& changes, std::string_view device, int threads) {
  graph.SetLosses(Lookup(graph, losses));
  return TrainerWith(graph, changes, {.device = ParseDevice(device), .threads = threads});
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
  nb::class_<SettingChanges>(module, "SettingChanges")
      .def(nb::init())
      .def_rw("updater", &SettingChanges::updater, nb::arg().none())
      .def_rw("learning_rate", &SettingChanges::learning_rate, nb::arg().none())
      .def_rw("warmup", &SettingChanges::warmup, nb::arg().none())
      .def_rw("cosine", &SettingChanges::cosine, nb::arg().none())
      .def_rw("momentum", &SettingChanges::momentum, nb::arg().none())
      .def_rw("l1", &SettingChanges::l1, nb::arg().none())
      .def_rw("l2", &SettingChanges::l2, nb::arg().none())
      .def_rw("weight_decay", &SettingChanges::weight_decay, nb::arg().none())
      .def_rw("clip_norm", &SettingChanges::clip_norm, nb::arg().none())
      .def_rw("clip_value", &SettingChanges::clip_value, nb::arg().none())
      .def_rw("accumulate", &SettingChanges::accumulate, nb::arg().none())
      .def_rw("summed_loss", &SettingChanges::summed_loss)
      .def_rw("compute_type", &SettingChanges::compute_type, nb::arg().none());

  nb::class_<CheckpointOptions>(module, "CheckpointOptions")
      .def_rw("file", &CheckpointOptions::file)
      .def_rw("every_epochs", &CheckpointOptions::every_epochs)
      .def_rw("every_steps", &CheckpointOptions::every_steps)
      .def_rw("every_seconds", &CheckpointOptions::every_seconds)
      .def_rw("keep_last", &CheckpointOptions::keep_last)
      .def_rw("restart", &CheckpointOptions::restart)
      .def_rw("only_changes", &CheckpointOptions::only_changes, nb::arg().none());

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
      .def_rw("checkpoints", &FitOptions::checkpoints)
      .def("set_tensorboard", [](FitOptions& self, const Path& folder) {
        self.tensorboard = {.folder = folder, .histograms = true};
      });

  nb::class_<Trainer>(module, "Trainer")
      .def_static("make", MakeTrainer)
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
