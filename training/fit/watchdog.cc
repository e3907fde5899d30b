#include "cotangent/training/fit/watchdog.h"

#include <cmath>

#include "cotangent/core/message.h"
#include "cotangent/training/data/find_element.h"
#include "cotangent/training/rows/split_loss.h"
#include "cotangent/training/step/forward_pass.h"

namespace cotangent {

int64_t Watchdog::Note(const Batch& batch, std::optional<double> loss) {
  if (loss && std::isfinite(*loss) && batch.weight > 0) last_good_ = batch.feeds;
  return skipped_in_a_row_ = loss ? 0 : skipped_in_a_row_ + 1;
}

std::optional<std::string> Watchdog::DiagnoseRefusals(const std::string& blame,
                                                      bool epoch_was_in_vain) const {
  constexpr int64_t kMostSkippedInARow = 100;
  if (skipped_in_a_row_ < (epoch_was_in_vain ? 1 : kMostSkippedInARow)) return std::nullopt;
  return Text(skipped_in_a_row_,
              " batch(es) in a row were refused, and changed no weight. The last was ", blame,
              "\nLook for NaN in the data, for an op such as Log or Sqrt outside its ",
              "domain, or for too high a learning rate.");
}

std::optional<std::string> Watchdog::DiagnoseWeights() {
  if (!last_good_) return std::nullopt;
  const Graph& graph = trainer_.graph();
  if (!session_ || revision_ != graph.ir().revision()) {
    ForwardPass forward(graph, {});
    loss_ = TotalOf(forward.graph().Losses());
    const SessionOptions& options = trainer_.options();
    session_.emplace(
        forward.graph(),
        SessionOptions{.device = options.device, .threads = options.threads, .training = true});
    revision_ = graph.ir().revision();
  }
  if (std::isfinite(session_->Eval(*last_good_, loss_).Item())) return std::nullopt;
  return Text("training has diverged: after ", trainer_.steps_taken(),
              " update(s), the loss is non-finite on a batch on which it was finite.\n",
              "Try a lower learning rate, or clip the gradients.");
}

std::string Blame(const Batch& batch, const std::string& refusal) {
  // The fault may lie in any rank's part.
  std::string blame = Text(batch.LabelOfAllRanks(), ": ", refusal);
  for (const auto& [name, array] : batch.feeds) {
    if (!IsFloat(array.dtype()) || array.rank() == 0 || array.dim(0) != std::ssize(batch.rows))
      continue;
    const auto bad =
        FindElement(array.To(Device::kCpu), [](double x) { return !std::isfinite(x); });
    if (bad)
      return Text(blame, " Row ", batch.rows[bad->row], " of ", Quoted(name), " holds ", bad->value,
                  ".");
  }
  return blame;
}

}  // namespace cotangent
