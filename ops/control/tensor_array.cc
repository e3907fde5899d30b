#include "cotangent/ops/control/tensor_array.h"

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/scattering.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

void RequireIndex(const SDVariable& index) {
  RequireType(index, TypeClass::kInteger);
  RequireShape(index, {}, "the index");
}

const OpDescriptor& kInsert = RegisterOp({
    .name = "insert",
    .summary = "x, with one more sub-array before the given position of its first axis.",
    .operands = {3},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      const SDVariable& x = in[0];
      RequireRank(x, 1, Arity::kAny, "[elements, ...]");
      RequireIndex(in[1]);
      RequireSameType(x, in[2]);
      RequireShape(in[2], Part(x.shape(), 1), "like the other elements, the value");
      const Dim& size = x.dim(0);
      const SDVariable index = Cast(in[1], DataType::kInt64);
      const SDVariable from_end = Cast(in[1] < 0, DataType::kInt64);
      SDVariable place = index + from_end * size;
      place = Check(place, And(place >= 0, place <= size),
                    Text("the index is outside [-", size, ", ", size, "]."));
      const SDVariable i = Iota(op.ir(), size + 1);
      const SDVariable source = Select(i < place, i, Select(i > place, i - 1, size));
      return {Gather(Concat({x, ExpandDims(in[2], {0})}, 0), source)};
    },
});

const OpDescriptor& kRemove = RegisterOp({
    .name = "remove",
    .summary = "x, without the sub-array at the given position of its first axis.",
    .operands = {2},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      RequireRank(in[0], 1, Arity::kAny, "[elements, ...]");
      RequireIndex(in[1]);
      const Dim size = in[0].dim(0);
      if (size == 0) Fail(ErrorCode::kOutOfRange, "there is nothing to remove: ", in[0], ".");
      const SDVariable i = Iota(op.ir(), size - 1);
      return {Gather(in[0], Select(i < AbsolutePositions(in[1], size), i, i + 1))};
    },
});

// Calls `build` on an index as a variable of the graph of `stacked`.
template <typename Build>
SDVariable WithIndex(const SDVariable& stacked, const Operand& index, const Build& build) {
  return AsOneOp(stacked.ir(), index.location(), [&] {
    const SDVariable at = VariableOf(index, stacked.ir(), DataType::kInt64);
    if (at.rank() > 0) {
      Fail(ErrorCode::kShapeMismatch, LocationPrefix(index.location()),
           "the index of a TensorArray must be a scalar, but ", at,
           ".\nFor several elements, use Gather or Scatter.");
    }
    return build(at);
  });
}

}  // namespace

TensorArray::TensorArray(const Input& stacked) : stacked_(stacked) {
  if (stacked.rank() == 0) {
    Fail(ErrorCode::kShapeMismatch, LocationPrefix(stacked.location()),
         "a TensorArray needs the axes [elements, ...], but ", stacked, ".");
  }
}

TensorArray TensorArray::Zeros(Graph& graph, const Dim& size, const TensorType& element) {
  return TensorArray(Full(graph, Joined({size}, element.shape), 0, element.dtype));
}

TensorType TensorArray::element_type() const {
  return {stacked_.dtype(), Part(stacked_.shape(), 1)};
}

SDVariable TensorArray::Read(const Operand& index) const {
  return WithIndex(stacked_, index, [&](const SDVariable& at) { return Gather(at); });
}

TensorArray TensorArray::Write(const Operand& index, const Input& value) const {
  return TensorArray(WithIndex(stacked_, index, [&](const SDVariable& at) {
    return cotangent::Scatter(stacked_, at, value);
  }));
}

SDVariable TensorArray::Gather(const Input& indices) const {
  return cotangent::Gather({stacked_, indices.location()}, indices);
}

TensorArray TensorArray::Scatter(const Input& indices, const Input& values) const {
  return TensorArray(cotangent::Scatter({stacked_, indices.location()}, indices, values));
}

TensorArray TensorArray::Insert(const Operand& index, const Input& value) const {
  return TensorArray(WithIndex(stacked_, index, [&](const SDVariable& at) {
    return Apply(kInsert, {stacked_, at, value});
  }));
}

TensorArray TensorArray::Remove(const Operand& index) const {
  return TensorArray(WithIndex(
      stacked_, index, [&](const SDVariable& at) { return Apply(kRemove, {stacked_, at}); }));
}

SDVariable TensorArray::Concat(std::source_location location) const {
  if (stacked_.rank() == 1) {
    Fail(ErrorCode::kShapeMismatch, LocationPrefix(location),
         "the elements of this TensorArray are scalars, with no axis to join along.\nUse Stack.");
  }
  return AsOneOp(stacked_.ir(), location, [&] { return MergeAxes(stacked_, 0, 2); });
}

}  // namespace cotangent
