#include "cotangent/kernels/cpu/narrow/narrow_weights.h"

#include <algorithm>
#include <array>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/convert.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/narrow/narrow_weights.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

constexpr int kGroupVectors = 4;
constexpr int64_t kGroupWidth = kGroupVectors * kLanes<float>;
// How far ahead the weights are fetched. The processor's own prefetcher stops at each page.
constexpr int64_t kFetchBytes = 8192;
constexpr int64_t kFetchParameters = 512;

using Group = std::array<Floats, kGroupVectors>;
// The transpose of some rows of a panel. The last panel may be one vector wider than the others.
using Tile = std::array<float, (kPanelColumns + kLanes<float>)*kGroupWidth>;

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
    const auto add_row = [&](Sums& to) HWY_ATTR {
#pragma GCC unroll 4
      for (int j = 0; j < kGroupVectors; ++j) {
        Floats w = Format::Load(row, j);
        if constexpr (kIsCentred<Format, kHasZeroPoints>) w = hn::Sub(w, centres[j]);
#pragma GCC unroll 4
        for (int i = 0; i < kRows; ++i)
          to[i][j] = hn::MulAdd(Splat(a.data[i * a.row_stride + k]), w, to[i][j]);
      }
      row += kRowBytes<Format>;
      ++k;
    };
    const int64_t last = std::min(layout.depth, k + layout.block_size);
    while (k + 1 < last) {
      Fetch(row, kFetchBytes, 2 * kRowBytes<Format>);
      add_row(sums.front());
      add_row(sums.back());
    }
    if (k < last) add_row(sums.front());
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

// Widens some rows of one vector of columns.
template <typename Format, bool kHasZeroPoints>
HWY_INLINE void WidenVector(const NarrowWeights& weights, Interval rows, int64_t column, float* to,
                            int64_t pitch) {
  const NarrowLayout& layout = weights.layout;
  const int64_t group = column / kGroupWidth;
  const auto vector = static_cast<int>(column % kGroupWidth / kLanes<float>);
  const std::byte* row = weights.elements + (group * layout.depth + rows.begin) * kRowBytes<Format>;
  for (int64_t k = rows.begin, block = k / layout.block_size; k < rows.end; ++block) {
    const int64_t parameters = (group * layout.blocks() + block) * kGroupWidth;
    [[maybe_unused]] Floats scale = Splat(1.0F);
    [[maybe_unused]] const Floats centre =
        CentreOf<Format, kHasZeroPoints>(weights, parameters, vector);
    if constexpr (kIsCode<Format>)
      scale = hn::LoadU(Tag<float>(), weights.scales + parameters + vector * kLanes<float>);
    for (const int64_t last = std::min(rows.end, (block + 1) * layout.block_size); k < last; ++k) {
      Floats w = Format::Load(row, vector);
      if constexpr (kIsCentred<Format, kHasZeroPoints>) w = hn::Sub(w, centre);
      if constexpr (kIsCode<Format>) w = hn::Mul(w, scale);
      hn::StoreU(w, Tag<float>(), to);
      row += kRowBytes<Format>;
      to += pitch;
    }
  }
}

template <typename Format, bool kHasZeroPoints>
void WidenBlockOf(const NarrowWeights& weights, Interval rows, Interval columns, float* panels) {
  // The vectors of a strip of rows share their cache lines, on both sides.
  constexpr int64_t kStripRows = 32;
  for (int64_t j = 0, width = 0; j < columns.size(); j += width) {
    width = NextPanel<float>(columns.size() - j);
    const int64_t pitch = VectorsFor<float>(width) * kLanes<float>;
    for (int64_t top = rows.begin; top < rows.end; top += kStripRows) {
      float* const strip = panels + j * rows.size() + (top - rows.begin) * pitch;
      for (int64_t lane = 0; lane < pitch; lane += kLanes<float>) {
        WidenVector<Format, kHasZeroPoints>(weights, {top, std::min(top + kStripRows, rows.end)},
                                            columns.begin + j + lane, strip + lane, pitch);
      }
    }
  }
}

// The panels of a block of the transpose, whose rows are `columns` of the weights.
template <typename Format, bool kHasZeroPoints>
void WidenTransposeOf(const NarrowWeights& weights, Interval rows, Interval columns,
                      float* panels) {
  Tile tile;
  for (int64_t i = 0, width = 0; i < rows.size(); i += width) {
    width = NextPanel<float>(rows.size() - i);
    const int64_t pitch = VectorsFor<float>(width) * kLanes<float>;
    for (int64_t left = columns.begin / kGroupWidth * kGroupWidth; left < columns.end;
         left += kGroupWidth) {
      for (int64_t lane = 0; lane < kGroupWidth; lane += kLanes<float>) {
        WidenVector<Format, kHasZeroPoints>(weights, {rows.begin + i, rows.begin + i + width},
                                            left + lane, &tile[lane], kGroupWidth);
      }
      const Interval part = {std::max(left, columns.begin),
                             std::min(left + kGroupWidth, columns.end)};
      PackPanel<float>({&tile[part.begin - left], 1, kGroupWidth}, part.size(), width,
                       panels + i * columns.size() + (part.begin - columns.begin) * pitch, pitch);
    }
  }
}

// Widens dense rows of 16-bit floats, and fills each up to whole vectors with zeros.
template <typename Format>
HWY_INLINE void WidenRows(Matrix<uint16_t> from, int64_t rows, int64_t columns, float* to,
                          int64_t pitch) {
  for (int64_t i = 0; i < rows; ++i, to += pitch) {
    const uint16_t* const row = from.From(i, 0).data;
    const auto widen = [&](const uint16_t* vector, int64_t j) HWY_ATTR {
      hn::StoreU(Format::Load(reinterpret_cast<const std::byte*>(vector), 0), Tag<float>(), to + j);
    };
    int64_t j = 0;
    for (; j + kLanes<float> <= columns; j += kLanes<float>) widen(row + j, j);
    if (j == columns) continue;
    std::array<uint16_t, kLanes<float>> tail = {};
    std::copy(row + j, row + columns, tail.begin());
    widen(tail.data(), j);
  }
}

template <typename Format>
void WidenUnpackedOf(Matrix<uint16_t> b, int64_t depth, int64_t columns, float* panels) {
  Tile tile;
  for (int64_t j = 0, width = 0; j < columns; j += width) {
    width = NextPanel<float>(columns - j);
    const int64_t pitch = VectorsFor<float>(width) * kLanes<float>;
    if (b.column_stride == 1) {
      WidenRows<Format>(b.From(0, j), depth, width, panels + j * depth, pitch);
      continue;
    }
    for (int64_t top = 0; top < depth; top += kGroupWidth) {
      const int64_t count = std::min(kGroupWidth, depth - top);
      WidenRows<Format>(b.From(top, j).Transposed(), width, count, tile.data(), kGroupWidth);
      PackPanel<float>({tile.data(), 1, kGroupWidth}, count, width,
                       panels + j * depth + top * pitch, pitch);
    }
  }
}

void WidenUnpacked(Matrix<uint16_t> b, DataType dtype, int64_t depth, int64_t columns,
                   float* panels) {
  if (dtype == DataType::kFloat16) return WidenUnpackedOf<Float16s>(b, depth, columns, panels);
  WidenUnpackedOf<BFloat16s>(b, depth, columns, panels);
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

void MultiplyFewRows(int64_t rows, Matrix<float> a, const NarrowWeights& weights, Interval groups,
                     const float* bias, float* c) {
  WithFormat(weights, [&]<typename Format, bool kZeros>(Format, std::bool_constant<kZeros>) {
    MultiplyFewRowsOf<Format, kZeros>(rows, a, weights, groups, bias, c);
  });
}

void WidenBlock(const NarrowWeights& weights, Interval rows, Interval columns, float* panels) {
  WithFormat(weights, [&]<typename Format, bool kZeros>(Format, std::bool_constant<kZeros>) {
    WidenBlockOf<Format, kZeros>(weights, rows, columns, panels);
  });
}

void WidenTranspose(const NarrowWeights& weights, Interval rows, Interval columns, float* panels) {
  WithFormat(weights, [&]<typename Format, bool kZeros>(Format, std::bool_constant<kZeros>) {
    WidenTransposeOf<Format, kZeros>(weights, rows, columns, panels);
  });
}

int64_t GroupWidth() { return kGroupWidth; }

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(MultiplyFewRows);
HWY_EXPORT(WidenBlock);
HWY_EXPORT(WidenTranspose);
HWY_EXPORT(WidenUnpacked);
HWY_EXPORT(GroupWidth);

int64_t NarrowLayout::GroupWidth() { return HWY_DYNAMIC_DISPATCH(GroupWidth)(); }

MemoryBlock NarrowWeights::MemoryOf(Interval rows, Interval columns) const {
  const int64_t group = columns.begin / layout.width;
  const int64_t pitch = layout.row_bytes();
  return {elements + (group * layout.depth + rows.begin) * pitch,
          CeilDiv(columns.end, layout.width) - group, rows.size() * pitch, layout.depth * pitch};
}

void MultiplyByNarrowWeights(int64_t rows, Matrix<float> a, const NarrowWeights& weights,
                             const float* bias, float* c, float* scratch, Epilogue epilogue) {
  const NarrowLayout& layout = weights.layout;
  const int64_t width = layout.width;
  if (rows <= kFewRows) {
    ParallelFor(layout.groups(), layout.depth * width / 4, [&](Share share) {
      HWY_DYNAMIC_DISPATCH(MultiplyFewRows)(rows, a, weights, {share.begin, share.end}, bias, c);
      const int64_t left = share.begin * width;
      const int64_t count = std::min(layout.columns, share.end * width) - left;
      if (epilogue) (*epilogue)({left, rows, count, layout.columns}, share.index);
    });
    return;
  }
  const auto widen = [&](Interval depths, Interval columns, float* panels) {
    HWY_DYNAMIC_DISPATCH(WidenBlock)(weights, depths, columns, panels);
  };
  const auto memory = [&](Interval depths, Interval columns) {
    return weights.MemoryOf(depths, columns);
  };
  GemmFromSource({rows, layout.columns, layout.depth}, a, {widen, memory}, {bias}, c, scratch,
                 epilogue);
}

void MultiplyByTranspose(int64_t rows, Matrix<float> a, const NarrowWeights& weights,
                         const float* bias, float* c, float* scratch, Epilogue epilogue) {
  const auto widen = [&](Interval depths, Interval columns, float* panels) {
    HWY_DYNAMIC_DISPATCH(WidenTranspose)(weights, columns, depths, panels);
  };
  const auto memory = [&](Interval depths, Interval columns) {
    return weights.MemoryOf(columns, depths);
  };
  GemmFromSource({rows, weights.layout.depth, weights.layout.columns}, a, {widen, memory}, {bias},
                 c, scratch, epilogue);
}

void MultiplyByShortFloats(ProductShape shape, Matrix<float> a, Matrix<uint16_t> b, DataType dtype,
                           const float* bias, float* c, float* scratch, Epilogue epilogue) {
  const auto widen = [&](Interval depths, Interval columns, float* panels) {
    HWY_DYNAMIC_DISPATCH(WidenUnpacked)(b.From(depths.begin, columns.begin), dtype, depths.size(),
                                        columns.size(), panels);
  };
  const auto memory = [&](Interval depths, Interval columns) {
    return MemoryOf(b, depths, columns);
  };
  GemmFromSource(shape, a, {widen, memory}, {bias}, c, scratch, epilogue);
}

}  // namespace cotangent::cpu
#endif
