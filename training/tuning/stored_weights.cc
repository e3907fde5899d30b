#include "cotangent/training/tuning/stored_weights.h"

#include <algorithm>
#include <vector>

#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/training/tuning/weight_uses.h"

namespace cotangent {
namespace {

bool Rearranges(const NodeView& op) {
  return op.IsOneOf({ops::kCast, ops::kIdentity, ops::kReshape, ops::kSlice, ops::kTranspose});
}

// The array of integers that a `dequantize` node reads, however it is packed.
std::optional<SDVariable> CodesBehind(const NodeView& dequantize) {
  SDVariable x = dequantize.input();
  while (const std::optional<NodeView> op = ProducerOf(x)) {
    if (!op->Is(ops::kUnpackBits) && !Rearranges(*op)) return std::nullopt;
    x = op->input();
  }
  return IsInteger(x.dtype()) ? std::optional(x) : std::nullopt;
}

// A file may have padded its blocks, or have given them an axis. The weight is the value in which
// that has been undone.
SDVariable WithoutPadding(SDVariable weight, const SoleReaders& readers) {
  SDVariable last = weight;
  while (const std::optional<NodeView> op = readers.Of(last)) {
    if (!Rearranges(*op) || !AllConstant(op->output().shape())) break;
    last = op->output();
    if (op->IsOneOf({ops::kReshape, ops::kSlice})) weight = last;
  }
  return weight;
}

}  // namespace

bool TransposesMatrix(const NodeView& op) {
  return op.Is(ops::kTranspose) && op.Get<Dims>("axes") == Dims{1, 0};
}

SoleReaders::SoleReaders(const Ir& ir) {
  for (const ValueId id : ir.record().outputs) readers_[id] = kNoNode;
  for (const NodeId id : ir.region(kRootRegion).nodes) {
    for (const ValueId input : ir.node(id).inputs) {
      const auto [entry, is_first] = readers_.emplace(input, id);
      if (!is_first) entry->second = kNoNode;
    }
  }
}

std::optional<NodeView> SoleReaders::Of(const SDVariable& x) const {
  const auto entry = readers_.find(x.id());
  if (entry == readers_.end() || entry->second == kNoNode) return std::nullopt;
  return NodeView(x.ir(), x.ir().node(entry->second));
}

SDVariable Widened(const SDVariable& array, const SoleReaders& readers) {
  const std::optional<NodeView> op = readers.Of(array);
  const bool widens = op && op->Is(ops::kCast) && IsFloat(array.dtype()) &&
                      SizeOf(array.dtype()) == 2 && IsFloat(op->output().dtype()) &&
                      SizeOf(op->output().dtype()) > 2;
  return widens ? op->output() : array;
}

std::map<ValueId, StoredWeight> FindStoredWeights(const Ir& ir) {
  const SoleReaders readers(ir);
  std::map<ValueId, StoredWeight> weights;
  for (const SDVariable& x : ir.Handles(ir.sources())) {
    if (!ir.value(x.id()).array) continue;
    if (const SDVariable value = Widened(x, readers); !value.Is(x)) weights[x.id()] = {value, x};
  }
  const std::vector<bool> varies = FindActivations(ir);
  for (const NodeId id : ir.region(kRootRegion).nodes) {
    const NodeView op(ir, ir.node(id));
    if (!op.Is(ops::kDequantize) || varies[op.output().id()]) continue;
    const std::optional<SDVariable> codes = CodesBehind(op);
    if (!codes || !AllConstant(op.output().shape())) continue;
    const std::optional<bool> transposed = ir.value(codes->id()).Annotation<bool>(kCodesTransposed);
    const std::optional<NodeView> next = readers.Of(op.output());
    SDVariable value = transposed ? op.output() : WithoutPadding(op.output(), readers);
    if (transposed == true && next && TransposesMatrix(*next)) value = next->output();
    weights.emplace(codes->id(), StoredWeight{value, transposed ? value : *codes});
  }
  return weights;
}

std::set<ValueId> QuantizationOperands(const Ir& ir) {
  const std::vector<bool> varies = FindActivations(ir);
  std::vector<ValueId> operands;
  for (const NodeId id : ir.region(kRootRegion).nodes) {
    const NodeView op(ir, ir.node(id));
    if (!op.IsOneOf({ops::kQuantize, ops::kDequantize})) continue;
    std::ranges::copy_if(op.node().inputs, std::back_inserter(operands),
                         [&](ValueId x) { return !varies[x]; });
  }
  const std::vector<ValueId> arrays = OuterValues(ir, NodesBehind(ir, operands), operands);
  return {arrays.begin(), arrays.end()};
}

void ReplaceWeight(Splicer& splicer, const SDVariable& weight, const SDVariable& value,
                   absl::FunctionRef<Successor(const std::string& name)> build) {
  Ir& ir = splicer.draft().ir();
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): renaming changes the original.
  const std::string name = weight.name();
  weight.Rename(ir.names().Fresh(name + "/original"));
  Successor successor;
  splicer.Replace(value, [&] {
    successor = build(name);
    return successor.replacement;
  });
  successor.heir.Rename(name);
  // The splicer itself hands the paths of a value to its replacement.
  if (weight.Is(value) && successor.heir.Is(successor.replacement)) return;
  ModulePaths paths;
  for (ModulePath path : ir.record().paths.all()) {
    if (path.value == weight.id()) path.value = successor.heir.id();
    paths.Add(std::move(path));
  }
  ir.record().paths = std::move(paths);
}

}  // namespace cotangent
