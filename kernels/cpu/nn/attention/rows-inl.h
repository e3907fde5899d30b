// Attention's loops over single rows of scores, masks and values.

// Highway includes this once for each target, and toggles the guard in between.
#if defined(COTANGENT_KERNELS_CPU_NN_ATTENTION_ROWS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef COTANGENT_KERNELS_CPU_NN_ATTENTION_ROWS_INL_H_
#undef COTANGENT_KERNELS_CPU_NN_ATTENTION_ROWS_INL_H_
#else
#define COTANGENT_KERNELS_CPU_NN_ATTENTION_ROWS_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "cotangent/kernels/cpu/panels.h"
#include "cotangent/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {

template <typename T>
inline constexpr T kHidden = -std::numeric_limits<T>::infinity();

// to = factor * from. They may be the same row.
template <typename T>
HWY_INLINE void ScaleRow(const T* from, int64_t count, T factor, T* to) {
  ForEachVector<T>(count, [&](auto lanes) HWY_ATTR {
    lanes.Store(hn::Mul(lanes.Load(from), Splat(factor)), to);
  });
}

// to += factor * from.
template <typename T>
HWY_INLINE void AddScaledRow(const T* from, int64_t count, T factor, T* to) {
  ForEachVector<T>(count, [&](auto lanes) HWY_ATTR {
    lanes.Store(hn::MulAdd(lanes.Load(from), Splat(factor), lanes.Load(to)), to);
  });
}

// Which of the unsigned numbers in those lanes are at least `least`, as a mask for vectors of T.
template <typename T, bool kWhole, typename Number>
HWY_INLINE hn::Mask<Tag<T>> AreAtLeast(Lanes<T, kWhole> lanes, const Number* numbers,
                                       Number least) {
  const hn::Rebind<Number, Tag<T>> narrow;
  const hn::RebindToUnsigned<Tag<T>> wide;
  numbers += lanes.index;
  const auto loaded = kWhole ? hn::LoadU(narrow, numbers) : hn::LoadN(narrow, numbers, lanes.count);
  if constexpr (sizeof(Number) == sizeof(T)) {
    return hn::RebindMask(Tag<T>(), hn::Ge(loaded, hn::Set(wide, least)));
  } else {
    return hn::RebindMask(Tag<T>(), hn::Ge(hn::PromoteTo(wide, loaded), hn::Set(wide, least)));
  }
}

// Puts `filler` wherever the mask is false.
template <typename T>
void FillHidden(const uint8_t* mask, int64_t stride, int64_t count, T filler, T* row) {
  if (stride != 1) {
    for (int64_t i = 0; i < count; ++i) row[i] = mask[i * stride] ? row[i] : filler;
    return;
  }
  ForEachVector<T>(count, [&](auto lanes) HWY_ATTR {
    const auto visible = AreAtLeast(lanes, mask, uint8_t{1});
    lanes.Store(hn::IfThenElse(visible, lanes.Load(row), Splat(filler)), row);
  });
}

// to += from, with any strides.
template <typename T>
void AddStrided(const T* from, int64_t from_stride, int64_t count, T* to, int64_t to_stride) {
  if (from_stride != 1 || to_stride != 1) {
    for (int64_t i = 0; i < count; ++i) to[i * to_stride] += from[i * from_stride];
    return;
  }
  ForEachVector<T>(count, [&](auto lanes) HWY_ATTR {
    lanes.Store(hn::Add(lanes.Load(from), lanes.Load(to)), to);
  });
}

// The end of `range`, less the elements at its end that are no greater than `limit`.
template <typename Element>
int64_t TrimmedEnd(const Element* row, int64_t stride, Interval range, Element limit) {
  const Tag<Element> tag;
  int64_t end = range.end;
  for (; stride == 1 && end - range.begin >= kLanes<Element>; end -= kLanes<Element>) {
    const auto kept = hn::Not(hn::Le(hn::LoadU(tag, row + end - kLanes<Element>), Splat(limit)));
    if (!hn::AllFalse(tag, kept))
      return end - kLanes<Element> + hn::FindKnownLastTrue(tag, kept) + 1;
  }
  while (end > range.begin && row[(end - 1) * stride] <= limit) --end;
  return end;
}

// Puts `filler` in a row from `begin` on, up to an `end` that is a multiple of the lanes.
template <typename T>
HWY_INLINE void FillVectors(T* row, int64_t begin, int64_t end, T filler) {
  const Tag<T> tag;
  int64_t at = begin / kLanes<T> * kLanes<T>;
  if (at < begin) {
    const auto kept = hn::FirstN(tag, begin - at);
    hn::StoreU(hn::IfThenElse(kept, hn::LoadU(tag, row + at), Splat(filler)), tag, row + at);
    at += kLanes<T>;
  }
  for (; at < end; at += kLanes<T>) hn::StoreU(Splat(filler), tag, row + at);
}

// The softmax takes a band of rows at once, so that short rows do not wait on the latency of an
// exponential or of a sum across lanes. A row may occur twice in a band.
inline constexpr int64_t kBandRows = 4;

template <typename T>
struct Band {
  std::array<T*, kBandRows> rows;
  int64_t columns;  // A multiple of the lanes.
};

// The greatest score of each row. If one is NaN, it is NaN or any of the others.
template <typename T>
HWY_INLINE void FindPeaks(const Band<T>& band, T* peaks) {
  const Tag<T> tag;
  std::array<Vector<T>, kBandRows> peak;
  peak.fill(Splat(kHidden<T>));
  for (int64_t at = 0; at < band.columns; at += kLanes<T>) {
#pragma GCC unroll 4
    for (int i = 0; i < kBandRows; ++i)
      peak[i] = hn::Max(hn::LoadU(tag, band.rows[i] + at), peak[i]);
  }
#pragma GCC unroll 4
  for (int i = 0; i < kBandRows; ++i) peaks[i] = hn::ReduceMax(tag, peak[i]);
}

// Replaces each score by exp(score - shift), and sums those along each row.
template <typename T>
HWY_INLINE void Exponentiate(const Band<T>& band, std::array<T, kBandRows> shifts, T* sums) {
  const Tag<T> tag;
  std::array<Vector<T>, kBandRows> sum;
  sum.fill(hn::Zero(tag));
  for (int64_t at = 0; at < band.columns; at += kLanes<T>) {
    std::array<Vector<T>, kBandRows> weights;
#pragma GCC unroll 4
    for (int i = 0; i < kBandRows; ++i)
      weights[i] = ExpOfNonPositive(hn::Sub(hn::LoadU(tag, band.rows[i] + at), Splat(shifts[i])));
#pragma GCC unroll 4
    for (int i = 0; i < kBandRows; ++i) {
      hn::StoreU(weights[i], tag, band.rows[i] + at);
      sum[i] = hn::Add(sum[i], weights[i]);
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kBandRows; ++i) sums[i] = hn::ReduceSum(tag, sum[i]);
}

// The sums of neighbouring lanes: those of `low`, and then those of `high`.
template <typename V>
HWY_INLINE V AddNeighbours(V low, V high) {
  const hn::DFromV<V> tag;
  return hn::Add(hn::ConcatEven(tag, high, low), hn::ConcatOdd(tag, high, low));
}

// The dot products of a query with a vector's worth of keys, of which only `count` may exist.
template <typename T>
HWY_INLINE Vector<T> DotProducts(const T* query, Matrix<T> keys, int64_t count, int64_t width) {
  std::array<Vector<T>, kLanes<T> / 2> pairs;
  for (int64_t pair = 0; pair < kLanes<T> / 2; ++pair) {
    const T* first = keys.data + std::min(2 * pair, count - 1) * keys.row_stride;
    const T* second = keys.data + std::min(2 * pair + 1, count - 1) * keys.row_stride;
    Vector<T> low = Splat<T>(0);
    Vector<T> high = low;
    ForEachVector<T>(width, [&](auto lanes) HWY_ATTR {
      low = hn::MulAdd(lanes.Load(query), lanes.Load(first), low);
      high = hn::MulAdd(lanes.Load(query), lanes.Load(second), high);
    });
    pairs[pair] = AddNeighbours(low, high);
  }
#pragma GCC unroll 3
  for (int64_t left = kLanes<T> / 4; left > 0; left /= 2) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < left; ++i) pairs[i] = AddNeighbours(pairs[2 * i], pairs[2 * i + 1]);
  }
  return pairs[0];
}

// sums += weights values, for `count` rows of values. Four vectors of sums stay in registers.
template <typename T>
HWY_INLINE void AddWeightedValues(const T* weights, Matrix<T> values, int64_t count, int64_t width,
                                  T* sums) {
  const Tag<T> tag;
  constexpr int64_t kVectors = 4;
  int64_t column = 0;
  for (; column + kVectors * kLanes<T> <= width; column += kVectors * kLanes<T>) {
    std::array<Vector<T>, kVectors> part;
    part.fill(hn::Zero(tag));
    for (int64_t key = 0; key < count; ++key) {
      const T* row = values.data + key * values.row_stride + column;
#pragma GCC unroll 4
      for (int64_t j = 0; j < kVectors; ++j)
        part[j] = hn::MulAdd(Splat(weights[key]), hn::LoadU(tag, row + j * kLanes<T>), part[j]);
    }
#pragma GCC unroll 4
    for (int64_t j = 0; j < kVectors; ++j) {
      T* at = sums + column + j * kLanes<T>;
      hn::StoreU(hn::Add(hn::LoadU(tag, at), part[j]), tag, at);
    }
  }
  ForEachVector<T>(width - column, [&](auto lanes) HWY_ATTR {
    lanes.index += column;
    Vector<T> part = hn::Zero(tag);
    for (int64_t key = 0; key < count; ++key)
      part =
          hn::MulAdd(Splat(weights[key]), lanes.Load(values.data + key * values.row_stride), part);
    lanes.Store(hn::Add(lanes.Load(sums), part), sums);
  });
}

}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // COTANGENT_KERNELS_CPU_NN_ATTENTION_ROWS_INL_H_
