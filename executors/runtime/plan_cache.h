// Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_PLAN_CACHE_H_
#define COTANGENT_EXECUTORS_RUNTIME_PLAN_CACHE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "cotangent/core/parallel.h"
#include "cotangent/executors/runtime/backend.h"
#include "cotangent/executors/runtime/lru_cache.h"

namespace cotangent {

// What has been compiled for each binding of some symbols, and for each number of threads. While
// its session's plans are over their limit in bytes, it gives up the least recently used.
template <typename Compiled>
class PlanCache {
 public:
  using Key = absl::InlinedVector<int64_t, 40>;

  PlanCache(const Backend& backend, const SymbolSet& symbols)
      : backend_(backend),
        symbols_(symbols.begin(), symbols.end()),
        entries_(backend.options().cached_plans) {}

  const std::vector<std::string>& symbols() const { return symbols_; }

  // `size_of` gives the value of symbol i. `compile` takes a `Binding`.
  template <typename SizeOfSymbol, typename Compile>
  std::shared_ptr<const Compiled> Get(const SizeOfSymbol& size_of, const Compile& compile) const {
    Key key;
    for (size_t i = 0; i < symbols_.size(); ++i) key.push_back(size_of(i));
    return Get(std::move(key), size_of, compile);
  }

  // The same, where bindings that give one `key` compile to the same.
  template <typename SizeOfSymbol, typename Compile>
  std::shared_ptr<const Compiled> Get(Key key, const SizeOfSymbol& size_of,
                                      const Compile& compile) const {
    // The last batch of an epoch has its own size, and should not evict the plan of the others.
    constexpr size_t kAlwaysKept = 2;
    key.push_back(ThreadCount());
    bool is_new = false;
    std::shared_ptr<const Compiled> found = entries_.Get(key, [&] {
      is_new = true;
      Binding binding;
      for (size_t i = 0; i < symbols_.size(); ++i) binding.emplace(symbols_[i], size_of(i));
      return compile(binding);
    });
    while (is_new && backend_.plan_bytes() > backend_.options().cached_plan_bytes)
      is_new = entries_.EvictOldest(kAlwaysKept);
    return found;
  }

 private:
  const Backend& backend_;
  std::vector<std::string> symbols_;
  mutable LruCache<int64_t, Compiled> entries_;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_PLAN_CACHE_H_
