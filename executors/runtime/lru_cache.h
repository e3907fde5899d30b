// Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_LRU_CACHE_H_
#define COTANGENT_EXECUTORS_RUNTIME_LRU_CACHE_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace cotangent {

// A small, thread-safe cache keyed by lists of integers. A hit allocates nothing, and an entry that
// is evicted lives on for those who still hold it.
template <typename Key, typename T>
class LruCache {
 public:
  explicit LruCache(int capacity) : capacity_(capacity) {}

  // `make` runs once for a key, however many threads miss at once, and does not hold up other
  // keys. If it throws, the next caller tries again.
  template <typename Make>
  std::shared_ptr<const T> Get(std::span<const Key> key, const Make& make) {
    const std::shared_ptr<Entry> entry = Touch(key);
    const std::scoped_lock lock(entry->mutex);
    if (!entry->value) entry->value = make();
    return entry->value;
  }

  // Drops the least recently used entry, unless only that many are left. Returns whether it did.
  bool EvictOldest(size_t least) {
    std::shared_ptr<Entry> evicted;  // It is destroyed outside the lock.
    const std::scoped_lock lock(mutex_);
    if (entries_.size() <= least) return false;
    evicted = std::move(entries_.back());
    entries_.pop_back();
    return true;
  }

 private:
  struct Entry {
    std::vector<Key> key;
    std::mutex mutex;
    std::shared_ptr<const T> value;
  };

  std::shared_ptr<Entry> Touch(std::span<const Key> key) {
    const std::scoped_lock lock(mutex_);
    auto found = std::ranges::find_if(
        entries_, [&](const auto& entry) { return std::ranges::equal(entry->key, key); });
    if (found == entries_.end()) {
      if (std::ssize(entries_) == capacity_) entries_.pop_back();
      found = entries_.insert(entries_.end(), std::make_shared<Entry>());
      (*found)->key.assign(key.begin(), key.end());
    }
    std::rotate(entries_.begin(), found, found + 1);
    return entries_.front();
  }

  int capacity_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Entry>> entries_;  // The most recently used comes first.
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_LRU_CACHE_H_
