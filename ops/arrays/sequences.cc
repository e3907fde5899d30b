#include "cotangent/ops/arrays/sequences.h"

#include <array>
#include <string_view>
#include <utility>

#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/choices.h"

namespace cotangent {
namespace {

const OpDescriptor& kReverse = RegisterOp({
    .name = "reverse",
    .summary = "x with some axes in the opposite order.",
    .attributes = {{"axes", AttributeType::kDims}},
    .decompose = [](const NodeView& op, const Variables& x) -> Variables {
      const Dims marks = MarkAxes(op.Get<Dims>("axes"), x[0].rank());
      Dims starts;
      Dims steps;
      for (int axis = 0; axis < x[0].rank(); ++axis) {
        starts.push_back(Choose(marks[axis], MaxDim(x[0].dim(axis) - 1, 0), 0));
        steps.push_back(Choose(marks[axis], -1, 1));
      }
      return {Apply(ops::kSlice, {x[0]},
                    {{"starts", starts}, {"steps", steps}, {"shape", x[0].shape()}})};
    },
});

Variables ReversePrefixes(const NodeView& op, const Variables& in) {
  const SDVariable& x = in[0];
  RequireRank(x, 2, Arity::kAny, "[batch, steps, ...]");
  const int batch_axis = NormalizeAxis(op.Get<int64_t>("batch_axis"), x.rank());
  const int sequence_axis = NormalizeAxis(op.Get<int64_t>("sequence_axis"), x.rank());
  if (batch_axis == sequence_axis) {
    Fail(ErrorCode::kInvalidArgument, "the batch and the sequence cannot both be axis ", batch_axis,
         ".");
  }
  const Dim& batch = x.dim(batch_axis);
  const Dim& steps = x.dim(sequence_axis);
  RequireType(in[1], TypeClass::kInteger);
  RequireShape(in[1], {batch}, "with one for each sequence, the lengths");
  SDVariable lengths = Reshape(Cast(in[1], DataType::kInt64), {batch, 1});
  lengths = Check(lengths, And(lengths >= 0, lengths <= steps),
                  Text("a sequence's length is outside [0, ", steps, "]."));

  const SDVariable step = Iota(op.ir(), steps);
  const SDVariable source = Select(step < lengths, lengths - 1 - step, step) +
                            LaidAlong(Iota(op.ir(), batch) * steps, 0, 2);
  // With the two axes in front, whole sub-arrays move.
  const int displaced = sequence_axis == 0 ? batch_axis : sequence_axis;
  const SDVariable rows = MergeAxes(SwapAxes(SwapAxes(x, 0, batch_axis), 1, displaced), 0, 2);
  return {SwapAxes(SwapAxes(Gather(rows, source), 1, displaced), 0, batch_axis)};
}

const OpDescriptor& kReverseSequence = RegisterOp({
    .name = "reverse_sequence",
    .summary = "x with the first steps of each sequence reversed, up to its length.",
    .operands = {2},
    .attributes = {{"batch_axis", AttributeType::kInt}, {"sequence_axis", AttributeType::kInt}},
    .decompose = ReversePrefixes,
});

const OpDescriptor& kSequenceMask = RegisterOp({
    .name = "sequence_mask",
    .summary = "Rows with 1 at the steps before each length, and 0 from there on.",
    .attributes = {{"steps", AttributeType::kDim}, {"dtype", AttributeType::kDataType}},
    .decompose = [](const NodeView& op, const Variables& lengths) -> Variables {
      RequireType(lengths[0], TypeClass::kInteger);
      const SDVariable step = Iota(op.ir(), CheckedSize(op.Get<Dim>("steps"), "the steps"));
      const SDVariable column = ExpandDims(Cast(lengths[0], DataType::kInt64), {-1});
      return {Cast(step < column, op.Get<DataType>("dtype"))};
    },
    .differentiable = false,
});

const OpDescriptor& kUnstack = RegisterOp({
    .name = "unstack",
    .summary = "The sub-arrays at each position of an axis.",
    .attributes = {{"axis", AttributeType::kInt}, {"count", AttributeType::kInt}},
    .decompose =
        [](const NodeView& op, const Variables& x) {
          constexpr int64_t kMostParts = 1 << 16;
          const int64_t axis = op.Get<int64_t>("axis");
          const int64_t count = op.Get<int64_t>("count");
          RequireAtLeast({count}, 1, "the number of parts");
          if (count > kMostParts) {
            Fail(ErrorCode::kLimitExceeded, "it makes up to ", kMostParts, " parts, not ", count,
                 ".\nTo go through a long axis, use Scan.");
          }
          Variables parts = SplitSizes(x[0], Dims(count, 1), axis);
          for (SDVariable& part : parts) part = Squeeze(part, {axis});
          return parts;
        },
});

constexpr auto kOrders = std::to_array<std::string_view>({"c", "f"});

const OpDescriptor& kRavel = RegisterOp({
    .name = "ravel",
    .summary = "One vector of the elements of several arrays.",
    .operands = {1, Arity::kAny},
    .attributes = {{"order", AttributeType::kString}},
    .decompose = [](const NodeView& op, const Variables& parts) -> Variables {
      const bool by_columns = ChoiceOf<Order>(op, "order", kOrders) == Order::kF;
      Variables vectors;
      for (const SDVariable& part : parts) {
        RequireSameType(parts[0], part);
        vectors.push_back(MergeAxes(by_columns ? Transpose(part) : part, 0, part.rank()));
      }
      return {Concat(vectors, 0)};
    },
});

}  // namespace

SDVariable Reverse(const Input& x, Dims axes) {
  return Apply(kReverse, {x}, {{"axes", std::move(axes)}});
}

SDVariable ReverseSequence(const Input& x, const Input& lengths, ReverseSequenceOptions options) {
  return Apply(kReverseSequence, {x, lengths},
               {{"batch_axis", options.batch_axis}, {"sequence_axis", options.sequence_axis}});
}

SDVariable SequenceMask(const Input& lengths, const std::optional<Dim>& steps, DataType dtype) {
  return AsOneOp(lengths, [&] {
    const Dim width = steps ? *steps : MaxDim(SizeToHold(lengths) - 1, 0);
    return Apply(kSequenceMask, {lengths}, {{"steps", width}, {"dtype", dtype}});
  });
}

Variables Unstack(const Input& x, int64_t axis, std::optional<int64_t> count) {
  const Dim& size = x.dim(AxisOf(x, axis, kUnstack));
  BeforeNode(kUnstack, x.location(), [&] {
    if (count || size.is_constant()) return;
    Fail(ErrorCode::kShapeMismatch, "the size of axis ", axis, " is not fixed: ", x,
         ".\nGive the number of parts, or use Scan.");
  });
  const int64_t parts = count ? *count : size.value();
  if (parts == 0 && size == 0) return {};
  return ApplyAll(kUnstack, {&x, 1}, {{"axis", axis}, {"count", parts}});
}

SDVariable Ravel(const Variables& parts, Order order, std::source_location location) {
  return ApplyAll(kRavel, AsInputs(parts, location), {{"order", ChoiceName(kOrders, order)}})
      .front();
}

}  // namespace cotangent
