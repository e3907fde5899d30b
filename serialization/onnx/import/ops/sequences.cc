// Sequences of a fixed length, which exist only while the model is imported, and optional tensors.

#include "cotangent/ops/arrays/sequences.h"

#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/serialization/onnx/import/converters.h"

namespace cotangent::onnx {
namespace {

constexpr int64_t kLongestSequence = 1 << 16;

int64_t Fixed(const Dim& value, std::string_view what) {
  if (value.is_constant() && value.value() <= kLongestSequence) return value.value();
  Fail(ErrorCode::kUnsupported, what, " must be a constant up to ", kLongestSequence, ", but is ",
       value, ".");
}

// Input `i` as a position up to `last`, which is also the default.
int64_t PositionIn(const Op& op, size_t i, int64_t last) {
  const int64_t given = op.HasInput(i) ? Fixed(op.DimOf(i), "the position") : last;
  const int64_t position = given < 0 ? given + std::ssize(op.Sequence(0)) : given;
  if (position >= 0 && position <= last) return position;
  Fail(ErrorCode::kOutOfRange, "a sequence of ", op.Sequence(0).size(), " has no position ", given,
       ".");
}

Item Inserted(const Op& op) {
  Variables items = op.Sequence(0);
  items.insert(items.begin() + PositionIn(op, 2, std::ssize(items)), op[1]);
  return items;
}

Item Erased(const Op& op) {
  Variables items = op.Sequence(0);
  items.erase(items.begin() + PositionIn(op, 1, std::ssize(items) - 1));
  return items;
}

SDVariable Element(const Op& op) {
  const Variables& items = op.Sequence(0);
  if (!op.folder.ArrayOf(op[1])) return Gather(Stack(items), op[1]);
  return items[PositionIn(op, 1, std::ssize(items) - 1)];
}

Item Pieces(const Op& op) {
  const int64_t axis = op.Int("axis");
  if (op.HasInput(1) && op[1].rank() > 0) return SplitSizes(op[0], op.DimsOf(1), axis);
  const Dim size = op[0].dim(axis);
  const Dim piece = op.HasInput(1) ? op.DimOf(1) : 1;
  const int64_t count = Fixed((size + piece - 1) / piece, "the number of pieces");
  if (count <= 0) return Variables();
  if (!op.HasInput(1) && !op.Flag("keepdims")) return Unstack(op[0], axis);
  Dims sizes(count, piece);
  sizes.back() = size - (piece * (count - 1));
  return SplitSizes(op[0], sizes, axis);
}

// The body gets one element of each sequence, and each tensor whole.
std::vector<Item> Mapped(const Op& op) {
  const Body& body = op.Get<Body>("body");
  std::vector<Item> sequences(body.result_shapes.size(), Variables());
  for (size_t position = 0; position < op.Sequence(0).size(); ++position) {
    Variables arguments;
    for (size_t i = 0; i < op.items.size(); ++i) {
      const auto* sequence = std::get_if<Variables>(&op.items[i]);
      if (sequence && sequence->size() != op.Sequence(0).size()) {
        Fail(ErrorCode::kShapeMismatch, "its sequences differ in length.");
      }
      arguments.push_back(sequence ? (*sequence)[position] : op[i]);
    }
    const Variables results = body.build(arguments);
    for (size_t i = 0; i < results.size(); ++i)
      std::get<Variables>(sequences[i]).push_back(results[i]);
  }
  return sequences;
}

}  // namespace

Converters SequenceConverters() {
  return {
      {"SequenceEmpty", [](const Op&) { return Item(Variables()); }},
      {"SequenceConstruct", [](const Op& op) { return Item(op.Inputs()); }},
      {"SequenceInsert", Inserted},
      {"SequenceErase", Erased},
      {"SequenceAt", Element},
      {"SequenceMap", Mapped},
      {"SequenceLength",
       [](const Op& op) { return ScalarOf(op.ir(), op.Sequence(0).size(), DataType::kInt64); }},
      {"SplitToSequence", Pieces},
      {"ConcatFromSequence",
       [](const Op& op) {
         const Variables& items = op.Sequence(0);
         return op.Flag("new_axis") ? Stack(items, op.Int("axis")) : Concat(items, op.Int("axis"));
       }},
      {"OptionalGetElement", [](const Op& op) { return op.items.front(); }},
      {"OptionalHasElement",
       [](const Op& op) { return Literal(op.ir(), NDArray::Scalar(op.HasInput(0))); }},
  };
}

}  // namespace cotangent::onnx
