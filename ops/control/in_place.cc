#include "cotangent/ops/control/in_place.h"

#include <algorithm>
#include <set>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/scattering.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

bool IsSmall(const TensorType& type) {
  constexpr int64_t kMostElements = 256;
  return AllConstant(type.shape) && ElementCount(ToShape(type.shape)) <= kMostElements;
}

bool IsRelabelling(const NodeView& op) {
  return op.IsOneOf(
      {ops::kIdentity, ops::kReshape, ops::kEnsureShape, ops::kExpandDims, ops::kSqueeze});
}

// The one axis along which a pad node adds zeros.
std::optional<int> PaddedAxis(const NodeView& op) {
  std::optional<int> padded;
  for (int axis = 0; axis < op.input().rank(); ++axis) {
    if (op.input().dim(axis) == op.output().dim(axis) && op.Get<Dims>("steps")[axis] == 1) continue;
    if (padded) return std::nullopt;
    padded = axis;
  }
  return op.Get<double>("fill") == 0 ? padded : std::nullopt;
}

// Invalid unless `term` is zero but for some slices.
SDVariable AddedToSlices(const SDVariable& sum, const SDVariable& term) {
  const std::optional<NodeView> op = ProducerOf(term);
  if (!op || op->ir().value(term.id()).region != op->ir().current_region()) return {};
  const auto add = [](const SDVariable& x, const SDVariable& indices, const SDVariable& updates,
                      int64_t axis) {
    return x.valid() ? Scatter(x, indices, updates, ScatterMode::kAdd, axis) : x;
  };
  if (op->Is(ops::kScatterAdd))
    return add(sum, op->input(1), op->input(), op->Get<int64_t>("axis"));
  if (op->Is(ops::kScatter) && op->Get<std::string>("mode") == "add") {
    return add(AddedToSlices(sum, op->input()), op->input(1), op->input(2),
               op->Get<int64_t>("axis"));
  }
  if (const std::optional<int> axis = op->Is(ops::kPad) ? PaddedAxis(*op) : std::nullopt) {
    // A slice that is most of the array is added faster as a whole.
    const Dim count = op->input().dim(*axis);
    const Dim rest = term.dim(*axis) - 8 * count;
    if (!count.is_constant() || IsNegative(rest) == 1) return {};
    const SDVariable positions =
        Iota(op->ir(), count) * op->Get<Dims>("steps")[*axis] + op->Get<Dims>("starts")[*axis];
    return add(sum, positions, op->input(), *axis);
  }
  if (!IsRelabelling(*op)) return {};
  const SDVariable inner = AddedToSlices(Reshape(sum, op->input().shape()), op->input());
  return inner.valid() ? Reshape(inner, sum.shape()) : inner;
}

ValueId WithoutIdentities(const Ir& ir, ValueId id) {
  while (const std::optional<NodeView> op = ProducerOf(ir.Handle(id))) {
    if (!op->Is(ops::kIdentity)) break;
    id = op->node().inputs[0];
  }
  return id;
}

}  // namespace

SDVariable Accumulate(const SDVariable& sum, const SDVariable& term) {
  if (IsSmall(sum.type())) return sum + term;
  if (SDVariable total = AddedToSlices(sum, term); total.valid()) return total;
  if (SDVariable total = AddedToSlices(term, sum); total.valid()) return total;
  return sum + term;
}

std::optional<ValueId> OriginInPlace(const Ir& ir, ValueId id,
                                     absl::FunctionRef<bool(ValueId)> is_origin) {
  if (IsSmall(ir.value(id).type)) return std::nullopt;
  while (!is_origin(id)) {
    const std::optional<NodeView> op = ProducerOf(ir.Handle(id));
    if (!op) return std::nullopt;
    std::optional<int> input;
    if (!op->node().regions.empty()) {
      const std::vector<ValueId>& outputs = op->node().outputs;
      input = InputChangedInPlace(*op, std::ranges::find(outputs, id) - outputs.begin());
    } else if (IsRelabelling(*op) ||
               op->IsOneOf({ops::kScatter, ops::kScatterAlongAxis, ops::kScatterNd, ops::kCheck})) {
      input = 0;
    }
    if (!input) return std::nullopt;
    id = op->node().inputs[*input];
  }
  return id;
}

std::optional<int> InputChangedInPlace(const NodeView& op, int i) {
  const Ir& ir = op.ir();
  const bool is_loop = op.IsOneOf({ops::kScan, ops::kWhile});
  if ((is_loop && i >= CarriedCount(op)) || ir.OwnsSizes(op.node().outputs[i])) return std::nullopt;
  for (int index = op.Is(ops::kWhile) ? 1 : 0; index < op.descriptor().regions; ++index) {
    const Region& region = op.region(index);
    const std::optional<ValueId> origin = OriginInPlace(ir, region.results[i], [&](ValueId id) {
      return ir.value(id).region != op.node().regions[index] || ir.value(id).producer == kNoNode;
    });
    if (!origin || ir.value(*origin).type != op.output(i).type()) continue;
    if (is_loop) return *origin == region.parameters[i] ? std::optional(i) : std::nullopt;
    const auto parameter = std::ranges::find(region.parameters, *origin);
    if (parameter != region.parameters.end()) return parameter - region.parameters.begin();
    const auto captures = std::span(op.node().inputs).subspan(op.node().operand_count);
    return op.node().operand_count + (std::ranges::find(captures, *origin) - captures.begin());
  }
  return std::nullopt;
}

std::optional<ListState> AsListState(const NodeView& loop, int i) {
  const Ir& ir = loop.ir();
  const Region& body = BodyOf(loop);
  const ValueId list = body.parameters[i];
  const Dims open = ir.OpenType(list).shape;
  if (open.empty() || open[0] != kOwnSize || std::ranges::count(open, Dim(kOwnSize)) > 1)
    return std::nullopt;
  const std::optional<NodeView> concat =
      ProducerOf(ir.Handle(WithoutIdentities(ir, body.results[i])));
  if (!concat || !concat->Is(ops::kConcat) || concat->input_count() != 2 ||
      NormalizeAxis(concat->Get<int64_t>("axis"), std::ssize(open)) != 0 ||
      WithoutIdentities(ir, concat->node().inputs[0]) != list) {
    return std::nullopt;
  }

  std::vector<ValueId> others = body.results;
  others[i] = concat->node().inputs[1];
  bool is_read = std::ranges::count(others, list) > 0;
  SymbolSet symbols;
  for (const NodeId id : NodesInUse(ir, body.nodes, others)) {
    is_read = is_read || std::ranges::count(ir.node(id).inputs, list) > 0;
    CollectFreeSymbols(ir, ir.node(id), symbols);
  }
  return ListState{others[i],
                   is_read || symbols.contains(*SymbolName(ir.value(list).type.shape[0]))};
}

}  // namespace cotangent
