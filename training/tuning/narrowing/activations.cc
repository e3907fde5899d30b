#include "cotangent/training/tuning/narrowing/activations.h"

#include <algorithm>
#include <cmath>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/training/tuning/narrowing/weight_forms.h"
#include "cotangent/training/tuning/weight_uses.h"

namespace cotangent {

ActivationQuantizer::ActivationQuantizer(Splicer& splicer, const std::vector<LayerUse>& layers,
                                         const SampleRows& rows)
    : splicer_(splicer), ir_(splicer.draft().ir()), nodes_(ir_.region(kRootRegion).nodes) {
  const Graph& graph = splicer.draft();
  const std::vector<NodeId> behind = NodesBehind(ir_, IdsOf(Lookup(graph, rows.results())));
  const std::set<NodeId> running(behind.begin(), behind.end());
  const std::vector<ValueId> ends = IdsOf(Joined(graph.Outputs(), graph.Losses()));
  const std::set<ValueId> outputs(ends.begin(), ends.end());
  const SoleReaders readers(ir_);
  const std::vector<bool> varies = FindActivations(ir_);
  for (const LayerUse& layer : layers) {
    const NodeView op(ir_, ir_.node(layer.node));
    if (running.contains(layer.node) && (IsDense(op) || IsConvolution(op)) &&
        varies[op.input(1 - layer.input).id()]) {
      Choose(layer, readers, outputs);
    }
  }
  if (grids_.empty()) return;

  std::vector<std::string> names;
  names.reserve(grids_.size());
  for (const auto& [id, grid] : grids_) names.push_back(grid.name);
  const std::vector<ObservedRange> ranges = rows.Ranges(names);
  auto range = ranges.begin();
  for (auto& [id, grid] : grids_) {
    const DataType dtype = ir_.value(id).type.dtype;
    grid.scale = NDArray::Full({}, (range->most - range->least) / 255, dtype);
    if (grid.scale.Item() == 0) grid.scale.Fill(1);
    const double zero = std::min(std::nearbyint(-range->least / grid.scale.Item()), 255.0);
    grid.zero_point = NDArray::Full({}, zero, DataType::kUInt8);
    ++range;
  }
}

void ActivationQuantizer::Choose(const LayerUse& layer, const SoleReaders& readers,
                                 const std::set<ValueId>& outputs) {
  const NodeView op(ir_, ir_.node(layer.node));
  const SDVariable x = op.input(1 - layer.input);
  if (x.op() == ops::kDequantize) return;
  grids_[x.id()].name = x.name();
  activation_inputs_[layer.node] = 1 - layer.input;
  if (!IsConvolution(op)) return;
  // Quantising clamps as these do, so a runtime drops them.
  const std::optional<NodeView> next = readers.Of(op.output());
  const bool is_clamped = next && next->IsOneOf({ops::kRelu, ops::kClip});
  for (const SDVariable& y : {x, is_clamped ? next->output() : op.output()}) {
    if (y.kind() != VariableKind::kComputed || outputs.contains(y.id())) continue;
    grids_[y.id()].name = y.name();
    for_all_readers_.insert(y.id());
  }
}

std::optional<double> ActivationQuantizer::ScaleOf(const SDVariable& x) const {
  const auto grid = grids_.find(x.id());
  return grid == grids_.end() ? std::nullopt : std::optional(grid->second.scale.Item());
}

SDVariable ActivationQuantizer::Quantized(ValueId id, const SDVariable& x) {
  Grid& grid = grids_.at(id);
  if (grid.quantized.valid()) return grid.quantized;
  Graph& graph = splicer_.draft();
  const SDVariable scale = AddConstant(graph, grid.name + "/scale", grid.scale);
  const SDVariable zero_point = AddConstant(graph, grid.name + "/zero_point", grid.zero_point);
  const Graph::NameScope scope(graph, grid.name);
  return grid.quantized = FakeQuantize(x, scale, zero_point);
}

// The nodes go in their order, so a quantised copy that several layers share comes before all.
void ActivationQuantizer::Splice() {
  std::set<NodeId> changed;
  for (const NodeId id : nodes_) {
    const NodeView op(ir_, ir_.node(id));
    const auto input = activation_inputs_.find(id);
    const bool reads_copy = input != activation_inputs_.end() &&
                            !for_all_readers_.contains(op.node().inputs[input->second]);
    for (const SDVariable& y : op.outputs()) {
      if (!reads_copy && !for_all_readers_.contains(y.id())) continue;
      changed.insert(id);
      splicer_.Replace(y, [&] {
        SDVariable result = y;
        if (reads_copy) {
          Variables inputs = op.inputs();
          SDVariable& x = inputs[input->second];
          x = Quantized(x.id(), x);
          result = Reapply(op, inputs).front();
        }
        return for_all_readers_.contains(y.id()) ? Quantized(y.id(), result) : result;
      });
    }
  }
  ForgetImportedOps(changed);
}

// An export would write such an op as it was imported, without what has come among its nodes.
void ActivationQuantizer::ForgetImportedOps(const std::set<NodeId>& changed) {
  std::erase_if(ir_.record().imported_ops, [&](ImportedOp op) {
    std::erase(op.inputs, kNoValue);
    std::erase(op.outputs, kNoValue);
    return std::ranges::any_of(NodesBehind(ir_, op.outputs, 0, op.inputs),
                               [&](NodeId id) { return changed.contains(id); });
  });
}

}  // namespace cotangent
