#include "cotangent/serialization/onnx/import/open_values.h"

#include "cotangent/ops/arrays/open_rank.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/serialization/onnx/import/converters.h"

namespace cotangent::onnx {
namespace {

std::set<int> AllRanks() {
  std::set<int> ranks;
  for (int rank = 0; rank <= kMostOpenRank; ++rank) ranks.insert(rank);
  return ranks;
}

std::optional<size_t> PositionOfList(std::string_view op) {
  if (op == "ConstantOfShape") return 0;
  const bool is_second = op == "Reshape" || op == "Expand" || op == "Tile" || op == "Squeeze" ||
                         op == "Unsqueeze" || op.starts_with("Reduce");
  return is_second ? std::optional<size_t>(1) : std::nullopt;
}

}  // namespace

Item UnrankedItem(Graph& graph, Cases& cases, const std::string& name, DataType dtype) {
  const UnrankedInput input = AddUnrankedInput(graph, name, dtype);
  const SDVariable rank = ScalarOf(graph.ir(), input.shape.dim(0), DataType::kInt64);
  return cases.Unpack({input.padded, rank}, Form{.ranks = AllRanks(), .dtype = dtype});
}

std::optional<Items> ByLengthOfList(Cases& cases, std::string_view op, const Items& inputs) {
  const std::optional<size_t> position = PositionOfList(op);
  if (!position || *position >= inputs.size()) return std::nullopt;
  const auto* list = std::get_if<SDVariable>(&inputs[*position]);
  if (!list || !list->valid() || list->rank() != 1 || list->dim(0).is_constant()) {
    return std::nullopt;
  }
  Items opened = inputs;
  opened[*position] = cases.ByRank(ScalarOf(list->ir(), list->dim(0), DataType::kInt64), AllRanks(),
                                   [&](int length) { return EnsureShape(*list, {length}); });
  return opened;
}

Item OpenNames::Give(const std::string& name, const Item& item, bool is_output) {
  const Form form = cases_.FormOf(item);
  const bool is_padded = form.ranks.size() > 1;
  if (form.is_sequence || (is_padded && !is_output)) {
    waiting_.emplace_back(name, item);
    return item;
  }
  const ValueId first_new = ir_.value_count();
  Variables parts = cases_.Pack(item, form);
  parts[0] = is_padded ? WithRank(parts[0], parts[1]) : names_.Nameable(parts[0], first_new);
  names_.Give(parts[0], name);
  // Floats are read through the named variable, so that the gradient by that name is complete.
  return IsFloat(form.dtype) ? cases_.Unpack(parts, form) : item;
}

void OpenNames::Finish(const std::function<bool(const std::string&)>& is_taken) {
  for (const auto& [name, item] : waiting_) {
    names_.Release(name);
    const std::optional<SDVariable> x = cases_.Survivor(item);
    if (x && x->kind() == VariableKind::kComputed && !is_taken(x->name())) names_.Give(*x, name);
  }
}

}  // namespace cotangent::onnx
