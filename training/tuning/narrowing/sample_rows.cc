#include "cotangent/training/tuning/narrowing/sample_rows.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/executors/session.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/serialization/arrays/checked_cast.h"

namespace cotangent {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Raises `difference` and `magnitude` to the largest in these arrays.
void Accumulate(const NDArray& before, const NDArray& after, double& difference,
                double& magnitude) {
  if (before.shape() != after.shape()) {
    difference = kInfinity;
    return;
  }
  const NDArray old_elements = before.Reshape({before.size()});
  const NDArray new_elements = after.Reshape({after.size()});
  // A language model's scores are too many to widen at once.
  constexpr int64_t kPart = 1 << 16;
  for (int64_t first = 0; first < before.size(); first += kPart) {
    const std::vector<double> a = old_elements.Slice(0, {first, first + kPart}).ToVector<double>();
    const std::vector<double> b = new_elements.Slice(0, {first, first + kPart}).ToVector<double>();
    for (size_t i = 0; i < a.size(); ++i) {
      if (std::isfinite(a[i])) magnitude = std::max(magnitude, std::abs(a[i]));
      if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
      const double apart = std::abs(a[i] - b[i]);
      difference = std::isnan(apart) ? kInfinity : std::max(difference, apart);
    }
  }
}

}  // namespace

SampleRows::SampleRows(const Graph& graph, const NarrowOptions& options)
    : graph_(graph), session_(options.session) {
  for (const auto& [name, array] : options.feeds) feeds_[graph.Get(name).name()] = array;
  if (feeds_.empty()) return;
  const Ir& ir = graph.ir();
  const auto can_be_read = [&](ValueId id) {
    return ir.value(id).array || Feeds(ir.value(id).name);
  };
  for (const SDVariable& y : Joined(graph.Outputs(), graph.Losses())) {
    const std::vector<ValueId> ids = {y.id()};
    if (std::ranges::all_of(OuterValues(ir, NodesBehind(ir, ids), ids), can_be_read))
      results_.push_back(y.name());
  }
  // A run then says which feed is missing.
  if (results_.empty()) results_ = NamesOf(graph.Outputs());
  ChooseBatches(options.batch_size);
}

// A feed has rows if its first size is open, or if it holds several times as many as the model
// takes. The feeds are split only if they agree on the number of rows.
void SampleRows::ChooseBatches(int64_t batch_size) {
  std::optional<int64_t> fixed_size;
  std::set<std::string> with_rows;
  std::set<int64_t> counts;
  for (const auto& [name, array] : feeds_) {
    const SDVariable x = graph_.Get(name);
    if (x.rank() == 0 || x.rank() != array.rank()) continue;
    const int64_t count = array.dim(0);
    if (x.dim(0).is_constant()) {
      const int64_t size = x.dim(0).value();
      if (size == 0 || count <= size || count % size != 0) continue;
      fixed_size = size;
    }
    with_rows.insert(name);
    counts.insert(count);
  }
  if (counts.size() != 1) return;
  split_ = std::move(with_rows);
  rows_ = *counts.begin();
  if (rows_ == 0) Fail(ErrorCode::kInvalidArgument, "the feeds have no rows.");
  step_ = std::min(fixed_size.value_or(batch_size), rows_);
  if (!fixed_size && step_ < rows_ && !TakesPartOfTheRows()) step_ = rows_;
}

// It does not if the rows also lie along another axis, as they do in a recurrent layer's state.
bool SampleRows::TakesPartOfTheRows() const try {
  Session(graph_, session_).Run(Batch(0), results_);
  return true;
} catch (const Error& error) {
  if (error.code() != ErrorCode::kShapeMismatch) throw;
  return false;
}

NamedArrays SampleRows::Batch(int64_t first) const {
  NamedArrays batch;
  for (const auto& [name, array] : feeds_) {
    try {
      batch[name] =
          CheckedCast(split_.contains(name) ? array.Slice(0, {first, first + step_}) : array,
                      graph_.Get(name).dtype());
    } catch (const Error& error) {
      throw error.In(Text("the feed for ", Quoted(name)));
    }
  }
  return batch;
}

std::vector<ObservedRange> SampleRows::Ranges(const std::vector<std::string>& names) const {
  const Graph copy(CloneGraph(graph_.ir(), {.share_variables = true}));
  Variables extremes;
  for (const SDVariable& x : Lookup(copy, names)) extremes.insert(extremes.end(), {Min(x), Max(x)});
  const Session session(copy, session_);
  std::vector<ObservedRange> ranges(names.size());
  for (int64_t first = 0; first < rows_; first += step_) {
    const std::vector<NDArray> values = session.Eval(Batch(first), extremes);
    for (size_t i = 0; i < values.size(); ++i) {
      const double value = values[i].Item();
      if (!std::isfinite(value)) {
        Fail(ErrorCode::kNumerical, Quoted(names[i / 2]), " holds ", value,
             " with these feeds, so ",
             "it has no range. Give other feeds, or narrow only the weights.");
      }
      ObservedRange& range = ranges[i / 2];
      range = {std::min(range.least, value), std::max(range.most, value)};
    }
  }
  return ranges;
}

void SampleRows::Compare(const Graph& narrowed, NarrowReport& report) const {
  std::vector<std::string> names;
  for (const SDVariable& y : graph_.Outputs()) {
    const bool is_compared =
        y.dtype() != DataType::kString && std::ranges::count(results_, y.name()) > 0;
    (is_compared ? names : report.not_compared).push_back(y.name());
  }
  if (names.empty()) return;
  const Session original(graph_, session_);
  const Session changed(narrowed, session_);
  std::vector<double> differences(names.size());
  std::vector<double> magnitudes(names.size());
  for (int64_t first = 0; first < rows_; first += step_) {
    const NamedArrays batch = Batch(first);
    const NamedArrays before = original.Run(batch, names);
    const NamedArrays after = changed.Run(batch, names);
    for (size_t i = 0; i < names.size(); ++i)
      Accumulate(before.at(names[i]), after.at(names[i]), differences[i], magnitudes[i]);
  }
  for (size_t i = 0; i < names.size(); ++i) {
    report.changes.push_back(
        {names[i], differences[i], differences[i] == 0 ? 0 : differences[i] / magnitudes[i]});
  }
}

}  // namespace cotangent
