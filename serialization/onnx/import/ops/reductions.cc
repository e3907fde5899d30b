// Reductions, running sums and products of matrices.

#include "cotangent/ops/reductions/reductions.h"

#include <limits>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/sorting.h"
#include "cotangent/ops/linalg/determinant.h"
#include "cotangent/ops/linalg/einsum.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/reductions/cumulative.h"
#include "cotangent/ops/reductions/extremes.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/rules/reduction_rules.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/converters.h"

namespace cotangent::onnx {
namespace {

using Reducer = SDVariable (*)(const Input&, const Axes&, ReduceOptions);

auto Reduction(Reducer reduce) {
  return [reduce](const Op& op) {
    const Dims listed = op.ListOf("axes", 1).value_or(Dims());
    const bool all = listed.empty() && !op.Flag("noop_with_empty_axes");
    return reduce(op[0], all ? Axes() : Axes(listed), {.keep_dims = op.Flag("keepdims")});
  };
}

// For reductions that we have for floats alone.
template <Reducer kReduce>
SDVariable InFloats(const Input& x, const Axes& axes, ReduceOptions options) {
  if (IsFloat(x.dtype())) return kReduce(x, axes, options);
  return Cast(kReduce(Cast(x, DataType::kFloat64), axes, options), x.dtype());
}

SDVariable Length(const Input& x, const Axes& axes, ReduceOptions options) {
  return Norm(x, axes, {.keep_dims = options.keep_dims});
}

SDVariable LogOfSum(const Input& x, const Axes& axes, ReduceOptions options) {
  return Log(Sum(x, axes, options));
}

// Of no elements, ONNX's is the opposite extreme of the type.
template <bool kGreatest>
SDVariable Extreme(const Input& x, const Axes& axes, ReduceOptions options) {
  if (x.dtype() == DataType::kBool) return (kGreatest ? Any : All)(x, axes, options);
  const double infinity = std::numeric_limits<double>::infinity();
  const SDVariable filled =
      WithoutEmptyAxes(x, axes.For(x.rank()), kGreatest ? -infinity : infinity);
  return (kGreatest ? Max : Min)(filled, axes, options);
}

auto Position(SDVariable (*find)(const Input&, const Axes&, FlatArgOptions)) {
  return [find](const Op& op) {
    return find(op[0], op.Int("axis"),
                {.keep_dims = op.Flag("keepdims"), .last = op.Flag("select_last_index")});
  };
}

auto Running(SDVariable (*run)(const Input&, const Dim&, CumulativeOptions)) {
  return [run](const Op& op) {
    return run(op[0], op.DimOf(1),
               {.exclusive = op.Flag("exclusive"), .reverse = op.Flag("reverse")});
  };
}

Variables Top(const Op& op) {
  const auto [values, indices] =
      TopK(op[0], op.Has("k") ? op.Int("k") : op.DimOf(1),
           {.axis = op.Int("axis"), .largest = op.Get<int64_t>("largest", 1) != 0});
  return {values, indices};
}

// As in ONNX Runtime, a vector on the left is one row. A `Squeeze` makes that of a batch of 1.
SDVariable Gemm(const Op& op) {
  const SDVariable left = op[0].rank() == 1 ? ExpandDims(op[0], {0}) : op[0];
  for (const SDVariable& x : {left, op[1]}) RequireRank(x, 2, 2, "[rows, columns]");
  const auto scaled = [&](const SDVariable& x, std::string_view factor) {
    return op.Float(factor) == 1 ? x : x * op.Float(factor);
  };
  const SDVariable product = scaled(MatMul(op.Flag("transA") ? Transpose(left) : left,
                                           op.Flag("transB") ? Transpose(op[1]) : op[1]),
                                    "alpha");
  return op.HasInput(2) && op.Float("beta") != 0 ? product + scaled(op[2], "beta") : product;
}

}  // namespace

Converters ReductionConverters() {
  return {
      {"ReduceL1", Reduction([](const Input& x, const Axes& axes, ReduceOptions options) {
         return Sum(Abs(x), axes, options);
       })},
      {"ReduceL2", Reduction(InFloats<Length>)},
      {"ReduceLogSumExp", Reduction(InFloats<LogSumExp>)},
      {"ReduceMax", Reduction(Extreme<true>)},
      {"ReduceMean", Reduction(InFloats<Mean>)},
      {"ReduceMin", Reduction(Extreme<false>)},
      {"ReduceProd", Reduction(Prod)},
      {"ReduceSum", Reduction(Sum)},
      {"ReduceSumSquare", Reduction(SquaredNorm)},
      {"ReduceLogSum", Reduction(InFloats<LogOfSum>)},
      {"ArgMax", Position(FlatArgMax)},
      {"ArgMin", Position(FlatArgMin)},
      {"CumProd", Running(CumProd)},
      {"CumSum", Running(CumSum)},
      {"TopK", Top},
      {"Det", [](const Op& op) { return Determinant(op[0]); }},
      {"Einsum", [](const Op& op) { return Einsum(op.Get<std::string>("equation"), op.Inputs()); }},
      {"Gemm", Gemm},
      {"MatMul", [](const Op& op) { return MatMul(op[0], op[1]); }},
  };
}

}  // namespace cotangent::onnx
