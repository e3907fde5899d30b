// Internal.

#ifndef COTANGENT_TRAINING_DATA_FIND_ELEMENT_H_
#define COTANGENT_TRAINING_DATA_FIND_ELEMENT_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "cotangent/core/ndarray.h"

namespace cotangent {

struct FoundElement {
  int64_t row;
  double value;
};

// The first element that passes `test`, of an array of numbers that has an axis of rows. It widens
// a few rows at a time, so the array may be a mapped file of any size and layout.
template <typename Test>
std::optional<FoundElement> FindElement(const NDArray& array, const Test& test) {
  if (array.size() == 0) return std::nullopt;
  const int64_t width = array.size() / array.dim(0);
  const int64_t block = std::max<int64_t>((1 << 16) / width, 1);
  for (int64_t first = 0; first < array.dim(0); first += block) {
    const std::vector<double> values = array.Slice(0, {first, first + block}).ToVector<double>();
    if (const auto found = std::ranges::find_if(values, test); found != values.end())
      return FoundElement{first + (found - values.begin()) / width, *found};
  }
  return std::nullopt;
}

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_DATA_FIND_ELEMENT_H_
