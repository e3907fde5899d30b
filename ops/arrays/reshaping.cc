#include "cotangent/ops/arrays/reshaping.h"

#include <algorithm>
#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/transform_rules.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

Variables ReshapeBack(const Backward& op) { return {Reshape(op.cotangent(), op.input().shape())}; }

Variables ReshapeEach(const BatchedNode& op) {
  return {Reshape(op.Current(0), Joined({op.size()}, op.output().shape()))};
}

// The decomposition of an op that only relabels the axes.
Variables AsReshape(const NodeView& op, const Variables& x) {
  return {Reshape(x[0], InferTypes(op).front().shape)};
}

Types ReshapeType(const NodeView& op) {
  const Dims& asked = op.Get<Dims>("shape");
  RequireAtLeast(asked, -1, "the sizes");
  if (std::ranges::count(asked, Dim(-1)) > 1) {
    Fail(ErrorCode::kInvalidArgument, "only one size of ", Bracketed(asked), " can be -1.");
  }
  Dims open;  // 1 where the size is -1.
  Dim known = 1;
  for (const Dim& size : asked) {
    open.push_back(MayBeNegative(size) ? IsEqual(size, -1) : 0);
    known = known * (MayBeNegative(size) ? MaxDim(Choose(open.back(), 1, size), 0) : size);
  }
  const Dim count = Product(op.input().shape());
  Dims shape = asked;
  for (size_t i = 0; i < shape.size(); ++i) {
    shape[i] = Choose(open[i], count / known, asked[i]);
    if (MayBeNegative(shape[i])) shape[i] = MaxDim(shape[i], 0);
  }
  if (!MayBeEqual(Product(shape), count)) {
    Fail(ErrorCode::kShapeMismatch, op.input(), ", and its ", count, " elements do not fill ",
         Bracketed(asked), ".\nKeep the number of elements; one size may be -1.");
  }
  return {{op.input().dtype(), std::move(shape)}};
}

// In [batch, -1], the open size is known as long as the batch is a symbol, but no longer once that
// turns out to be 0. So it is written out while it can be.
Dims WithOpenSizeSettled(const SDVariable& x, const Dims& asked) {
  if (AllConstant(asked) || std::ranges::count_if(asked, MayBeNegative) != 1) return asked;
  Dims shape = asked;
  const auto open = std::ranges::find(shape, Dim(-1));
  if (open == shape.end()) return asked;
  *open = 1;
  *open = Product(x.shape()) / Product(shape);
  return Product(shape) == Product(x.shape()) ? shape : asked;
}

const OpDescriptor& kReshape = RegisterOp({
    .name = "reshape",
    .summary = "The same elements under another shape.",
    .attributes = {{"shape", AttributeType::kDims}},
    .infer = ReshapeType,
    .gradient = ReshapeBack,
    .tangent = LinearTangent,
    .batch = ReshapeEach,
});

const OpDescriptor& kEnsureShape = RegisterOp({
    .name = "ensure_shape",
    .summary = "x, after checking that it has a shape.",
    .attributes = {{"shape", AttributeType::kDims}},
    .infer = [](const NodeView& op) -> Types {
      RequireShape(op.input(), op.Get<Dims>("shape"), "its input");
      return {{op.input().dtype(), op.Get<Dims>("shape")}};
    },
    .decompose = AsReshape,
    .gradient = [](const Backward& op) -> Variables {
      return {EnsureShape(op.cotangent(), op.input().shape())};
    },
    .tangent = LinearTangent,
    .batch = [](const BatchedNode& op) -> Variables {
      return {EnsureShape(op.Current(0), Joined({op.size()}, op.output().shape()))};
    },
});

const OpDescriptor& kFlatten = RegisterOp({
    .name = "flatten",
    .summary = "A matrix whose rows are the axes before `axis`.",
    .attributes = {{"axis", AttributeType::kInt}},
    .decompose = [](const NodeView& op, const Variables& x) -> Variables {
      const Dims& shape = x[0].shape();
      const int64_t axis = op.Get<int64_t>("axis");
      const auto split =
          shape.begin() + (axis == x[0].rank() ? axis : NormalizeAxis(axis, x[0].rank()));
      return {Reshape(x[0], {Product({shape.begin(), split}), Product({split, shape.end()})})};
    },
});

const OpDescriptor& kExpandDims = RegisterOp({
    .name = "expand_dims",
    .summary = "Inserts axes of size 1.",
    .attributes = {{"axes", AttributeType::kDims}},
    .infer = [](const NodeView& op) -> Types {
      const Dims& axes = op.Get<Dims>("axes");
      Dims shape;
      Dim taken = 0;
      for (const Dim& is_new : MarkAxes(axes, op.input().rank() + static_cast<int>(axes.size()))) {
        shape.push_back(Choose(is_new, 1, Pick(op.input().shape(), taken)));
        // With fed axes, this makes the size one factor, which keeps the product of the sizes
        // short.
        if (!AllConstant(axes)) shape.back() = MaxDim(shape.back(), 0);
        taken = taken + 1 - is_new;
      }
      return {{op.input().dtype(), std::move(shape)}};
    },
    .decompose = AsReshape,
    .gradient = ReshapeBack,
    .tangent = LinearTangent,
    .batch = ReshapeEach,
});

const OpDescriptor& kSqueeze = RegisterOp({
    .name = "squeeze",
    .summary = "Removes axes of size 1.",
    .attributes = {{"axes", AttributeType::kDims}},
    .infer = [](const NodeView& op) -> Types {
      const SDVariable x = op.input();
      const Dims& axes = op.Get<Dims>("axes");
      if (!MayBeEqual(ReducedShape(x.shape(), axes, true), x.shape())) {
        Fail(ErrorCode::kShapeMismatch, "the axes ", Bracketed(axes), " must have size 1, but ", x,
             ".");
      }
      return {{x.dtype(), ReducedShape(x.shape(), axes, false)}};
    },
    .decompose = AsReshape,
    .gradient = ReshapeBack,
    .tangent = LinearTangent,
    .batch = ReshapeEach,
});

const OpDescriptor& kTranspose = RegisterOp({
    .name = "transpose",
    .summary = "Permutes the axes.",
    .attributes = {{"axes", AttributeType::kDims}},
    .infer = [](const NodeView& op) -> Types {
      const SDVariable x = op.input();
      const Dims& axes = op.Get<Dims>("axes");
      if (std::ssize(axes) != x.rank()) {
        Fail(ErrorCode::kShapeMismatch, Bracketed(axes), " must name every axis once, but ", x,
             ".");
      }
      return {{x.dtype(), SizesAlong(x, axes)}};
    },
    .gradient = [](const Backward& op) -> Variables {
      const Dims& axes = op.Get<Dims>("axes");
      Dims inverse(axes.size());
      for (size_t i = 0; i < axes.size(); ++i) {
        for (size_t j = 0; j < axes.size(); ++j) {
          inverse[j] = inverse[j] + IsEqual(FromStart(axes[i], axes.size()), j) * i;
        }
      }
      return {Transpose(op.cotangent(), inverse)};
    },
    .tangent = LinearTangent,
    .batch = [](const BatchedNode& op) -> Variables {
      return {Transpose(op.Current(0), Joined({0}, ShiftedAxes(op.Get<Dims>("axes"))))};
    },
});

bool MayBroadcast(const Dims& from, const Dims& to) {
  const auto fits = [](const Dim& a, const Dim& b) { return MayBeEqual(a, b) || MayBeEqual(a, 1); };
  return from.size() <= to.size() && std::equal(from.rbegin(), from.rend(), to.rbegin(), fits);
}

const OpDescriptor& kBroadcastTo = RegisterOp({
    .name = "broadcast_to",
    .summary = "Repeats x along new leading axes and axes of size 1.",
    .attributes = {{"shape", AttributeType::kDims}},
    .infer = [](const NodeView& op) -> Types {
      const Dims& shape = op.Get<Dims>("shape");
      if (!MayBroadcast(op.input().shape(), shape)) {
        Fail(ErrorCode::kShapeMismatch, op.input(), ", which does not broadcast to ",
             Bracketed(shape), ".\nCounting from the last axis, each size must be the same or 1.");
      }
      return {{op.input().dtype(), shape}};
    },
    .gradient = [](const Backward& op) -> Variables {
      return {SumTo(op.cotangent(), op.input().shape())};
    },
    .tangent = LinearTangent,
    .batch = [](const BatchedNode& op) -> Variables {
      return {BroadcastTo(Aligned(op, 0, op.output().rank()),
                          Joined({op.size()}, op.output().shape()))};
    },
});

// Which axes are summed is settled only once sizes are known, since a symbol may turn out to be 1.
const OpDescriptor& kSumTo = RegisterOp({
    .name = "sum_to",
    .summary = "Sums over the axes along which `shape` broadcasts to the shape of x.",
    .attributes = {{"shape", AttributeType::kDims}},
    .infer = [](const NodeView& op) -> Types {
      const Dims& shape = op.Get<Dims>("shape");
      RequireType(op.input(), TypeClass::kNumeric);
      if (!MayBroadcast(shape, op.input().shape())) {
        Fail(ErrorCode::kShapeMismatch, op.input(), ", which is no broadcast of ", Bracketed(shape),
             ".");
      }
      return {{op.input().dtype(), shape}};
    },
    .decompose = [](const NodeView& op, const Variables& x) -> Variables {
      const Dims& shape = op.Get<Dims>("shape");
      const int added = x[0].rank() - static_cast<int>(shape.size());
      Dims axes;
      for (int axis = 0; axis < x[0].rank(); ++axis) {
        if (x[0].dim(axis) != (axis < added ? 1 : shape[axis - added])) axes.emplace_back(axis);
      }
      return {Reshape(axes.empty() ? x[0] : Sum(x[0], axes), shape)};
    },
    .gradient = [](const Backward& op) -> Variables {
      return {BroadcastTo(op.cotangent(), op.input().shape())};
    },
    .tangent = LinearTangent,
    .batch = [](const BatchedNode& op) -> Variables {
      const Dims& shape = op.output().shape();
      const Dims aligned = Joined(Dims(op.input().rank() - shape.size(), 1), shape);
      return {
          Reshape(SumTo(op.Current(0), Joined({op.size()}, aligned)), Joined({op.size()}, shape))};
    },
});

}  // namespace

SDVariable Reshape(const Input& x, Dims shape) {
  shape = BeforeNode(kReshape, x.location(), [&] { return WithOpenSizeSettled(x, shape); });
  return Apply(kReshape, {x}, {{"shape", std::move(shape)}});
}

SDVariable EnsureShape(const Input& x, Dims shape) {
  return shape == x.shape() ? SDVariable(x)
                            : Apply(kEnsureShape, {x}, {{"shape", std::move(shape)}});
}

SDVariable Flatten(const Input& x, int64_t axis) { return Apply(kFlatten, {x}, {{"axis", axis}}); }

SDVariable ExpandDims(const Input& x, Dims axes) {
  return Apply(kExpandDims, {x}, {{"axes", std::move(axes)}});
}

SDVariable Squeeze(const Input& x, Dims axes) {
  return Apply(kSqueeze, {x}, {{"axes", std::move(axes)}});
}

SDVariable Transpose(const Input& x, Dims axes) {
  return Apply(kTranspose, {x}, {{"axes", std::move(axes)}});
}

SDVariable Transpose(const Input& x) {
  return Transpose(x, ToDims(AxesInOrder(x.rank(), Order::kF)));
}

SDVariable SwapAxes(const Input& x, int64_t a, int64_t b) {
  AxisOrder axes = AxesInOrder(x.rank());
  std::swap(axes[AxisOf(x, a, kTranspose)], axes[AxisOf(x, b, kTranspose)]);
  return Transpose(x, ToDims(axes));
}

SDVariable BroadcastTo(const Input& x, Dims shape) {
  return Apply(kBroadcastTo, {x}, {{"shape", std::move(shape)}});
}

SDVariable SumTo(const Input& x, Dims shape) {
  return shape == x.shape() ? SDVariable(x) : Apply(kSumTo, {x}, {{"shape", std::move(shape)}});
}

}  // namespace cotangent
