// Replays the steps against a best-fit allocator. That takes O(n log n), and tends to hand a step
// the memory that the one before it has just left in the cache.

#include "cotangent/compiler/plan/memory_planner.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/allocator.h"

namespace cotangent {
namespace {

class BestFit {
 public:
  int64_t Take(int64_t bytes) {
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      Remove(by_offset_.find(offset));
      if (size > bytes) Insert(offset + bytes, size - bytes);
      return offset;
    }
    // The arena grows, from the start of its last gap if that reaches the end.
    int64_t offset = end_;
    if (!by_offset_.empty() && by_offset_.rbegin()->first + by_offset_.rbegin()->second == end_) {
      offset = by_offset_.rbegin()->first;
      Remove(std::prev(by_offset_.end()));
    }
    if (__builtin_add_overflow(offset, bytes, &end_)) {
      Fail(ErrorCode::kOutOfMemory, "the run needs more memory than can be addressed.");
    }
    return offset;
  }

  void Give(int64_t offset, int64_t bytes) {
    if (const auto next = by_offset_.find(offset + bytes); next != by_offset_.end()) {
      bytes += next->second;
      Remove(next);
    }
    if (auto previous = by_offset_.lower_bound(offset); previous != by_offset_.begin()) {
      if (--previous; previous->first + previous->second == offset) {
        offset = previous->first;
        bytes += previous->second;
        Remove(previous);
      }
    }
    Insert(offset, bytes);
  }

  int64_t end() const { return end_; }

 private:
  using Gaps = std::map<int64_t, int64_t>;

  void Insert(int64_t offset, int64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }
  void Remove(Gaps::iterator gap) {
    by_size_.erase({gap->second, gap->first});
    by_offset_.erase(gap);
  }

  Gaps by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t end_ = 0;
};

}  // namespace

ArenaLayout PlanArena(std::span<const LiveRange> ranges) {
  // Within a step, blocks are taken before any is given back.
  std::vector<std::tuple<int, bool, size_t>> events;
  for (size_t i = 0; i < ranges.size(); ++i) {
    if (ranges[i].bytes == 0) continue;
    events.emplace_back(ranges[i].first, false, i);
    events.emplace_back(ranges[i].last, true, i);
  }
  std::ranges::sort(events);

  ArenaLayout layout{std::vector<int64_t>(ranges.size())};
  BestFit memory;
  for (const auto& [step, ends, i] : events) {
    const int64_t bytes = RoundUp(ranges[i].bytes, kAlignment);
    if (ends) {
      memory.Give(layout.offsets[i], bytes);
    } else {
      layout.offsets[i] = memory.Take(bytes);
    }
  }
  layout.bytes = memory.end();
  return layout;
}

}  // namespace cotangent
