// Parts and concatenations of vectors. Internal.

#ifndef COTANGENT_CORE_LISTS_H_
#define COTANGENT_CORE_LISTS_H_

#include <cstddef>
#include <optional>
#include <vector>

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

}  // namespace cotangent

#endif  // COTANGENT_CORE_LISTS_H_
