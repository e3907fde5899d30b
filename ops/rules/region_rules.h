// What the control-flow ops share. Internal.

#ifndef COTANGENT_OPS_RULES_REGION_RULES_H_
#define COTANGENT_OPS_RULES_REGION_RULES_H_

#include <string_view>

#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {

// `count` items from `first` on, or all that remain.
template <typename T>
std::vector<T> Part(const std::vector<T>& items, size_t first,
                    std::optional<size_t> count = std::nullopt) {
  return {items.begin() + first, count ? items.begin() + first + *count : items.end()};
}

template <typename T>
std::vector<T> Joined(std::vector<T> items, const std::vector<T>& more) {
  items.insert(items.end(), more.begin(), more.end());
  return items;
}

Variables Parameters(const NodeView& op, int region);
Variables Results(const NodeView& op, int region);

// `what` names `given`, and `like` says where `expected` comes from.
void RequireLike(const Variables& given, const Types& expected, std::string_view what,
                 std::string_view like);
void RequireBoolScalar(const SDVariable& condition);

// A cotangent with its symbolic zero made real, since a region has to return something.
SDVariable OrZeros(const SDVariable& cotangent, const SDVariable& primal);

// `given`, each held to the shape of its type in every run. `RequireLike` has passed them.
Variables ShapedLike(Variables given, const Types& types);

// Takes out of the graph the updates of state from number `first` on, which a body has made.
std::vector<StateUpdate> TakeUpdates(Ir& ir, size_t first);

}  // namespace cotangent

#endif  // COTANGENT_OPS_RULES_REGION_RULES_H_
