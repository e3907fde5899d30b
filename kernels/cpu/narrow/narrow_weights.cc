// Products in which narrow weights are widened a block at a time, for the float32 microkernel.

#include "cotangent/kernels/cpu/narrow/narrow_weights.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/narrow/narrow_weights.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/narrow/weight_formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// The transpose of some rows of a panel. The last panel may be one vector wider than the others.
using Tile = std::array<float, (kPanelColumns + kLanes<float>)*kGroupWidth>;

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
  if (rows <= kFewRows) return MultiplyFewRows(rows, a, weights, bias, c, epilogue);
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
