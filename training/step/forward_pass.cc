#include "cotangent/training/step/forward_pass.h"

#include <algorithm>
#include <set>

#include "cotangent/autodiff/value_facts.h"
#include "cotangent/compiler/passes/recognize.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/normalization.h"
#include "cotangent/ops/rules/internal_ops.h"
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
Variables InTraining(const NodeView& op, int rank) {
  if (op.Is(ops::kSelect) && op.input(0).op() == ops::kIsTraining &&
      op.input(1).type() == op.output().type()) {
    const SDVariable inferred = op.input(2);
    const bool is_frozen = inferred.op() == ops::kBatchNorm && IsFrozenNorm(*ProducerOf(inferred));
    return {is_frozen ? inferred : op.input(1)};
  }
  const bool reseeds = rank > 0 && op.Is(ops::kRandomKey) && op.input().name() == kRandomState;
  if (!reseeds) return op.outputs();

  Graph graph(op.ir().shared_from_this());
  const Graph::NameScope scope(graph, Text(op.output().name(), "/in_training"));
  const Ir::ScopedOrigin origin(op.ir(), op.node().location);
  constexpr uint64_t kFarApart = 0x9E3779B97F4A7C15;
  const NDArray shift = NDArray::From<uint64_t>({2}, {rank * kFarApart, 0});
  return Reapply(op, {op.input() + Literal(op.ir(), shift)});
}

// By node: whether it takes and gives the compute type. So do the ops that multiply, and a ReLU
// that one of them reads. Rounding commutes with that, and its gradient then keeps no wider copy.
std::vector<bool> NarrowNodes(const Ir& ir) {
  std::vector<bool> is_narrow(ir.node_count());
  for (NodeId id = 0; id < ir.node_count(); ++id) {
    const NodeView op(ir, ir.node(id));
    if (!op.descriptor().multiplies) continue;
    is_narrow[id] = true;
    for (const SDVariable& x : op.inputs()) {
      const SDVariable source = BeforeReshapes(x);
      if (source.op() == ops::kRelu) is_narrow[ir.value(source.id()).producer] = true;
    }
  }
  return is_narrow;
}

// What is to stand for the outputs of such a node.
Variables InComputeType(const NodeView& op, DataType compute_type) {
  const DataType dtype = op.output().dtype();
  if (!IsFloat(dtype) || SizeOf(dtype) == 2) return op.outputs();

  Graph graph(op.ir().shared_from_this());
  const Graph::NameScope scope(graph, Text(op.output().name(), "/in_training"));
  const Ir::ScopedOrigin origin(op.ir(), op.node().location);
  Variables inputs = FloatsAs(op.inputs(), compute_type);
  // Attention's masks often hold the least float32, which in 16 bits would be -infinity.
  for (int i = 3; op.Is(ops::kAttention) && i < op.input_count(); ++i) {
    if (IsFloat(inputs[i].dtype())) inputs[i] = Cast(op.input(i), DataType::kFloat32);
  }
  return FloatsAs(Reapply(op, inputs), dtype);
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
    Variables results = InTraining(op, options.rank);
    if (node.op->name == ops::kBatchNormTraining) {
      const SDVariable mean = running(op.ir(), node.outputs[1]);
      const SDVariable variance = running(op.ir(), node.outputs[2]);
      if (mean.valid() && variance.valid()) results[0] = ByRunningStatistics(op, mean, variance);
    }
    for (size_t i = 0; i < results.size(); ++i) computed_[node.outputs[i]] = results[i].id();
    return results;
  };
  graph_ = Graph(CloneGraph(original.ir(), {.share_variables = true, .after_node = replace}));

  std::vector<ValueId> results;
  for (const SDVariable& loss : options.losses) results.push_back(Of(loss).id());
  if (Recognizer recognizer(graph_.ir(), results); recognizer.HasCandidates()) {
    Rewrite(std::bind_front(&Recognizer::Visit, &recognizer));
  }
  if (options.compute_type) {
    const Ir& before = graph_.ir();
    const std::vector<bool> is_narrow = NarrowNodes(before);
    Rewrite([&](const Node& node, Variables copies) {
      if (copies.empty() || !is_narrow[before.value(node.outputs[0]).producer]) return copies;
      return InComputeType(*ProducerOf(copies[0]), *options.compute_type);
    });
  }

  std::set<std::string> still;
  for (const auto [statistic, variable] : frozen) still.insert(original.ir().value(variable).name);
  for (const auto [variable, value] : graph_.ir().record().FinalUpdates()) {
    if (!still.contains(graph_.ir().value(variable).name)) updates_.push_back({variable, value});
  }
}

void ForwardPass::Rewrite(const std::function<Variables(const Node&, Variables)>& rewrite) {
  const Ir& before = graph_.ir();
  std::unordered_map<ValueId, ValueId> moved;
  const auto note = [&](const Node& node, Variables copies) {
    copies = rewrite(node, std::move(copies));
    for (size_t i = 0; i < copies.size(); ++i) moved[node.outputs[i]] = copies[i].id();
    return copies;
  };
  const std::shared_ptr<Ir> after =
      CloneGraph(before, {.share_variables = true, .after_node = note});
  for (auto& [original, copy] : computed_) {
    copy = moved.contains(copy) ? moved[copy] : after->Find(before.value(copy).name);
  }
  graph_ = Graph(after);
}

SDVariable ForwardPass::Of(const SDVariable& original) const {
  const auto copy = computed_.find(original.id());
  return copy == computed_.end() ? graph_.Get(original.name()) : graph_.ir().Handle(copy->second);
}

}  // namespace cotangent
