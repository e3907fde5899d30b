#include "cotangent/kernels/cpu/narrow/bfloat16_gemm.h"

#include <algorithm>

#include "cotangent/core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/narrow/bfloat16_gemm.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// Writes the pairs `pairs` of a matrix of `rows` rows. An odd last row is paired with zeros. With
// `pads`, each row of the result is filled up to whole vectors with zeros.
void Interleave(Matrix<uint16_t> from, int64_t rows, Interval pairs, int64_t columns, bool pads,
                float* to, int64_t pitch) {
  const hn::Rebind<uint16_t, Tag<float>> halves;
  for (int64_t pair = pairs.begin; pair < pairs.end; ++pair, to += pitch) {
    const uint16_t* const even = from.data + 2 * pair * from.row_stride;
    const bool has_odd = 2 * pair + 1 < rows;
    ForEachVector(columns, [&](auto lanes) HWY_ATTR {
      const auto load = [&](const uint16_t* row) HWY_ATTR {
        const uint16_t* const first = row + lanes.index;
        return hn::PromoteTo(Tag<uint32_t>(), lanes.count == kLanes<float>
                                                  ? hn::LoadU(halves, first)
                                                  : hn::LoadN(halves, first, lanes.count));
      };
      auto words = load(even);
      if (has_odd) words = hn::Or(words, hn::ShiftLeft<16>(load(even + from.row_stride)));
      const Floats bits = hn::BitCast(Tag<float>(), words);
      if (pads) return hn::StoreU(bits, Tag<float>(), to + lanes.index);
      lanes.Store(bits, to);
    });
  }
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(Interleave);

namespace {

// Calls `body(columns, panel, pitch)` for each panel of a block that is so deep.
template <typename Body>
void ForEachPanel(Interval columns, int64_t depth, float* panels, const Body& body) {
  const PanelGrid<float> grid(columns.size());
  for (int64_t panel = 0; panel < grid.count(); ++panel) {
    const Interval part = grid.ColumnsOf({panel, panel + 1});
    body(Interval{columns.begin + part.begin, columns.begin + part.end},
         panels + part.begin * depth, grid.PitchOf(part.size()));
  }
}

}  // namespace

void PairRows(Matrix<uint16_t> from, int64_t rows, int64_t columns, float* pairs) {
  ParallelFor(CeilDiv(rows, 2), columns, [&](Share share) {
    HWY_DYNAMIC_DISPATCH(Interleave)(from, rows, {share.begin, share.end}, columns, false,
                                     pairs + share.begin * columns, columns);
  });
}

void BFloat16Gemm(ProductShape shape, Matrix<float> a, Matrix<uint16_t> b, const float* bias,
                  float* c, float* scratch, Epilogue epilogue) {
  if (HasPairs(shape.depth, b.row_stride, b.column_stride)) {
    const Matrix<float> pairs = {reinterpret_cast<const float*>(b.data), 1, b.column_stride / 2};
    return Gemm<float>(InPairs(shape), a, pairs, {bias}, c, scratch, epilogue,
                       LaneFormat::kBFloat16Pair);
  }
  // A few rows at a time, from end to end, are streams that the processor can prefetch.
  constexpr int64_t kStripPairs = 8;
  const auto pack = [&](Interval pairs, Interval columns, float* panels) {
    for (int64_t top = pairs.begin; top < pairs.end; top += kStripPairs) {
      ForEachPanel(columns, pairs.size(), panels, [&](Interval part, float* panel, int64_t pitch) {
        HWY_DYNAMIC_DISPATCH(Interleave)(b.From(0, part.begin), shape.depth,
                                         {top, std::min(top + kStripPairs, pairs.end)}, part.size(),
                                         true, panel + (top - pairs.begin) * pitch, pitch);
      });
    }
  };
  const auto memory = [&](Interval pairs, Interval columns) {
    return MemoryBlock::Of(b.From(2 * pairs.begin, columns.begin).data, 2 * pairs.size(),
                           columns.size(), b.row_stride);
  };
  GemmFromSource(InPairs(shape), a, {pack, memory, LaneFormat::kBFloat16Pair}, {bias}, c, scratch,
                 epilogue);
}

void MultiplyPairsByWeights(int64_t rows, Matrix<float> a, const NarrowWeights& b,
                            const float* bias, float* c, float* scratch, Epilogue epilogue) {
  const NarrowLayout& layout = b.layout;
  const int64_t width = layout.width;
  const auto* const elements = reinterpret_cast<const uint16_t*>(b.elements);
  const auto pack = [&](Interval pairs, Interval columns, float* panels) {
    ForEachPanel(columns, pairs.size(), panels, [&](Interval part, float* panel, int64_t pitch) {
      // A panel starts where a group does, but the last one may reach into another.
      for (int64_t left = part.begin; left < part.end; left += width) {
        HWY_DYNAMIC_DISPATCH(Interleave)({elements + left * layout.depth, width}, layout.depth,
                                         pairs, std::min(width, part.end - left), true,
                                         panel + (left - part.begin), pitch);
      }
    });
  };
  const auto memory = [&](Interval pairs, Interval columns) {
    return b.MemoryOf({2 * pairs.begin, 2 * pairs.end}, columns);
  };
  GemmFromSource(InPairs({rows, layout.columns, layout.depth}), a,
                 {pack, memory, LaneFormat::kBFloat16Pair}, {bias}, c, scratch, epilogue);
}

}  // namespace cotangent::cpu
#endif
