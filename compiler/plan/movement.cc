#include "cotangent/compiler/plan/movement.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "cotangent/compiler/op_layouts.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent {
namespace {

Shape OutputShape(const NodeView& op) { return ToShape(op.output().shape()); }

Tensor Literal(PlanBuilder& plan, const NodeView& op) {
  return plan.Constant(op.Get<NDArray>("value"));
}

Tensor Arange(PlanBuilder& plan, const NodeView& op) {
  return plan.Constant(NDArray::Arange(OutputShape(op)[0], op.output().dtype()));
}

Tensor Undefined(PlanBuilder& plan, const NodeView& op) {
  return plan.New(op.output().dtype(), OutputShape(op));
}

Tensor Reshape(PlanBuilder& plan, const NodeView& op) {
  const Tensor& x = plan.Of(op.input());
  if (const std::optional<Layout> view = x.layout.Reshaped(OutputShape(op))) return x.View(*view);
  return plan.Dense(x).View(Layout::Dense(OutputShape(op)));
}

Tensor Transpose(PlanBuilder& plan, const NodeView& op) {
  const Tensor& x = plan.Of(op.input());
  AxisOrder axes = op.Ints("axes");
  for (int64_t& axis : axes) axis = NormalizeAxis(axis, x.rank());
  return x.View(x.layout.Permuted(axes));
}

Tensor Broadcast(PlanBuilder& plan, const NodeView& op) {
  const Tensor& x = plan.Of(op.input());
  return x.View(x.layout.BroadcastTo(OutputShape(op)));
}

Tensor Slice(PlanBuilder& plan, const NodeView& op) {
  const Tensor& x = plan.Of(op.input());
  return x.View(GridView(op, x.layout, OutputShape(op)));
}

Tensor Pad(PlanBuilder& plan, const NodeView& op) {
  const Tensor& x = plan.Of(op.input());
  Tensor padded = plan.New(x.dtype, OutputShape(op), InheritedOrder({x}));
  plan.Fill(padded, op.Get<double>("fill"));
  plan.Copy(x, padded.View(GridView(op, padded.layout, x.shape())));
  return padded;
}

Tensor Concat(PlanBuilder& plan, const NodeView& op) {
  Tensors parts;
  for (const SDVariable& part : op.inputs()) parts.push_back(plan.Of(part));
  Tensor whole = plan.New(op.output().dtype(), OutputShape(op), InheritedOrder(parts));
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), whole.rank());
  int64_t start = 0;
  for (const Tensor& part : parts) {
    plan.Copy(part, whole.View(whole.layout.Sliced(axis, start, part.shape()[axis])));
    start += part.shape()[axis];
  }
  return whole;
}

Tensor UnfoldTaps(PlanBuilder& plan, const NodeView& op) {
  Tensor result = plan.New(op.output().dtype(), OutputShape(op));
  if (result.size() == 0) return result;
  const Tensor x = plan.Of(op.input());
  const PaddedImage image(op, x.shape());
  const Tensor padded = plan.New(x.dtype, image.shape);
  plan.Fill(padded, op.Get<double>("fill"));
  plan.Copy(x, padded.View(image.inside));
  plan.Copy(padded.View(image.taps), result.View(Layout::Dense(image.taps.shape)));
  return result;
}

}  // namespace

bool LowerMovement(PlanBuilder& plan, const NodeView& op) {
  static const auto& kLowerings =
      *new std::map<std::string_view, Tensor (*)(PlanBuilder&, const NodeView&)>{
          {ops::kLiteral.name(), Literal},     {ops::kArange.name(), Arange},
          {ops::kUndefined.name(), Undefined}, {ops::kReshape.name(), Reshape},
          {ops::kTranspose.name(), Transpose}, {ops::kBroadcastTo.name(), Broadcast},
          {ops::kSlice.name(), Slice},         {ops::kPad.name(), Pad},
          {ops::kConcat.name(), Concat},       {ops::kUnfold.name(), UnfoldTaps},
      };
  const auto lowering = kLowerings.find(op.descriptor().name);
  if (lowering == kLowerings.end()) return false;
  plan.Bind(op.output(), lowering->second(plan, op));
  return true;
}

AxisOrder InheritedOrder(const Tensors& tensors) {
  const auto whole =
      std::ranges::find_if(tensors, [](const Tensor& x) { return !x.layout.IsBroadcast(); });
  return whole == tensors.end() ? AxesInOrder(tensors.front().rank()) : whole->layout.MemoryOrder();
}

}  // namespace cotangent
