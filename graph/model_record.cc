#include "cotangent/graph/model_record.h"

#include <algorithm>
#include <ranges>

namespace cotangent {

ValueId ModelRecord::PendingValue(ValueId variable) const {
  const auto latest_first = std::views::reverse(state_updates);
  const auto update = std::ranges::find(latest_first, variable, &StateUpdate::variable);
  return update == latest_first.end() ? variable : update->value;
}

std::vector<StateUpdate> ModelRecord::FinalUpdates(size_t first) const {
  std::vector<StateUpdate> updates;
  std::map<ValueId, size_t> positions;
  for (const StateUpdate& update : std::span(state_updates).subspan(first)) {
    const auto [position, is_new] = positions.emplace(update.variable, updates.size());
    (is_new ? updates.emplace_back() : updates[position->second]) = update;
  }
  return updates;
}

}  // namespace cotangent
