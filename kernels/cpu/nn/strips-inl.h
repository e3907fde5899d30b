// Passes over `Lines`, so that one statement of an algorithm serves any axis without a transpose.
//
// A strip is the lines that are processed together, while they are in the cache. A `Row` is one
// contiguous line, whose vectors run along it. `Columns` are adjacent strided lines, whose vectors
// run across them. Both have a `Statistic`, which holds one number for each line, and both hand a
// pass's body a place, through which it loads and stores one vector.

// Highway includes this once for each target, and toggles the guard in between.
#if defined(COTANGENT_KERNELS_CPU_NN_STRIPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef COTANGENT_KERNELS_CPU_NN_STRIPS_INL_H_
#undef COTANGENT_KERNELS_CPU_NN_STRIPS_INL_H_
#else
#define COTANGENT_KERNELS_CPU_NN_STRIPS_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/kernels/cpu/nn/lines.h"
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {

// Element j of line i is at `offset + i + j * stride`.
struct StripExtent {
  int64_t first_line;
  int64_t lines;
  int64_t offset;
  int64_t length;
  int64_t stride;

  int64_t IndexOf(int64_t line, int64_t position) const {
    return offset + line + position * stride;
  }

  template <typename T>
  bool IsZero(const T* array, int64_t line) const {
    for (int64_t j = 0; j < length; ++j) {
      if (array[IndexOf(line, j)] != 0) return false;
    }
    return true;
  }

  template <typename T>
  void SetToZero(T* array, int64_t line) const {
    for (int64_t j = 0; j < length; ++j) array[IndexOf(line, j)] = 0;
  }
};

template <typename T>
struct Row : StripExtent {
  using Statistic = Vector<T>;  // The same in every lane.

  template <bool kWhole>
  struct Place : Lanes<T, kWhole> {
    Lanes<T, kWhole> along;  // The same lanes, counted from the start of the line.

    HWY_INLINE Vector<T> Of(Statistic statistic) const { return statistic; }
    // These two take arrays with one element for each position in a line.
    HWY_INLINE Vector<T> Parameter(const T* array) const { return along.Load(array); }
    HWY_INLINE void AddToParameter(Vector<T> term, T* array) const {
      along.Store(hn::Add(along.Load(array), term), array);
    }
  };

  HWY_INLINE Statistic Constant(T value) const { return Splat(value); }
  // These two take arrays whose first element belongs to the strip's first line.
  HWY_INLINE Statistic Read(const T* array) const { return Splat(*array); }
  HWY_INLINE void Write(Statistic statistic, T* array) const { *array = hn::GetLane(statistic); }
  HWY_INLINE T ValueOf(Statistic statistic, int64_t /*line*/) const {
    return hn::GetLane(statistic);
  }
  HWY_INLINE bool HasNan(Statistic statistic) const { return std::isnan(hn::GetLane(statistic)); }

  // Starts to load the same place of the next row. A pass that is bound by arithmetic can so hide
  // the memory traffic of the next row's first pass.
  template <bool kWhole>
  HWY_INLINE void PrefetchNext(const Place<kWhole>& at, const T* array) const {
    __builtin_prefetch(array + at.index + length);
  }

  template <typename Function, typename... Statistics>
  HWY_INLINE Statistic Map(const Function& function, Statistics... statistics) const {
    return function(statistics...);
  }

  template <typename Body>
  HWY_INLINE void ForEach(const Body& body) const {
    int64_t j = 0;
    for (; j + kLanes<T> <= length; j += kLanes<T>) body(Whole(j));
    if (j < length) body(Part(j, length));
  }

  template <typename Term>
  HWY_INLINE double Total(const Term& term) const {
    constexpr int64_t kBlock = 2 * kTermsPerLane * kLanes<T>;
    const auto add = [](Vector<T> a, Vector<T> b) HWY_ATTR { return hn::Add(a, b); };
    double total = 0;
    for (int64_t begin = 0; begin < length; begin += kBlock)
      total += hn::ReduceSum(Tag<T>(), Fold(begin, std::min(length, begin + kBlock), 0, add, term));
    return total;
  }

  template <typename Term>
  HWY_INLINE Statistic Sum(const Term& term, double factor = 1) const {
    return Splat(static_cast<T>(Total(term) * factor));
  }

  // Unspecified for a line that holds a NaN.
  HWY_INLINE Statistic Max(const T* x) const {
    const auto max = [](Vector<T> a, Vector<T> b) HWY_ATTR { return hn::Max(a, b); };
    const auto element = [x](auto at) HWY_ATTR { return at.Load(x); };
    return hn::MaxOfLanes(Tag<T>(),
                          Fold(0, length, -std::numeric_limits<T>::infinity(), max, element));
  }

 private:
  HWY_INLINE Place<true> Whole(int64_t j) const {
    return {{offset + j, kLanes<T>}, {j, kLanes<T>}};
  }
  HWY_INLINE Place<false> Part(int64_t j, int64_t end) const {
    const auto count = static_cast<size_t>(end - j);
    return {{offset + j, count}, {j, count}};
  }

  // Two accumulators hide the latency of `combine`.
  template <typename Combine, typename Term>
  HWY_INLINE Vector<T> Fold(int64_t j, int64_t end, T identity, const Combine& combine,
                            const Term& term) const {
    Vector<T> even = Splat(identity);
    Vector<T> odd = even;
    for (; j + 2 * kLanes<T> <= end; j += 2 * kLanes<T>) {
      even = combine(even, term(Whole(j)));
      odd = combine(odd, term(Whole(j + kLanes<T>)));
    }
    if (j + kLanes<T> <= end) {
      even = combine(even, term(Whole(j)));
      j += kLanes<T>;
    }
    if (j < end) {
      const Place<false> at = Part(j, end);
      odd = combine(odd, at.Or(term(at), identity));
    }
    return combine(even, odd);
  }
};

// Wide enough for the hardware to prefetch along, and narrow enough for statistics on the stack.
inline constexpr int64_t kMostColumns = 256;

// It has the members of `Row`.
template <typename T>
struct Columns : StripExtent {
  using Statistic = std::array<T, kMostColumns>;

  template <bool kWhole>
  struct Place : Lanes<T, kWhole> {
    Lanes<T, kWhole> across;  // The same lanes, counted from the strip's first line.
    int64_t position;

    HWY_INLINE Vector<T> Of(const Statistic& statistic) const {
      return across.Load(statistic.data());
    }
    HWY_INLINE Vector<T> Parameter(const T* array) const { return Splat(array[position]); }
    HWY_INLINE void AddToParameter(Vector<T> term, T* array) const {
      array[position] += hn::ReduceSum(Tag<T>(), across.Or(term, 0));
    }
  };

  Statistic Constant(T value) const {
    Statistic statistic;
    std::fill_n(statistic.data(), lines, value);
    return statistic;
  }
  Statistic Read(const T* array) const {
    Statistic statistic;
    std::copy_n(array, lines, statistic.data());
    return statistic;
  }
  void Write(const Statistic& statistic, T* array) const {
    std::copy_n(statistic.data(), lines, array);
  }
  T ValueOf(const Statistic& statistic, int64_t line) const { return statistic[line]; }
  bool HasNan(const Statistic& statistic) const {
    bool found = false;
    ForEachVector<T>(lines, [&](auto lanes) HWY_ATTR {
      found |= !hn::AllFalse(Tag<T>(), hn::IsNaN(lanes.Load(statistic.data())));
    });
    return found;
  }

  template <bool kWhole>
  void PrefetchNext(const Place<kWhole>& /*at*/, const T* /*array*/) const {}

  template <typename Function, typename... Statistics>
  HWY_INLINE Statistic Map(const Function& function, const Statistics&... statistics) const {
    Statistic result;
    for (int64_t i = 0; i < lines; i += kLanes<T>) {
      const Lanes<T, false> lanes{i, static_cast<size_t>(std::min(lines - i, kLanes<T>))};
      hn::StoreU(function(lanes.Load(statistics.data())...), Tag<T>(), result.data() + i);
    }
    return result;
  }

  template <typename Body>
  HWY_INLINE void ForEach(const Body& body) const {
    for (int64_t j = 0; j < length; ++j)
      ForEachVector<T>(lines, [&](auto lanes) HWY_ATTR { body(At(j, lanes)); });
  }

  template <typename Term>
  HWY_INLINE Statistic Sum(const Term& term, double factor = 1) const {
    std::array<double, kMostColumns> totals;
    std::fill_n(totals.data(), lines, 0);
    Statistic sums;
    for (int64_t begin = 0; begin < length; begin += kTermsPerLane) {
      sums.fill(0);
      for (int64_t j = begin; j < std::min(length, begin + kTermsPerLane); ++j) {
        ForEachVector<T>(lines, [&](auto lanes) HWY_ATTR {
          T* own = sums.data() + lanes.index;
          hn::StoreU(hn::Add(hn::LoadU(Tag<T>(), own), term(At(j, lanes))), Tag<T>(), own);
        });
      }
#pragma omp simd
      for (int64_t i = 0; i < lines; ++i) totals[i] += sums[i];
    }
#pragma omp simd
    for (int64_t i = 0; i < lines; ++i) sums[i] = static_cast<T>(totals[i] * factor);
    return sums;
  }

  HWY_INLINE Statistic Max(const T* x) const {
    Statistic peaks;
    peaks.fill(-std::numeric_limits<T>::infinity());
    ForEach([&](auto at) HWY_ATTR {
      T* own = peaks.data() + at.across.index;
      hn::StoreU(hn::Max(hn::LoadU(Tag<T>(), own), at.Load(x)), Tag<T>(), own);
    });
    return peaks;
  }

 private:
  template <bool kWhole>
  HWY_INLINE Place<kWhole> At(int64_t position, Lanes<T, kWhole> lanes) const {
    return {{IndexOf(lanes.index, position), lanes.count}, lanes, position};
  }
};

// The arrays that have the shape of the lines. All but the first may be null.
template <typename T>
struct StripArrays {
  const T* input;
  const T* cotangent;
  T* result;
};

// Divides `Lines` into strips, of which there are enough for every thread if the lines allow.
template <typename T>
class Strips {
 public:
  Strips(const Lines& lines, StripArrays<T> arrays) : lines_(lines), arrays_(arrays) {
    if (lines.inner == 1) {
      width_ = lines.length <= kShortRow && lines.outer >= kLanes<T> ? kShortRowsInStrip : 1;
      count_ = CeilDiv(lines.outer, width_);
      return;
    }
    const int64_t wanted =
        std::max(CeilDiv(lines.inner, kMostColumns), CeilDiv(ThreadCount(), lines.outer));
    width_ = std::min(lines.inner, RoundUp(CeilDiv(lines.inner, wanted), kLanes<T>));
    count_ = lines.outer * CeilDiv(lines.inner, width_);
  }

  int64_t count() const { return count_; }
  int64_t elements_in_each() const { return width_ * lines_.length; }

  // Calls `body(strip, arrays)` with a `Row` or with `Columns`, for each strip in [begin, end).
  template <typename Body>
  HWY_INLINE void Visit(int64_t begin, int64_t end, const Body& body) const {
    const auto [dtype, outer, length, inner] = lines_;
    if (inner > 1) {
      const int64_t across = count_ / outer;
      for (int64_t i = begin; i < end; ++i) {
        const int64_t block = i / across;
        const int64_t column = i % across * width_;
        body(Columns<T>{{block * inner + column, std::min(width_, inner - column),
                         block * length * inner + column, length, inner}},
             arrays_);
      }
    } else if (width_ > 1) {
      for (int64_t i = begin; i < end; ++i) VisitShortRows(i * width_, body);
    } else {
      for (int64_t i = begin; i < end; ++i) body(Row<T>{{i, 1, i * length, length, 1}}, arrays_);
    }
  }

 private:
  // A row this short would wait on the latency of each reduction across lanes. So such rows are
  // transposed on the stack, a few at a time, and processed as columns.
  static constexpr int64_t kShortRow = 15;
  static constexpr int64_t kShortRowsInStrip = 64;

  template <typename Body>
  void VisitShortRows(int64_t first, const Body& body) const {
    const int64_t length = lines_.length;
    const int64_t count = std::min(width_, lines_.outer - first);
    const auto [input, cotangent, result] = arrays_;
    using Buffer = std::array<T, kShortRow * kShortRowsInStrip>;
    alignas(kAlignment) Buffer inputs;
    alignas(kAlignment) Buffer cotangents;
    alignas(kAlignment) Buffer results = {};
    body(Columns<T>{{first, count, 0, length, width_}},
         StripArrays<T>{ToColumns(input, first, count, inputs.data()),
                        ToColumns(cotangent, first, count, cotangents.data()), results.data()});
    if (result) ToRows(results.data(), first, count, result);
  }

  HWY_NOINLINE const T* ToColumns(const T* rows, int64_t first, int64_t count, T* columns) const {
    if (!rows) return nullptr;
    const int64_t length = lines_.length;
    for (int64_t j = 0; j < length; ++j) {
      HWY_UNROLL(4)
      for (int64_t i = 0; i < count; ++i)
        columns[j * kShortRowsInStrip + i] = rows[(first + i) * length + j];
    }
    return columns;
  }

  HWY_NOINLINE void ToRows(const T* columns, int64_t first, int64_t count, T* rows) const {
    const int64_t length = lines_.length;
    for (int64_t j = 0; j < length; ++j) {
      HWY_UNROLL(4)
      for (int64_t i = 0; i < count; ++i)
        rows[(first + i) * length + j] = columns[j * kShortRowsInStrip + i];
    }
  }

  Lines lines_;
  StripArrays<T> arrays_;
  int64_t width_;  // The lines in a strip.
  int64_t count_;
};

// Calls `body(strip, arrays)` for every strip, in parallel. `cost` is the work for one element.
template <typename T, typename Body>
void ForEachStrip(const Lines& lines, StripArrays<T> arrays, int64_t cost, const Body& body) {
  const Strips<T> strips(lines, arrays);
  ParallelFor(strips.count(), cost * strips.elements_in_each(),
              [&](Share share) HWY_ATTR { strips.Visit(share.begin, share.end, body); });
}

// A cotangent of zeros wins over NaN. So a gradient `dx` that has met NaN, as `witness` shows, is
// set to zero along each line whose cotangent `g` is zero.
template <typename Strip, typename T>
HWY_INLINE void LetZeroCotangentsWin(const Strip& strip, const typename Strip::Statistic& witness,
                                     const T* g, T* dx) {
  if (HWY_LIKELY(!strip.HasNan(witness))) return;
  const StripExtent extent = strip;
  for (int64_t line = 0; line < extent.lines; ++line) {
    if (extent.IsZero(g, line)) extent.SetToZero(dx, line);
  }
}

// Calls `body` with a zero of the C++ type that `dtype` names.
template <typename Body>
HWY_INLINE void WithFloatOrDouble(DataType dtype, const Body& body) {
  if (dtype == DataType::kFloat32) {
    body(0.0F);
  } else {
    body(0.0);
  }
}

template <typename T>
T* Typed(void* array) {
  return static_cast<T*>(array);
}
template <typename T>
const T* Typed(const void* array) {
  return static_cast<const T*>(array);
}

}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // COTANGENT_KERNELS_CPU_NN_STRIPS_INL_H_
