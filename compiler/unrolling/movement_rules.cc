// The ops that make or move elements, which in scalar code mostly just rename values; and checks.

#include <algorithm>
#include <utility>

#include "cotangent/compiler/op_layouts.h"
#include "cotangent/compiler/unrolling/rules.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {
namespace {

using enum ScalarOp;
using Node = const UnrolledNode&;

double Count(const SDVariable& x) { return static_cast<double>(ElementsOf(x)); }

void Assign(Scalars& whole, const Layout& part, const Scalars& elements) {
  for (int64_t i = 0; i < std::ssize(elements); ++i)
    whole[OffsetAt(part, i, part.rank())] = elements[i];
}

ScalarArrays First(ArrayCode&, Node node) { return {node.inputs[0]}; }

ScalarArrays Literal(ArrayCode&, Node node) {
  return {ScalarArray::Of(node.op.Get<NDArray>("value"))};
}

ScalarArrays Arange(ArrayCode&, Node node) {
  return {ScalarArray::Of(NDArray::Arange(node.OutputShape()[0], node.op.output().dtype()))};
}

ScalarArrays Zeros(ArrayCode& code, Node node) {
  const SDVariable y = node.op.output();
  return {node.Result(Scalars(ElementsOf(y), code.Number(0, y.dtype())))};
}

ScalarArrays Reshape(ArrayCode& code, Node node) {
  const ScalarArray& x = node.inputs[0];
  if (const std::optional<Layout> view = x.layout.Reshaped(node.OutputShape()))
    return {x.View(*view)};
  return {node.Result(code.ReadAll(x))};
}

ScalarArrays Transpose(ArrayCode&, Node node) {
  const ScalarArray& x = node.inputs[0];
  AxisOrder axes = node.op.Ints("axes");
  for (int64_t& axis : axes) axis = NormalizeAxis(axis, x.rank());
  return {x.View(x.layout.Permuted(axes))};
}

ScalarArrays Broadcast(ArrayCode&, Node node) {
  return {node.inputs[0].BroadcastTo(node.OutputShape())};
}

ScalarArrays Slice(ArrayCode&, Node node) {
  const ScalarArray& x = node.inputs[0];
  return {x.View(GridView(node.op, x.layout, node.OutputShape()))};
}

ScalarArrays Pad(ArrayCode& code, Node node) {
  const ScalarArray& x = node.inputs[0];
  const Layout whole = Layout::Dense(node.OutputShape());
  const ScalarArray fill = ScalarArray::Of(NDArray::Full({}, node.op.Get<double>("fill"), x.dtype));
  Scalars elements(whole.size(), code.Read(fill, 0));
  Assign(elements, GridView(node.op, whole, x.shape()), code.ReadAll(x));
  return {node.Result(std::move(elements))};
}

ScalarArrays Concat(ArrayCode& code, Node node) {
  const Layout whole = Layout::Dense(node.OutputShape());
  const int axis = NormalizeAxis(node.op.Get<int64_t>("axis"), whole.rank());
  Scalars elements(whole.size());
  int64_t start = 0;
  for (const ScalarArray& part : node.inputs) {
    Assign(elements, whole.Sliced(axis, start, part.shape()[axis]), code.ReadAll(part));
    start += part.shape()[axis];
  }
  return {node.Result(std::move(elements))};
}

ScalarArrays Check(ArrayCode& code, Node node) {
  const ScalarCode::Failure failure = node.Failure(
      ErrorCode::kOutOfRange, node.op.Get<std::string>("message") + " See element ", ".");
  const Scalars conditions = code.ReadAll(node.inputs[1]);
  for (int64_t i = 0; i < std::ssize(conditions); ++i)
    code.Check(conditions[i], code.Integer(i), failure);
  return {node.inputs[0]};
}

// Checks the node's indices, and counts the negative ones from the end of an axis of that size.
ScalarArray Positions(ArrayCode& code, Node node, int64_t size) {
  const ScalarArray& indices = node.inputs[1];
  const ScalarCode::Failure failure = node.Failure(
      ErrorCode::kOutOfRange, "index ", Text(" is out of range for an axis of size ", size, "."));
  const Scalar zero = code.Integer(0);
  const Scalar end = code.Integer(size);
  const Scalar least = IsUnsigned(indices.dtype) ? zero : code.Integer(-size);
  Scalars positions = code.ReadAll(indices);
  for (Scalar& position : positions) {
    const Scalar index = code.Cast(position, DataType::kInt64);
    const Scalar is_above = code.Compute(kLessEqual, least, index);
    const Scalar fits = code.Compute(kAnd, is_above, code.Compute(kLess, index, end));
    code.Check(fits, position, failure);
    const Scalar from_end = code.Compute(kAdd, index, end);
    position = code.Select(code.Compute(kLess, index, zero), from_end, index);
    if (code.Known(fits) == 0) position = zero;
  }
  return ScalarArray::Of(DataType::kInt64, indices.shape(), std::move(positions));
}

// `first` has the table's element at position 0 of the axis for each result, and `positions` has
// the position to take in its place.
Scalars Pick(ArrayCode& code, const ScalarArray& table, int axis, const Layout& first,
             const Scalars& positions) {
  const int64_t stride = table.layout.strides[axis];
  Scalars elements;
  for (const int64_t offset : OffsetsOf(first)) {
    const Scalar position = positions[elements.size()];
    if (const std::optional<ScalarBits> known = code.Known(position)) {
      elements.push_back(code.Read(table, offset + static_cast<int64_t>(*known) * stride));
    } else if (table.buffer != ScalarArray::kNoBuffer) {
      elements.push_back(code.Load({table.buffer, offset, position, stride}, table.dtype));
    } else {
      Scalar& chosen = elements.emplace_back(code.Read(table, offset));
      for (int64_t i = 1; i < table.shape()[axis]; ++i) {
        const Scalar is_here = code.Compute(kEqual, position, code.Integer(i));
        chosen = code.Select(is_here, code.Read(table, offset + i * stride), chosen);
      }
    }
  }
  return elements;
}

// A position that is not known selects from a few values, and is an address among more.
ScalarArrays Gather(ArrayCode& code, Node node) {
  constexpr int64_t kMostSelects = 4;
  ScalarArray table = node.inputs[0];
  const int axis = NormalizeAxis(node.op.Get<int64_t>("axis"), table.rank());
  const ScalarArray positions = Positions(code, node, table.shape()[axis]);
  const auto is_known = [&](Scalar position) { return code.Known(position).has_value(); };
  if (!std::ranges::all_of(*positions.scalars, is_known) &&
      (table.shape()[axis] > kMostSelects || table.constant)) {
    table = code.InMemory(table);
  }
  const Shape shape = node.OutputShape();
  const auto [first, spread] = node.op.Is(ops::kGather)
                                   ? SpreadOver(shape, table.layout, axis, positions.layout)
                                   : std::pair(table.layout.Sliced(axis, 0, 1).BroadcastTo(shape),
                                               positions.layout.BroadcastTo(shape));
  return {node.Result(Pick(code, table, axis, first, code.ReadAll(positions.View(spread))))};
}

ScalarArrays ScatterAdd(ArrayCode& code, Node node) {
  const ScalarArray& updates = node.inputs[0];
  const Layout table = Layout::Dense(node.OutputShape());
  const int axis = NormalizeAxis(node.op.Get<int64_t>("axis"), table.rank());
  const ScalarArray positions = Positions(code, node, table.shape[axis]);
  const auto [first, spread] = SpreadOver(updates.shape(), table, axis, positions.layout);
  const Scalars targets = code.ReadAll(positions.View(spread));
  const Scalars terms = code.ReadAll(updates);
  Scalars sums(table.size(), code.Number(0, updates.dtype));
  for (int64_t i = 0; i < std::ssize(terms); ++i) {
    const std::optional<ScalarBits> known = code.Known(targets[i]);
    const int64_t begin = known ? static_cast<int64_t>(*known) : 0;
    for (int64_t at = begin; at < (known ? begin + 1 : table.shape[axis]); ++at) {
      Scalar& sum = sums[OffsetAt(first, i, first.rank()) + at * table.strides[axis]];
      const Scalar is_here = code.Compute(kEqual, targets[i], code.Integer(at));
      sum = code.Select(is_here, code.Compute(kAdd, sum, terms[i]), sum);
    }
  }
  return {node.Result(std::move(sums))};
}

UnrollingCost Free(const NodeView&) { return {}; }

// The kernel that reads a slice with short rows has to gather it.
UnrollingCost SliceCost(const NodeView& op) {
  const SDVariable y = op.output();
  const bool is_scattered =
      y.rank() > 1 && y.dim(-1) != op.input().dim(-1) && y.dim(-1).value() < 8;
  return {.element_ns = is_scattered ? 0.3 * Count(y) : 0};
}

UnrollingCost CopyCost(const NodeView& op) {
  const SDVariable x = op.input();
  const bool has_short_rows = x.rank() > 1 && x.dim(-1).value() < 8;
  return {.step_ns = kStepNs * op.input_count(),
          .element_ns = (has_short_rows ? 0.4 : 0.1) * Count(op.output())};
}

UnrollingCost CheckCost(const NodeView& op) {
  return {.instructions = 2 * Count(op.input(1)), .step_ns = kStepNs};
}

bool HasKnownIndices(const NodeView& op) { return op.input(1).op() == ops::kLiteral; }

UnrollingCost GatherCost(const NodeView& op) {
  const double count = Count(op.output());
  return {.instructions = HasKnownIndices(op) ? 0 : 12 * Count(op.input(1)) + 4 * count,
          .step_ns = 2 * kStepNs,
          .element_ns = 0.5 * count};
}

UnrollingCost ScatterAddCost(const NodeView& op) {
  const double count = Count(op.input());
  const auto size = static_cast<double>(op.output().dim(op.Get<int64_t>("axis")).value());
  return {.instructions = HasKnownIndices(op) ? count : (12 + 3 * size) * count,
          .step_ns = 3 * kStepNs,
          .element_ns = count};
}

}  // namespace

UnrollingRules MovementUnrollingRules() {
  return {
      {ops::kIdentity, First, Free},
      {ops::kStopGradient, First, Free},
      {ops::kLiteral, Literal, Free},
      {ops::kArange, Arange, Free},
      {ops::kUndefined, Zeros, Free},
      {ops::kReshape, Reshape, Free},
      {ops::kTranspose, Transpose, Free},
      {ops::kBroadcastTo, Broadcast, Free},
      {ops::kSlice, Slice, SliceCost, /*picks=*/true},
      {ops::kPad, Pad, CopyCost},
      {ops::kConcat, Concat, CopyCost},
      {ops::kCheck, Check, CheckCost},
      {ops::kGather, Gather, GatherCost, /*picks=*/true},
      {ops::kTakeAlongAxis, Gather, GatherCost, /*picks=*/true},
      {ops::kScatterAdd, ScatterAdd, ScatterAddCost},
  };
}

}  // namespace cotangent
