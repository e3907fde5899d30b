#include "cotangent/training/fit/evaluator.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/training/data/data_checks.h"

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
      OuterValues(ir, NodesBehind(ir, ir.losses), ir.losses), [&](ValueId id) {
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
    : graph_(graph), data_(data), pass_(pass), metrics_(metrics), session_(graph, options) {
  CheckData(graph, data, pass);
  const Batch first = FirstBatch(graph, data, pass.batch_size);
  outputs_ = metrics_.Needs(first);
  // With nothing else to compute, let the session say what the losses lack.
  if (metrics.empty() || FeedsTheLosses(graph.ir(), first.feeds)) {
    for (const SDVariable& loss : graph.Losses()) losses_.push_back(loss.name());
  }
  if (metrics.empty() && losses_.empty()) {
    Fail(ErrorCode::kInvalidArgument,
         "there is nothing to evaluate. Give a metric, or the graph a loss.");
  }
  outputs_.insert(outputs_.end(), losses_.begin(), losses_.end());
}

Figures DataEvaluator::Run(absl::FunctionRef<bool()> is_enough) const {
  metrics_.Reset();
  double loss_sum = 0;
  double rows = 0;
  for (Batches batches(graph_, data_, pass_); !batches.done();) {
    const Batch batch = batches.Next();
    try {
      const NamedArrays results = session_.Run(batch.feeds, outputs_);
      metrics_.Add(batch, results);
      for (const std::string& name : losses_)
        loss_sum += batch.weight * SumOfElements(results.at(name));
    } catch (const Error& error) {
      throw error.In(batch.Label());
    }
    rows += batch.weight;
    if (is_enough()) break;
  }
  Figures figures = metrics_.Summary();
  if (!losses_.empty()) AddFigure("loss", loss_sum / rows, figures);
  return figures;
}

double SumOfElements(const NDArray& array) {
  const std::vector<double> elements = array.ToVector<double>();
  return std::reduce(elements.begin(), elements.end());
}

Batch FirstBatch(const Graph& graph, const DataSource& data, int64_t batch_size) {
  return Batches(graph, data, {.batch_size = batch_size, .prefetch = false}).Next();
}

}  // namespace cotangent
