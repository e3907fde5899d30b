#include "cotangent/kernels/cpu/panel_product.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <utility>

#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/panel_product.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/narrow/lane_products-inl.h"
#include "cotangent/kernels/cpu/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kMostTileRows = TileRows(1);
// A tile of fewer rows waits on the latency of its sums.
constexpr int64_t kLeastTileRows = 4;
// Fetching in longer bursts would fill the queue of cache misses, and stall the loop's own loads.
constexpr int64_t kStepsBetweenFetches = 16;

// Where a row starts in the left operand, the addend and the result, or how far apart two rows are.
struct RowOffsets {
  int64_t a;
  int64_t addend;
  int64_t c;

  RowOffsets operator*(int64_t n) const { return {a * n, addend * n, c * n}; }
};

template <typename T>
struct Microkernels;

// What stays the same throughout a product.
template <typename T>
struct Operands {
  const Microkernels<T>* kernels;
  const T* a;
  const T* addend;  // May be null.
  T* c;
  TermRuns terms;
  Lookahead* lookahead;  // May be null.
};

// The part of one panel that a product uses.
template <typename T>
struct Panel {
  const T* data;
  int64_t pitch;
  int64_t column;  // Of the result.
  int64_t vectors;
  size_t last_lanes;  // Columns in the last vector.
};

// Tiles that follow each other evenly. One call of the microkernel takes them all, since setting up
// a call costs as much as ten steps of its loop.
struct Tiles {
  std::array<RowOffsets, kMostTileRows> rows;  // Of the first.
  int64_t count;
  RowOffsets period;
};

template <typename T, int kRows, int kVectors>
using Sums = std::array<std::array<Vector<T>, kVectors>, kRows>;

// Adds the products of all the terms to `sums`. The rows of a start `shift` elements after `a`.
template <typename T, typename Arithmetic, int kRows, int kVectors>
HWY_INLINE void Accumulate(const std::array<const T*, kRows>& a, int64_t shift, TermRuns terms,
                           const T* panel, int64_t pitch, Lookahead::Stream& stream,
                           Lookahead* blocks, Sums<T, kRows, kVectors>& sums) {
  // The tallest tiles have no register left for the stream inside the loop.
  constexpr bool kStreamsInLoop = kRows <= 6;
  const int64_t b_step = terms.loop.step.other * pitch;
  for (const Offsets& start : terms.starts) {
    if constexpr (!kStreamsInLoop) {
      const uintptr_t end = stream.next + terms.loop.count * stream.bytes_per_step;
      for (; stream.next < end; stream.next += kAlignment) Lookahead::Fetch(stream.next);
      stream.next = end;
    }
    const T* b = panel + start.other * pitch;
    int64_t at = start.a + shift;
    int64_t left = terms.loop.count;
    do {
      int64_t steps = left;
      if (blocks) {
        steps = std::min(left, kStepsBetweenFetches);
        blocks->Advance(steps);
      }
      left -= steps;
      do {
        std::array<Vector<T>, kVectors> row;
#pragma GCC unroll 5
        for (int j = 0; j < kVectors; ++j) row[j] = hn::LoadU(Tag<T>(), b + j * kLanes<T>);
#pragma GCC unroll 8
        for (int i = 0; i < kRows; ++i) {
          const Vector<T> factor = Arithmetic::Broadcast(a[i] + at);
#pragma GCC unroll 5
          for (int j = 0; j < kVectors; ++j)
            sums[i][j] = Arithmetic::MulAdd(factor, row[j], sums[i][j]);
        }
        if constexpr (kStreamsInLoop) {
          Lookahead::Fetch(stream.next);
          stream.next += stream.bytes_per_step;
        }
        at += terms.loop.step.a;
        b += b_step;
      } while (--steps != 0);
    } while (left != 0);
  }
}

// Stores a tile's sums plus the addend. Both arrays start at the panel's first column.
template <typename T, typename Arithmetic, int kRows, int kVectors, bool kWhole>
HWY_INLINE void Finish(Sums<T, kRows, kVectors>& sums, const RowOffsets* rows, const T* addend,
                       T* c, Lanes<T, kWhole> last) {
  if (addend) {
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      const T* const from = addend + rows[i].addend;
#pragma GCC unroll 5
      for (int j = 0; j + 1 < kVectors; ++j)
        sums[i][j] = Arithmetic::Add(sums[i][j], hn::LoadU(Tag<T>(), from + j * kLanes<T>));
      sums[i].back() = Arithmetic::Add(sums[i].back(), last.Load(from));
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
    T* const to = c + rows[i].c;
#pragma GCC unroll 5
    for (int j = 0; j + 1 < kVectors; ++j) hn::StoreU(sums[i][j], Tag<T>(), to + j * kLanes<T>);
    last.Store(sums[i].back(), to);
  }
}

template <typename T, typename Arithmetic, int kRows, int kVectors>
void Microkernel(const Operands<T>& operands, const Panel<T>& panel, const Tiles& tiles) {
  std::array<const T*, kRows> a;
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) a[i] = operands.a + tiles.rows[i].a;
  Lookahead* const lookahead = operands.lookahead;
  Lookahead* const blocks = lookahead && lookahead->has_blocks() ? lookahead : nullptr;
  // With no stream, the loop fetches what it has already, which is cheaper than a branch.
  const bool streams = lookahead && lookahead->stream().bytes_per_step > 0;
  Lookahead::Stream stream =
      streams ? lookahead->stream() : Lookahead::Stream{reinterpret_cast<uintptr_t>(&tiles), 0};

  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    T* const c = operands.c + tile * tiles.period.c + panel.column;
    Sums<T, kRows, kVectors> sums;
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 5
      for (int j = 0; j < kVectors; ++j) {
        sums[i][j] = Splat<T>(0);
        if (j * kLanes<T> % kLineSize<T> == 0 || j + 1 == kVectors)
          __builtin_prefetch(c + tiles.rows[i].c + j * kLanes<T>);
      }
    }
    Accumulate<T, Arithmetic, kRows, kVectors>(a, tile * tiles.period.a, operands.terms, panel.data,
                                               panel.pitch, stream, blocks, sums);
    const T* const addend =
        operands.addend ? operands.addend + tile * tiles.period.addend + panel.column : nullptr;
    constexpr int64_t kLast = (kVectors - 1) * kLanes<T>;
    if (panel.last_lanes == kLanes<T>) {
      Finish<T, Arithmetic, kRows, kVectors>(sums, tiles.rows.data(), addend, c,
                                             Lanes<T, true>{kLast, kLanes<T>});
    } else {
      Finish<T, Arithmetic, kRows, kVectors>(sums, tiles.rows.data(), addend, c,
                                             Lanes<T, false>{kLast, panel.last_lanes});
    }
  }
  if (streams) lookahead->stream() = stream;
}

constexpr int kTileShapes = (kPanelVectors + 1) * kMostTileRows;

// Those of one arithmetic.
template <typename T>
struct Microkernels {
  int64_t TallestFor(int64_t vectors) const { return std::min(TileRows(vectors), most_rows); }

  int64_t most_rows;
  // Indexed by (vectors - 1) * kMostTileRows + rows - 1.
  std::array<void (*)(const Operands<T>&, const Panel<T>&, const Tiles&), kTileShapes> by_shape;
};

template <typename T, typename Arithmetic, int kIndex>
constexpr auto MicrokernelAt() {
  constexpr int kVectors = kIndex / kMostTileRows + 1;
  constexpr int kRows =
      std::min({kIndex % kMostTileRows + 1, TileRows(kVectors), Arithmetic::kMostRows});
  return &Microkernel<T, Arithmetic, kRows, kVectors>;
}

template <typename T, typename Arithmetic>
constexpr auto kMicrokernels = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return Microkernels<T>{Arithmetic::kMostRows, {MicrokernelAt<T, Arithmetic, kIndex>()...}};
}(std::make_integer_sequence<int, kTileShapes>());

template <typename T>
const Microkernels<T>* MicrokernelsFor([[maybe_unused]] LaneFormat format) {
  if constexpr (std::is_same_v<T, float>) {
#if HWY_TARGET <= HWY_AVX3
    if (format == LaneFormat::kBFloat16Pair) return &kMicrokernels<T, BFloat16DotProducts>;
#endif
#if HWY_TARGET <= HWY_AVX2
    if (format == LaneFormat::kByteQuad && ByteDotProducts::AreSupported() && UsesDotProducts())
      return &kMicrokernels<T, ByteDotProducts>;
#endif
    if (format == LaneFormat::kByteQuad) return &kMicrokernels<T, WidenedByteProducts>;
  }
  return &kMicrokernels<T, NumberProducts<T>>;
}

// Of `left` rows, those that the next part takes, so that the last is not needlessly short.
constexpr int64_t NextPart(int64_t left, int64_t most) {
  if (left <= most) return left;
  return left < most + kLeastTileRows ? (left + 1) / 2 : most;
}

template <typename T>
HWY_INLINE void MultiplyTiles(const Operands<T>& operands, const Panel<T>& panel,
                              const Tiles& tiles, int64_t rows) {
  operands.kernels->by_shape[(panel.vectors - 1) * kMostTileRows + rows - 1](operands, panel,
                                                                             tiles);
}

// Calls `body` with each panel that has some of the first `columns`.
template <typename T, typename Body>
HWY_INLINE void ForEachPanel(Panels<T> b, int64_t columns, const Body& body) {
  for (int64_t j = 0, width = 0; j < columns; j += width) {
    width = NextPanel<T>(b.columns - j);
    const int64_t used = std::min(width, columns - j);
    const int64_t vectors = VectorsFor<T>(used);
    body(Panel<T>{b.data + j * b.depth, VectorsFor<T>(width) * kLanes<T>, j, vectors,
                  static_cast<size_t>(used - (vectors - 1) * kLanes<T>)});
  }
}

// The operands from some row on.
template <typename T>
HWY_INLINE Operands<T> From(Operands<T> operands, RowOffsets row) {
  operands.a += row.a;
  if (operands.addend) operands.addend += row.addend;
  operands.c += row.c;
  return operands;
}

// For rows that are `step` apart. A strip of them meets every panel in turn.
template <typename T>
void MultiplyEvenRows(const Operands<T>& operands, int64_t rows, RowOffsets step, Panels<T> b,
                      int64_t columns) {
  const int64_t most = columns <= kPanelWidth<T> ? rows : 4 * kMicroRows;
  Tiles tiles;
  for (int i = 0; i < kMostTileRows; ++i) tiles.rows[i] = step * i;
  for (int64_t top = 0, strip = 0; top < rows; top += strip) {
    strip = rows - top < most + kMicroRows ? rows - top : most;
    ForEachPanel(b, columns, [&](const Panel<T>& panel) HWY_ATTR {
      const int64_t tallest = operands.kernels->TallestFor(panel.vectors);
      for (int64_t done = 0, height = 0; done < strip; done += tiles.count * height) {
        const int64_t left = strip - done;
        height = NextPart(left, tallest);
        const bool leaves_few = left % tallest > 0 && left % tallest < kLeastTileRows;
        tiles.count = std::max<int64_t>(left / tallest - (leaves_few ? 1 : 0), 1);
        tiles.period = step * height;
        MultiplyTiles(From(operands, step * (top + done)), panel, tiles, height);
      }
    });
  }
}

// For the rows of `pattern`, repeated by `repeats`. The addend lies as the result does.
template <typename T>
void MultiplyRepeatedRows(const Operands<T>& operands, const LoopNest& pattern, Loop repeats,
                          Panels<T> b) {
  NestCursor cursor(pattern);
  Tiles tiles;
  tiles.count = repeats.count;
  tiles.period = {repeats.step.a, repeats.step.other, repeats.step.other};
  ForEachPanel(b, b.columns, [&](const Panel<T>& panel) HWY_ATTR {
    for (int64_t left = pattern.size(), height = 0; left > 0; left -= height) {
      height = NextPart(left, operands.kernels->TallestFor(panel.vectors));
      for (int64_t i = 0; i < height; ++i) {
        const Offsets row = cursor.Next();
        tiles.rows[i] = {row.a, row.other, row.other};
      }
      MultiplyTiles(operands, panel, tiles, height);
    }
  });
}

template <typename T>
void MultiplyPanelsImpl(ProductShape shape, Matrix<T> a, Panels<T> b, Matrix<T> addend, T* c,
                        int64_t c_stride, Lookahead* lookahead) {
  const Offsets start = {};
  const TermRuns terms = {{&start, 1}, {shape.depth, {a.column_stride, 1}}};
  MultiplyEvenRows<T>({MicrokernelsFor<T>(b.format), a.data, addend.data, c, terms, lookahead},
                      shape.rows, {a.row_stride, addend.row_stride, c_stride}, b, shape.columns);
}

// Long runs of rows go one by one. Otherwise the inner loops make a pattern that is long enough to
// fill its tiles, and the next loop repeats it.
template <typename T>
void MultiplyGatheredImpl(const GatheredProduct& product, const T* a, Panels<T> b, T* c,
                          Lookahead* lookahead) {
  const Loop inner = product.rows.inner();
  std::span<const Loop> outer = product.rows.outer();
  const bool has_long_runs = outer.empty() || inner.count >= 4 * kMicroRows;
  LoopNest pattern;
  Loop repeats = {1, {}};
  if (!has_long_runs) {
    size_t first = outer.size();
    for (int64_t size = inner.count; first > 0 && size < 2 * kMicroRows;)
      size *= outer[--first].count;
    for (const Loop& loop : outer.subspan(first)) pattern.AddInner(loop);
    pattern.AddInner(inner);
    if (first > 0) repeats = outer[--first];
    outer = outer.first(first);
  }
  const int64_t rows_at_once = has_long_runs ? inner.count : pattern.size() * repeats.count;
  c += product.c_origin;
  ForEachBatchOfTerms(product, [&](TermRuns terms, bool accumulates) HWY_ATTR {
    const Operands<T> all = {
        MicrokernelsFor<T>(b.format), a, accumulates ? c : nullptr, c, terms, lookahead};
    Odometer starts(outer);
    for (int64_t left = product.rows.size(); left > 0; left -= rows_at_once) {
      const Offsets start = starts.Next();
      const Operands<T> operands = From(all, {start.a, start.other, start.other});
      if (has_long_runs) {
        MultiplyEvenRows(operands, inner.count, {inner.step.a, inner.step.other, inner.step.other},
                         b, b.columns);
      } else {
        MultiplyRepeatedRows(operands, pattern, repeats, b);
      }
    }
  });
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {
namespace {

constinit std::atomic<int> scopes_without_dot_products = 0;

}  // namespace

ScopedWithoutDotProducts::ScopedWithoutDotProducts() { ++scopes_without_dot_products; }
ScopedWithoutDotProducts::~ScopedWithoutDotProducts() { --scopes_without_dot_products; }

bool UsesDotProducts() { return scopes_without_dot_products == 0; }

// Intel's cores have the instruction too, but have not been measured to gain by it.
bool HasFastBFloat16Products() {
  return LoopInstructionSet() == InstructionSet::kAvx512 && UsesDotProducts() &&
         __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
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
