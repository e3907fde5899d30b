#include "cotangent/kernels/cpu/arrays/resampling.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <utility>

#include "cotangent/core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/arrays/resampling.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// The terms of position p are those from starts[p] up to starts[p + 1].
struct TermsByPosition {
  std::vector<ResamplingTerm> terms;
  std::vector<int64_t> starts;
};

template <typename T>
HWY_INLINE Vector<T> EmptySum(const ResamplingProblem& p) {
  return Splat(p.copies ? -T{0} : T{0});
}

// Where the inner axis fills vectors, each new row is a weighted sum of old rows.
template <typename T>
class RowResampling {
 public:
  RowResampling(const ResamplingProblem& problem, const TermsByPosition& table)
      : problem_(problem), starts_(table.starts) {
    for (const ResamplingTerm& term : table.terms)
      taps_.push_back({term.from * problem.inner, static_cast<T>(term.weight)});
  }

  void operator()(const void* x, void* y) const {
    const ResamplingProblem& p = problem_;
    ParallelFor(p.outer * p.new_size, p.inner, [&](Share share) {
      const T* slab = static_cast<const T*>(x) + share.begin / p.new_size * p.old_size * p.inner;
      for (int64_t row = share.begin, position = row % p.new_size; row < share.end; ++row) {
        SumRows(slab, position, static_cast<T*>(y) + row * p.inner);
        if (++position < p.new_size) continue;
        position = 0;
        slab += p.old_size * p.inner;
      }
    });
  }

 private:
  struct Tap {
    int64_t offset;
    T weight;
  };

  void SumRows(const T* x, int64_t position, T* y) const {
    const Tap* first = taps_.data() + starts_[position];
    const Tap* last = taps_.data() + starts_[position + 1];
    const Vector<T> empty = EmptySum<T>(problem_);
    int64_t count = problem_.inner;
    for (; count >= 4 * kLanes<T>; count -= 4 * kLanes<T>, x += 4 * kLanes<T>, y += 4 * kLanes<T>) {
      std::array sums = {empty, empty, empty, empty};
      for (const Tap* tap = first; tap != last; ++tap) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) {
          const Vector<T> read = hn::LoadU(Tag<T>(), x + tap->offset + i * kLanes<T>);
          sums[i] = hn::MulAdd(Splat(tap->weight), read, sums[i]);
        }
      }
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) hn::StoreU(sums[i], Tag<T>(), y + i * kLanes<T>);
    }
    ForEachVector<T>(count, [&](auto lanes) HWY_ATTR {
      Vector<T> sum = empty;
      for (const Tap* tap = first; tap != last; ++tap)
        sum = hn::MulAdd(Splat(tap->weight), lanes.Load(x + tap->offset), sum);
      lanes.Store(sum, y);
    });
  }

  ResamplingProblem problem_;
  std::vector<int64_t> starts_;
  std::vector<Tap> taps_;
};

// Otherwise a vector runs along the resampled axis, and each lane has taps of its own. Those of
// neighbouring lanes usually lie within two vectors, so a permutation takes the place of a gather.
template <typename T>
class LaneResampling {
 public:
  using Index = hwy::MakeSigned<T>;

  LaneResampling(const ResamplingProblem& p, const TermsByPosition& table)
      : problem_(p), old_length_(p.old_size * p.inner), new_length_(p.new_size * p.inner) {
    starts_.push_back(0);
    for (int64_t first = 0; first < new_length_; first += kLanes<T>) {
      for (int64_t nth = 0; AddTap(table, first, nth);) ++nth;
      starts_.push_back(std::ssize(taps_));
    }
  }

  void operator()(const void* x, void* y) const {
    ParallelFor(problem_.outer, old_length_ + new_length_, [&](Share share) {
      int64_t row = share.begin;
      for (; row + 4 <= share.end; row += 4)
        Resample<4>(static_cast<const T*>(x), row, static_cast<T*>(y));
      for (; row < share.end; ++row) Resample<1>(static_cast<const T*>(x), row, static_cast<T*>(y));
    });
  }

 private:
  struct Tap {
    std::array<Index, kLanes<T>> offsets;  // From `base`.
    std::array<T, kLanes<T>> weights;      // Zero in a lane that has no more terms.
    int64_t base;
    bool is_near;  // Whether the offsets are within two vectors.
  };

  // Adds the n-th term of each lane of the vector that starts at `first`, if any lane has one.
  bool AddTap(const TermsByPosition& table, int64_t first, int64_t nth) {
    Tap tap = {.base = old_length_};
    for (int64_t i = first; i < std::min(first + kLanes<T>, new_length_); ++i) {
      const int64_t term = table.starts[i / problem_.inner] + nth;
      if (term >= table.starts[i / problem_.inner + 1]) continue;
      const int64_t offset = table.terms[term].from * problem_.inner + i % problem_.inner;
      tap.offsets[i - first] = static_cast<Index>(offset);
      tap.weights[i - first] = static_cast<T>(table.terms[term].weight);
      tap.base = std::min(tap.base, offset);
    }
    if (tap.base == old_length_) return false;
    for (Index& offset : tap.offsets)
      offset = static_cast<Index>(std::max<int64_t>(offset - tap.base, 0));
    tap.is_near = std::ranges::max(tap.offsets) < 2 * kLanes<T>;
    taps_.push_back(tap);
    return true;
  }

  template <int kRows>
  void Resample(const T* x, int64_t row, T* y) const {
    const Tag<T> tag;
    const int64_t old_length = old_length_;
    const int64_t new_length = new_length_;
    // Two vectors may be read from a base up to this, without passing the end of the array.
    const int64_t last_base = (problem_.outer - (row + kRows - 1)) * old_length - 2 * kLanes<T>;
    const Vector<T> empty = EmptySum<T>(problem_);
    x += row * old_length;
    y += row * new_length;
    ForEachVector<T>(new_length, [&](auto lanes) HWY_ATTR {
      std::array<Vector<T>, kRows> sums;
#pragma GCC unroll 4
      for (int i = 0; i < kRows; ++i) sums[i] = empty;
      const int64_t* bounds = &starts_[lanes.index / kLanes<T>];
      for (const Tap* tap = taps_.data() + bounds[0]; tap != taps_.data() + bounds[1]; ++tap) {
        const Vector<Index> offsets = hn::LoadU(Tag<Index>(), tap->offsets.data());
        const Vector<T> weights = hn::LoadU(tag, tap->weights.data());
        const auto used = hn::Ne(weights, hn::Zero(tag));
        const bool permutes = tap->is_near && tap->base <= last_base;
#pragma GCC unroll 4
        for (int i = 0; i < kRows; ++i) {
          const T* from = x + i * old_length + tap->base;
          const Vector<T> read = permutes
                                     ? hn::TwoTablesLookupLanes(tag, hn::LoadU(tag, from),
                                                                hn::LoadU(tag, from + kLanes<T>),
                                                                hn::IndicesFromVec(tag, offsets))
                                     : hn::GatherIndex(tag, from, offsets);
          sums[i] = hn::MulAdd(weights, hn::IfThenElseZero(used, read), sums[i]);
        }
      }
#pragma GCC unroll 4
      for (int i = 0; i < kRows; ++i) lanes.Store(sums[i], y + i * new_length);
    });
  }

  ResamplingProblem problem_;
  int64_t old_length_;
  int64_t new_length_;
  std::vector<int64_t> starts_;  // Of each vector's taps.
  std::vector<Tap> taps_;
};

template <typename T>
Resampling Prepare(const ResamplingProblem& p, std::vector<ResamplingTerm> terms) {
  std::erase_if(terms, [](const ResamplingTerm& term) { return static_cast<T>(term.weight) == 0; });
  TermsByPosition table = {std::vector<ResamplingTerm>(terms.size()),
                           std::vector<int64_t>(p.new_size + 2)};
  // A counting sort. While the terms are placed, starts[p + 1] is where the next one of p goes.
  for (const ResamplingTerm& term : terms) ++table.starts[term.to + 2];
  std::partial_sum(table.starts.begin(), table.starts.end(), table.starts.begin());
  for (const ResamplingTerm& term : terms) table.terms[table.starts[term.to + 1]++] = term;

  const bool offsets_fit = p.old_size * p.inner <= std::numeric_limits<int32_t>::max();
  if (p.inner < kLanes<T> / 2 && offsets_fit) return LaneResampling<T>(p, table);
  return RowResampling<T>(p, table);
}

Resampling PrepareResamplingImpl(const ResamplingProblem& p, std::vector<ResamplingTerm> terms) {
  if (p.dtype == DataType::kFloat32) return Prepare<float>(p, std::move(terms));
  return Prepare<double>(p, std::move(terms));
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(PrepareResamplingImpl);

Resampling PrepareResampling(const ResamplingProblem& problem, std::vector<ResamplingTerm> terms) {
  return HWY_DYNAMIC_DISPATCH(PrepareResamplingImpl)(problem, std::move(terms));
}

}  // namespace cotangent::cpu
#endif
