// Ops on tensor arrays. After `ThreadTensorArrays`, the first input of each is the contents, and
// one that writes gives the new contents.

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/tensor_array.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/samediff/converters/converter.h"
#include "cotangent/serialization/samediff/tensor_arrays.h"

namespace cotangent::samediff {
namespace {

// As indices, -1 stands for all.
bool TakesAll(const OpCall& op) { return op.Known(1) == Dims{-1}; }

SDVariable Index(const OpCall& op) {
  return op.input(1).rank() == 0 ? op.whole(1) : Reshape(op.whole(1), {});
}

// The contents, with room for at least `size` elements like those that `stacked` holds.
TensorArray WithRoom(const OpCall& op, const TensorType& stacked, const Dim& size) {
  const SDVariable contents = WrittenLike(op.input(), stacked);
  Dims after(contents.rank());
  if (!after.empty()) after[0] = MaxDim(size - contents.dim(0), 0);
  const Dims none(contents.rank());
  return TensorArray(after == none ? contents : Pad(contents, none, after));
}

// A loop's state cannot grow, so inside a region only a known index makes room.
SDVariable Write(const OpCall& op) {
  const SDVariable value = op.input(2);
  const bool may_grow = op.Known(1) || op.graph().ir().current_region() == kRootRegion;
  TensorType stacked = value.type();
  stacked.shape.insert(stacked.shape.begin(), 1);
  return WithRoom(op, stacked, may_grow ? op.AsDim(1) + 1 : 0).Write(Index(op), value).Stack();
}

SDVariable WriteEach(const OpCall& op) {
  SDVariable values = op.input(2);
  if (TakesAll(op)) return values;
  Dim size = values.dim(0);
  for (const Dim& index : op.Known(1).value_or(Dims())) size = MaxDim(size, index + 1);
  return WithRoom(op, values.type(), size).Scatter(op.whole(1), values).Stack();
}

SDVariable SplitIntoElements(const OpCall& op) {
  const SDVariable lengths = op.whole(2);
  Dims shape = op.input(1).shape();
  const Dim length = op.input(1).dim(0) / lengths.dim(0);
  shape[0] = length;
  shape.insert(shape.begin(), lengths.dim(0));
  return Reshape(Check(op.input(1), Equal(lengths, length),
                       "the elements of a tensor array must have one shape."),
                 shape);
}

// The second output has the length of each element.
Variables JoinElements(const OpCall& op) {
  const SDVariable contents = op.input();
  const SDVariable length = DimValues(contents.ir(), {contents.dim(1)}, DataType::kInt64);
  return {TensorArray(contents).Concat(), BroadcastTo(length, {contents.dim(0)})};
}

}  // namespace

Converters ListConverters() {
  return {
      {"create_list tensorarrayv3",
       [](const OpCall& op) {
         return Variables(2, Unwritten(op.graph(), op.has_input(0) ? op.AsDim(0) : 0));
       }},
      {"write_list tensorarraywritev3", Write},
      {"scatter_list tensorarrayscatterv3", WriteEach},
      {"split_list tensorarraysplitv3", SplitIntoElements},
      {"read_list tensorarrayreadv3",
       [](const OpCall& op) { return TensorArray(op.input()).Read(Index(op)); }},
      {"gather_list tensorarraygatherv3",
       [](const OpCall& op) {
         return TakesAll(op) ? op.input() : TensorArray(op.input()).Gather(op.whole(1));
       }},
      {"stack_list tensorarrayconcatv3", JoinElements},
      {"size_list tensorarraysizev3",
       [](const OpCall& op) {
         return Reshape(DimValues(op.graph().ir(), {op.input().dim(0)}, DataType::kInt64), {});
       }},
  };
}

}  // namespace cotangent::samediff
