#include "cotangent/kernels/cpu/panel_product.h"

#include <algorithm>
#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/panel_product.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kMostTileRows = TileRows(1);
// A tile of fewer rows waits on the latency of its sums.
constexpr int64_t kLeastTileRows = 4;

template <typename T>
struct Row {
  const T* a;
  const T* addend;  // Null in all rows or in none.
  T* c;
};

struct Depth {
  std::span<const Stretch> stretches;
  int64_t a_step;
  Lookahead* lookahead;  // May be null.
};

// The part of one panel that a product uses.
template <typename T>
struct Panel {
  const T* data;
  int64_t pitch;
  int64_t column;     // Of the result.
  size_t last_lanes;  // Columns in the last vector.
};

template <typename T, int kRows, int kVectors>
void Microkernel(const Row<T>* rows, const Depth& depth, const Panel<T>& panel) {
  const Tag<T> tag;
  std::array<std::array<Vector<T>, kVectors>, kRows> sums;
  std::array<const T*, kRows> a;
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
    a[i] = rows[i].a;
#pragma GCC unroll 5
    for (int j = 0; j < kVectors; ++j) {
      sums[i][j] = hn::Zero(tag);
      if (j * kLanes<T> * sizeof(T) % kAlignment == 0 || j + 1 == kVectors)
        __builtin_prefetch(rows[i].c + panel.column + j * kLanes<T>);
    }
  }

  const int64_t pitch = panel.pitch;
  const int64_t a_step = depth.a_step;
  // Narrow tiles have no load to spare. With nothing to fetch, the others fetch their own stack.
  constexpr bool kLooksAhead = kVectors >= kPanelVectors;
  const bool fetches = kLooksAhead && depth.lookahead && depth.lookahead->bytes_per_step > 0;
  Lookahead ahead = fetches ? *depth.lookahead : Lookahead{reinterpret_cast<uintptr_t>(rows), 0};
  for (const Stretch& stretch : depth.stretches) {
    const T* b = panel.data + stretch.b * pitch;
    const T* const end = b + stretch.length * pitch;
    int64_t at = stretch.a;
    do {
      std::array<Vector<T>, kVectors> row;
#pragma GCC unroll 5
      for (int j = 0; j < kVectors; ++j) row[j] = hn::LoadU(tag, b + j * kLanes<T>);
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) {
        const Vector<T> factor = Splat(a[i][at]);
#pragma GCC unroll 5
        for (int j = 0; j < kVectors; ++j) sums[i][j] = hn::MulAdd(factor, row[j], sums[i][j]);
      }
      if constexpr (kLooksAhead) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it may run past the end of its array.
        __builtin_prefetch(reinterpret_cast<const void*>(ahead.next), 0, 2);
        ahead.next += ahead.bytes_per_step;
      }
      at += a_step;
      b += pitch;
    } while (b != end);
  }
  if (fetches) depth.lookahead->next = ahead.next;

  const int64_t column = panel.column;
  const size_t last_lanes = panel.last_lanes;
  const auto for_each_sum = [&]<bool kWhole>(Lanes<T, kWhole> last, const auto& body) HWY_ATTR
      __attribute__((always_inline)) {
#pragma GCC unroll 8
        for (int i = 0; i < kRows; ++i) {
          const Row<T> row = rows[i];  // A copy, which the stores cannot alias.
#pragma GCC unroll 5
          for (int j = 0; j + 1 < kVectors; ++j)
            body(sums[i][j], row, Lanes<T, true>{column + j * kLanes<T>, kLanes<T>});
          body(sums[i].back(), row, last);
        }
      };
  const auto finish = [&](auto last) HWY_ATTR __attribute__((always_inline)) {
    if (rows->addend) {
      for_each_sum(last, [](Vector<T>& sum, Row<T> row, auto lanes)
                             HWY_ATTR { sum = hn::Add(sum, lanes.Load(row.addend)); });
    }
    for_each_sum(last,
                 [](Vector<T> sum, Row<T> row, auto lanes) HWY_ATTR { lanes.Store(sum, row.c); });
  };
  const int64_t last = column + (kVectors - 1) * kLanes<T>;
  if (last_lanes == kLanes<T>) {
    finish(Lanes<T, true>{last, last_lanes});
  } else {
    finish(Lanes<T, false>{last, last_lanes});
  }
}

template <typename T, int kIndex>
constexpr auto MicrokernelAt() {
  constexpr int kVectors = kIndex / kMostTileRows + 1;
  return &Microkernel<T, std::min(kIndex % kMostTileRows + 1, TileRows(kVectors)), kVectors>;
}

// Indexed by (vectors - 1) * kMostTileRows + rows - 1.
template <typename T>
constexpr auto kMicrokernels = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return std::array{MicrokernelAt<T, kIndex>()...};
}(std::make_integer_sequence<int, (kPanelVectors + 1) * kMostTileRows>());

// Of `left` rows, those that the next part takes, so that the last is not needlessly short.
constexpr int64_t NextPart(int64_t left, int64_t most) {
  if (left <= most) return left;
  return left < most + kLeastTileRows ? (left + 1) / 2 : most;
}

// A few rows meet every panel in turn, and stay in the L1 cache meanwhile.
template <typename T>
void MultiplyBand(std::span<const Row<T>> rows, const Depth& depth, Panels<T> b, int64_t columns) {
  for (int64_t j = 0, width = 0; j < columns; j += width) {
    width = NextPanel<T>(b.columns - j);
    const int64_t used = std::min(width, columns - j);
    const int64_t vectors = VectorsFor<T>(used);
    const Panel<T> panel = {b.data + j * b.depth, VectorsFor<T>(width) * kLanes<T>, j,
                            static_cast<size_t>(used - (vectors - 1) * kLanes<T>)};
    for (int64_t i = 0, count = 0; i < std::ssize(rows); i += count) {
      count = NextPart(std::ssize(rows) - i, TileRows(vectors));
      kMicrokernels<T>[(vectors - 1) * kMostTileRows + count - 1](&rows[i], depth, panel);
    }
  }
}

// `next_row()` gives the rows one by one.
template <typename T, typename NextRow>
HWY_INLINE void Multiply(int64_t rows, const Depth& depth, Panels<T> b, int64_t columns,
                         NextRow next_row) {
  const int64_t most = columns <= kLanes<T> ? kMostTileRows : kMicroRows;
  std::array<Row<T>, kMicroRows + kLeastTileRows> band;
  for (int64_t left = rows, count = 0; left > 0; left -= count) {
    count = left < most + kLeastTileRows ? left : most;
    for (int64_t i = 0; i < count; ++i) band[i] = next_row();
    MultiplyBand<T>(std::span(band).first(count), depth, b, columns);
  }
}

template <typename T>
void MultiplyPanelsImpl(ProductShape shape, Matrix<T> a, Panels<T> b, Matrix<T> addend, T* c,
                        int64_t c_stride, Lookahead* lookahead) {
  const Stretch all = {0, 0, shape.depth};
  int64_t i = -1;
  Multiply(shape.rows, {{&all, 1}, a.column_stride, lookahead}, b, shape.columns, [&]() HWY_ATTR {
    ++i;
    return Row<T>{a.data + i * a.row_stride, addend.From(i, 0).data, c + i * c_stride};
  });
}

template <typename T>
void MultiplyGatheredImpl(const GatheredProduct& p, const T* a, Panels<T> b, T* c,
                          Lookahead* lookahead) {
  size_t i = 0;
  Multiply(std::ssize(p.rows) * p.repeats, {p.stretches, p.a_step, lookahead}, b, b.columns,
           [&]() HWY_ATTR {
             if (i == p.rows.size()) {
               i = 0;
               a += p.period.a;
               c += p.period.c;
             }
             const RowOffsets row = p.rows[i++];
             return Row<T>{a + row.a, p.accumulates ? c + row.c : nullptr, c + row.c};
           });
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

template <typename T>
Lookahead Lookahead::Over(std::span<const T> upcoming, int64_t multiply_adds) {
  const int64_t steps = CeilDiv(multiply_adds, kMicroRows / 2 * PanelGrid<T>(1).width());
  const int64_t bytes_per_step = CeilDiv(static_cast<int64_t>(upcoming.size_bytes()), steps);
  // Products that get through memory faster than this are left to the processor's own prefetcher.
  if (upcoming.empty() || bytes_per_step > 2 * kAlignment) return {};
  return {reinterpret_cast<uintptr_t>(upcoming.data()), std::min(bytes_per_step, kAlignment)};
}

template <typename T>
void MultiplyPanels(ProductShape shape, Matrix<T> a, Panels<T> b, Matrix<T> addend, T* c,
                    int64_t c_stride, Lookahead* lookahead) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(MultiplyPanelsImpl<T>)(shape, a, b, addend, c, c_stride,
                                                           lookahead);
}

template <typename T>
void MultiplyGathered(const GatheredProduct& product, const T* a, Panels<T> b, T* c,
                      Lookahead* lookahead) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(MultiplyGatheredImpl<T>)(product, a, b, c, lookahead);
}

template Lookahead Lookahead::Over(std::span<const float>, int64_t);
template Lookahead Lookahead::Over(std::span<const double>, int64_t);
template void MultiplyPanels(ProductShape, Matrix<float>, Panels<float>, Matrix<float>, float*,
                             int64_t, Lookahead*);
template void MultiplyPanels(ProductShape, Matrix<double>, Panels<double>, Matrix<double>, double*,
                             int64_t, Lookahead*);
template void MultiplyGathered(const GatheredProduct&, const float*, Panels<float>, float*,
                               Lookahead*);
template void MultiplyGathered(const GatheredProduct&, const double*, Panels<double>, double*,
                               Lookahead*);

}  // namespace cotangent::cpu
#endif
