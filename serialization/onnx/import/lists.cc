#include "cotangent/serialization/onnx/import/lists.h"

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/reductions/cumulative.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/converters.h"

namespace cotangent::onnx {
namespace {

constexpr DataType kIndex = DataType::kInt64;

int HighestRank(const List& list) { return *list.ranks.rbegin(); }

// The elements of an integer scalar or vector, which are known not to be negative.
Dims AsSizes(const SDVariable& integers) {
  if (Product(integers.shape()) == 0) return {};
  Dims sizes = AsDims(integers);
  for (Dim& size : sizes) size = MaxDim(size, 0);
  return sizes;
}

// How many numbers each element has.
SDVariable Counts(const List& list) {
  return Prod(Slice(list.shapes, 1, {0, HighestRank(list)}), 1);
}

// The elements from `first` up to `last`, or to the end.
Variables Between(const List& list, const Dim& first, const std::optional<Dim>& last) {
  if (!list.shapes.valid()) return {Slice(list.data, 0, {first, last})};
  const auto offset = [&](const Dim& position) {
    return position == 0 ? position : AsSizes(Sum(Slice(Counts(list), 0, {0, position}))).front();
  };
  return {Slice(list.data, 0, {offset(first), last ? std::optional(offset(*last)) : std::nullopt}),
          Slice(list.shapes, 0, {first, last})};
}

// Joins the packed forms of several lists.
List Chained(const std::vector<Variables>& pieces, const std::set<int>& ranks) {
  const auto joined = [&](size_t part) {
    Variables same;
    for (const Variables& piece : pieces) same.push_back(piece[part]);
    return Concat(same, 0);
  };
  return {joined(0), pieces.front().size() > 1 ? joined(1) : SDVariable(), ranks};
}

// `list`, after a check that a position which counts from the start is below `end`.
List Reaching(List list, const Dim& position, const Dim& end) {
  const Dim fits = (1 - IsNegative(position)) * IsNegative(position - end);
  const SDVariable condition = DimValues(list.data.ir(), {fits}, DataType::kBool);
  for (SDVariable* part : {&list.data, &list.shapes}) {
    if (part->valid()) *part = Check(*part, condition, "the sequence has no such position.");
  }
  return list;
}

// Calls `build` with the shape that a row of `List::shapes` stands for, in each of its ranks.
Item ByShape(Cases& cases, const List& list, const SDVariable& row,
             const std::function<Item(const Dims&)>& build) {
  const int highest = HighestRank(list);
  const Dims padded = AsSizes(Slice(row, 0, {0, highest}));
  return cases.ByRank(At(row, highest), list.ranks,
                      [&](int rank) { return build(Part(padded, highest - rank)); });
}

// `list.data`, after a check that the elements have the shape of the first, except in one column.
SDVariable AlikeData(const List& list, std::optional<int> free_column) {
  SDVariable same = Equal(list.shapes, At(list.shapes, 0));
  if (free_column) {
    same = Or(same, Equal(Arange(same.ir(), same.dim(1), kIndex), *free_column));
  }
  return Check(list.data, same, "the shapes of the sequence's elements do not fit together.");
}

// Some arrays of the shapes [outer, lengths[i], inner] lie one after another, and are seen as rows
// of `inner` numbers. These are the positions of those rows in their concatenation along axis 1,
// which has the size `total`.
SDVariable RowsInJoinedOrder(const SDVariable& lengths, const Dim& outer, const Dim& total) {
  Ir& ir = lengths.ir();
  const SDVariable ends = CumSum(lengths, 0);
  const SDVariable owners =
      CumSum(Slice(ScatterAdd(OnesLike(ends), ends, total + 1), 0, {0, total}), 0);
  const SDVariable first_rows =
      (Gather(ends - lengths, owners) * (outer - 1)) + Arange(ir, total, kIndex);
  const SDVariable strides = ExpandDims(Arange(ir, outer, kIndex), {1}) * Gather(lengths, owners);
  return Reshape(first_rows + strides, {outer * total});
}

SDVariable AsRows(const SDVariable& x, const Dims& shape, int axis) {
  return Reshape(x, {Product(Part(shape, 0, axis + 1)), Product(Part(shape, axis + 1))});
}

}  // namespace

List AsList(Ir& ir, const Item& sequence) {
  Form form = FormOf(sequence);
  if (form.ranks.empty()) Fail(ErrorCode::kOutOfRange, "the sequence is empty.");
  form.layout.reset();
  return std::get<List>(UnpackSequence(Pack(ir, sequence, form), form));
}

Dim LengthOf(const List& list) { return (list.shapes.valid() ? list.shapes : list.data).dim(0); }

List Inserted(const Item& sequence, const SDVariable& x, const std::optional<Dim>& position) {
  Ir& ir = x.ir();
  Form form = Common(ir, FormOf(sequence), FormOf(Variables{x}), ir.value_count());
  form.layout.reset();
  const Variables old = Pack(ir, sequence, form);
  const Variables added = Pack(ir, Variables{x}, form);
  if (!position) return Chained({old, added}, form.ranks);
  List list = std::get<List>(UnpackSequence(old, form));
  const Dim at = FromStart(*position, LengthOf(list));
  list = Reaching(list, at, LengthOf(list) + 1);
  return Chained({Between(list, 0, at), added, Between(list, at, std::nullopt)}, form.ranks);
}

List Erased(const List& list, const Dim& position) {
  const Dim at = FromStart(position, LengthOf(list));
  const List checked = Reaching(list, at, LengthOf(list));
  return Chained({Between(checked, 0, at), Between(checked, at + 1, std::nullopt)}, list.ranks);
}

Item ElementOf(Cases& cases, const List& list, const SDVariable& position) {
  if (!list.shapes.valid()) return Gather(list.data, position);
  // A gather, unlike a slice, needs no plan of its own for each start.
  const SDVariable start = Gather(CumSum(Counts(list), 0, {.exclusive = true}), position);
  return ByShape(cases, list, Gather(list.shapes, position), [&](const Dims& shape) {
    return Reshape(Gather(list.data, start + Arange(start.ir(), Product(shape), kIndex)), shape);
  });
}

Item Stacked(Cases& cases, const List& list, int64_t axis) {
  if (!list.shapes.valid()) return MovedAxis(list.data, 0, axis);
  return ByShape(cases, list, At(list.shapes, 0), [&](const Dims& shape) {
    const SDVariable data = AlikeData(list, std::nullopt);
    return MovedAxis(Reshape(data, Joined({LengthOf(list)}, shape)), 0, axis);
  });
}

Item Concatenated(Cases& cases, const List& list, int64_t axis) {
  if (!list.shapes.valid()) {
    Dims shape = Sizes(list.data, 1);
    const int along = NormalizeAxis(axis, list.data.rank() - 1);
    shape[along] = shape[along] * LengthOf(list);
    return Reshape(MovedAxis(list.data, 0, along), shape);
  }
  return ByShape(cases, list, At(list.shapes, 0), [&](Dims shape) {
    const int rank = static_cast<int>(shape.size());
    const int along = NormalizeAxis(axis, rank);
    const int column = HighestRank(list) - rank + along;
    const SDVariable lengths = At(list.shapes, column, 1);
    shape[along] = AsSizes(Sum(lengths)).front();
    const SDVariable data = AlikeData(list, column);
    if (along == 0) return Reshape(data, shape);
    const SDVariable order =
        RowsInJoinedOrder(lengths, Product(Part(shape, 0, along)), shape[along]);
    return Reshape(Gather(AsRows(data, shape, along), order), shape);
  });
}

List Cut(const SDVariable& x, const SDVariable& lengths, int64_t axis) {
  Ir& ir = x.ir();
  const int along = NormalizeAxis(axis, x.rank());
  const SDVariable checked = Check(lengths, And(Equal(Sum(lengths), x.dim(along)), lengths >= 0),
                                   "the lengths of the parts do not make up the axis.");
  const SDVariable shapes =
      Select(Equal(Arange(ir, x.rank() + 1, kIndex), along), ExpandDims(checked, {1}),
             DimValues(ir, Joined(x.shape(), {x.rank()}), kIndex));
  SDVariable data = x;
  if (along > 0) {
    const SDVariable order = RowsInJoinedOrder(checked, Product(Sizes(x, 0, along)), x.dim(along));
    const SDVariable inverse = ScatterAdd(Arange(ir, order.dim(0), kIndex), order, order.dim(0));
    data = Gather(AsRows(x, x.shape(), along), inverse);
  }
  return {Reshape(data, {Product(x.shape())}), shapes, {x.rank()}};
}

}  // namespace cotangent::onnx
