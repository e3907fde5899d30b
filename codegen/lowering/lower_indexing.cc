// Gathers, scatters and segments; counting; and the ops that fail.

#include <utility>

#include "cotangent/codegen/lowering/lowering.h"
#include "cotangent/codegen/printing/arithmetic.h"
#include "cotangent/codegen/printing/spelling.h"
#include "cotangent/compiler/op_layouts.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/convert.h"
#include "cotangent/graph/failure.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent::codegen {
namespace {

using Pair = absl::FunctionRef<void(const std::string& in_table, const std::string& in_rows)>;

// Whether the indices are constants, and all within [0, size).
bool AreKnownToFit(const PlanBuilder& plan, const NodeView& op, int64_t size) {
  const NDArray* indices = plan.LastingArray(plan.Of(op.input(1)));
  return indices && std::ranges::all_of(indices->ToVector<int64_t>(),
                                        [&](int64_t i) { return i >= 0 && i < size; });
}

// Prints `pair` for each element of `rows`, which have the axes of the indices in the place of that
// axis of the table. Each index is checked once, and is "at" within `pair`.
void ForEachIndexed(Routine& routine, const NodeView& op, const Array& table, int axis,
                    const Array& indices, const Array& rows, Pair pair) {
  const int64_t size = table.layout.shape[axis];
  const bool counts_from_end = !IsUnsigned(indices.dtype) &&
                               !op.IsOneOf({ops::kSegmentMax, ops::kSegmentMin, ops::kSegmentProd});
  const Array first =
      table.View(SpreadOver(rows.layout.shape, table.layout, axis, indices.layout).first);
  Shape rest = rows.layout.shape;
  std::fill_n(rest.begin() + axis, indices.layout.rank(), 1);
  routine.ForEach(indices.layout.shape, [&](const Position& which) {
    routine.Line("int64_t at = (int64_t)", indices.At(which), ";");
    if (ElementCount(rest) == 0 || table.layout.strides[axis] == 0) routine.Line("(void)at;");
    if (!AreKnownToFit(routine.plan(), op, size)) {
      if (counts_from_end) routine.Line("if (at < 0) at += ", size, ";");
      routine.FailIf(absl::StrCat("at < 0 || at >= ", size), op,
                     Text("an index is out of range for an axis of size ", size, "."));
    }
    routine.ForEach(rest, [&](Position position) {
      std::ranges::copy(which, position.begin() + axis);
      pair(first.At(position, Times("at", table.layout.strides[axis])), rows.At(position));
    });
  });
}

int AxisOf(const NodeView& op, const Array& table) {
  return NormalizeAxis(op.Get<int64_t>("axis"), table.layout.rank());
}

void LowerGather(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  const Array table = routine.Input(op, 0);
  const Array indices = routine.Input(op, 1);
  ForEachIndexed(routine, op, table, AxisOf(op, table), indices, routine.Output(op),
                 [&](const auto& from, const auto& to) { routine.Line(to, " = ", from, ";"); });
  std::move(routine).Finish();
}

void PrintAdding(Routine& routine, const NodeView& op, const Array& table, const Array& indices,
                 const Array& updates) {
  ForEachIndexed(routine, op, table, AxisOf(op, table), indices, updates,
                 [&](const auto& sum, const auto& term) {
                   const auto& total =
                       Computed(routine.file(), ScalarOp::kAdd, table.dtype, {sum, term});
                   routine.Line(sum, " = ", total, ";");
                 });
}

void LowerScatterAdd(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  const Array updates = routine.Input(op, 0);
  const Array indices = routine.Input(op, 1);
  const Array table = routine.Output(op);
  routine.Clear(table);
  PrintAdding(routine, op, table, indices, updates);
  std::move(routine).Finish();
}

// The modes that loops use to change a slice of their state. The others decompose.
bool ScattersInPlace(const NodeView& op) {
  const std::string& mode = op.Get<std::string>("mode");
  return mode == "update" || (mode == "add" && !IsShortFloat(op.input().dtype()));
}

void LowerScatter(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  plan.Bind(op.output(), plan.CopyToChange(plan.Of(op.input())));
  routine.Read(plan.Of(op.output()));
  const Array indices = routine.Input(op, 1);
  const Array updates = routine.Input(op, 2);
  const Array table = routine.Write(plan.Of(op.output()));
  if (op.Get<std::string>("mode") == "add") {
    PrintAdding(routine, op, table, indices, updates);
  } else {
    ForEachIndexed(routine, op, table, AxisOf(op, table), indices, updates,
                   [&](const auto& to, const auto& from) { routine.Line(to, " = ", from, ";"); });
  }
  std::move(routine).Finish();
}

// A segment without elements is 0, or 1 for a product. So an extreme first takes any one element of
// its segment, and meeting that element again does no harm.
void LowerSegments(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  const Array data = routine.Input(op, 0);
  const Array ids = routine.Input(op, 1);
  const Array y = routine.Output(op);
  const bool multiplies = op.Is(ops::kSegmentProd);
  routine.ForEachElement(
      {y}, [&](const auto& at) { routine.Line(at[0], multiplies ? " = 1;" : " = 0;"); });
  if (!multiplies) {
    ForEachIndexed(routine, op, y, 0, ids, data,
                   [&](const auto& to, const auto& from) { routine.Line(to, " = ", from, ";"); });
  }
  const ScalarOp combine = multiplies                ? ScalarOp::kMul
                           : op.Is(ops::kSegmentMax) ? ScalarOp::kMaximum
                                                     : ScalarOp::kMinimum;
  ForEachIndexed(routine, op, y, 0, ids, data, [&](const auto& to, const auto& from) {
    routine.Line(to, " = ", Computed(routine.file(), combine, y.dtype, {to, from}), ";");
  });
  std::move(routine).Finish();
}

// Without this rule, the numbers would be a table in the file.
void LowerArange(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  const Array y = routine.Output(op);
  routine.ForEach(y.layout.shape, [&](const Position& i) {
    const std::string value = Converted(routine.file(), y.Offset(i), DataType::kInt64, y.dtype);
    routine.Line(y.At(i), " = ", Stored(routine.file(), value, y.dtype), ";");
  });
  std::move(routine).Finish();
}

void LowerCheck(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  routine.ForEachElement({routine.Input(op, 1)}, [&](const auto& at) {
    routine.FailIf("!" + at[0], op, op.Get<std::string>("message"));
  });
  plan.Bind(op.output(), plan.Of(op.input()));
  std::move(routine).Finish();
}

void LowerFailure(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  routine.Output(op);
  routine.Fail(absl::StrCat(routine.file().Failure(FailureOf(op).what())));
  std::move(routine).Finish();
}

}  // namespace

KernelRules IndexingRules() {
  return {
      {ops::kGather, Always, LowerGather},         {ops::kScatter, ScattersInPlace, LowerScatter},
      Widening(ops::kScatterAdd, LowerScatterAdd), Widening(ops::kSegmentMax, LowerSegments),
      Widening(ops::kSegmentMin, LowerSegments),   Widening(ops::kSegmentProd, LowerSegments),
      {ops::kArange, Always, LowerArange},         {ops::kCheck, Always, LowerCheck},
      {ops::kFail, Always, LowerFailure},
  };
}

}  // namespace cotangent::codegen
