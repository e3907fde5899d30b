#include "cotangent/training/fit/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <utility>

#include "absl/strings/str_format.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"

namespace cotangent {
namespace {

constexpr int64_t kMostWarnings = 5;

int TerminalColumns() {
  const char* terminal = std::getenv("TERM");
  if (!isatty(STDOUT_FILENO) || (terminal && std::string_view(terminal) == "dumb")) return 0;
  // `mpirun` gives a rank a terminal even where its own output goes to a file.
  if (std::getenv("OMPI_COMM_WORLD_SIZE")) return 0;
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string Duration(double seconds) {
  const int64_t whole = std::llround(std::min(seconds, 1e12));
  return whole < 3600 ? absl::StrFormat("%d:%02d", whole / 60, whole % 60)
                      : absl::StrFormat("%d:%02d:%02d", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string Figure(double value) {
  const bool is_moderate = value == 0 || (std::abs(value) >= 1e-3 && std::abs(value) < 1e6);
  return std::isnan(value) ? "nan"
         : is_moderate     ? absl::StrFormat("%.4f", value)
                           : absl::StrFormat("%.3e", value);
}

// An importer marks the arrays of which it could not tell whether their author trained them.
void ListDoubtfulWeights(const Graph& graph, std::ostream& out) {
  constexpr int64_t kMostListed = 20;
  int64_t count = 0;
  for (const ValueId id : graph.ir().sources()) {
    const Value& value = graph.ir().value(id);
    const auto doubt = value.annotations.find("training/doubtful");
    if (doubt == value.annotations.end()) continue;
    if (++count == 1) out << "warning: the model does not say whether these arrays are weights:\n";
    if (count <= kMostListed)
      out << "  " << Quoted(value.name) << (value.trainable ? " trains" : " stays as it is")
          << "\n";
  }
  if (count > kMostListed) out << "  and " << count - kMostListed << " more\n";
  if (count > 0) out << "Freeze or unfreeze them to settle that.\n";
}

}  // namespace

ProgressBar::ProgressBar(bool show_progress)
    : ProgressBar({show_progress ? &std::cout : nullptr, std::cerr, TerminalColumns,
                   [] { return std::chrono::steady_clock::now().time_since_epoch(); }}) {}

void ProgressBar::OnStart(const FitStatus& status) {
  ListDoubtfulWeights(status.trainer.graph(), display_.warnings);
  drawn_ = started_ = display_.clock();
  on_terminal_ = display_.columns() > 0;
  if (display_.out) display_.out->flush();
}

auto ProgressBar::OnStep(const FitStatus& status) -> Verdict {
  rows_seen_ += status.rows_done - std::exchange(rows_before_, status.rows_done);
  if (!status.loss && ++skipped_ <= kMostWarnings) {
    EndLine();
    display_.warnings << "warning: epoch " << status.epoch << ": skipped " << status.refusal
                      << " No weight has changed.\n";
  }
  if (status.rows_done < status.rows &&
      display_.clock() - drawn_ >= Seconds(on_terminal_ ? 0.1 : 10))
    Draw(status, "");
  return Verdict::kContinue;
}

auto ProgressBar::OnEpochEnd(const FitStatus& status) -> Verdict {
  std::string remarks = status.skipped > 0 ? absl::StrFormat("  %d skipped", status.skipped) : "";
  for (const auto& [name, value] : status.history.epochs.back()) {
    for (const char* headline : {"accuracy", "validation_loss", "auroc", "r2"}) {
      if (name.ends_with(headline)) absl::StrAppendFormat(&remarks, "  %s %s", name, Figure(value));
    }
  }
  Draw(status, remarks);
  EndLine();
  return Verdict::kContinue;
}

void ProgressBar::OnEnd(const FitStatus& /*status*/) {
  EndLine();
  if (skipped_ > kMostWarnings)
    display_.warnings << "warning: skipped " << skipped_ << " batches in all.\n";
}

void ProgressBar::Draw(const FitStatus& status, const std::string& remarks) {
  constexpr int kBarWidth = 16;
  drawn_ = display_.clock();
  if (!display_.out) return;
  const double rate = rows_seen_ / std::max((drawn_ - started_).count(), 1e-6);
  const double rows_left =
      (status.last_epoch - status.epoch + 1.0) * status.rows - status.rows_done;
  const int64_t percent = 100 * status.rows_done / std::max<int64_t>(status.rows, 1);

  std::string line = absl::StrFormat("epoch %*d/%d ", std::to_string(status.last_epoch).size(),
                                     status.epoch, status.last_epoch);
  if (on_terminal_) {
    std::string bar(kBarWidth * percent / 100, '#');
    bar.resize(kBarWidth, '.');
    line += '[' + bar + "] ";
  }
  absl::StrAppendFormat(&line, "%3d%%  loss %s  %.0f rows/s  %s left%s", percent,
                        Figure(status.mean_loss), rate, Duration(rows_left / std::max(rate, 1e-6)),
                        remarks);
  // A line that wraps could not be redrawn.
  if (on_terminal_ && status.rows_done < status.rows) line = line.substr(0, display_.columns() - 1);
  *display_.out << (on_terminal_ ? '\r' + line + "\033[K" : line + '\n') << std::flush;
  line_is_open_ = on_terminal_;
}

void ProgressBar::EndLine() {
  if (std::exchange(line_is_open_, false)) *display_.out << '\n' << std::flush;
}

}  // namespace cotangent
