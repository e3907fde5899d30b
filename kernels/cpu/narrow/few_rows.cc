// Products of a few rows with narrow weights, which are widened in registers.

#include <algorithm>
#include <array>

#include "cotangent/core/parallel.h"
#include "cotangent/kernels/cpu/narrow/narrow_weights.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/narrow/few_rows.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/narrow/weight_formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// How far ahead the weights are fetched. The processor's own prefetcher stops at each page.
constexpr int64_t kFetchBytes = 8192;
constexpr int64_t kFetchParameters = 512;

using Group = std::array<Floats, kGroupVectors>;

HWY_INLINE void Fetch(const void* first, int64_t ahead, int64_t bytes) {
  for (int64_t line = 0; line < bytes; line += kAlignment)
    Lookahead::Fetch(reinterpret_cast<uintptr_t>(first) + ahead + line);
}

// The products of some rows with one group of the weights.
template <typename Format, bool kHasZeroPoints, int kRows>
void MultiplyGroup(Matrix<float> a, const NarrowWeights& weights, int64_t group, Group* products) {
  // One row has too few sums to hide the latency of a multiply-add, unless it has two sets.
  constexpr int kChains = kRows == 1 && HWY_REGISTERS >= 32 ? 2 : 1;
  using Sums = std::array<Group, kRows>;
  const NarrowLayout& layout = weights.layout;
  const std::byte* row = weights.elements + group * layout.depth * kRowBytes<Format>;
  int64_t parameters = group * layout.blocks() * kGroupWidth;
  Sums totals;
#pragma GCC unroll 4
  for (int j = 0; j < kGroupVectors; ++j) {
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) totals[i][j] = Splat(0.0F);
  }
  for (int64_t k = 0; k < layout.depth; parameters += kGroupWidth) {
    if constexpr (kHasZeroPoints) Fetch(weights.zero_points + parameters, kFetchParameters, 1);
    if constexpr (kIsCode<Format>)
      Fetch(weights.scales + parameters, 4 * kFetchParameters, 4 * kGroupWidth);
    Group centres;
    std::array<Sums, kChains> sums;
#pragma GCC unroll 4
    for (int j = 0; j < kGroupVectors; ++j) {
      centres[j] = CentreOf<Format, kHasZeroPoints>(weights, parameters, j);
#pragma GCC unroll 4
      for (int i = 0; i < kRows; ++i) sums.front()[i][j] = sums.back()[i][j] = Splat(0.0F);
    }
    const auto add_row = [&](int64_t term, Sums& to) HWY_ATTR {
#pragma GCC unroll 4
      for (int j = 0; j < kGroupVectors; ++j) {
        Floats w = Format::Load(row, j);
        if constexpr (kIsCentred<Format, kHasZeroPoints>) w = hn::Sub(w, centres[j]);
#pragma GCC unroll 4
        for (int i = 0; i < kRows; ++i)
          to[i][j] = hn::MulAdd(Splat(a.data[i * a.row_stride + term]), w, to[i][j]);
      }
      row += kRowBytes<Format>;
    };
    const int64_t last = std::min(layout.depth, k + layout.block_size);
    for (; k + 1 < last; k += 2) {
      Fetch(row, kFetchBytes, 2 * kRowBytes<Format>);
      add_row(k, sums.front());
      add_row(k + 1, sums.back());
    }
    if (k < last) add_row(k++, sums.front());
#pragma GCC unroll 4
    for (int j = 0; j < kGroupVectors; ++j) {
      Floats scale = Splat(1.0F);
      if constexpr (kIsCode<Format>)
        scale = hn::LoadU(Tag<float>(), weights.scales + parameters + j * kLanes<float>);
#pragma GCC unroll 4
      for (int i = 0; i < kRows; ++i) {
        const Floats sum = kChains == 1 ? sums[0][i][j] : hn::Add(sums[0][i][j], sums.back()[i][j]);
        totals[i][j] = hn::MulAdd(sum, scale, totals[i][j]);
      }
    }
  }
#pragma GCC unroll 4
  for (int j = 0; j < kGroupVectors; ++j) {
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) products[i][j] = totals[i][j];
  }
}

template <typename Format, bool kHasZeroPoints>
void MultiplyFewRowsOf(int64_t rows, Matrix<float> a, const NarrowWeights& weights, Interval groups,
                       const float* bias, float* c) {
  constexpr int kMostRows = HWY_REGISTERS >= 32 ? 4 : 2;
  constexpr std::array kKernels = {MultiplyGroup<Format, kHasZeroPoints, 1>,
                                   MultiplyGroup<Format, kHasZeroPoints, 2>,
                                   MultiplyGroup<Format, kHasZeroPoints, std::min(3, kMostRows)>,
                                   MultiplyGroup<Format, kHasZeroPoints, kMostRows>};
  const int64_t columns = weights.layout.columns;
  // Nothing has fetched the start, and these misses can all be on their way at once.
  const int64_t parameters = groups.begin * weights.layout.blocks() * kGroupWidth;
  if constexpr (kHasZeroPoints) Fetch(weights.zero_points + parameters, 0, kFetchParameters);
  if constexpr (kIsCode<Format>) Fetch(weights.scales + parameters, 0, 4 * kFetchParameters);
  Fetch(weights.elements + groups.begin * weights.layout.depth * kRowBytes<Format>, 0, kFetchBytes);
  for (int64_t group = groups.begin; group < groups.end; ++group) {
    const int64_t left = group * kGroupWidth;
    for (int64_t top = 0; top < rows; top += kMostRows) {
      const int64_t height = std::min<int64_t>(kMostRows, rows - top);
      std::array<Group, kMostRows> totals;
      kKernels[height - 1](a.From(top, 0), weights, group, totals.data());
      for (int64_t i = 0; i < height; ++i) {
        ForEachVector(std::min(kGroupWidth, columns - left), [&](auto lanes) HWY_ATTR {
          const Floats total = totals[i][lanes.index / kLanes<float>];
          lanes.Store(bias ? hn::Add(total, lanes.Load(bias + left)) : total,
                      c + (top + i) * columns + left);
        });
      }
    }
  }
}

void MultiplyGroups(int64_t rows, Matrix<float> a, const NarrowWeights& weights, Interval groups,
                    const float* bias, float* c) {
  WithFormat(weights, [&]<typename Format, bool kZeros>(Format, std::bool_constant<kZeros>) {
    MultiplyFewRowsOf<Format, kZeros>(rows, a, weights, groups, bias, c);
  });
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(MultiplyGroups);

void MultiplyFewRows(int64_t rows, Matrix<float> a, const NarrowWeights& weights, const float* bias,
                     float* c, Epilogue epilogue) {
  const NarrowLayout& layout = weights.layout;
  ParallelFor(layout.groups(), layout.depth * layout.width / 4, [&](Share share) {
    HWY_DYNAMIC_DISPATCH(MultiplyGroups)(rows, a, weights, {share.begin, share.end}, bias, c);
    const int64_t left = share.begin * layout.width;
    const int64_t count = std::min(layout.columns, share.end * layout.width) - left;
    if (epilogue) (*epilogue)({left, rows, count, layout.columns}, share.index);
  });
}

}  // namespace cotangent::cpu
#endif
