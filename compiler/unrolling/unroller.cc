// ops/control says how the inputs and outputs of each node with regions are arranged.

#include "cotangent/compiler/unrolling/unroller.h"

#include <utility>

#include "cotangent/autodiff/reverse.h"
#include "cotangent/compiler/passes/rebuild.h"
#include "cotangent/compiler/unrolling/rules.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/control/loops.h"

namespace cotangent {
namespace {

using enum ScalarOp;

template <typename T>
std::vector<T> Wanted(std::vector<T> items, const std::vector<bool>& wanted) {
  std::vector<T> chosen;
  for (size_t i = 0; i < items.size(); ++i) {
    if (wanted[i]) chosen.push_back(std::move(items[i]));
  }
  return chosen;
}

// The first sub-array along the first axis.
ScalarArray FirstRow(const ScalarArray& x) {
  return x.View({Part(x.shape(), 1), Part(x.layout.strides, 1), x.layout.offset});
}

}  // namespace

// A decomposition may make constants, which are sources and have no node.
const ScalarArray& Unroller::Of(ValueId id) {
  if (const auto entry = arrays_.find(id); entry != arrays_.end()) return entry->second;
  return arrays_.emplace(id, ScalarArray::Of(ir_.value(id).array.value())).first->second;
}

ScalarArrays Unroller::AllOf(std::span<const ValueId> ids) {
  ScalarArrays arrays;
  arrays.reserve(ids.size());
  for (const ValueId id : ids) arrays.push_back(Of(id));
  return arrays;
}

void Unroller::BindAll(std::span<const ValueId> ids, ScalarArrays arrays) {
  for (size_t i = 0; i < arrays.size(); ++i) Bind(ids[i], std::move(arrays[i]));
}

const std::string& Unroller::NameFor(const NodeView& op) const {
  return name_ ? *name_ : NameOf(op);
}

Scalars Unroller::Flattened(std::span<const ScalarArray> arrays) {
  Scalars all;
  for (const ScalarArray& array : arrays) all = Joined(std::move(all), code_.ReadAll(array));
  return all;
}

ScalarArrays Unroller::Unflattened(std::span<const ValueId> like, const Scalars& elements) const {
  ScalarArrays arrays;
  size_t first = 0;
  for (const SDVariable& x : ir_.Handles(like)) {
    const size_t count = ElementsOf(x);
    arrays.push_back(ScalarArray::Of(x.dtype(), ToShape(x.shape()), Part(elements, first, count)));
    first += count;
  }
  return arrays;
}

ScalarArrays Unroller::AddNodes(std::span<const NodeId> nodes, std::span<const ValueId> results) {
  for (const NeededNode& node : NeededNodes(ir_, nodes, results)) Add(node);
  return AllOf(results);
}

ScalarArrays Unroller::AddRegion(const NodeView& op, int index, const std::vector<bool>& wanted) {
  return AddNodes(op.region(index).nodes, NeededResults(op, index, wanted));
}

ScalarArrays Unroller::AddComposite(const NodeView& op, const std::vector<bool>& wanted) {
  const Expansion expansion = Expand(op, Decompose);
  Unroller inner(code_, *expansion.ir, &NameFor(op));
  inner.BindAll(IdsOf(expansion.inputs), AllOf(op.node().inputs));
  const std::vector<ValueId> results = Wanted(IdsOf(expansion.outputs), wanted);
  return inner.AddNodes(NodesBehind(*expansion.ir, results), results);
}

// The nodes of a call go by its name, as they do once it is inlined.
ScalarArrays Unroller::AddCall(const NodeView& op, const std::vector<bool>& wanted) {
  const std::vector<ValueId>& parameters = op.region(0).parameters;
  BindAll(parameters, AllOf(op.node().operands().first(parameters.size())));
  const std::string* const outer = std::exchange(name_, op.Is(ops::kCall) ? &NameFor(op) : name_);
  ScalarArrays results = AddRegion(op, 0, wanted);
  name_ = outer;
  return results;
}

ScalarArrays Unroller::AddCond(const NodeView& op, const std::vector<bool>& wanted) {
  const auto branch = [&](int index) {
    const std::vector<ValueId>& parameters = op.region(index).parameters;
    BindAll(parameters, AllOf(op.node().operands().subspan(1, parameters.size())));
    return Flattened(AddRegion(op, index, wanted));
  };
  const Scalar condition = code_.ReadAll(Of(op.node().inputs[0])).front();
  const Scalars results = code_.If(condition, [&] { return branch(0); }, [&] { return branch(1); });
  return Unflattened(Wanted(op.node().outputs, wanted), results);
}

Scalars Unroller::AddSteps(const NodeView& op, const std::vector<bool>& wanted, Scalar first,
                           Scalar end, const ScalarArrays& stacks) {
  const size_t states = CarriedCount(op);
  const bool is_scan = op.Is(ops::kScan);
  const std::span<const ValueId> initial = op.node().operands().first(states);
  const std::vector<ValueId>& parameters = BodyOf(op).parameters;
  ScalarArrays sequences = AllOf(op.node().operands().subspan(states));
  for (ScalarArray& sequence : sequences) sequence = code_.InMemory(sequence);

  const auto goes_on = [&](const Scalars& state) {
    const auto has_rows = [&] { return code_.Compute(kNotEqual, state.back(), end); };
    if (is_scan) return has_rows();
    BindAll(op.region(0).parameters, Unflattened(initial, state));
    const Scalar holds = Flattened(AddRegion(op, 0, wanted)).front();
    return end == ScalarCode::kNone ? holds : code_.Compute(kAnd, holds, has_rows());
  };
  const auto step = [&](const Scalars& state) {
    const Scalar row = state.back();
    BindAll(parameters, Unflattened(initial, state));
    for (size_t i = 0; i < sequences.size(); ++i) {
      const ScalarArray first_row = FirstRow(sequences[i]);
      Scalars elements = code_.ReadAll(first_row, row, sequences[i].layout.strides[0]);
      Bind(parameters[states + i],
           ScalarArray::Of(first_row.dtype, first_row.shape(), std::move(elements)));
    }
    const ScalarArrays results = AddRegion(op, is_scan ? 0 : 1, wanted);
    for (size_t i = 0; i < stacks.size(); ++i) {
      code_.WriteAll(FirstRow(stacks[i]), code_.ReadAll(results[states + i]), row,
                     stacks[i].layout.strides[0]);
    }
    Scalars next = Flattened(std::span(results).first(states));
    const bool reverse = is_scan && op.Get<bool>("reverse");
    next.push_back(code_.Compute(kAdd, row, code_.Integer(reverse ? -1 : 1)));
    return next;
  };
  return code_.Loop(Joined(Flattened(AllOf(initial)), {first}), goes_on, step);
}

ScalarArrays Unroller::AddWhile(const NodeView& op, const std::vector<bool>& wanted) {
  const Scalars last = AddSteps(op, wanted, code_.Integer(0), ScalarCode::kNone, {});
  ScalarArrays outputs = Unflattened(op.node().operands(), last);
  outputs.resize(wanted.size(), ScalarArray::Of(DataType::kInt64, {}, {last.back()}));
  return Wanted(std::move(outputs), wanted);
}

ScalarArrays Unroller::AddScan(const NodeView& op, const std::vector<bool>& wanted) {
  const size_t states = CarriedCount(op);
  const int64_t length = op.Get<Dim>("length").value();
  const bool reverse = op.Get<bool>("reverse");
  ScalarArrays stacks;
  for (const SDVariable& y : Wanted(Part(op.outputs(), states), Part(wanted, states)))
    stacks.push_back(code_.Temporary(y.dtype(), ToShape(y.shape())));
  const Scalar end = code_.Integer(reverse ? -1 : length);
  const Scalars last = AddSteps(op, wanted, code_.Integer(reverse ? length - 1 : 0), end, stacks);
  return Joined(Wanted(Unflattened(op.node().operands().first(states), last), wanted), stacks);
}

void Unroller::Add(const NeededNode& node) {
  const NodeView op(ir_, ir_.node(node.id));
  const std::vector<bool>& wanted = node.wanted;
  ScalarArrays outputs;
  if (const UnrollingRule* rule = FindUnrollingRule(op)) {
    return BindAll(op.node().outputs,
                   rule->unroll(code_, {op, AllOf(op.node().inputs), NameFor(op)}));
  }
  if (op.node().regions.empty()) {
    outputs = AddComposite(op, wanted);
  } else if (op.Is(ops::kCond)) {
    outputs = AddCond(op, wanted);
  } else if (op.Is(ops::kWhile)) {
    outputs = AddWhile(op, wanted);
  } else if (op.Is(ops::kScan)) {
    outputs = AddScan(op, wanted);
  } else {
    outputs = AddCall(op, wanted);
  }
  BindAll(Wanted(op.node().outputs, wanted), std::move(outputs));
}

}  // namespace cotangent
