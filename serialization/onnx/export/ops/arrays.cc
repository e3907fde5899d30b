// Sources, and ops that move elements.

#include <algorithm>
#include <limits>

#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/region_rules.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/export/emitters.h"

namespace cotangent::onnx {
namespace {

constexpr DataType kIndex = DataType::kInt64;

Name First(const Site& site) { return site.in[0]; }

Name Relabelled(const Site& site) { return site.out.Reshape(site.in[0], site.output().shape()); }

Name InOutputType(const Site& site, const Name& integers) {
  return site.output().dtype() == kIndex ? integers
                                         : site.out.Cast(integers, site.output().dtype());
}

Name Counting(const Site& site) {
  Builder& out = site.out;
  return InOutputType(site,
                      out.Add("Range", {out.Scalar(0, kIndex), out.Number(site.Get<Dim>("count")),
                                        out.Scalar(1, kIndex)}));
}

Names LiftedValues(const Site& site) {
  const Dims& symbols = site.Get<Dims>("symbols");
  const Name values = site.out.Reshape(site.out.Cast(site.in[0], kIndex), {symbols.size()});
  for (int64_t i = 0; i < std::ssize(symbols); ++i) {
    site.out.DefineSymbol(*SymbolName(symbols[i]), values, i);
  }
  return {};
}

// Each word is drawn by the runtime, which has a generator of its own.
Name RandomWords(const Site& site) {
  Builder& out = site.out;
  const Name like =
      out.Full({DataType::kFloat64, site.output().shape()}, out.Scalar(0, DataType::kFloat64));
  return out.Cast(out.Add("RandomUniformLike", {like}, {{"high", 0x1p32}}), site.output().dtype());
}

Name Transposed(const Site& site) {
  Dims axes = site.Get<Dims>("axes");
  if (axes.size() < 2) return site.in[0];
  for (Dim& axis : axes) axis = FromStart(axis, axes.size());
  return AllConstant(axes) ? site.out.Add("Transpose", site.in, {{"perm", ToShape(axes)}}) : "";
}

Name Sliced(const Site& site) {
  Dims starts;
  Dims ends;
  Dims axes;
  Dims steps;
  for (int axis = 0; axis < site.input().rank(); ++axis) {
    const Dim& start = site.Get<Dims>("starts")[axis];
    const Dim& step = site.Get<Dims>("steps")[axis];
    const Dim& count = site.output().dim(axis);
    const Dim& size = site.input().dim(axis);
    if (start == 0 && step == 1 && count == size) continue;
    // A negative bound counts from the end, so going backwards both bounds are given that way.
    const Dim first = start - (IsNegative(step) * size);
    axes.emplace_back(axis);
    starts.push_back(first);
    ends.push_back(first + (step * count));
    steps.push_back(step);
  }
  if (axes.empty()) return site.in[0];
  Builder& out = site.out;
  return out.Add("Slice", {site.in[0], out.Vector(starts), out.Vector(ends), out.Vector(axes),
                           out.Vector(steps)});
}

Name Padded(const Site& site) {
  const Dims& starts = site.Get<Dims>("starts");
  const Dims& steps = site.Get<Dims>("steps");
  const Dims& shape = site.output().shape();
  const double fill = site.Get<double>("fill");
  if (shape == site.input().shape() && steps == Dims(steps.size(), 1)) return site.in[0];
  if (steps == Dims(steps.size(), 1)) {
    Dims pads = starts;
    for (int axis = 0; axis < site.input().rank(); ++axis) {
      pads.push_back(shape[axis] - starts[axis] - site.input().dim(axis));
    }
    Names inputs = {site.in[0], site.out.Vector(pads)};
    if (fill != 0) inputs.push_back(site.out.Scalar(fill, site.dtype()));
    return site.out.Add("Pad", inputs);
  }
  return site.Rewrite([&](const Variables& in) {
    const auto spread = [&](SDVariable x) {
      for (int axis = 0; axis < x.rank(); ++axis) {
        if (starts[axis] == 0 && steps[axis] == 1 && shape[axis] == x.dim(axis)) continue;
        x = ScatterAdd(x, (Arange(x.ir(), x.dim(axis), kIndex) * steps[axis]) + starts[axis],
                       shape[axis], axis);
      }
      return x;
    };
    return fill == 0 ? spread(in[0]) : Select(spread(OnesLike(in[0])) > 0, spread(in[0]), fill);
  });
}

// ONNX Runtime's ScatterND may lose updates to one place, so this uses ScatterElements. There it
// cannot reduce in float16.
Name Scattered(const Site& site, int axis, const std::string& reduction, double start) {
  if (site.dtype() == DataType::kFloat16) {
    return site.Rewrite([&](const Variables& x) {
      const SDVariable y =
          Apply(site.descriptor(), {Cast(x[0], DataType::kFloat32), x[1]}, site.attributes());
      return Cast(y, site.dtype());
    });
  }
  Builder& out = site.out;
  const Name first = out.Constant(NDArray::Scalar(start).Cast(site.dtype()));
  Dims shape = site.output().shape();
  Dims along(shape.size(), 1);
  shape[axis] = along[axis] = Product(site.input(1).shape());
  const Name indices = out.Full({kIndex, shape}, out.Reshape(out.Cast(site.in[1], kIndex), along));
  return out.Add("ScatterElements",
                 {out.Full(site.output().type(), first), indices, out.Reshape(site.in[0], shape)},
                 {{"axis", axis}, {"reduction", reduction}});
}

// Ours give 0 for a segment that is empty.
auto SegmentExtremes(std::string reduction, double start) {
  return [reduction, start](const Site& site) {
    Builder& out = site.out;
    const Name is_empty = site.Rewrite([&](const Variables& x) {
      Dims along(site.output().rank(), 1);
      along[0] = site.output().dim(0);
      return Reshape(Equal(ScatterAdd(OnesLike(Cast(x[1], kIndex)), x[1], along[0], 0), 0), along);
    });
    return out.Add("Where",
                   {is_empty, out.Scalar(0, site.dtype()), Scattered(site, 0, reduction, start)});
  };
}

Name Gathered(const Site& site) {
  const Name indices =
      site.input(1).dtype() == kIndex ? site.in[1] : site.out.Cast(site.in[1], kIndex);
  return site.out.Add("Gather", {site.in[0], indices}, {{"axis", site.Get<int64_t>("axis")}});
}

// The mask is needed only if the graph feeds the mode.
Name Dropped(const Site& site) { return site.input(2).op() == ops::kIsTraining ? site.in[0] : ""; }

}  // namespace

Emitters ArrayEmitters() {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return {
      {ops::kLiteral,
       [](const Site& site) { return site.out.Constant(site.Get<NDArray>("value")); }},
      {ops::kArange, Counting},
      {ops::kDimValues,
       [](const Site& site) {
         return InOutputType(site, site.out.Vector(site.Get<Dims>("dims")));
       }},
      {ops::kAsDims, LiftedValues, kAnyType},
      {ops::kIsTraining, [](const Site& site) { return site.out.Scalar(0, DataType::kBool); }},
      {ops::kDropout, Dropped, kAnyType},
      {ops::kRandomBits, RandomWords, kAnyType},
      {ops::kRandomKey, First, kAnyType},

      {ops::kCheck, First, kAnyType},
      {ops::kEnsureShape, First, kAnyType},
      {ops::kIdentity, First, kAnyType},
      {ops::kStopGradient, First, kAnyType},
      {ops::kExpandDims, Relabelled, kAnyType},
      {ops::kReshape, Relabelled, kAnyType},
      {ops::kSqueeze, Relabelled, kAnyType},
      {ops::kBroadcastTo,
       [](const Site& site) { return site.out.Full(site.output().type(), site.in[0]); }, kAnyType},
      {ops::kConcat, Same("Concat", {{"axis", "axis"}}), kAnyType},
      {ops::kGather, Gathered, kAnyType},
      {ops::kSlice, Sliced, kAnyType},
      {ops::kTranspose, Transposed, kAnyType},

      {ops::kPad, Padded},
      {ops::kScatterAdd,
       [](const Site& site) {
         const int axis = NormalizeAxis(site.Get<int64_t>("axis"), site.output().rank());
         return Scattered(site, axis, "add", 0);
       }},
      {ops::kSegmentMax, SegmentExtremes("max", -kInfinity)},
      {ops::kSegmentMin, SegmentExtremes("min", kInfinity)},
      {ops::kSegmentProd, [](const Site& site) { return Scattered(site, 0, "mul", 1); }},
  };
}

}  // namespace cotangent::onnx
