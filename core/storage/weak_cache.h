// Internal.

#ifndef COTANGENT_CORE_STORAGE_WEAK_CACHE_H_
#define COTANGENT_CORE_STORAGE_WEAK_CACHE_H_

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace cotangent {

// Lets those who ask for equal keys share one object, but keeps none alive. Thread-safe.
template <typename Key, typename T>
class WeakCache {
 public:
  // The object of that key, or else a new one from `arguments`.
  template <typename... Arguments>
  std::shared_ptr<T> Get(const Key& key, Arguments&&... arguments) {
    const std::scoped_lock lock(mutex_);
    if (entries_.size() >= sweep_at_) {
      std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = 2 * entries_.size() + 64;
    }
    std::weak_ptr<T>& entry = entries_[key];
    std::shared_ptr<T> object = entry.lock();
    if (!object) entry = object = std::make_shared<T>(std::forward<Arguments>(arguments)...);
    return object;
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::weak_ptr<T>> entries_;
  size_t sweep_at_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_CORE_STORAGE_WEAK_CACHE_H_
