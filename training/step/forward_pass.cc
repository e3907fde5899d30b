#include "cotangent/training/step/forward_pass.h"

#include <algorithm>

#include "cotangent/autodiff/value_facts.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/ops/arithmetic.h"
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

}  // namespace

ForwardPass::ForwardPass(const Graph& original, const Options& options) {
  const auto replace = [&](const Node& node, const Variables& copies) {
    if (copies.empty()) return copies;  // `AsDims` gives symbols alone.
    const Ir& ir = copies.front().ir();
    Variables results = InTraining({ir, ir.node(ir.value(copies.front().id()).producer)}, options);
    for (size_t i = 0; i < results.size(); ++i) computed_[node.outputs[i]] = results[i].id();
    return results;
  };
  graph_ = Graph(CloneGraph(original.ir(), {.share_variables = true, .after_node = replace}));
  const std::unordered_set<ValueId> frozen = FrozenStatistics(original.ir());
  for (const auto [variable, value] : graph_.ir().FinalUpdates()) {
    if (!frozen.contains(original.ir().Find(graph_.ir().value(variable).name)))
      updates_.push_back({variable, value});
  }
}

SDVariable ForwardPass::Of(const SDVariable& original) const {
  const auto copy = computed_.find(original.id());
  return copy == computed_.end() ? graph_.Get(original.name()) : graph_.ir().Handle(copy->second);
}

}  // namespace cotangent
