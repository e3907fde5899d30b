// Internal.

#ifndef COTANGENT_TRAINING_FIT_PROGRESS_BAR_H_
#define COTANGENT_TRAINING_FIT_PROGRESS_BAR_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <iosfwd>

#include "cotangent/training/history.h"

namespace cotangent {

// Shows the epoch's mean loss, the rate, and the time left for all epochs. On a terminal it redraws
// one line for each epoch. In a log it adds a plain line after each epoch, and every ten seconds
// within a long one. It also warns of skipped batches.
class ProgressBar final : public FitListener {
 public:
  using Seconds = std::chrono::duration<double>;
  struct Display {
    std::ostream* out;  // Null for the warnings alone.
    std::ostream& warnings;
    // Of the terminal. 0 if there is none.
    std::function<int()> columns;
    std::function<Seconds()> clock;
  };

  // On standard output and standard error.
  explicit ProgressBar(bool show_progress);
  explicit ProgressBar(Display display) : display_(std::move(display)) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() override { EndLine(); }

  void OnStart(const FitStatus& status) override;
  void OnEpochStart(const FitStatus& status) override { rows_before_ = status.rows_done; }
  Verdict OnStep(const FitStatus& status) override;
  Verdict OnEpochEnd(const FitStatus& status) override;
  void OnEnd(const FitStatus& status) override;

 private:
  void Draw(const FitStatus& status, const std::string& remarks);
  void EndLine();

  Display display_;
  Seconds started_{};
  Seconds drawn_{};
  int64_t rows_before_ = 0;  // Of this epoch, at the last step.
  int64_t rows_seen_ = 0;    // Since the start, as is the next.
  int64_t skipped_ = 0;
  bool on_terminal_ = false;
  bool line_is_open_ = false;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_FIT_PROGRESS_BAR_H_
