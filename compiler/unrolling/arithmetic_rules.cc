// Elementwise ops, reductions, running sums and products, and matrix products as scalar code.

#include <algorithm>
#include <span>
#include <utility>

#include "cotangent/compiler/op_layouts.h"
#include "cotangent/compiler/unrolling/rules.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {
namespace {

using enum ScalarOp;
using Row = std::span<const Scalar>;

double Count(const SDVariable& x) { return static_cast<double>(ElementsOf(x)); }

ScalarArrays Elementwise(ArrayCode& code, const UnrolledNode& node) {
  const ScalarOp op = *ScalarOpOf(node.op);
  const Shape shape = node.OutputShape();
  std::vector<Scalars> x;
  for (const ScalarArray& input : node.inputs)
    x.push_back(code.ReadAll(input.shape() == shape ? input : input.BroadcastTo(shape)));
  Scalars& y = x.front();
  for (size_t i = 0; i < y.size(); ++i) {
    if (op == kCast) {
      y[i] = code.Cast(y[i], node.op.output().dtype());
    } else if (op == kSelect) {
      y[i] = code.Select(y[i], x[1][i], x[2][i]);
    } else {
      y[i] = code.Compute(op, y[i], x.size() > 1 ? x[1][i] : ArrayCode::kNone);
    }
  }
  return {node.Result(std::move(y))};
}

// A node that continues a chain of its own shape shares that chain's step. An operand that repeats
// along only some axes has to be gathered.
UnrollingCost ElementwiseCost(const NodeView& op) {
  const double count = Count(op.output());
  const ScalarOp scalar = *ScalarOpOf(op);
  UnrollingCost cost = {.instructions = count, .step_ns = kStepNs + 5, .element_ns = 0.04 * count};
  for (const SDVariable& input : op.inputs()) {
    const std::optional<NodeView> producer = ProducerOf(input);
    if (Count(input) > 1 && Count(input) < count) cost.element_ns += 0.1 * count;
    if (Count(input) == count && producer && producer->descriptor().elementwise) cost.step_ns = 5;
  }
  if (LibraryFunctionOf(scalar) || (IsInteger(op.input().dtype()) && scalar == kDiv)) {
    cost.calls = count;
    cost.step_ns += 10;
    cost.element_ns += count;
  }
  return cost;
}

// The elements of the node's input, with those that make one result side by side.
Scalars ReadByRows(ArrayCode& code, const UnrolledNode& node) {
  const ScalarArray& x = node.inputs[0];
  return code.ReadAll(x.View(x.layout.Permuted(ReducedAxesLast(node.op))));
}

template <Scalar (*kReduce)(ArrayCode&, const NodeView&, Row)>
ScalarArrays Reduction(ArrayCode& code, const UnrolledNode& node) {
  const Scalars elements = ReadByRows(code, node);
  Scalars results(ElementsOf(node.op.output()));
  const size_t length = elements.size() / results.size();
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = kReduce(code, node.op, Row(elements).subspan(i * length, length));
  return {node.Result(std::move(results))};
}

// The halves of a long sum are added by themselves, which shortens both its latency and its error.
Scalar SumOfTerms(ArrayCode& code, Row terms) {
  if (terms.size() == 1) return terms[0];
  const size_t first = terms.size() > 8 ? terms.size() / 2 : terms.size() - 1;
  const Scalar sum = SumOfTerms(code, terms.first(first));
  return code.Compute(kAdd, sum, SumOfTerms(code, terms.subspan(first)));
}

// A sum starts from 0, and so is never -0.
Scalar PlusZero(ArrayCode& code, Scalar x) {
  return code.Compute(kAdd, x, code.Number(0, code.TypeOf(x)));
}

Scalar Sum(ArrayCode& code, const NodeView&, Row row) {
  return PlusZero(code, SumOfTerms(code, row));
}

// Of equal elements, the first wins.
Scalar Extreme(ArrayCode& code, const NodeView& op, Row row) {
  Scalar best = row[0];
  const ScalarOp better = op.Is(ops::kMax) ? kMaximum : kMinimum;
  for (const Scalar x : row.subspan(1)) best = code.Compute(better, x, best);
  return best;
}

Scalar Quantifier(ArrayCode& code, const NodeView& op, Row row) {
  Scalar holds = code.Cast(row[0], DataType::kBool);
  for (const Scalar x : row.subspan(1))
    holds = code.Compute(op.Is(ops::kAny) ? kOr : kAnd, holds, code.Cast(x, DataType::kBool));
  return holds;
}

// The position of the first NaN, or else of the first element that none is better than.
Scalar PositionOfExtreme(ArrayCode& code, const NodeView& op, Row row) {
  const ScalarOp no_better = op.Is(ops::kArgmax) ? kLessEqual : kGreaterEqual;
  Scalar best = row[0];
  Scalar position = code.Integer(0);
  for (int64_t i = 1; i < std::ssize(row); ++i) {
    const Scalar is_nan = code.Compute(kNotEqual, best, best);
    const Scalar stays = code.Compute(kOr, is_nan, code.Compute(no_better, row[i], best));
    best = code.Select(stays, best, row[i]);
    position = code.Select(stays, position, code.Integer(i));
  }
  return code.Cast(position, op.output().dtype());
}

template <int kInstructionsEach>
UnrollingCost ReductionCost(const NodeView& op) {
  const double count = Count(op.input());
  const double results = Count(op.output());
  return {.instructions = kInstructionsEach * count,
          .step_ns = 1.5 * kStepNs,
          .element_ns = 0.1 * count + (count < 16 * results ? 0.3 * count : results)};
}

// Floats are accumulated in float64, as in the kernels.
ScalarArrays Running(ArrayCode& code, const UnrolledNode& node) {
  const ScalarArray& x = node.inputs[0];
  const int axis = NormalizeAxis(node.op.Get<Dim>("axis").value(), x.rank());
  const AxisOrder order = AxisLast(x.rank(), axis);
  const std::vector<int64_t> positions = OffsetsOf(Layout::Dense(x.shape()).Permuted(order));
  const int64_t length = x.shape()[axis];
  const ScalarOp op = node.op.Is(ops::kCumsum) ? kAdd : kMul;
  const DataType wide = IsFloat(x.dtype) ? DataType::kFloat64 : x.dtype;
  Scalars elements = code.ReadAll(x);
  for (int64_t first = 0; first < std::ssize(positions); first += length) {
    Scalar total = code.Number(op == kAdd ? 0 : 1, wide);
    for (int64_t i = 0; i < length; ++i) {
      const int64_t along = node.op.Get<bool>("reverse") ? length - 1 - i : i;
      Scalar& element = elements[positions[first + along]];
      const Scalar before = std::exchange(total, code.Compute(op, total, code.Cast(element, wide)));
      element = code.Cast(node.op.Get<bool>("exclusive") ? before : total, x.dtype);
    }
  }
  return {node.Result(std::move(elements))};
}

// The results advance through the depth together, so that their chains of additions overlap.
ScalarArrays Product(ArrayCode& code, const UnrolledNode& node) {
  const int64_t depth = node.inputs[0].shape().back();
  const int64_t columns = node.inputs[1].shape().back();
  const Shape shape = node.OutputShape();
  const bool has_bias = node.op.Is(ops::kLinear);
  const auto stacked = [&](const ScalarArray& x) {
    if (has_bias) return code.ReadAll(x);
    Shape full = shape;
    std::copy(x.shape().end() - 2, x.shape().end(), full.end() - 2);
    return code.ReadAll(x.BroadcastTo(full));
  };
  const Scalars a = stacked(node.inputs[0]);
  const Scalars b = stacked(node.inputs[1]);
  const Scalars start = has_bias ? code.ReadAll(node.inputs[2])
                                 : Scalars(columns, code.Number(0, node.inputs[0].dtype));
  Scalars c;
  for (int64_t row = 0; row * depth < std::ssize(a); ++row) {
    const int64_t matrix = has_bias ? 0 : row / shape.end()[-2];
    c.insert(c.end(), start.begin(), start.end());
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t j = 0; j < columns; ++j) {
        Scalar& sum = c[row * columns + j];
        sum = code.MultiplyAdd(a[row * depth + k], b[(matrix * depth + k) * columns + j], sum);
      }
    }
  }
  return {node.Result(std::move(c))};
}

// One matrix on the right makes one large product, whose kernel is far faster than that of a stack.
UnrollingCost ProductCost(const NodeView& op) {
  const double count = Count(op.output());
  const double work = count * static_cast<double>(op.input().dim(-1).value());
  return {.instructions = work,
          .step_ns = 2 * kStepNs,
          .element_ns = (op.input(1).rank() > 2 ? 0.15 : 0.02) * work + 0.1 * count};
}

}  // namespace

UnrollingRules ArithmeticUnrollingRules() {
  return {
      {ops::kAdd, Elementwise, ElementwiseCost},
      {ops::kSum, Reduction<Sum>, ReductionCost<1>},
      {ops::kMax, Reduction<Extreme>, ReductionCost<3>},
      {ops::kMin, Reduction<Extreme>, ReductionCost<3>},
      {ops::kAny, Reduction<Quantifier>, ReductionCost<1>},
      {ops::kAll, Reduction<Quantifier>, ReductionCost<1>},
      {ops::kArgmax, Reduction<PositionOfExtreme>, ReductionCost<5>},
      {ops::kArgmin, Reduction<PositionOfExtreme>, ReductionCost<5>},
      {ops::kCumsum, Running, ReductionCost<1>},
      {ops::kCumprod, Running, ReductionCost<1>},
      {ops::kMatmul, Product, ProductCost},
      {ops::kLinear, Product, ProductCost},
  };
}

}  // namespace cotangent
