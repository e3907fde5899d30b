#include "cotangent/training/tuning/surgery.h"

#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/serialization/onnx/input_order.h"
#include "cotangent/training/tuning/feedable_shape.h"
#include "cotangent/training/tuning/splicer.h"

namespace cotangent {
namespace {

// The sizes that the computed input must have. A symbol that no other input has is free to change.
Dims RequiredSizes(const Graph& model, const SDVariable& input, const SDVariable& computed) {
  SymbolSet shared;
  for (const SDVariable& other : model.Variables(VariableKind::kPlaceholder)) {
    if (other.id() != input.id()) CollectSymbols(other.shape(), shared);
  }
  Binding free;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const auto symbol = SymbolName(input.dim(axis));
    if (symbol && !shared.contains(*symbol)) free.emplace(*symbol, computed.dim(axis));
  }
  return Substitute(input.shape(), free);
}

}  // namespace

Graph WithPreprocessing(const Graph& graph, std::string_view input,
                        const std::function<SDVariable(Graph&)>& build) {
  const SDVariable original = graph.Get(input);
  if (original.kind() != VariableKind::kPlaceholder) {
    Fail(ErrorCode::kInvalidArgument, "preprocessing goes before a placeholder, and the kind of ",
         Quoted(input), " is ", NameOf(original.kind()), ".");
  }
  Splicer splicer(graph);
  Graph& draft = splicer.draft();
  Ir& ir = draft.ir();
  const size_t first_new = ir.sources().size();
  splicer.Replace(draft.Get(input), [&] {
    const SDVariable computed = build(draft);
    if (computed.dtype() != original.dtype() || !MayBeEqual(computed.shape(), original.shape())) {
      Fail(computed.dtype() != original.dtype() ? ErrorCode::kTypeMismatch
                                                : ErrorCode::kShapeMismatch,
           "the preprocessing gives ", computed.type(), ", but the model's ", original, ".");
    }
    return EnsureShape(computed, RequiredSizes(graph, original, computed));
  });
  if (const std::optional<int64_t> position =
          onnx::InputPosition(graph.ir().value(original.id()))) {
    for (const ValueId id : std::span(ir.sources()).subspan(first_new)) {
      if (!ir.value(id).array) ir.annotations(id)[onnx::kInputPosition] = *position;
    }
  }
  return std::move(splicer).Finish();
}

Graph CutAt(const Graph& graph, std::string_view value) {
  Splicer splicer(graph);
  Graph& draft = splicer.draft();
  const SDVariable old = draft.Get(value);
  if (old.kind() != VariableKind::kComputed) {
    Fail(ErrorCode::kInvalidArgument,
         "a model is cut at a value that it computes, and the kind of ", Quoted(value), " is ",
         NameOf(old.kind()), ".");
  }
  splicer.Replace(
      old, [&] { return draft.Placeholder(value, old.dtype(), FeedableShape(old.shape())); });
  Graph rest = std::move(splicer).Finish();
  // If it was asked for by a path, its name in the file becomes the second name.
  const std::string& name = graph.Get(value).name();
  if (name != value) rest.ir().record().paths.Add({name, rest.Get(value).id(), PathRole::kValue});
  return rest;
}

}  // namespace cotangent
