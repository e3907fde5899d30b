#include "cotangent/training/step/forward_pass.h"

#include <algorithm>
#include <set>

#include "cotangent/autodiff/value_facts.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/ops/arithmetic.h"
#include "cotangent/ops/nn/normalization.h"
#include "cotangent/ops/reshaping.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/unary.h"
#include "cotangent/training/step/frozen_norms.h"

namespace cotangent {
namespace {

Variables FloatsAs(Variables values, DataType dtype) {
  for (SDVariable& x : values) {
    if (IsFloat(x.dtype())) x = Cast(x, dtype);
  }
  return values;
}

// What is to stand for the outputs of a node of the copy.
Variables InTraining(const NodeView& op, const ForwardPass::Options& options) {
  const std::string& name = op.descriptor().name;
  if (name == "select" && op.input(0).op() == "is_training" &&
      op.input(1).type() == op.output().type()) {
    const SDVariable inferred = op.input(2);
    const bool is_frozen = inferred.op() == "batch_norm" && IsFrozenNorm(*ProducerOf(inferred));
    return {is_frozen ? inferred : op.input(1)};
  }
  const DataType dtype = op.output().dtype();
  const bool narrows =
      options.compute_type && op.descriptor().multiplies && IsFloat(dtype) && SizeOf(dtype) > 2;
  const bool reseeds =
      options.rank > 0 && name == "random_key" && op.input().name() == kRandomState;
  if (!narrows && !reseeds) return op.outputs();

  Graph graph(op.ir().shared_from_this());
  const Graph::NameScope scope(graph, Text(op.output().name(), "/in_training"));
  const Ir::ScopedOrigin origin(op.ir(), op.node().location);
  if (narrows) return FloatsAs(Reapply(op, FloatsAs(op.inputs(), *options.compute_type)), dtype);
  constexpr uint64_t kFarApart = 0x9E3779B97F4A7C15;
  const NDArray shift = NDArray::From<uint64_t>({2}, {options.rank * kFarApart, 0});
  return Reapply(op, {op.input() + Literal(op.ir(), shift)});
}

// In place of a `batch_norm_training` node that is frozen.
SDVariable ByRunningStatistics(const NodeView& op, const SDVariable& mean,
                               const SDVariable& variance) {
  Graph graph(op.ir().shared_from_this());
  const Graph::NameScope scope(graph, Text(op.output().name(), "/frozen"));
  const Ir::ScopedOrigin origin(op.ir(), op.node().location);
  const SDVariable scale = op.input(1);
  const auto like_scale = [&](const SDVariable& x) {
    return Reshape(Cast(x, scale.dtype()), scale.shape());
  };
  return BatchNorm(op.input(), scale, op.input(2), like_scale(mean), like_scale(variance),
                   {.epsilon = op.Get<double>("epsilon")});
}

}  // namespace

ForwardPass::ForwardPass(const Graph& original, const Options& options) {
  const std::map<ValueId, ValueId> frozen = FrozenStatistics(original.ir());
  const auto running = [&](const Ir& copy, ValueId statistic) {
    const auto found = frozen.find(statistic);
    if (found == frozen.end()) return SDVariable();
    return copy.Handle(copy.Find(original.ir().value(found->second).name));
  };
  const auto replace = [&](const Node& node, const Variables& copies) {
    if (copies.empty()) return copies;  // `AsDims` gives symbols alone.
    const NodeView op = *ProducerOf(copies.front());
    Variables results = InTraining(op, options);
    if (node.op->name == "batch_norm_training") {
      const SDVariable mean = running(op.ir(), node.outputs[1]);
      const SDVariable variance = running(op.ir(), node.outputs[2]);
      if (mean.valid() && variance.valid()) results[0] = ByRunningStatistics(op, mean, variance);
    }
    for (size_t i = 0; i < results.size(); ++i) computed_[node.outputs[i]] = results[i].id();
    return results;
  };
  graph_ = Graph(CloneGraph(original.ir(), {.share_variables = true, .after_node = replace}));
  std::set<std::string> still;
  for (const auto [statistic, variable] : frozen) still.insert(original.ir().value(variable).name);
  for (const auto [variable, value] : graph_.ir().FinalUpdates()) {
    if (!still.contains(graph_.ir().value(variable).name)) updates_.push_back({variable, value});
  }
}

SDVariable ForwardPass::Of(const SDVariable& original) const {
  const auto copy = computed_.find(original.id());
  return copy == computed_.end() ? graph_.Get(original.name()) : graph_.ir().Handle(copy->second);
}

}  // namespace cotangent
