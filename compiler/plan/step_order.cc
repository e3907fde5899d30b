#include "cotangent/compiler/plan/step_order.h"

#include <set>

namespace cotangent {

auto StepOrder::SplitAt(const Address& start, int64_t bytes) -> std::map<Place, History>::iterator {
  const Place place = {start.space, start.index, start.offset + bytes};
  // Nothing has touched the last range of a space, so the next space may inherit its history.
  const auto next = histories_.upper_bound(place);
  return histories_.try_emplace(next, place,
                                next == histories_.begin() ? History() : std::prev(next)->second);
}

std::vector<int> StepOrder::Add(std::span<const Access> accesses) {
  const int step = next_++;
  std::set<int> earlier;
  for (const Access& access : accesses) {
    const auto end = SplitAt(access.start, access.bytes);
    for (auto range = SplitAt(access.start, 0); range != end; ++range) {
      History& history = range->second;
      earlier.insert(history.writer);
      if (access.writes) {
        earlier.insert(history.readers.begin(), history.readers.end());
        history = {step};
      } else {
        history.readers.push_back(step);
      }
    }
  }
  return {earlier.lower_bound(0), earlier.lower_bound(step)};
}

}  // namespace cotangent
