// Every conversion passes through the widest type of the source's family, which holds it exactly.
// So there is one rounding, and no code for each pair of types.

#include "cotangent/core/storage/convert.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <limits>

#include "cotangent/core/message.h"

namespace cotangent {
namespace {

// Calls `visit` with a value of the C++ type that stores `dtype`.
template <typename Visitor>
void VisitType(DataType dtype, const Visitor& visit) {
  [&]<typename... T>(T... zero) { ((DataTypeOf<T>() == dtype ? visit(zero) : void()), ...); }(
      bool{}, int8_t{}, int16_t{}, int32_t{}, int64_t{}, uint8_t{}, uint16_t{}, uint32_t{},
      uint64_t{}, Float16{}, BFloat16{}, float{}, double{});
}

template <typename T, typename Wide>
T Narrow(Wide value) {
  if constexpr (std::same_as<T, bool>) {
    return value != 0;
  } else if constexpr (std::integral<T> && std::floating_point<Wide>) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<Wide>(Limits::min())) return Limits::min();
    if (value >= static_cast<Wide>(Limits::max())) return Limits::max();
    return static_cast<T>(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return static_cast<T>(value);
  } else {
    return T(static_cast<double>(value));
  }
}

template <typename Wide>
void Store(const Wide* wide, int64_t count, std::byte* to, DataType to_type) {
  VisitType(to_type, [&]<typename T>(T) {
    std::transform(wide, wide + count, reinterpret_cast<T*>(to), Narrow<T, Wide>);
  });
}

template <typename T>
using Widest =
    std::conditional_t<std::integral<T>, std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>,
                       double>;

}  // namespace

void CheckConvertible(DataType from_type, DataType to_type) {
  if (from_type == DataType::kString || to_type == DataType::kString) {
    Fail(ErrorCode::kTypeMismatch, "cannot convert ", from_type, " to ", to_type,
         ". Strings go in with FromStrings, and come out with ToStrings.");
  }
}

void Convert(const void* from, DataType from_type, void* to, DataType to_type, int64_t count) {
  if (from_type == to_type) {
    std::memcpy(to, from, count * SizeOf(to_type));
    return;
  }
  CheckConvertible(from_type, to_type);
  VisitType(from_type, [&]<typename T>(T) {
    constexpr int64_t kChunk = 256;
    std::array<Widest<T>, kChunk> wide;
    for (int64_t done = 0; done < count; done += kChunk) {
      const int64_t chunk = std::min(kChunk, count - done);
      const T* source = static_cast<const T*>(from) + done;
      for (int64_t i = 0; i < chunk; ++i) wide[i] = Widest<T>(source[i]);
      Store(wide.data(), chunk, static_cast<std::byte*>(to) + done * SizeOf(to_type), to_type);
    }
  });
}

}  // namespace cotangent
