#include "cotangent/serialization/arrays/checked_cast.h"

#include <cmath>
#include <iomanip>
#include <vector>

#include "cotangent/core/message.h"

namespace cotangent {
namespace {

template <Element Wide>
void CheckElements(const NDArray& array, DataType dtype) {
  constexpr int64_t kBlock = 1 << 14;  // Bounds the memory that widening takes.
  const NDArray flat = array.Reshape({array.size()});
  for (int64_t first = 0; first < flat.size(); first += kBlock) {
    const std::vector<Wide> block = flat.Slice(0, {first, first + kBlock}).ToVector<Wide>();
    for (size_t i = 0; i < block.size(); ++i) {
      if (Holds(dtype, block[i])) continue;
      Fail(ErrorCode::kTypeMismatch, dtype, " cannot hold element ", first + i, ", the ",
           array.dtype(), " value ", std::setprecision(17), block[i], ".");
    }
  }
}

}  // namespace

bool Holds(DataType dtype, Exact value) {
  // From half a unit in the last place above the largest finite value, rounding gives infinity.
  const auto below = [&](Exact limit) { return std::abs(value) < limit || !std::isfinite(value); };
  switch (dtype) {
    case DataType::kFloat16:
      return below(0x1p16L - 0x1p4L);
    case DataType::kBFloat16:
      return below(0x1p128L - 0x1p119L);
    case DataType::kFloat32:
      return below(0x1p128L - 0x1p103L);
    case DataType::kFloat64:
      return below(0x1p1024L - 0x1p970L);
    case DataType::kBool:
      return value == 0 || value == 1;
    case DataType::kString:
      return false;
    default:
      const Exact half = uint64_t{1} << (8 * SizeOf(dtype) - 1);
      const Exact least = IsUnsigned(dtype) ? 0 : -half;
      return value >= least && value < least + 2 * half && value == std::floor(value);
  }
}

NDArray CheckedCast(const NDArray& array, DataType dtype) {
  if (array.dtype() == dtype) return array;
  NDArray converted = array.Cast(dtype);
  if (IsFloat(array.dtype())) {
    CheckElements<double>(array, dtype);
  } else if (IsUnsigned(array.dtype())) {
    CheckElements<uint64_t>(array, dtype);
  } else {
    CheckElements<int64_t>(array, dtype);
  }
  return converted;
}

}  // namespace cotangent
