#include "cotangent/ops/rules/transform_rules.h"

#include <algorithm>

#include "cotangent/core/lists.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/region_rules.h"
#include "cotangent/ops/elementwise/arithmetic.h"

namespace cotangent {
namespace {

Variables AllBatched(const BatchedNode& op) {
  Variables inputs(op.input_count());
  for (int i = 0; i < op.input_count(); ++i) inputs[i] = op.Batched(i);
  return inputs;
}

}  // namespace

Variables LinearTangent(const ForwardNode& op) {
  Variables inputs = op.inputs();
  for (int i = 0; i < op.input_count(); ++i) {
    if (IsFloat(inputs[i].dtype())) inputs[i] = OrZeros(op.tangent(i), inputs[i]);
  }
  // What an op pads with is a constant.
  const bool pads = op.attributes().contains("fill");
  return Reapply(op, inputs, pads ? Attributes{{"fill", 0.0}} : Attributes{});
}

Variables MultilinearTangent(const ForwardNode& op) {
  return SumOverInputs(op, [&](int i) {
    Variables inputs = op.inputs();
    inputs[i] = op.tangent(i);
    return Reapply(op, inputs).front();
  });
}

Variables SumOverInputs(const ForwardNode& op, const std::function<SDVariable(int)>& term) {
  SDVariable sum;
  for (int i = 0; i < op.input_count(); ++i) {
    if (op.tangent(i).valid()) sum = sum.valid() ? sum + term(i) : term(i);
  }
  return {sum.shape() == op.output().shape() ? sum : BroadcastTo(sum, op.output().shape())};
}

Variables BatchOverLeadingAxes(const BatchedNode& op) { return Reapply(op, AllBatched(op)); }

Variables BatchByShiftingAxes(const BatchedNode& op) {
  Attributes shifted;
  if (op.attributes().contains("axes")) {
    shifted.emplace("axes", ShiftedAxes(op.Get<Dims>("axes")));
  } else if (const Dim* axis = std::get_if<Dim>(&op.attributes().at("axis"))) {
    shifted.emplace("axis", ShiftedAxes({*axis}).front());
  } else {
    shifted.emplace("axis", ShiftedAxes({op.Get<int64_t>("axis")}).front().value());
  }
  return Reapply(op, AllBatched(op), std::move(shifted));
}

Variables BatchByBroadcasting(const BatchedNode& op) {
  Variables inputs = op.inputs();
  const int rank = std::ranges::max(inputs, {}, &SDVariable::rank).rank();
  for (int i = 0; i < op.input_count(); ++i) inputs[i] = Aligned(op, i, rank);
  return Reapply(op, inputs);
}

Variables BatchIntoFirstAxis(const BatchedNode& op) {
  for (int i = 1; i < op.input_count(); ++i) {
    if (op.is_batched(i)) return {};
  }
  Variables inputs = op.inputs();
  Dims joined = inputs[0].shape();
  joined[0] = op.size() * joined[0];
  inputs[0] = Reshape(op.Current(0), joined);
  return {Reshape(Reapply(op, inputs).front(), Joined({op.size()}, op.output().shape()))};
}

Dims ShiftedAxes(Dims axes) {
  for (Dim& axis : axes) axis = axis + 1 - IsNegative(axis);
  return axes;
}

SDVariable Aligned(const BatchedNode& op, int input, int rank) {
  const Dims& shape = op.input(input).shape();
  if (!op.is_batched(input) || std::ssize(shape) == rank) return op.Current(input);
  return Reshape(op.Current(input),
                 Joined(Joined({op.size()}, Dims(rank - shape.size(), 1)), shape));
}

}  // namespace cotangent
