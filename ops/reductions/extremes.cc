#include "cotangent/ops/reductions/extremes.h"

#include <limits>
#include <string>
#include <utility>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/reduction_rules.h"

namespace cotangent {
namespace {

const OpDescriptor& FlatPositionOp(std::string name, std::string summary,
                                   SDVariable (*position)(const SDVariable& rows)) {
  return RegisterOp({
      .name = std::move(name),
      .summary = std::move(summary),
      .attributes = ReduceAttributes({{"last", AttributeType::kBool}}),
      .decompose = [position](const NodeView& op, const Variables& x) -> Variables {
        RequireType(x[0], TypeClass::kNumeric);
        const SDVariable rows = AsRows(x[0], ReducedAxes(op));
        if (!op.Get<bool>("last")) return {AsResult(op, position(rows))};
        return {AsResult(op, rows.dim(-1) - 1 - position(Reverse(rows, -1)))};
      },
      .differentiable = false,
  });
}

const OpDescriptor& kFlatArgMax =
    FlatPositionOp("flat_argmax", "The position, in C order, of the greatest element along axes.",
                   [](const SDVariable& rows) { return ArgMax(rows, -1); });

const OpDescriptor& kFlatArgMin =
    FlatPositionOp("flat_argmin", "The position, in C order, of the least element along axes.",
                   [](const SDVariable& rows) { return ArgMin(rows, -1); });

const OpDescriptor& kIsMax = RegisterOp({
    .name = "is_max",
    .summary = "Marks the first greatest element along axes.",
    .attributes = {{"axes", AttributeType::kDims}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      const SDVariable& x = in[0];
      const Dims& axes = ReducedAxes(op);
      RequireType(x, TypeClass::kNumeric);
      const SDVariable positions =
          Reshape(Arange(op.ir(), ReducedCount(x, axes), DataType::kInt64),
                  ReducedShape(x.shape(), OtherAxes(axes, x.rank()), true));
      const SDVariable best = FlatArgMax(WithoutEmptyAxes(x, axes, 0), axes, {.keep_dims = true});
      return {Reshape(Equal(positions, best), x.shape())};
    },
    .differentiable = false,
});

// Casts to the integer types saturate, so infinity serves for those.
double HighestOf(DataType dtype) {
  switch (dtype) {
    case DataType::kFloat16:
      return 0x1.ffcp15;
    case DataType::kBFloat16:
      return 0x1.fep127;
    case DataType::kFloat32:
      return std::numeric_limits<float>::max();
    case DataType::kFloat64:
      return std::numeric_limits<double>::max();
    default:
      return std::numeric_limits<double>::infinity();
  }
}

}  // namespace

SDVariable FlatArgMax(const Input& x, const Axes& axes, FlatArgOptions options) {
  return ApplyReduction(kFlatArgMax, {x}, axes, {options.keep_dims}, {{"last", options.last}})
      .front();
}

SDVariable FlatArgMin(const Input& x, const Axes& axes, FlatArgOptions options) {
  return ApplyReduction(kFlatArgMin, {x}, axes, {options.keep_dims}, {{"last", options.last}})
      .front();
}

SDVariable IsMax(const Input& x, const Axes& axes) {
  return Apply(kIsMax, {x}, {{"axes", axes.For(x.rank())}});
}

SDVariable LowestValue(Graph& graph, DataType dtype) {
  return Full(graph, {}, dtype == DataType::kBool ? 0 : -HighestOf(dtype), dtype);
}

SDVariable HighestValue(Graph& graph, DataType dtype) {
  return Full(graph, {}, HighestOf(dtype), dtype);
}

}  // namespace cotangent
