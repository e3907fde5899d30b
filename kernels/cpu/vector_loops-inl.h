// Loops over arrays of any length, a vector at a time. A body is written once, as a generic lambda,
// and is given a `Lanes` through which it loads and stores: all lanes, or those of the tail.

// Highway includes this once for each target, and toggles the guard in between.
#if defined(COTANGENT_KERNELS_CPU_VECTOR_LOOPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef COTANGENT_KERNELS_CPU_VECTOR_LOOPS_INL_H_
#undef COTANGENT_KERNELS_CPU_VECTOR_LOOPS_INL_H_
#else
#define COTANGENT_KERNELS_CPU_VECTOR_LOOPS_INL_H_
#endif

#include <algorithm>
#include <cstdint>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Tag = hn::ScalableTag<T>;
template <typename T>
using Vector = hn::Vec<Tag<T>>;
using Floats = Vector<float>;

template <typename T>
inline constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(Tag<T>()));

template <typename T>
HWY_INLINE Vector<T> Splat(T value) {
  return hn::Set(Tag<T>(), value);
}

// Stores fewer elements than `tag` has lanes, by halves.
template <typename AnyTag>
HWY_INLINE void StoreByHalves(hn::Vec<AnyTag> v, AnyTag tag, hn::TFromD<AnyTag>* to, size_t count) {
  if constexpr (hn::MaxLanes(tag) > 1) {
    const hn::Half<AnyTag> half;
    auto rest = hn::LowerHalf(half, v);
    if (count & hn::MaxLanes(half)) {
      hn::StoreU(rest, half, to);
      rest = hn::UpperHalf(half, v);
      to += hn::MaxLanes(half);
    }
    StoreByHalves(rest, half, to, count);
  }
}

// The elements from `index` on: a whole vector of them, or only `count`.
template <typename T, bool kWhole>
struct Lanes {
  int64_t index;
  size_t count;

  HWY_INLINE Vector<T> Load(const T* array) const {
    if constexpr (kWhole) return hn::LoadU(Tag<T>(), array + index);
    return hn::LoadN(Tag<T>(), array + index, count);
  }
  HWY_INLINE void Store(Vector<T> v, T* array) const {
    if constexpr (kWhole) return hn::StoreU(v, Tag<T>(), array + index);
    // AVX2's masked store is microcoded on AMD's cores.
    if constexpr (HWY_TARGET == HWY_AVX2) return StoreByHalves(v, Tag<T>(), array + index, count);
    hn::StoreN(v, Tag<T>(), array + index, count);
  }
  // `v`, with `filler` in the lanes past the end.
  HWY_INLINE Vector<T> Or(Vector<T> v, T filler) const {
    if constexpr (kWhole) return v;
    return hn::IfThenElse(hn::FirstN(Tag<T>(), count), v, Splat(filler));
  }
};

template <typename T = float, typename Body>
HWY_INLINE void ForEachVector(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) body(Lanes<T, true>{i, kLanes<T>});
  if (i < count) body(Lanes<T, false>{i, static_cast<size_t>(count - i)});
}

// out = function(lanes). Three vectors are computed before any is stored, which lets the compiler
// interleave them: a long function would otherwise wait on its own latency.
template <typename T, typename Function>
HWY_INLINE HWY_FLATTEN void MapVectors(int64_t count, T* out, const Function& function) {
  const auto whole = [](int64_t index) { return Lanes<T, true>{index, kLanes<T>}; };
  int64_t i = 0;
  for (; i + 3 * kLanes<T> <= count; i += 3 * kLanes<T>) {
    const Vector<T> first = function(whole(i));
    const Vector<T> second = function(whole(i + kLanes<T>));
    const Vector<T> third = function(whole(i + 2 * kLanes<T>));
    whole(i).Store(first, out);
    whole(i + kLanes<T>).Store(second, out);
    whole(i + 2 * kLanes<T>).Store(third, out);
  }
  ForEachVector<T>(count - i, [&](auto lanes) HWY_ATTR {
    lanes.index += i;
    lanes.Store(function(lanes), out);
  });
}

// Sums keep a lane in its own type for this many terms at most, and go on in double. So their error
// does not grow with their length.
inline constexpr int64_t kTermsPerLane = 32;

// Adds `term(row, lanes)` to `sums[column]`, for the rows in [begin, end) and every column.
template <typename T = float, typename Term>
HWY_INLINE void AddColumnSums(int64_t begin, int64_t end, int64_t columns, double* sums,
                              const Term& term) {
  for (int64_t first = begin; first < end; first += kTermsPerLane) {
    const int64_t last = std::min(end, first + kTermsPerLane);
    ForEachVector<T>(columns, [&](auto lanes) HWY_ATTR {
      Vector<T> even = Splat<T>(0);
      Vector<T> odd = even;
      int64_t row = first;
      for (; row + 1 < last; row += 2) {
        even = hn::Add(even, term(row, lanes));
        odd = hn::Add(odd, term(row + 1, lanes));
      }
      if (row < last) even = hn::Add(even, term(row, lanes));
      HWY_ALIGN T block[kLanes<T>];  // NOLINT(modernize-avoid-c-arrays)
      hn::Store(hn::Add(even, odd), Tag<T>(), block);
      for (size_t i = 0; i < lanes.count; ++i) sums[lanes.index + i] += block[i];
    });
  }
}

// The greater or the lesser of two, and NaN if either is.
template <typename V>
HWY_INLINE V MaxOrNan(V a, V b) {
  return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
}
template <typename V>
HWY_INLINE V MinOrNan(V a, V b) {
  return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
}

}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // COTANGENT_KERNELS_CPU_VECTOR_LOOPS_INL_H_
