// From text to the elements of an array. Internal.

#ifndef COTANGENT_SERIALIZATION_TEXT_NUMBERS_H_
#define COTANGENT_SERIALIZATION_TEXT_NUMBERS_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "cotangent/core/ndarray.h"
#include "cotangent/serialization/arrays/checked_cast.h"

namespace cotangent {

// Takes a number off the front of `text`, with all the precision that `dtype` could hold. NaN, inf,
// infinity, true and false count, in either case. The locale does not matter.
std::optional<Exact> ConsumeNumber(std::string_view& text, DataType dtype);

// The elements of an array, in C order.
class ElementList {
 public:
  explicit ElementList(DataType dtype) : dtype_(dtype) {}

  // Returns false, and appends nothing, unless the type `Holds` the number.
  [[nodiscard]] bool Append(Exact number);
  NDArray ToArray(const Shape& shape);

 private:
  DataType dtype_;
  std::vector<uint64_t> words_;  // Each has the bits of a double, an int64 or a uint64.
};

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_TEXT_NUMBERS_H_
