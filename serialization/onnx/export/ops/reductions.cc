// Reductions, running sums, sorting and products.

#include "cotangent/ops/reductions/reductions.h"

#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/export/emitters.h"
#include "cotangent/serialization/onnx/merged_axes.h"

namespace cotangent::onnx {
namespace {

constexpr DataType kIndex = DataType::kInt64;

auto Reduction(const char* op) {
  return [op](const Site& site) {
    Dims axes = site.Get<Dims>("axes");
    if (axes.empty()) return site.in[0];
    for (Dim& axis : axes) axis = FromStart(axis, site.input().rank());
    return site.out.Add(op, {site.in[0], site.out.Vector(axes)},
                        {{"keepdims", int64_t{site.Get<bool>("keep_dims")}}});
  };
}

// An axis is summed if the size that it is to have turns out to be 1. Where that is open, the axis
// is split into a part that stays and a part that is summed, one of which has the size 1.
Name SummedTo(const Site& site) {
  const SDVariable x = site.input();
  Dims shape = site.output().shape();
  shape.insert(shape.begin(), x.rank() - shape.size(), 1);
  Dims split;
  Dims axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (shape[axis] != 1 || x.dim(axis) == 1) split.push_back(shape[axis]);
    if (shape[axis] == x.dim(axis) || !MayBeEqual(shape[axis], 1)) continue;
    axes.emplace_back(split.size());
    split.push_back(Choose(IsEqual(shape[axis], 1), x.dim(axis), 1));
  }
  Builder& out = site.out;
  Name y = split == x.shape() ? site.in[0] : out.Reshape(site.in[0], split);
  if (!axes.empty()) y = out.Add("ReduceSum", {y, out.Vector(axes)});
  return out.Reshape(y, site.output().shape());
}

// ONNX Runtime folds transposes into a Gemm. In a loop, it may lose an input of one that it has
// itself made from a MatMul.
Name Multiplied(const Site& site) {
  const bool transposes =
      site.input(0).op() == ops::kTranspose || site.input(1).op() == ops::kTranspose;
  const bool plain =
      site.input(0).rank() == 2 && site.input(1).rank() == 2 && IsFloat(site.dtype());
  return site.out.Add(plain && transposes ? "Gemm" : "MatMul", site.in);
}

auto Position(const char* op) {
  return [op](const Site& site) -> Name {
    const Dims& axes = site.Get<Dims>("axes");
    if (axes.size() != 1 || !axes[0].is_constant()) return "";
    return site.out.Add(
        op, site.in,
        {{"axis", axes[0].value()}, {"keepdims", int64_t{site.Get<bool>("keep_dims")}}});
  };
}

Name SortedPositions(const Site& site) {
  if (site.dtype() == DataType::kString) {
    return site.out.AddAll({.op = "argsort of strings", .inputs = site.in, .unsupported = true}, 1)
        .front();
  }
  const PlainAttributes attributes = {{"axis", site.Get<int64_t>("axis")},
                                      {"largest", int64_t{site.Get<bool>("descending")}}};
  return site.out
      .AddAll({"TopK", {site.in[0], site.out.Vector({site.Get<Dim>("count")})}, {}, attributes}, 2)
      .back();
}

Name RunningSum(const Site& site) {
  return site.out.Add("CumSum", {site.in[0], site.out.Number(site.Get<Dim>("axis"))},
                      {{"exclusive", int64_t{site.Get<bool>("exclusive")}},
                       {"reverse", int64_t{site.Get<bool>("reverse")}}});
}

// A recurrence along the op's axis, as a loop. It gives the value before each step, or after it.
Name Recurrence(const Site& site, double start, bool exclusive,
                SDVariable (*next)(const SDVariable& value, const Variables& elements)) {
  return site.Rewrite([&](Variables x) {
    const Dims shape = x[0].shape();
    const Dims parts = MergedAround(shape, site.Get<Dim>("axis"));
    for (SDVariable& sequence : x) sequence = SwapAxes(Reshape(sequence, parts), 0, 1);
    const auto step = [&](const Variables& value, const Variables& elements) {
      const SDVariable after = EnsureShape(next(value[0], elements), value[0].shape());
      return ScanResult{{after}, {exclusive ? value[0] : after}};
    };
    const SDVariable first = Full(x[0].ir(), {site.dtype(), {x[0].dim(1), x[0].dim(2)}}, start);
    return Reshape(
        SwapAxes(Scan({first}, x, step, {.reverse = site.Get<bool>("reverse")}).outputs[0], 0, 1),
        shape);
  });
}

Name RunningProduct(const Site& site) {
  return Recurrence(site, 1, site.Get<bool>("exclusive"),
                    [](const SDVariable& value, const Variables& x) { return value * x[0]; });
}

Name ChainScan(const Site& site) {
  return Recurrence(site, 0, true, [](const SDVariable& value, const Variables& x) {
    return x[0] + ChainMul(value, x[1]);
  });
}

// ONNX's inverse divides by the length, and its signals have one axis of examples.
Name Transformed(const Site& site) {
  Builder& out = site.out;
  const Dims& shape = site.input().shape();
  const Dim& length = site.input().dim(-2);
  const bool inverse = site.Get<bool>("inverse");
  const Name signals =
      out.Reshape(site.in[0], {Product({shape.begin(), shape.end() - 2}), length, 2});
  Name y = out.Add("DFT", {signals, "", out.Scalar(1, kIndex)}, {{"inverse", int64_t{inverse}}});
  if (inverse) y = out.Add("Mul", {y, out.Cast(out.Number(length), site.dtype())});
  return out.Reshape(y, shape);
}

// ONNX lists the boxes that it keeps as rows of [example, class, box], example by example.
Name Suppressed(const Site& site) {
  Builder& out = site.out;
  const Dims& shape = site.output().shape();
  const Dims leading(shape.begin(), shape.end() - 1);
  const Dim examples = Product(leading);
  const Dim& count = site.input(1).dim(-1);
  const auto input = [&](int i, const Dims& own, const Dims& merged) {
    Dims all = leading;
    all.insert(all.end(), own.begin(), own.end());
    return out.Reshape(
        out.Add("Expand", {out.Cast(site.in[i], DataType::kFloat32), out.Vector(all)}), merged);
  };
  const auto threshold = [&](int i) {
    return out.Reshape(out.Cast(site.in[i], DataType::kFloat32), {1});
  };
  const Name rows =
      out.Add("NonMaxSuppression",
              {input(0, {count, 4}, {examples, count, 4}), input(1, {count}, {examples, 1, count}),
               out.Vector({shape.back()}), threshold(2), threshold(3)});
  const auto column = [&](int i) {
    return out.Add("Gather", {rows, out.Scalar(i, kIndex)}, {{"axis", 1}});
  };
  const Name zero = out.Scalar(0, kIndex);
  const Name ones = out.Add("Expand", {out.Scalar(1, kIndex), out.Add("Shape", {column(0)})});
  const auto before = [&](const Name& x) {
    return out.Add("CumSum", {x, zero}, {{"exclusive", 1}});
  };
  const Name kept =
      out.Add("ScatterElements", {out.Full({kIndex, {examples}}, zero), column(0), ones},
              {{"reduction", "add"}});
  const Name rank = out.Add("Sub", {before(ones), out.Add("Gather", {before(kept), column(0)})});
  const Name places =
      out.Add("Add", {out.Add("Mul", {column(0), out.Vector({shape.back()})}), rank});
  const Name none = out.Full({kIndex, {Product(shape)}}, out.Scalar(-1, kIndex));
  return out.Reshape(out.Add("ScatterElements", {none, places, column(2)}), shape);
}

}  // namespace

Emitters ReductionEmitters() {
  return {
      {ops::kMax, Reduction("ReduceMax")}, {ops::kMean, Reduction("ReduceMean")},
      {ops::kMin, Reduction("ReduceMin")}, {ops::kProd, Reduction("ReduceProd")},
      {ops::kSum, Reduction("ReduceSum")}, {ops::kSumTo, SummedTo},
      {ops::kArgmax, Position("ArgMax")},  {ops::kArgmin, Position("ArgMin")},
      {ops::kArgsort, SortedPositions},    {ops::kCumsum, RunningSum},
      {ops::kCumprod, RunningProduct},     {ops::kChainScan, ChainScan},
      {ops::kDeterminant, Same("Det")},    {ops::kDft, Transformed},
      {ops::kMatmul, Multiplied},          {ops::kNonMaxSuppression, Suppressed, kAnyType},
  };
}

}  // namespace cotangent::onnx
