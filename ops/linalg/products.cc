#include "cotangent/ops/linalg/products.h"

#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/arrays/diagonals.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/overflow_rules.h"
#include "cotangent/ops/rules/reduction_rules.h"

namespace cotangent {
namespace {

const OpDescriptor& kDot = RegisterOp({
    .name = "dot",
    .summary = "sum(a b) along axes.",
    .operands = {2},
    .attributes = ReduceAttributes(),
    .decompose = OverNumbers([](const NodeView& op, const Variables& in) {
      return Sum(in[0] * in[1], ReducedAxes(op), ReduceOptionsOf(op));
    }),
});

// A matrix whose rows and columns span those axes.
SDVariable AsMatrix(const SDVariable& x, const Dims& rows, const Dims& columns) {
  return Reshape(Transpose(x, Joined(rows, columns)),
                 {Product(SizesAlong(x, rows)), Product(SizesAlong(x, columns))});
}

const OpDescriptor& kTensorDot = RegisterOp({
    .name = "tensor_dot",
    .summary = "Sums the products of a and b over pairs of axes.",
    .operands = {2},
    .attributes = {{"a_axes", AttributeType::kDims}, {"b_axes", AttributeType::kDims}},
    .decompose = OverNumbers([](const NodeView& op, const Variables& in) {
      const SDVariable& a = in[0];
      const SDVariable& b = in[1];
      const Dims& a_axes = op.Get<Dims>("a_axes");
      const Dims& b_axes = op.Get<Dims>("b_axes");
      const Dims rows = OtherAxes(a_axes, a.rank());
      const Dims columns = OtherAxes(b_axes, b.rank());
      if (!MayBeEqual(SizesAlong(a, a_axes), SizesAlong(b, b_axes))) {
        Fail(ErrorCode::kShapeMismatch, "the axes ", Bracketed(a_axes), " and ", Bracketed(b_axes),
             " must pair up with equal sizes, but ", op.input(0), ", ", op.input(1), ".");
      }
      return Reshape(MatMul(AsMatrix(a, rows, a_axes), AsMatrix(b, b_axes, columns)),
                     Joined(SizesAlong(a, rows), SizesAlong(b, columns)));
    }),
    .multiplies = true,
});

const OpDescriptor& kCross = RegisterOp({
    .name = "cross",
    .summary = "The cross product of vectors along an axis of size 3.",
    .operands = {2},
    .attributes = {{"axis", AttributeType::kInt}},
    .decompose = OverNumbers([](const NodeView& op, const Variables& inputs) {
      const Variables in = Broadcasted(op, inputs, TypeClass::kNumeric);
      const int64_t axis = NormalizeAxis(op.Get<int64_t>("axis"), in[0].rank()) - in[0].rank();
      for (const SDVariable& x : op.inputs()) {
        if (x.rank() < -axis || !MayBeEqual(x.dim(axis), 3)) {
          Fail(ErrorCode::kShapeMismatch, "axis ", axis, " must have size 3, but ", x, ".");
        }
      }
      const Variables a = SplitSizes(in[0], {1, 1, 1}, axis);
      const Variables b = SplitSizes(in[1], {1, 1, 1}, axis);
      const auto minor = [&](int i, int j) { return a[i] * b[j] - a[j] * b[i]; };
      return Concat({minor(1, 2), minor(2, 0), minor(0, 1)}, axis);
    }),
});

const OpDescriptor& kTrace = RegisterOp({
    .name = "trace",
    .summary = "The sum of a matrix's diagonal.",
    .decompose = [](const NodeView&, const Variables& a) -> Variables {
      return {Sum(DiagPart(a[0]), -1)};
    },
});

SDVariable TransposedIf(bool wanted, const SDVariable& x) {
  return wanted && x.rank() >= 2 ? SwapAxes(x, -1, -2) : x;
}

}  // namespace

SDVariable MatMul(const Input& a, const Input& b, MatMulOptions options) {
  const Ir::Transaction transaction(a.ir());
  const Ir::ScopedOrigin origin(a.ir(), a.location());
  const bool gives_matrices = a.rank() > 1 && b.rank() > 1;
  return TransposedIf(
      options.transpose_result && gives_matrices,
      MatMul(TransposedIf(options.transpose_a, a), TransposedIf(options.transpose_b, b)));
}

SDVariable Dot(const Input& a, const Input& b, const Axes& axes, ReduceOptions options) {
  return WithoutOverflow(ApplyReduction(kDot, {a, b}, axes, options).front());
}

SDVariable TensorDot(const Input& a, const Input& b, Dims a_axes, Dims b_axes) {
  return WithoutOverflow(
      Apply(kTensorDot, {a, b}, {{"a_axes", std::move(a_axes)}, {"b_axes", std::move(b_axes)}}));
}

SDVariable Cross(const Input& a, const Input& b, int64_t axis) {
  return Apply(kCross, {a, b}, {{"axis", axis}});
}

SDVariable MatrixTrace(const Input& a) { return WithoutOverflow(Apply(kTrace, {a})); }

}  // namespace cotangent
