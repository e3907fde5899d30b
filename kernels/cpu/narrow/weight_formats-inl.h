// How each kind of narrow weight becomes a vector of floats.

// Highway includes this once for each target, and toggles the guard in between.
#if defined(COTANGENT_KERNELS_CPU_NARROW_WEIGHT_FORMATS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef COTANGENT_KERNELS_CPU_NARROW_WEIGHT_FORMATS_INL_H_
#undef COTANGENT_KERNELS_CPU_NARROW_WEIGHT_FORMATS_INL_H_
#else
#define COTANGENT_KERNELS_CPU_NARROW_WEIGHT_FORMATS_INL_H_
#endif

#include <array>
#include <type_traits>

#include "cotangent/core/storage/convert.h"
#include "cotangent/kernels/cpu/narrow/narrow_weights.h"
#include "cotangent/kernels/cpu/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {

inline constexpr int kGroupVectors = 4;
inline constexpr int64_t kGroupWidth = kGroupVectors * kLanes<float>;

template <typename T>
HWY_INLINE auto LoadNarrow(const void* row, int64_t vector) {
  return hn::LoadU(hn::Rebind<T, Tag<float>>(),
                   static_cast<const T*>(row) + vector * kLanes<float>);
}

// Each format gives one of the vectors of a row of a group, as floats. Nibbles come out too large,
// and the excess is taken out with the zero point.

struct Float16s {
  static constexpr int64_t kBits = 16;
  static HWY_INLINE Floats Load(const std::byte* row, int vector) {
    if constexpr (HWY_TARGET <= HWY_AVX2) {
      const hn::Rebind<hwy::float16_t, Tag<float>> halves;
      return hn::PromoteTo(Tag<float>(), hn::BitCast(halves, LoadNarrow<uint16_t>(row, vector)));
    }
    // Without F16C, Highway's conversion mishandles infinity and NaN.
    std::array<float, kLanes<float>> wide;
    Convert(row + vector * kLanes<float> * 2, DataType::kFloat16, wide.data(), DataType::kFloat32,
            kLanes<float>);
    return hn::LoadU(Tag<float>(), wide.data());
  }
};

struct BFloat16s {
  static constexpr int64_t kBits = 16;
  static HWY_INLINE Floats Load(const std::byte* row, int vector) {
    const auto words = hn::PromoteTo(Tag<uint32_t>(), LoadNarrow<uint16_t>(row, vector));
    return hn::BitCast(Tag<float>(), hn::ShiftLeft<16>(words));
  }
};

struct Bytes {
  static constexpr int64_t kBits = 8;
  static HWY_INLINE Floats Load(const std::byte* row, int vector) {
    return hn::ConvertTo(Tag<float>(),
                         hn::PromoteTo(Tag<int32_t>(), LoadNarrow<int8_t>(row, vector)));
  }
};

// A nibble stays where it is in its word, and gets the exponent at which its lowest bit is worth 1.
// That takes one instruction with AVX-512, and no shift or conversion.
struct Nibbles {
  static constexpr int64_t kBits = 4;
  static HWY_INLINE Floats Excess(int vector) { return Splat<float>(1 << (23 - 4 * vector)); }
  static HWY_INLINE Floats Load(const std::byte* row, int vector) {
    const auto words = hn::PromoteTo(Tag<int32_t>(), LoadNarrow<uint16_t>(row, 0));
    const auto exponent = hn::BitCast(Tag<int32_t>(), Excess(vector));
    return hn::BitCast(Tag<float>(), hn::OrAnd(exponent, words, Splat(15 << 4 * vector)));
  }
};

template <typename Format>
constexpr int64_t kRowBytes = kGroupWidth * Format::kBits / 8;
template <typename Format>
constexpr bool kIsCode = Format::kBits < 16;

template <typename Format, bool kHasZeroPoints>
constexpr bool kIsCentred = kHasZeroPoints || Format::kBits == 4;

// What is subtracted from one vector of a block's codes as they are loaded, which leaves them
// exact.
template <typename Format, bool kHasZeroPoints>
HWY_INLINE Floats CentreOf(const NarrowWeights& weights, int64_t parameters, int vector) {
  Floats centre = Splat<float>(Format::kBits == 4 ? 8 : 0);
  if constexpr (kHasZeroPoints) {
    const auto stored = LoadNarrow<uint8_t>(weights.zero_points + parameters, vector);
    centre = hn::Add(hn::ConvertTo(Tag<float>(), hn::PromoteTo(Tag<int32_t>(), stored)),
                     Splat(weights.layout.zero_shift()));
  }
  if constexpr (Format::kBits == 4) centre = hn::Add(centre, Format::Excess(vector));
  return centre;
}

// Calls `body` with the format, and with whether there are zero points, as types.
template <typename Body>
void WithFormat(const NarrowWeights& weights, const Body& body) {
  if (weights.layout.dtype == DataType::kFloat16) return body(Float16s(), std::false_type());
  if (weights.layout.dtype == DataType::kBFloat16) return body(BFloat16s(), std::false_type());
  const auto of_codes = [&](auto format) {
    if (weights.zero_points) return body(format, std::true_type());
    body(format, std::false_type());
  };
  if (weights.layout.bits == 8) return of_codes(Bytes());
  of_codes(Nibbles());
}

}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // COTANGENT_KERNELS_CPU_NARROW_WEIGHT_FORMATS_INL_H_
