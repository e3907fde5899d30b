#include "cotangent/kernels/cpu/panel_product.h"

#include <algorithm>
#include <array>
#include <utility>

#include "hwy/cache_control.h"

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

struct Row {
  const float* a;
  const float* addend;  // Null in all rows or in none.
  float* c;
};

struct Depth {
  std::span<const Stretch> stretches;
  int64_t a_step;
};

// The part of one panel that a product uses.
struct Panel {
  const float* data;
  int64_t pitch;
  int64_t column;     // Of the result.
  size_t last_lanes;  // Columns in the last vector.
};

template <int kRows, int kVectors>
void Microkernel(const Row* rows, const Depth& depth, const Panel& panel) {
  const Tag<float> tag;
  std::array<std::array<Floats, kVectors>, kRows> sums;
  std::array<const float*, kRows> a;
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
    a[i] = rows[i].a;
#pragma GCC unroll 5
    for (int j = 0; j < kVectors; ++j) {
      sums[i][j] = hn::Zero(tag);
      if (j * kLanes<float> * sizeof(float) % kAlignment == 0 || j + 1 == kVectors)
        hwy::Prefetch(rows[i].c + panel.column + j * kLanes<float>);
    }
  }

  const int64_t pitch = panel.pitch;
  const int64_t a_step = depth.a_step;
  for (const Stretch& stretch : depth.stretches) {
    const float* b = panel.data + stretch.b * pitch;
    const float* const end = b + stretch.length * pitch;
    int64_t at = stretch.a;
    do {
      std::array<Floats, kVectors> row;
#pragma GCC unroll 5
      for (int j = 0; j < kVectors; ++j) row[j] = hn::LoadU(tag, b + j * kLanes<float>);
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) {
        const Floats factor = Splat(a[i][at]);
#pragma GCC unroll 5
        for (int j = 0; j < kVectors; ++j) sums[i][j] = hn::MulAdd(factor, row[j], sums[i][j]);
      }
      at += a_step;
      b += pitch;
    } while (b != end);
  }

  const int64_t column = panel.column;
  const size_t last_lanes = panel.last_lanes;
  const auto for_each_sum = [&]<bool kWhole>(Lanes<float, kWhole> last, const auto& body) HWY_ATTR
      __attribute__((always_inline)) {
#pragma GCC unroll 8
        for (int i = 0; i < kRows; ++i) {
          const Row row = rows[i];  // A copy, which the stores cannot alias.
#pragma GCC unroll 5
          for (int j = 0; j + 1 < kVectors; ++j)
            body(sums[i][j], row, Lanes<float, true>{column + j * kLanes<float>, kLanes<float>});
          body(sums[i].back(), row, last);
        }
      };
  const auto finish = [&](auto last) HWY_ATTR __attribute__((always_inline)) {
    if (rows->addend) {
      for_each_sum(last, [](Floats& sum, Row row, auto lanes)
                             HWY_ATTR { sum = hn::Add(sum, lanes.Load(row.addend)); });
    }
    for_each_sum(last, [](Floats sum, Row row, auto lanes) HWY_ATTR { lanes.Store(sum, row.c); });
  };
  const int64_t last = column + (kVectors - 1) * kLanes<float>;
  last_lanes == kLanes<float> ? finish(Lanes<float, true>{last, last_lanes})
                              : finish(Lanes<float, false>{last, last_lanes});
}

template <int kIndex>
constexpr auto MicrokernelAt() {
  constexpr int kVectors = kIndex / kMostTileRows + 1;
  return &Microkernel<std::min(kIndex % kMostTileRows + 1, TileRows(kVectors)), kVectors>;
}

// Indexed by (vectors - 1) * kMostTileRows + rows - 1.
constexpr auto kMicrokernels = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return std::array{MicrokernelAt<kIndex>()...};
}(std::make_integer_sequence<int, (kPanelVectors + 1) * kMostTileRows>());

// Of `left` rows, those that the next part takes, so that the last is not needlessly short.
constexpr int64_t NextPart(int64_t left, int64_t most) {
  if (left <= most) return left;
  return left < most + kLeastTileRows ? (left + 1) / 2 : most;
}

// A few rows meet every panel in turn, and stay in the L1 cache meanwhile.
void MultiplyBand(std::span<const Row> rows, const Depth& depth, Panels b, int64_t columns) {
  for (int64_t j = 0, width = 0; j < columns; j += width) {
    width = NextPanel(b.columns - j);
    const int64_t used = std::min(width, columns - j);
    const int64_t vectors = VectorsFor(used);
    const Panel panel = {b.data + j * b.depth, VectorsFor(width) * kLanes<float>, j,
                         static_cast<size_t>(used - (vectors - 1) * kLanes<float>)};
    for (int64_t i = 0, count = 0; i < std::ssize(rows); i += count) {
      count = NextPart(std::ssize(rows) - i, TileRows(vectors));
      kMicrokernels[(vectors - 1) * kMostTileRows + count - 1](&rows[i], depth, panel);
    }
  }
}

// `next_row()` gives the rows one by one.
template <typename NextRow>
HWY_INLINE void Multiply(int64_t rows, const Depth& depth, Panels b, int64_t columns,
                         NextRow next_row) {
  const int64_t most = columns <= kLanes<float> ? kMostTileRows : kMicroRows;
  std::array<Row, kMicroRows + kLeastTileRows> band;
  for (int64_t left = rows, count = 0; left > 0; left -= count) {
    count = left < most + kLeastTileRows ? left : most;
    for (int64_t i = 0; i < count; ++i) band[i] = next_row();
    MultiplyBand(std::span(band).first(count), depth, b, columns);
  }
}

void MultiplyPanelsImpl(ProductShape shape, Matrix a, Panels b, Matrix addend, float* c,
                        int64_t c_stride) {
  const Stretch all = {0, 0, shape.depth};
  int64_t i = -1;
  Multiply(shape.rows, {{&all, 1}, a.column_stride}, b, shape.columns, [&]() HWY_ATTR {
    ++i;
    return Row{a.data + i * a.row_stride, addend.From(i, 0).data, c + i * c_stride};
  });
}

void MultiplyGatheredImpl(const GatheredProduct& p, const float* a, Panels b, float* c) {
  size_t i = 0;
  Multiply(std::ssize(p.rows) * p.repeats, {p.stretches, p.a_step}, b, b.columns, [&]() HWY_ATTR {
    if (i == p.rows.size()) {
      i = 0;
      a += p.period.a;
      c += p.period.c;
    }
    const RowOffsets row = p.rows[i++];
    return Row{a + row.a, p.accumulates ? c + row.c : nullptr, c + row.c};
  });
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(MultiplyPanelsImpl);
HWY_EXPORT(MultiplyGatheredImpl);

void MultiplyPanels(ProductShape shape, Matrix a, Panels b, Matrix addend, float* c,
                    int64_t c_stride) {
  HWY_DYNAMIC_DISPATCH(MultiplyPanelsImpl)(shape, a, b, addend, c, c_stride);
}

void MultiplyGathered(const GatheredProduct& product, const float* a, Panels b, float* c) {
  HWY_DYNAMIC_DISPATCH(MultiplyGatheredImpl)(product, a, b, c);
}

}  // namespace cotangent::cpu
#endif
