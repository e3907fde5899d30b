// Sequences and optional tensors. A sequence is its elements for as long as its length and the
// positions in it are fixed, and a `List` from then on.

#include "cotangent/ops/arrays/sequences.h"

#include <algorithm>

#include "cotangent/core/lists.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/serialization/onnx/import/converters.h"
#include "cotangent/serialization/onnx/import/lists.h"

namespace cotangent::onnx {
namespace {

// A split into more pieces gives a `List`.
constexpr int64_t kLongestFixedSequence = 1 << 16;

// The elements of input 0 if their number is fixed, and so is the position in input `i`.
const Variables* FixedElements(const Op& op, size_t i) {
  if (op.HasInput(i) && !op.folder.ArrayOf(op[i])) return nullptr;
  return std::get_if<Variables>(&op.Sequence(0));
}

// Input `i` as a position among `count` elements, up to `last`, which is also the default.
int64_t PositionIn(const Op& op, size_t i, int64_t count, int64_t last) {
  const int64_t given = op.HasInput(i) ? op.DimOf(i).value() : last;
  const int64_t position = given < 0 ? given + count : given;
  if (position >= 0 && position <= last) return position;
  Fail(ErrorCode::kOutOfRange, "a sequence of ", count, " has no position ", given, ".");
}

Dim Length(const Item& sequence) {
  const auto* elements = std::get_if<Variables>(&sequence);
  return elements ? Dim(elements->size()) : LengthOf(std::get<List>(sequence));
}

Item Insert(const Op& op) {
  const Variables* fixed = FixedElements(op, 2);
  if (!fixed) {
    return Inserted(op.Sequence(0), op[1],
                    op.HasInput(2) ? std::optional(op.DimOf(2)) : std::nullopt);
  }
  Variables items = *fixed;
  items.insert(items.begin() + PositionIn(op, 2, std::ssize(items), std::ssize(items)), op[1]);
  return items;
}

Item Erase(const Op& op) {
  const Variables* fixed = FixedElements(op, 1);
  if (!fixed) return Erased(AsList(op.ir(), op.Sequence(0)), op.HasInput(1) ? op.DimOf(1) : -1);
  Variables items = *fixed;
  items.erase(items.begin() + PositionIn(op, 1, std::ssize(items), std::ssize(items) - 1));
  return items;
}

Item Element(const Op& op) {
  const Variables* fixed = FixedElements(op, 1);
  if (!fixed) return ElementOf(op.cases, AsList(op.ir(), op.Sequence(0)), Scalar(op[1]));
  return (*fixed)[PositionIn(op, 1, std::ssize(*fixed), std::ssize(*fixed) - 1)];
}

Item Join(const Op& op) {
  const int64_t axis = op.Int("axis");
  if (const auto* fixed = std::get_if<Variables>(&op.Sequence(0))) {
    return op.Flag("new_axis") ? Stack(*fixed, axis) : Concat(*fixed, axis);
  }
  return (op.Flag("new_axis") ? Stacked : Concatenated)(op.cases, std::get<List>(op.items[0]),
                                                        axis);
}

Item Pieces(const Op& op) {
  const SDVariable x = op[0];
  const int axis = NormalizeAxis(op.Int("axis"), x.rank());
  if (op.HasInput(1) && op[1].rank() > 0) {
    if (op[1].dim(0).is_constant()) return SplitSizes(x, op.DimsOf(1), axis);
    return Cut(x, As(op[1], DataType::kInt64), axis);
  }
  const Dim& size = x.dim(axis);
  const Dim piece = op.HasInput(1) ? op.DimOf(1) : 1;
  const Dim count = (size + piece - 1) / piece;
  // PyTorch writes `unbind` with a length of 1, and ONNX Runtime heeds keepdims then too.
  const bool drops_axis = piece == 1 && !op.Flag("keepdims");
  if (count.is_constant() && count.value() <= kLongestFixedSequence) {
    if (count.value() <= 0) return Variables();
    if (drops_axis) return Unstack(x, axis);
    Dims sizes(count.value(), piece);
    sizes.back() = size - (piece * (count - 1));
    return SplitSizes(x, sizes, axis);
  }
  if (piece != 1) {
    return Cut(x, Minimum(size - (Arange(op.ir(), count, DataType::kInt64) * piece), piece), axis);
  }
  const SDVariable stacked = MovedAxis(drops_axis ? x : ExpandDims(x, {axis + 1}), axis, 0);
  return List{stacked, {}, {stacked.rank() - 1}};
}

// The body gets one element of each sequence, and each tensor whole. This appends its results.
Items MapOne(const Op& op, const SDVariable& position, const Items& so_far) {
  const auto with = [&](Items inputs) {
    return Op{op.graph, op.folder, op.cases, op.version, std::move(inputs)};
  };
  Items arguments = op.items;
  for (Item& item : arguments) {
    if (!std::holds_alternative<SDVariable>(item)) item = Element(with({item, position}));
  }
  Items results = op.Get<Body>("body").build(arguments);
  for (size_t i = 0; i < results.size(); ++i) {
    const auto append = [&](const Items& pair) { return Items{Insert(with(pair))}; };
    results[i] = op.cases.Convert({so_far[i], results[i]}, append).front();
  }
  return results;
}

Items Mapped(const Op& op) {
  const Dim length = Length(op.Sequence(0));
  Dims agree;
  for (const Item& item : op.items) {
    if (!std::holds_alternative<SDVariable>(item)) agree.push_back(IsEqual(Length(item), length));
  }
  const std::string unequal = "its sequences differ in length.";
  if (std::ranges::count(agree, Dim(0)) > 0) Fail(ErrorCode::kShapeMismatch, unequal);
  Items results(op.Get<Body>("body").result_shapes.size(), Variables());
  if (AllConstant(agree) && std::holds_alternative<Variables>(op.items[0])) {
    for (int64_t i = 0; i < length.value(); ++i) {
      results = MapOne(op, Literal(op.ir(), NDArray::Scalar(i)), results);
    }
    return results;
  }
  SDVariable steps = ScalarOf(op.ir(), length, DataType::kInt64);
  if (!AllConstant(agree))
    steps = Check(steps, DimValues(op.ir(), agree, DataType::kBool), unequal);
  const auto step = [&](const Items& all) {
    return Joined({all[1]}, MapOne(op, std::get<SDVariable>(all[0]), Part(all, 2)));
  };
  Op loop{op.graph, op.folder, op.cases, op.version, Joined({steps, SDVariable()}, results)};
  loop.settings.emplace("body", Body{step});
  return Looped(loop);
}

}  // namespace

Converters SequenceConverters() {
  return {
      {"SequenceEmpty", [](const Op&) { return Item(Variables()); }},
      {"SequenceConstruct", [](const Op& op) { return Item(op.Inputs()); }},
      {"SequenceInsert", Insert},
      {"SequenceErase", Erase},
      {"SequenceAt", Element},
      {"SequenceMap", Mapped},
      {"SequenceLength",
       [](const Op& op) { return ScalarOf(op.ir(), Length(op.Sequence(0)), DataType::kInt64); }},
      {"SplitToSequence", Pieces},
      {"ConcatFromSequence", Join},
      {"OptionalGetElement", [](const Op& op) { return op.items.front(); }},
      {"OptionalHasElement",
       [](const Op& op) { return Literal(op.ir(), NDArray::Scalar(op.HasInput(0))); }},
  };
}

}  // namespace cotangent::onnx
