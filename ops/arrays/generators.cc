#include "cotangent/ops/arrays/generators.h"

#include <algorithm>
#include <cmath>

#include "cotangent/core/integer_overflow.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/op_families.h"

namespace cotangent {
namespace {

const OpDescriptor& kProgression = RegisterOp({
    .name = "progression",
    .summary = "start, start + step, ..., for `count` terms.",
    .operands = {2},
    .attributes = {{"count", AttributeType::kDim}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      RequireSameType(in[0], in[1]);
      for (const SDVariable& x : in) RequireShape(x, {}, "the start and the step");
      const auto terms = [&](const SDVariable& start) {
        const SDVariable i = Iota(op.ir(), CheckedSize(op.Get<Dim>("count"), "the count"));
        return start + CastLike(i, start) * CastLike(in[1], start);
      };
      return {IsFloat(in[0].dtype()) ? InWideFloat(in[0], terms) : terms(in[0])};
    },
});

constexpr double kMostTerms = 0x1p53;
constexpr const char* kEndlessRange =
    "a range needs finite bounds, a step that is not 0, and under 2^53 terms.";

// ceil((stop - start) / step), as an int64.
SDVariable TermCount(const SDVariable& start, const SDVariable& stop, const SDVariable& step) {
  if (IsInteger(start.dtype())) {
    const auto wide = [](const SDVariable& x) { return Cast(x, DataType::kInt64); };
    return Check(-FloorDiv(wide(start) - wide(stop), wide(step)), NotEqual(step, 0), kEndlessRange);
  }
  const auto wide = [](const SDVariable& x) {
    return x.dtype() == DataType::kFloat64 ? x : Cast(x, DataType::kFloat32);
  };
  const SDVariable count = Ceil((wide(stop) - wide(start)) / wide(step));
  return Check(Cast(count, DataType::kInt64), Abs(count) < kMostTerms, kEndlessRange);
}

// Each half is measured from its own end, so that both ends are exact.
const OpDescriptor& kLinspace = RegisterOp({
    .name = "linspace",
    .summary = "Evenly spaced values from start to stop, along a new first axis.",
    .operands = {2},
    .attributes = {{"count", AttributeType::kDim}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      RequireFloats(in);
      const auto rank = static_cast<int>(ElementwiseShape(op).size());
      const Dim count = CheckedSize(op.Get<Dim>("count"), "the count");
      const Dim gaps = MaxDim(count - 1, 1);
      const SDVariable i = LaidAlong(Iota(op.ir(), count), 0, rank + 1);
      return {InWideFloat(in[0], [&](const SDVariable& start) {
        const SDVariable stop = CastLike(in[1], start);
        const SDVariable step = (stop - start) / gaps;
        return Select(2 * i < gaps, start + CastLike(i, start) * step,
                      stop - CastLike(gaps - i, start) * step);
      })};
    },
});

SDVariable Float64(Graph& graph, double value) {
  return Literal(graph.ir(), NDArray::Scalar(value));
}

SDVariable FactAbout(const Input& x, const Dim& value, DataType dtype) {
  return AsOneOp(x, [&] { return ScalarOf(x.ir(), value, dtype); });
}

}  // namespace

SDVariable Arange(Graph& graph, double start, double stop, double step, DataType dtype) {
  const double terms = std::ceil((stop - start) / step);
  if (!(std::abs(terms) < kMostTerms)) {
    Fail(ErrorCode::kInvalidArgument, kEndlessRange, " This one goes from ", start, " to ", stop,
         " by ", step, ".");
  }
  if (terms > 0) {
    RequireFits(start, dtype, "the first element of the range");
    RequireFits(start + (terms - 1) * step, dtype, "the last element of the range");
  }
  const Dim count = std::max<int64_t>(static_cast<int64_t>(terms), 0);
  return AsOneOp(graph.ir(), {}, [&] {
    return Cast(
        Apply(kProgression, {Float64(graph, start), Float64(graph, step)}, {{"count", count}}),
        dtype);
  });
}

SDVariable Arange(const Input& start, const Operand& stop, const Operand& step) {
  return AsOneOp(start, [&] {
    const SDVariable limit = VariableOf(stop, start.ir(), start.dtype());
    const SDVariable stride = VariableOf(step, start.ir(), start.dtype());
    BeforeNode(kProgression, start.location(), [&] {
      for (const SDVariable& x : Variables{start, limit, stride}) {
        RequireType(x, TypeClass::kNumeric);
        RequireSameType(start, x);
        RequireShape(x, {}, "the bounds and the step");
      }
    });
    return Apply(kProgression, {start, stride},
                 {{"count", LiftedSize(TermCount(start, limit, stride))}});
  });
}

SDVariable Linspace(Graph& graph, double start, double stop, const Dim& count, DataType dtype) {
  for (const double end : {start, stop}) RequireFits(end, dtype, "an end of the range");
  return AsOneOp(graph.ir(), {}, [&] {
    return Cast(Linspace(Float64(graph, start), Float64(graph, stop), count), dtype);
  });
}

SDVariable Linspace(const Input& start, const Operand& stop, const Dim& count) {
  return AsOneOp(start, [&] {
    return Apply(kLinspace, {start, VariableOf(stop, start.ir(), start.dtype())},
                 {{"count", count}});
  });
}

SDVariable OneHot(const Input& indices, const Dim& depth, const OneHotOptions& options) {
  const int axis = BeforeNode(ops::kOneHot, indices.location(),
                              [&] { return NormalizeAxis(options.axis, indices.rank() + 1); });
  return AsOneOp(indices, [&] {
    const Dims others = Axes().For(indices.rank());
    const SDVariable hot = Transpose(OneHot(indices, depth, DataType::kBool),
                                     ReplaceAxes(others, axis, 0, {indices.rank()}));
    return Select(hot, VariableOf(options.on, indices.ir(), options.dtype), options.off);
  });
}

SDVariable FullLike(const Input& x, const Operand& value) {
  return AsOneOp(x, [&] {
    const SDVariable given = VariableOf(value, x.ir(), x.dtype());
    BeforeNode(ops::kBroadcastTo, x.location(), [&] {
      x.ir().IdOf(given);
      RequireSameType(x, given);
    });
    return BroadcastTo(given, x.shape());
  });
}

SDVariable RankOf(const Input& x) { return FactAbout(x, x.rank(), DataType::kInt64); }
SDVariable SizeOf(const Input& x) { return FactAbout(x, Product(x.shape()), DataType::kInt64); }

SDVariable SizeOf(const Input& x, int64_t axis) {
  return FactAbout(x, x.dim(AxisOf(x, axis, ops::kDimValues)), DataType::kInt64);
}

SDVariable IsNumeric(const Input& x) {
  return FactAbout(x, IsInteger(x.dtype()) || IsFloat(x.dtype()), DataType::kBool);
}

}  // namespace cotangent
