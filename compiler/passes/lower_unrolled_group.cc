#include "cotangent/compiler/passes/lower_unrolled_group.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "cotangent/compiler/op_layouts.h"
#include "cotangent/compiler/passes/form_unrolled_groups.h"
#include "cotangent/compiler/unrolling/rules.h"
#include "cotangent/compiler/unrolling/unroller.h"

namespace cotangent {
namespace {

// The elements of a constant, or of a view of one, so that the code can fold them.
std::optional<NDArray> KnownElements(const SDVariable& x, const Target& target) {
  if (!IsConstantView(x)) return std::nullopt;
  const NodeView op = *ProducerOf(x);
  std::vector<NDArray> inputs;
  if (op.input_count() > 0) inputs.push_back(*KnownElements(op.input(), target));
  return target.evaluate(op, inputs).front();
}

// Each output is stored as soon as it is computed, which frees its registers.
ScalarCodeStep UnrollOnce(PlanBuilder& plan, const Cluster& cluster, const Target& target) {
  const Ir& ir = plan.ir();
  ArrayCode code(plan);
  Unroller unroller(code, ir);
  for (const SDVariable& x : ir.Handles(cluster.unrolled->inputs)) {
    const std::optional<NDArray> known = KnownElements(x, target);
    unroller.Bind(x.id(), known ? ScalarArray::Of(*known) : code.Input(plan.Of(x)));
  }
  const absl::flat_hash_set<ValueId> outputs(cluster.outputs.begin(), cluster.outputs.end());
  for (const NeededNode& node : NeededNodes(ir, cluster.unrolled->nodes, cluster.outputs)) {
    unroller.Add(node);
    for (const SDVariable& y : ir.Handles(ir.node(node.id).outputs)) {
      if (!outputs.contains(y.id())) continue;
      const ScalarArray array = unroller.Of(y.id());
      if (const std::optional<Tensor> stack = code.WholeTemporary(array)) {
        plan.Bind(y, *stack);
      } else {
        code.WriteAll(code.Output(plan.Define(y)), code.ReadAll(array));
      }
    }
  }
  return std::move(code).FinishStep(1);
}

// The row, with a constant for each element that is the same in all rows of `whole`, as most of the
// seeds of a sparse derivative are.
ScalarArray WithSharedElements(ArrayCode& code, const ScalarArray& row, const ScalarArray& whole,
                               int axis) {
  const auto* const data = static_cast<const std::byte*>(whole.constant->raw_data());
  const auto bits = [&](int64_t offset) {
    return LoadScalar(data + offset * SizeOf(row.dtype), row.dtype);
  };
  const int64_t rows = whole.shape()[axis];
  const int64_t stride = whole.layout.strides[axis];
  const std::vector<int64_t> offsets = OffsetsOf(whole.layout.Sliced(axis, 0, 1));
  Scalars elements = code.ReadAll(row);
  for (size_t i = 0; i < offsets.size(); ++i) {
    int64_t same = 1;
    while (same < rows && bits(offsets[i] + same * stride) == bits(offsets[i])) ++same;
    if (same == rows) elements[i] = code.Read(whole, offsets[i]);
  }
  return ScalarArray::Of(row.dtype, row.shape(), std::move(elements));
}

ScalarArray RowOfInput(ArrayCode& code, const PlanBuilder& plan, RowChain::Operand input,
                       const Target& target) {
  const SDVariable x = plan.ir().Handle(input.value);
  const Tensor& whole = plan.Of(x);
  const int axis = input.axis;
  const int64_t stride = axis == kShared ? 0 : whole.layout.strides[axis];
  const auto first_row = [&](const Layout& layout) {
    return axis == kShared ? layout : layout.Sliced(axis, 0, 1);
  };
  const std::optional<NDArray> known = KnownElements(x, target);
  if (known && stride == 0) {
    const ScalarArray array = ScalarArray::Of(*known);
    return array.View(first_row(array.layout));
  }
  ScalarArray row = code.Input(whole, stride);
  row = row.View(first_row(row.layout));
  return known ? WithSharedElements(code, row, ScalarArray::Of(*known), axis) : row;
}

// With the rows along the innermost axis, a store is one vector, and the kernels that follow have
// long lines to work on. Wider rows would be that many streams through memory.
AxisOrder OrderOfOutput(const PlanBuilder& plan, const SDVariable& y, int axis) {
  constexpr int64_t kMostStreams = 16;
  const bool is_narrow = ElementsOf(y) <= kMostStreams * y.dim(axis).value();
  return is_narrow && !plan.IsResult(y.id()) ? AxisLast(y.rank(), axis) : AxesInOrder(y.rank());
}

ScalarCodeStep UnrollOneRow(PlanBuilder& plan, const Cluster& cluster, const Target& target) {
  RowChain batch = *cluster.unrolled->batch;
  for (const auto& [id, split] : batch.members) {
    const std::vector<ValueId>& outputs = plan.ir().node(id).outputs;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (cluster.IsOutput(outputs[i])) batch.outputs.push_back({outputs[i], split.outputs[i]});
    }
  }
  const Function row = batch.Tile(plan.ir(), 1);
  ArrayCode code(plan);
  Unroller unroller(code, *row.ir);
  for (size_t i = 0; i < row.inputs.size(); ++i)
    unroller.Bind(row.inputs[i], RowOfInput(code, plan, batch.inputs[i], target));
  for (const NeededNode& node : NeededNodes(*row.ir, row.Nodes(), row.outputs)) unroller.Add(node);
  for (size_t i = 0; i < row.outputs.size(); ++i) {
    const SDVariable y = plan.ir().Handle(batch.outputs[i].value);
    const int axis = batch.outputs[i].axis;
    const Tensor whole = plan.Define(y, OrderOfOutput(plan, y, axis));
    const ScalarArray output = code.Output(whole, whole.layout.strides[axis]);
    code.WriteAll(output.View(output.layout.Sliced(axis, 0, 1)),
                  code.ReadAll(unroller.Of(row.outputs[i])));
  }
  return std::move(code).FinishStep(batch.rows);
}

}  // namespace

void LowerUnrolledGroup(PlanBuilder& plan, const Cluster& cluster, const Target& target) {
  const bool is_batch = cluster.unrolled->batch.has_value();
  plan.BeginSteps(cluster.unrolled->nodes, is_batch ? "scalar_rows" : "scalar_code");
  target.lower_scalar_code(
      plan, is_batch ? UnrollOneRow(plan, cluster, target) : UnrollOnce(plan, cluster, target));
}

}  // namespace cotangent
