// The arithmetic of the microkernel, for each `LaneFormat`. Every register is typed as floats.
//
// The dot-product instructions are written as assembly, and chosen at run time. Highway has them
// only in further targets, for each of which every kernel of the library would be compiled again.

// Highway includes this once for each target, and toggles the guard in between.
#if defined(COTANGENT_KERNELS_CPU_NARROW_LANE_PRODUCTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef COTANGENT_KERNELS_CPU_NARROW_LANE_PRODUCTS_INL_H_
#undef COTANGENT_KERNELS_CPU_NARROW_LANE_PRODUCTS_INL_H_
#else
#define COTANGENT_KERNELS_CPU_NARROW_LANE_PRODUCTS_INL_H_
#endif

#include <cstring>

#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {

template <typename T>
struct NumberProducts {
  // Of a tile. An arithmetic that needs registers of its own takes fewer.
  static constexpr int64_t kMostRows = 8;

  static HWY_INLINE Vector<T> Broadcast(const T* element) { return Splat(*element); }
  static HWY_INLINE Vector<T> MulAdd(Vector<T> a, Vector<T> b, Vector<T> sums) {
    return hn::MulAdd(a, b, sums);
  }
  static HWY_INLINE Vector<T> Add(Vector<T> a, Vector<T> b) { return hn::Add(a, b); }
};

struct NarrowProducts : NumberProducts<float> {
  // The element is narrower numbers in truth, and is aligned only as those are.
  static HWY_INLINE Floats Broadcast(const void* element) {
    float bits = 0;
    std::memcpy(&bits, element, sizeof bits);
    return Splat(bits);
  }
};

struct ByteProducts : NarrowProducts {
  static HWY_INLINE Floats Add(Floats a, Floats b) {
    const Tag<int32_t> sums;
    return hn::BitCast(Tag<float>(), hn::Add(hn::BitCast(sums, a), hn::BitCast(sums, b)));
  }
};

// The even and the odd bytes are widened to 16 bits first. AVX2's own product of bytes, vpmaddubsw,
// would saturate the sum of each pair.
struct WidenedByteProducts : ByteProducts {
  static constexpr int64_t kMostRows = 4;

  static HWY_INLINE Floats MulAdd(Floats a, Floats b, Floats sums) {
    const Tag<int16_t> halves;
    const Tag<int32_t> words;
    const auto left = hn::BitCast(Tag<uint16_t>(), a);
    const auto right = hn::BitCast(halves, b);
    const auto even =
        hn::WidenMulPairwiseAdd(words, hn::BitCast(halves, hn::And(left, Splat<uint16_t>(0xFF))),
                                hn::ShiftRight<8>(hn::ShiftLeft<8>(right)));
    const auto odd = hn::WidenMulPairwiseAdd(words, hn::BitCast(halves, hn::ShiftRight<8>(left)),
                                             hn::ShiftRight<8>(right));
    return Add(sums, hn::BitCast(Tag<float>(), hn::Add(even, odd)));
  }
};

#if HWY_TARGET <= HWY_AVX2
// AVX512-VNNI, or AVX-VNNI.
struct ByteDotProducts : ByteProducts {
  static bool AreSupported() {
    return HWY_TARGET == HWY_AVX2 ? __builtin_cpu_supports("avxvnni")
                                  : __builtin_cpu_supports("avx512vnni");
  }

  static HWY_INLINE Floats MulAdd(Floats a, Floats b, Floats sums) {
    auto raw = sums.raw;
#if HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(raw) : "x"(a.raw), "x"(b.raw));
#else
    asm("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
#endif
    return {raw};
  }
};
#endif

#if HWY_TARGET <= HWY_AVX3
// AVX512-BF16. It takes subnormal operands and sums as zeros.
struct BFloat16DotProducts : NarrowProducts {
  static HWY_INLINE Floats MulAdd(Floats a, Floats b, Floats sums) {
    auto raw = sums.raw;
    asm("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
    return {raw};
  }
};
#endif

}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // COTANGENT_KERNELS_CPU_NARROW_LANE_PRODUCTS_INL_H_
