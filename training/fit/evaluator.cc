#include "cotangent/training/fit/evaluator.h"

#include <algorithm>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/training/data/data_checks.h"
#include "cotangent/training/rows/split_loss.h"
#include "cotangent/training/trainer.h"

namespace cotangent {
namespace {

const NDArray* Find(const std::string& name, std::initializer_list<const NamedArrays*> places) {
  for (const NamedArrays* arrays : places) {
    if (const auto found = arrays->find(name); found != arrays->end()) return &found->second;
  }
  return nullptr;
}

bool FeedsTheLosses(const Ir& ir, const Feeds& feeds) {
  return std::ranges::all_of(
      OuterValues(ir, NodesBehind(ir, ir.record().losses), ir.record().losses), [&](ValueId id) {
        return ir.value(id).kind != VariableKind::kPlaceholder || feeds.contains(ir.value(id).name);
      });
}

}  // namespace

std::vector<std::string> Metrics::Needs(const Batch& batch) const {
  std::vector<std::string> names;
  for (const Metric& metric : metrics_) {
    for (const std::string* name : {&metric.predictions, &metric.labels, &metric.mask}) {
      if (name == &metric.mask && name->empty()) continue;
      if (!Find(*name, {&batch.feeds, &batch.others})) names.push_back(*name);
    }
  }
  return names;
}

void Metrics::Add(const Batch& batch, const NamedArrays& computed) const {
  const auto get = [&](const std::string& name) {
    const NDArray* array = Find(name, {&batch.feeds, &batch.others, &computed});
    if (!array) Fail(ErrorCode::kNotFound, "the batch has no array named ", Quoted(name), ".");
    return *array;
  };
  for (const Metric& metric : metrics_) {
    try {
      metric.evaluation.get().Add(
          get(metric.predictions), get(metric.labels),
          metric.mask.empty() ? std::nullopt : std::optional(get(metric.mask)));
    } catch (const Error& error) {
      throw error.In(
          Text("the metric of ", Quoted(metric.predictions), " against ", Quoted(metric.labels)));
    }
  }
}

void Metrics::Reset() const {
  for (const Metric& metric : metrics_) metric.evaluation.get().Reset();
}

void AddFigure(const std::string& name, double value, Figures& figures) {
  if (!figures.emplace(name, value).second)
    Fail(ErrorCode::kAlreadyExists, "two figures are named ", Quoted(name),
         ". Give the metric a prefix.");
}

Figures Metrics::Summary() const {
  Figures figures;
  for (const Metric& metric : metrics_) {
    for (const auto& [name, value] : metric.evaluation.get().Summary())
      AddFigure(metric.prefix + name, value, figures);
  }
  return figures;
}

DataEvaluator::DataEvaluator(const Graph& graph, const DataSource& data, const Pass& pass,
                             std::vector<Metric> metrics, const SessionOptions& options)
    : graph_(graph),
      data_(data),
      pass_(pass),
      metrics_(metrics),
      extended_(CloneGraph(graph.ir(), {.share_variables = true})),
      session_(extended_, options) {
  pass_.any_order = true;
  CheckData(graph, data, pass);
  const Batch first = FirstBatch(graph, data, pass.batch_size);
  outputs_ = metrics_.Needs(first);
  if (metrics.empty() && graph.Losses().empty()) {
    Fail(ErrorCode::kInvalidArgument,
         "there is nothing to evaluate. Give a metric, or the graph a loss.");
  }
  // With nothing else to compute, let the session say what the losses lack.
  if (!graph.Losses().empty() && (metrics.empty() || FeedsTheLosses(graph.ir(), first.feeds)))
    AddLoss();
}

void DataEvaluator::AddLoss() {
  const Graph::NameScope scope(extended_, "evaluation");
  const std::optional<TrainingSettings> settings = RecordedSettings(graph_);
  const SplitLoss split(
      TotalOf(extended_.Losses()),
      {.sums_rows = settings && settings->loss_sums_rows, .has_gradients = false});
  amounts_ = NamesOf(split.amounts());
  outputs_.insert(outputs_.end(), amounts_.begin(), amounts_.end());
  totals_ = NamesOf(split.placeholders());
  loss_ = split.Loss(split.placeholders());
}

Figures DataEvaluator::Run(absl::FunctionRef<bool()> is_enough) const {
  metrics_.Reset();
  Feeds totals;
  for (Batches batches(graph_, data_, pass_); !batches.done();) {
    const Batch batch = batches.Next();
    try {
      const NamedArrays results = session_.Run(batch.feeds, outputs_);
      metrics_.Add(batch, results);
      for (size_t i = 0; i < amounts_.size(); ++i) {
        const NDArray amount = results.at(amounts_[i]).To(Device::kCpu);
        const auto [total, is_first] = totals.emplace(totals_[i], amount.Dup());
        if (is_first) continue;
        double* sum = total->second.data<double>();
        for (const double x : amount.ToVector<double>()) *sum++ += x;
      }
    } catch (const Error& error) {
      throw error.In(batch.Label());
    }
    if (is_enough()) break;
  }
  Figures figures = metrics_.Summary();
  if (!loss_.valid()) return figures;
  AddFigure("loss", Session(extended_, {.device = Device::kReference}).Eval(totals, loss_).Item(),
            figures);
  return figures;
}

Batch FirstBatch(const Graph& graph, const DataSource& data, int64_t batch_size) {
  return Batches(graph, data, {.batch_size = batch_size, .prefetch = false}).Next();
}

}  // namespace cotangent
