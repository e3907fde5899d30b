// The ops that can find their data bad: `check`, and those that take indices.

#include "cotangent/executors/cuda/lowering.h"
#include "cotangent/executors/reference/primitives.h"
#include "cotangent/executors/runtime/magnitude_check.h"

namespace cotangent::cuda {
namespace {

// Each of these ops checks its second input, and its reference kernel words the error.
Builder::Explain ByReferenceKernel(const NodeView& op) {
  return [op](const NDArray& checked) {
    const SDVariable other = op.input(0);
    const NDArray zeros = NDArray::Zeros({}, other.dtype()).BroadcastTo(ToShape(other.shape()));
    EvaluatePrimitive(op, std::array{zeros, checked});
  };
}

void LowerCheck(Builder& plan, const NodeView& op) {
  const Tensor condition = DenseInput(plan, op, 1);
  MapStep step(condition.shape());
  step.program().Require(step.Read(condition));
  plan.AddCheck(std::move(step), ByReferenceKernel(op));
  plan.Bind(op.output(), plan.Of(op.input()));
}

void LowerMagnitudeCheck(Builder& plan, const NodeView& op) {
  for (const SDVariable& x : ValuesToCheck(op)) {
    const Tensor dense = plan.Dense(plan.Of(x), plan.Of(x).layout.MemoryOrder());
    const Tensor value = dense.View(Layout::Dense({dense.size()}));
    const Tensor limit = plan.Constant(NDArray::Full({}, op.Get<double>("limit"), value.dtype));
    MapStep step(value.shape());
    const std::string element = step.Read(value);
    step.program().Require(Text("Abs(Widen(", element, ")) <= Widen(", step.Read(limit), ')'));
    plan.AddCheck(std::move(step), [op](const NDArray&) { FailMagnitudeCheck(op); });
  }
  plan.Bind(op.output(), plan.Of(op.input()));
}

// The indices as int64 in [0, size). A bad one becomes 0, so that what follows stays in bounds.
Tensor Positions(Builder& plan, const NodeView& op, int64_t size, bool counts_from_end) {
  const Tensor indices = DenseInput(plan, op, 1);
  MapStep step(indices.shape());
  MapProgram& code = step.program();
  std::string position = code.Let(DataType::kInt64, step.Read(indices));
  const std::string limit = step.Read(plan.Constant(NDArray::Scalar(size)));
  if (counts_from_end && !IsUnsigned(indices.dtype)) {
    position =
        code.Let(DataType::kInt64, Text(position, " + (", position, " < 0 ? ", limit, " : 0)"));
  }
  const std::string good =
      code.Let(DataType::kBool, Text(position, " >= 0 && ", position, " < ", limit));
  code.Require(good);
  Tensor positions = plan.New(DataType::kInt64, indices.shape());
  step.Write(positions, Text(good, " ? ", position, " : 0"));
  plan.AddCheck(std::move(step), ByReferenceKernel(op));
  return positions.View(Layout::Dense({positions.size()}));
}

Lines TableOf(const NodeView& op, const SDVariable& table) {
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), table.rank());
  return LinesOf(ToShape(table.shape()), axis, axis + 1);
}

// A thread for each element of the rows. With an empty table, every index has been refused.
void AddOverTaken(Builder& plan, const Tensor& from, const Tensor& positions, const Tensor& to,
                  KernelSource kernel, const Lines& table) {
  const Lines rows = {table.outer, positions.size(), table.inner};
  const int64_t count = table.length == 0 ? 0 : rows.outer * rows.length * rows.inner;
  plan.AddKernel({from, positions}, {to}, std::move(kernel), plan.grids().Over(count), rows,
                 table.length);
}

void LowerGather(Builder& plan, const NodeView& op) {
  const Lines table = TableOf(op, op.input());
  AddOverTaken(plan, DenseInput(plan, op, 0), Positions(plan, op, table.length, true),
               plan.Define(op.output()),
               Instance("indexing.cuh", "Gather", BitsOf(op.input().dtype())), table);
}

void AddSegments(Builder& plan, const NodeView& op, const Tensor& positions, const Lines& table,
                 std::string_view combine, int of_none) {
  const Tensor rows = DenseInput(plan, op, 0);
  const Tensor result = plan.Define(op.output());
  const std::string function = Text(combine, "<Wide<", DeviceType(rows.dtype), ">>");
  plan.AddKernel({rows, positions, AddSort(plan, positions, false)}, {result},
                 Instance("indexing.cuh", "CombineSegments", rows.dtype, function, of_none),
                 plan.grids().Over(result.size()), table, positions.size());
}

void LowerScatter(Builder& plan, const NodeView& op) {
  const Lines table = TableOf(op, op.output());
  const Tensor positions = Positions(plan, op, table.length, true);
  if (plan.settings().deterministic || !IsFloat32Or64(op)) {
    return AddSegments(plan, op, positions, table, "Add", 0);
  }
  const Tensor result = plan.Define(op.output());
  plan.Fill(result, 0);
  AddOverTaken(plan, DenseInput(plan, op, 0), positions, result,
               Instance("indexing.cuh", "ScatterAdd", result.dtype), table);
}

// `combine` names a function of device/scalar.cuh, and `of_none` is the value of an empty segment.
KernelRule Segments(OpHandle handle, const char* combine, int of_none) {
  return Rule(handle, Always, [=](Builder& plan, const NodeView& op) {
    const Lines table = LinesOf(ToShape(op.output().shape()), 0, 1);
    AddSegments(plan, op, Positions(plan, op, table.length, false), table, combine, of_none);
  });
}

}  // namespace

KernelRules IndexRules() {
  return {
      Rule(ops::kCheckMagnitudes, Always, LowerMagnitudeCheck),
      Rule(ops::kCheck, Always, LowerCheck),
      Rule(ops::kGather, Always, LowerGather),
      Rule(ops::kScatterAdd, Always, LowerScatter),
      Segments(ops::kSegmentMax, "Maximum", 0),
      Segments(ops::kSegmentMin, "Minimum", 0),
      Segments(ops::kSegmentProd, "Mul", 1),
  };
}

}  // namespace cotangent::cuda
