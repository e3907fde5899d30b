#include "cotangent/kernels/cpu/arrays/ordering.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/allocator.h"
#include "hwy/contrib/sort/vqsort.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/arrays/ordering.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// Maps the bits of an element to a signed integer of the same width, its key. The element that is
// to come first has the least key. So one loop serves every type of a width, in both directions.
template <typename Key>
class Keys {
 public:
  static constexpr Key kFirst = std::numeric_limits<Key>::min();
  static constexpr Key kLast = std::numeric_limits<Key>::max();

  Keys(DataType dtype, bool descending, Key of_nan)
      : is_float_(IsFloat(dtype)),
        flipped_((IsUnsigned(dtype) ? kFirst : 0) ^ (descending ? -1 : 0)),
        of_nan_(of_nan) {}

  // Lanes past the end of the array get the last key.
  template <bool kWhole>
  HWY_INLINE Vector<Key> Load(const Key* x, Lanes<Key, kWhole> lanes) const {
    const Vector<Key> bits = lanes.Load(x);
    if (!is_float_) return lanes.Or(hn::Xor(bits, Splat(flipped_)), kLast);
    const Vector<Key> magnitude = hn::And(bits, Splat(kLast));
    const Vector<Key> sign = hn::BroadcastSignBit(bits);
    const Vector<Key> key = hn::Xor(hn::Sub(hn::Xor(magnitude, sign), sign), Splat(flipped_));
    return lanes.Or(hn::IfThenElse(hn::Gt(magnitude, Splat(kInfinity)), Splat(of_nan_), key),
                    kLast);
  }

 private:
  static constexpr Key kInfinity =
      std::bit_cast<Key>(std::numeric_limits<hwy::MakeFloat<Key>>::infinity());

  bool is_float_;
  Key flipped_;
  Key of_nan_;
};

// Finds the least key a stretch at a time, and then searches only the stretch that had it first.
template <typename Key>
HWY_INLINE int64_t FirstLeastInRow(const Keys<Key>& keys, const Key* x, int64_t length) {
  constexpr int64_t kStretch = 32 * kLanes<Key>;
  const Tag<Key> tag;
  Key least = Keys<Key>::kLast;
  int64_t start = 0;
  for (int64_t first = 0; first < length; first += kStretch) {
    Vector<Key> lanes_least = Splat(least);
    ForEachVector<Key>(std::min(kStretch, length - first), [&](auto lanes) HWY_ATTR {
      lanes_least = hn::Min(lanes_least, keys.Load(x + first, lanes));
    });
    const Key found = hn::ReduceMin(tag, lanes_least);
    start = found < least ? first : start;
    least = found;
  }
  // Going backwards leaves the first match in each lane, with no branch on the data.
  const int64_t count = std::min(kStretch, length - start);
  Vector<Key> position = Splat(Keys<Key>::kLast);
  const auto match = [&](auto lanes) HWY_ATTR {
    position = hn::IfThenElse(hn::Eq(keys.Load(x + start, lanes), Splat(least)),
                              hn::Iota(tag, static_cast<Key>(lanes.index)), position);
  };
  int64_t i = count / kLanes<Key> * kLanes<Key>;
  if (i < count) match(Lanes<Key, false>{i, static_cast<size_t>(count - i)});
  for (; i > 0; i -= kLanes<Key>) match(Lanes<Key, true>{i - kLanes<Key>, kLanes<Key>});
  return start + hn::ReduceMin(tag, position);
}

constexpr int64_t kColumnBlock = 1024;

template <typename Key>
void FirstLeastInColumns(const Keys<Key> keys, const Key* x, int64_t length, int64_t stride,
                         int64_t columns, int64_t* positions) {
  constexpr int64_t kRowsPerPass = 8;
  const Tag<Key> tag;
  HWY_ALIGN std::array<Key, kColumnBlock> least_keys;
  HWY_ALIGN std::array<Key, kColumnBlock> rows;
  for (int64_t first = 0; first < length; first += kRowsPerPass) {
    const int64_t last = std::min(length, first + kRowsPerPass);
    ForEachVector<Key>(columns, [&](auto lanes) HWY_ATTR {
      auto least = first == 0 ? Splat(Keys<Key>::kLast) : hn::Load(tag, &least_keys[lanes.index]);
      auto best = first == 0 ? hn::Zero(tag) : hn::Load(tag, &rows[lanes.index]);
      for (int64_t row = first; row < last; ++row) {
        const Vector<Key> key = keys.Load(x + row * stride, lanes);
        best = hn::IfThenElse(hn::Lt(key, least), Splat(static_cast<Key>(row)), best);
        least = hn::Min(least, key);
      }
      hn::Store(least, tag, &least_keys[lanes.index]);
      hn::Store(best, tag, &rows[lanes.index]);
    });
  }
#pragma omp simd
  for (int64_t i = 0; i < columns; ++i) positions[i] = rows[i];
}

template <typename Key>
void ArgExtremeOfWidth(const ArgExtremeProblem& p, const Key* x, int64_t* positions) {
  const Keys<Key> keys(p.dtype, p.greatest, Keys<Key>::kFirst);
  if (p.inner == 1) {
    ParallelFor(p.outer, p.length + kLanes<Key>, [=](Share share) HWY_ATTR {
      for (int64_t row = share.begin; row < share.end; ++row)
        positions[row] = FirstLeastInRow(keys, x + row * p.length, p.length);
    });
    return;
  }
  // A lone slab is cut into at least as many blocks as there are threads.
  const int64_t width = std::min(
      kColumnBlock, RoundUp(CeilDiv(p.inner, CeilDiv(ThreadCount(), p.outer)), kLanes<Key>));
  const int64_t blocks = CeilDiv(p.inner, width);
  ParallelFor(p.outer * blocks, p.length * width, [&](Share share) {
    for (int64_t item = share.begin; item < share.end; ++item) {
      const int64_t slab = item / blocks;
      const int64_t first = item % blocks * width;
      FirstLeastInColumns(keys, x + slab * p.length * p.inner + first, p.length, p.inner,
                          std::min(width, p.inner - first), positions + slab * p.inner + first);
    }
  });
}

void ArgExtremeImpl(const ArgExtremeProblem& p, const void* x, int64_t* positions) {
  if (SizeOf(p.dtype) == 4) return ArgExtremeOfWidth(p, static_cast<const int32_t*>(x), positions);
  ArgExtremeOfWidth(p, static_cast<const int64_t*>(x), positions);
}

// An entry is one number with a key in its upper half and a position in its lower half. No two are
// equal, so any sort of them is stable.
int64_t EntryOf(int32_t key, int64_t position) { return int64_t{key} << 32 | position; }
int32_t KeyOf(int64_t entry) { return static_cast<int32_t>(entry >> 32); }
int64_t PositionOf(int64_t entry) { return static_cast<uint32_t>(entry); }

// The wide entries are unsigned, so the key's top bit is flipped.
hwy::uint128_t EntryOf(int64_t key, int64_t position) {
  return {static_cast<uint64_t>(position), static_cast<uint64_t>(key ^ Keys<int64_t>::kFirst)};
}
int64_t KeyOf(hwy::uint128_t entry) {
  return static_cast<int64_t>(entry.hi) ^ Keys<int64_t>::kFirst;
}
int64_t PositionOf(hwy::uint128_t entry) { return static_cast<int64_t>(entry.lo); }

// Collects up to `capacity` candidates. Whenever there is no room for more, all but the first
// `count` are dropped, and from then on only a key below the last of those makes a candidate. So
// most of a long row costs one comparison for each vector.
template <typename Key, typename Entry>
void SortRow(const Keys<Key> keys, const Key* x, int64_t length, int64_t count, int64_t capacity,
             Entry* entries, int64_t* positions) {
  const Tag<Key> tag;
  int64_t size = 0;
  bool bounded = false;
  Key bound = 0;
  ForEachVector<Key>(length, [&](auto lanes) HWY_ATTR {
    const Vector<Key> key = keys.Load(x, lanes);
    uint64_t chosen = bounded ? hn::BitsFromMask(tag, hn::Lt(key, Splat(bound)))
                              : (uint64_t{1} << lanes.count) - 1;
    if (chosen == 0) return;
    HWY_ALIGN std::array<Key, kLanes<Key>> spilled;
    hn::Store(key, tag, spilled.data());
    for (; chosen != 0; chosen &= chosen - 1) {
      const int lane = std::countr_zero(chosen);
      entries[size++] = EntryOf(spilled[lane], lanes.index + lane);
    }
    if (capacity < length && size + kLanes<Key> > capacity) {
      hwy::VQSelect(entries, size, count - 1, hwy::SortAscending());
      size = count;
      bound = KeyOf(entries[count - 1]);
      bounded = true;
    }
  });
  hwy::VQSort(entries, size, hwy::SortAscending());
  for (int64_t i = 0; i < count; ++i) positions[i] = PositionOf(entries[i]);
}

template <typename Key>
void ArgSortOfWidth(const ArgSortProblem& p, int64_t capacity, const Key* x, int64_t* positions,
                    void* scratch) {
  using Entry = decltype(EntryOf(Key{}, 0));
  const Keys<Key> keys(p.dtype, p.descending, p.descending ? Keys<Key>::kFirst : Keys<Key>::kLast);
  ParallelFor(p.rows, p.length + 16 * capacity, [&](Share share) {
    Entry* entries = static_cast<Entry*>(scratch) + share.index * capacity;
    for (int64_t row = share.begin; row < share.end; ++row) {
      SortRow(keys, x + row * p.length, p.length, p.count, capacity, entries,
              positions + row * p.count);
    }
  });
}

void ArgSortImpl(const ArgSortProblem& p, int64_t capacity, const void* x, int64_t* positions,
                 void* scratch) {
  if (SizeOf(p.dtype) == 4) {
    ArgSortOfWidth(p, capacity, static_cast<const int32_t*>(x), positions, scratch);
  } else {
    ArgSortOfWidth(p, capacity, static_cast<const int64_t*>(x), positions, scratch);
  }
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {
namespace {

// The entries that a thread has room for, in whole cache lines.
int64_t Capacity(const ArgSortProblem& p) {
  return RoundUp(std::min(p.length, 2 * p.count + 48), 8);
}

}  // namespace

HWY_EXPORT(ArgExtremeImpl);
HWY_EXPORT(ArgSortImpl);

void ArgExtreme(const ArgExtremeProblem& problem, const void* x, int64_t* positions) {
  HWY_DYNAMIC_DISPATCH(ArgExtremeImpl)(problem, x, positions);
}

int64_t ArgSortProblem::scratch_bytes() const {
  return std::min<int64_t>(ThreadCount(), rows) * Capacity(*this) * 2 * SizeOf(dtype);
}

void ArgSort(const ArgSortProblem& problem, const void* x, int64_t* positions, void* scratch) {
  HWY_DYNAMIC_DISPATCH(ArgSortImpl)(problem, Capacity(problem), x, positions, scratch);
}

}  // namespace cotangent::cpu
#endif
