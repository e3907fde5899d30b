#include "cotangent/serialization/importing/value_folder.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "cotangent/executors/session.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

constexpr int64_t kMostElements = 1024;  // As for `AsDims`.

bool IsSmall(const TensorType& type) {
  return AllConstant(type.shape) && ElementCount(ToShape(type.shape)) <= kMostElements;
}

bool HoldsDims(DataType dtype) {
  return dtype == DataType::kInt64 || dtype == DataType::kInt32 || dtype == DataType::kBool;
}

bool MovesElements(std::string_view op) {
  return IsOneOf(
      op, {ops::kBroadcastTo, ops::kConcat, ops::kEnsureShape, ops::kExpandDims, ops::kFlatten,
           ops::kGather, ops::kIdentity, ops::kReshape, ops::kSlice, ops::kSplit, ops::kSqueeze,
           ops::kStack, ops::kTile, ops::kTranspose, ops::kUnstack});
}

using Rule = Dim (*)(const Dims&);

// Division is here only for sizes, where rounding down and towards zero agree.
const std::map<std::string_view, Rule>& ElementwiseRules() {
  static const auto& kRules = *new std::map<std::string_view, Rule>{
      {ops::kAbs.name(), [](const Dims& x) { return MaxDim(x[0], 0 - x[0]); }},
      {ops::kAdd.name(), [](const Dims& x) { return x[0] + x[1]; }},
      {ops::kAnd.name(), [](const Dims& x) { return x[0] * x[1]; }},
      {ops::kCast.name(), [](const Dims& x) { return x[0]; }},
      {ops::kDiv.name(), [](const Dims& x) { return x[0] / x[1]; }},
      {ops::kEqual.name(), [](const Dims& x) { return IsEqual(x[0], x[1]); }},
      {ops::kFloorDiv.name(), [](const Dims& x) { return x[0] / x[1]; }},
      {ops::kGreater.name(), [](const Dims& x) { return IsNegative(x[1] - x[0]); }},
      {ops::kGreaterEqual.name(), [](const Dims& x) { return 1 - IsNegative(x[0] - x[1]); }},
      {ops::kLess.name(), [](const Dims& x) { return IsNegative(x[0] - x[1]); }},
      {ops::kLessEqual.name(), [](const Dims& x) { return 1 - IsNegative(x[1] - x[0]); }},
      {ops::kMaximum.name(), [](const Dims& x) { return MaxDim(x[0], x[1]); }},
      {ops::kMinimum.name(), [](const Dims& x) { return MinDim(x[0], x[1]); }},
      {ops::kMod.name(), [](const Dims& x) { return x[0] - (x[0] / x[1] * x[1]); }},
      {ops::kMul.name(), [](const Dims& x) { return x[0] * x[1]; }},
      {ops::kNeg.name(), [](const Dims& x) { return 0 - x[0]; }},
      {ops::kNot.name(), [](const Dims& x) { return 1 - x[0]; }},
      {ops::kNotEqual.name(), [](const Dims& x) { return 1 - IsEqual(x[0], x[1]); }},
      {ops::kOr.name(), [](const Dims& x) { return MaxDim(x[0], x[1]); }},
      {ops::kSelect.name(), [](const Dims& x) { return Choose(x[0], x[1], x[2]); }},
      {ops::kSub.name(), [](const Dims& x) { return x[0] - x[1]; }},
  };
  return kRules;
}

// Whether no term is subtracted, so that it cannot fall below zero.
bool IsSurelySize(const Dim& dim) {
  return !MayBeNegative(dim) && DimExpression::Constant(dim) >= 0 &&
         std::ranges::all_of(DimExpression::Terms(dim),
                             [](const DimTerm& term) { return term.coefficient > 0; });
}

// Whether their product is short once it is multiplied out. Each squaring at least doubles that
// length, so a few nodes could otherwise ask for any amount of memory.
bool HaveShortProduct(const Dims& dims) {
  constexpr double kMostFactors = 4096;
  double terms = 1;
  double degree = 0;
  for (const Dim& dim : dims) {
    const std::vector<DimTerm>& own = DimExpression::Terms(dim);
    if (own.empty()) continue;
    terms *= static_cast<double>(own.size() + (DimExpression::Constant(dim) != 0));
    size_t longest = 0;
    for (const DimTerm& term : own) longest = std::max(longest, term.factors.size());
    degree += static_cast<double>(longest);
  }
  return terms * degree <= kMostFactors;
}

// Runs one node on the reference executor. If that fails, the error is left for a real run.
std::vector<NDArray> Evaluate(const Ir& ir, NodeId id, const std::vector<NDArray>& inputs) {
  try {
    Graph graph;
    Node node = ir.node(id);
    std::ranges::transform(inputs, node.inputs.begin(),
                           [&](const NDArray& input) { return graph.Constant(input).id(); });
    const Variables outputs = graph.ir().AddNode(std::move(node));
    return Session(graph, {.device = Device::kReference}).Eval({}, outputs);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

std::optional<NDArray> ValueFolder::ArrayOf(const SDVariable& x) { return Find(x.id()).array; }
std::optional<Dims> ValueFolder::ElementsOf(const SDVariable& x) { return Find(x.id()).elements; }

std::optional<bool> ValueFolder::VerdictOf(const SDVariable& x) {
  const std::optional<NDArray> array = ArrayOf(x);
  return array && array->size() == 1 ? std::optional(array->Item<bool>()) : std::nullopt;
}

Dims ValueFolder::AsDims(const SDVariable& x) {
  SDVariable integers = x.dtype() == DataType::kInt64 ? x : Cast(x, DataType::kInt64);
  if (std::optional<Dims> elements = ElementsOf(integers)) return *std::move(elements);
  return cotangent::AsDims(x.rank() > 1 ? Reshape(integers, {-1}) : integers);
}

auto ValueFolder::Find(ValueId id) -> const Known& {
  for (std::vector<ValueId> pending = {id}; !pending.empty();) {
    const ValueId next = pending.back();
    const Value& value = ir_.value(next);
    if (!known_.contains(next) && IsSmall(value.type)) {
      if (value.kind == VariableKind::kConstant) Note(next, *value.array);
      if (value.producer != kNoNode) {
        const size_t waiting = pending.size();
        std::ranges::copy_if(ir_.node(value.producer).inputs, std::back_inserter(pending),
                             [&](ValueId input) { return !known_.contains(input); });
        if (pending.size() > waiting) continue;
        Fold(value.producer);
      }
    }
    known_.try_emplace(next);
    pending.pop_back();
  }
  return known_.at(id);
}

void ValueFolder::Fold(NodeId id) {
  const Node& node = ir_.node(id);
  const std::string& op = node.op->name;
  if (!node.regions.empty() || op == ops::kIsTraining) return;
  if (op == ops::kDimValues) {
    if (HoldsDims(ir_.value(node.outputs[0]).type.dtype)) {
      Note(node.outputs[0], NodeView(ir_, node).Get<Dims>("dims"));
    }
    return;
  }
  if (!std::ranges::all_of(node.outputs, [&](ValueId y) { return IsSmall(ir_.value(y).type); })) {
    return;
  }
  if (std::ranges::all_of(node.inputs, [&](ValueId x) { return !!known_.at(x).array; })) {
    std::vector<NDArray> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId input : node.inputs) inputs.push_back(*known_.at(input).array);
    const std::vector<NDArray> outputs = Evaluate(ir_, id, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) Note(node.outputs[i], outputs[i]);
  } else if (std::ranges::all_of(node.inputs, [&](ValueId x) { return !!known_.at(x).elements; }) &&
             HoldsDims(ir_.value(node.outputs[0]).type.dtype)) {
    if (MovesElements(op)) return FoldMovement(id);
    if (const std::optional<Dims> elements = Computed(node)) Note(node.outputs[0], *elements);
  }
}

std::optional<Dims> ValueFolder::Computed(const Node& node) const {
  const std::string& op = node.op->name;
  const TensorType& type = ir_.value(node.outputs[0]).type;
  if (op == ops::kProd || op == ops::kSum) {
    if (Product(type.shape) != 1) return std::nullopt;
    const Dims& terms = *known_.at(node.inputs[0]).elements;
    if (op == ops::kProd && !HaveShortProduct(terms)) return std::nullopt;
    return Dims{op == ops::kProd ? Product(terms) : std::reduce(terms.begin(), terms.end())};
  }
  const auto rule = ElementwiseRules().find(op);
  if (rule == ElementwiseRules().end()) return std::nullopt;
  Dims results(ElementCount(ToShape(type.shape)));
  std::vector<Dims> arguments(results.size());
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    const Dims elements = Broadcast(node, input);
    if (IsOneOf(op, {ops::kDiv, ops::kFloorDiv}) && !std::ranges::all_of(elements, IsSurelySize))
      return std::nullopt;
    for (size_t i = 0; i < results.size(); ++i) arguments[i].push_back(elements[i]);
  }
  if (!std::ranges::all_of(arguments, HaveShortProduct)) return std::nullopt;
  std::ranges::transform(arguments, results.begin(), rule->second);
  if (op == ops::kCast && type.dtype == DataType::kBool) {
    for (Dim& result : results) result = 1 - IsEqual(result, 0);
  }
  return results;
}

// The op is run on the elements' positions in one list of all of them.
void ValueFolder::FoldMovement(NodeId id) {
  const Node& node = ir_.node(id);
  Dims all;
  std::vector<NDArray> inputs;
  for (const ValueId input : node.inputs) {
    const Known& known = known_.at(input);
    if (node.op->name == ops::kGather && !inputs.empty()) {
      if (!known.array) return;
      inputs.push_back(*known.array);
      continue;
    }
    Shape positions(known.elements->size());
    std::iota(positions.begin(), positions.end(), all.size());
    inputs.push_back(NDArray::From(ToShape(ir_.value(input).type.shape), positions));
    all.insert(all.end(), known.elements->begin(), known.elements->end());
  }
  const std::vector<NDArray> outputs = Evaluate(ir_, id, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    Dims elements;
    for (const int64_t position : outputs[i].ToVector<int64_t>()) elements.push_back(all[position]);
    Note(node.outputs[i], elements);
  }
}

Dims ValueFolder::Broadcast(const Node& node, size_t input) const {
  const Dims& elements = *known_.at(node.inputs[input]).elements;
  const NDArray positions = NDArray::Arange(std::ssize(elements))
                                .Reshape(ToShape(ir_.value(node.inputs[input]).type.shape))
                                .BroadcastTo(ToShape(ir_.value(node.outputs[0]).type.shape));
  Dims broadcast;
  for (const int64_t position : positions.ToVector<int64_t>()) {
    broadcast.push_back(elements[position]);
  }
  return broadcast;
}

void ValueFolder::Note(ValueId id, const NDArray& array) {
  known_[id].array = array;
  if (HoldsDims(array.dtype())) known_[id].elements = ToDims(array.ToVector<int64_t>());
}

void ValueFolder::Note(ValueId id, const Dims& elements) {
  known_[id].elements = elements;
  if (!AllConstant(elements)) return;
  const TensorType& type = ir_.value(id).type;
  Note(id, NDArray::From(ToShape(type.shape), ToShape(elements)).Cast(type.dtype));
}

}  // namespace cotangent
