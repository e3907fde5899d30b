// The members of `Ir` that define and look up own sizes.

#include <algorithm>
#include <string>

#include "cotangent/core/message.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/ir.h"

namespace cotangent {

bool Ir::OwnsSize(ValueId id, int axis) const {
  const std::optional<std::string_view> symbol = SymbolName(values_[id].type.shape[axis]);
  if (!symbol || !IsOwnSize(*symbol)) return false;
  const SymbolSource* source = FindSymbol(*symbol);
  return source && source->value == id && source->index == axis &&
         values_[id].kind == VariableKind::kComputed;
}

bool Ir::OwnsSizes(ValueId id) const {
  for (int axis = 0; axis < values_[id].type.rank(); ++axis) {
    if (OwnsSize(id, axis)) return true;
  }
  return false;
}

TensorType Ir::OpenType(ValueId id) const {
  TensorType type = values_[id].type;
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (OwnsSize(id, axis)) type.shape[axis] = kOwnSize;
  }
  return type;
}

bool Ir::IsSettledIn(RegionId region, const Dim& size) const {
  if (size.is_constant()) return false;
  SymbolSet used;
  CollectSymbols({size}, used);
  return std::ranges::any_of(used, [&](const std::string& symbol) {
    const SymbolSource* source = FindSymbol(symbol);
    return source && source->region == region;
  });
}

Dims Ir::NameOwnSizes(ValueId id, std::span<const Dim>& given) {
  Dims named;
  Dims& shape = values_[id].type.shape;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != kOwnSize) continue;
    std::string name;
    if (given.empty()) {
      do {
        name = Text(kOwnSizePrefix, next_symbol_++);
      } while (symbols_.contains(name));
    } else {
      name = SymbolName(given.front()).value_or("");
      if (!IsOwnSize(name) || symbols_.contains(name))
        Fail(ErrorCode::kInvalidArgument, given.front(), " is not a new symbol for an own size.");
      given = given.subspan(1);
    }
    symbols_.emplace(name, SymbolSource{id, axis, values_[id].region});
    named.push_back(shape[axis] = Dim::Symbol(name));
  }
  return named;
}

}  // namespace cotangent
