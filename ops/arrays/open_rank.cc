#include "cotangent/ops/arrays/open_rank.h"

#include <algorithm>

#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

// The annotation of a padded placeholder. It holds the symbol of the true rank, which leads to the
// placeholder for the shape under any name.
constexpr const char* kRankSymbol = "input/rank";

const OpDescriptor& kWithRank = RegisterOp({
    .name = "with_rank",
    .summary = "x, of which a session returns only the last `rank` axes.",
    .operands = {2},
    .decompose = [](const NodeView&, const Variables& x) -> Variables {
      if (x[1].type() != TensorType{DataType::kInt64, {}}) {
        Fail(ErrorCode::kTypeMismatch, "the rank must be an int64 scalar, but ", x[1], ".");
      }
      return {Identity(x[0])};
    },
});

}  // namespace

UnrankedInput AddUnrankedInput(Graph& graph, const std::string& name, DataType dtype) {
  const SDVariable padded = graph.Placeholder(name, dtype, Dims(kMostOpenRank, -1));
  const SDVariable shape =
      graph.Placeholder(graph.ir().names().Fresh(name + "/shape"), DataType::kInt64, {-1});
  graph.ir().annotations(padded.id())[kRankSymbol] = std::string(*SymbolName(shape.dim(0)));
  return {padded, shape};
}

std::vector<UnrankedInput> UnrankedInputs(const Ir& ir) {
  std::vector<UnrankedInput> inputs;
  for (const ValueId id : ir.sources()) {
    const Value& source = ir.value(id);
    if (source.type.rank() != kMostOpenRank) continue;
    const std::optional<std::string> name = source.Annotation<std::string>(kRankSymbol);
    const SymbolSource* symbol = name ? ir.FindSymbol(*name) : nullptr;
    if (symbol && ir.value(symbol->value).kind == VariableKind::kPlaceholder) {
      inputs.push_back({ir.Handle(id), ir.Handle(symbol->value)});
    }
  }
  return inputs;
}

SDVariable WithRank(const Input& padded, const Input& rank) {
  return Apply(kWithRank, {padded, rank});
}

std::optional<SDVariable> MarkedRank(const SDVariable& x) {
  return x.op() == kWithRank.name ? std::optional(x.inputs()[1]) : std::nullopt;
}

const UnrankedInput* InputShapedLike(const std::vector<UnrankedInput>& inputs,
                                     const SDVariable& x) {
  const auto found = std::ranges::find_if(
      inputs, [&](const UnrankedInput& input) { return input.padded.shape() == x.shape(); });
  return found == inputs.end() ? nullptr : &*found;
}

}  // namespace cotangent
