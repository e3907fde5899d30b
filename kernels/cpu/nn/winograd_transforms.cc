#include "cotangent/kernels/cpu/nn/winograd_transforms.h"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/nn/winograd_transforms.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

using winograd::Planes;
using winograd::Tiling;

template <size_t kSize>
using Line = std::array<Floats, kSize>;

HWY_INLINE Floats Half(Floats x) { return hn::Mul(x, Splat(0.5F)); }

// Each of these multiplies a column by the matrix that it is named for.

HWY_INLINE Line<4> BTransposed(const Line<4>& d) {
  return {hn::Sub(d[0], d[2]), hn::Add(d[1], d[2]), hn::Sub(d[2], d[1]), hn::Sub(d[1], d[3])};
}

HWY_INLINE Line<4> G(const Line<3>& g) {
  const Floats ends = hn::Add(g[0], g[2]);
  return {g[0], Half(hn::Add(ends, g[1])), Half(hn::Sub(ends, g[1])), g[2]};
}

HWY_INLINE Line<3> GTransposed(const Line<4>& u) {
  const Floats middle = Half(hn::Add(u[1], u[2]));
  return {hn::Add(u[0], middle), Half(hn::Sub(u[1], u[2])), hn::Add(middle, u[3])};
}

HWY_INLINE Line<4> A(const Line<2>& y) {
  return {y[0], hn::Add(y[0], y[1]), hn::Sub(y[0], y[1]), hn::Neg(y[1])};
}

HWY_INLINE Line<2> ATransposed(const Line<4>& m) {
  return {hn::Add(hn::Add(m[0], m[1]), m[2]), hn::Sub(hn::Sub(m[1], m[2]), m[3])};
}

// M X M', where `kMatrix` applies M. `load` gives the elements of X and `store` takes those of the
// result, both by their index in C order.
template <size_t kFrom, size_t kTo, Line<kTo> (*kMatrix)(const Line<kFrom>&), typename Load,
          typename Store>
HWY_INLINE void Sandwich(const Load& load, const Store& store) {
  std::array<Line<kFrom>, kTo> half;
#pragma GCC unroll 4
  for (size_t j = 0; j < kFrom; ++j) {
    Line<kFrom> column;
#pragma GCC unroll 4
    for (size_t i = 0; i < kFrom; ++i) column[i] = load(i * kFrom + j);
    const Line<kTo> product = kMatrix(column);
#pragma GCC unroll 4
    for (size_t i = 0; i < kTo; ++i) half[i][j] = product[i];
  }
#pragma GCC unroll 4
  for (size_t i = 0; i < kTo; ++i) {
    const Line<kTo> row = kMatrix(half[i]);
#pragma GCC unroll 4
    for (size_t j = 0; j < kTo; ++j) store(i * kTo + j, row[j]);
  }
}

// Calls `body(pixels, row)` for each tile, with the addresses of its `kSide` by `kSide` pixels and
// its number from 0. A pixel outside the image is null.
template <int64_t kSide, typename Element, typename Body>
HWY_INLINE void ForEachTile(const Tiling& t, Interval tiles, Element* images, const Body& body) {
  int64_t across = tiles.begin % t.tiles_across;
  int64_t down = tiles.begin / t.tiles_across % t.tiles_down;
  int64_t image = tiles.begin / t.tiles_across / t.tiles_down;
  for (int64_t row = 0; row < tiles.size(); ++row) {
    std::array<Element*, kSide * kSide> pixels;
#pragma GCC unroll 4
    for (int64_t i = 0; i < kSide; ++i) {
      const int64_t y = 2 * down - t.top + i;
#pragma GCC unroll 4
      for (int64_t j = 0; j < kSide; ++j) {
        const int64_t x = 2 * across - t.left + j;
        const bool inside = y >= 0 && y < t.height && x >= 0 && x < t.width;
        pixels[i * kSide + j] =
            inside ? images + ((image * t.height + y) * t.width + x) * t.channels : nullptr;
      }
    }
    body(pixels, row);
    if (++across < t.tiles_across) continue;
    across = 0;
    if (++down < t.tiles_down) continue;
    down = 0;
    ++image;
  }
}

HWY_INLINE auto LoaderOf(const float* first, int64_t pitch) {
  return [=](int64_t index) HWY_ATTR { return hn::LoadU(Tag<float>(), first + index * pitch); };
}

HWY_INLINE auto StorerOf(float* first, int64_t pitch) {
  return [=](int64_t index, Floats v)
             HWY_ATTR { hn::StoreU(v, Tag<float>(), first + index * pitch); };
}

template <size_t kSide, Line<4> (*kMatrix)(const Line<kSide>&)>
HWY_INLINE void TransformTiles(Tiling tiling, Interval tiles, Interval channels,
                               const float* images, Planes to) {
  const auto transform = [&](const auto& pixels, int64_t row) HWY_ATTR {
    ForEachVector(channels.size(), [&](auto lanes) HWY_ATTR {
      Sandwich<kSide, 4, kMatrix>(
          [&](size_t i) HWY_ATTR { return pixels[i] ? lanes.Load(pixels[i]) : Splat(0.0F); },
          StorerOf(to.data + row * to.row_pitch + lanes.index, to.plane_pitch));
    });
  };
  ForEachTile<kSide>(tiling, tiles, images + channels.begin, transform);
}

HWY_FLATTEN void TransformPatchesImpl(const Tiling& tiling, Interval tiles, Interval channels,
                                      const float* images, Planes to) {
  TransformTiles<4, BTransposed>(tiling, tiles, channels, images, to);
}

HWY_FLATTEN void TransformCotangentsImpl(const Tiling& tiling, Interval tiles, Interval channels,
                                         const float* images, Planes to) {
  TransformTiles<2, A>(tiling, tiles, channels, images, to);
}

// Zero times a finite number is zero, and times any other is NaN. So `probe` stays zero until it
// has seen one of those.
HWY_INLINE Floats Probe(Floats probe, Floats value) {
  return hn::MulAdd(value, Splat(0.0F), probe);
}
HWY_INLINE bool SawOnlyFinite(Floats probe) { return hn::AllFalse(Tag<float>(), hn::IsNaN(probe)); }

HWY_FLATTEN bool RestoreResultsImpl(const Tiling& tiling, Interval tiles, Interval channels,
                                    Planes from, float* images) {
  Floats probe = Splat(0.0F);
  const auto restore = [&](const auto& pixels, int64_t row) HWY_ATTR {
    ForEachVector(channels.size(), [&](auto lanes) HWY_ATTR {
      const auto store = [&](size_t i, Floats y) HWY_ATTR {
        if (!pixels[i]) return;
        probe = Probe(probe, lanes.Or(y, 0));
        lanes.Store(y, pixels[i]);
      };
      Sandwich<4, 2, ATransposed>(
          LoaderOf(from.data + row * from.row_pitch + lanes.index, from.plane_pitch), store);
    });
  };
  ForEachTile<2>(Tiling(tiling), tiles, images + channels.begin, restore);
  return SawOnlyFinite(probe);
}

HWY_FLATTEN void TransformFiltersImpl(const float* taps, Planes to) {
  for (int64_t j = 0; j < to.row_pitch; j += kLanes<float>)
    Sandwich<3, 4, G>(LoaderOf(taps + j, to.row_pitch), StorerOf(to.data + j, to.plane_pitch));
}

HWY_FLATTEN void RestoreFilterGradientsImpl(Planes from, float* taps) {
  for (int64_t j = 0; j < from.row_pitch; j += kLanes<float>) {
    Sandwich<4, 3, GTransposed>(LoaderOf(from.data + j, from.plane_pitch),
                                StorerOf(taps + j, from.row_pitch));
  }
}

bool AreFiniteImpl(const float* values, int64_t count) {
  Floats probe = Splat(0.0F);
  ForEachVector(count, [&](auto lanes) HWY_ATTR { probe = Probe(probe, lanes.Load(values)); });
  return SawOnlyFinite(probe);
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(TransformPatchesImpl);
HWY_EXPORT(TransformCotangentsImpl);
HWY_EXPORT(RestoreResultsImpl);
HWY_EXPORT(TransformFiltersImpl);
HWY_EXPORT(RestoreFilterGradientsImpl);
HWY_EXPORT(AreFiniteImpl);

void winograd::TransformPatches(const Tiling& tiling, Interval tiles, Interval channels,
                                const float* images, Planes to) {
  HWY_DYNAMIC_DISPATCH(TransformPatchesImpl)(tiling, tiles, channels, images, to);
}

void winograd::TransformCotangents(const Tiling& tiling, Interval tiles, Interval channels,
                                   const float* images, Planes to) {
  HWY_DYNAMIC_DISPATCH(TransformCotangentsImpl)(tiling, tiles, channels, images, to);
}

bool winograd::RestoreResults(const Tiling& tiling, Interval tiles, Interval channels, Planes from,
                              float* images) {
  return HWY_DYNAMIC_DISPATCH(RestoreResultsImpl)(tiling, tiles, channels, from, images);
}

void winograd::TransformFilters(const float* taps, Planes to) {
  HWY_DYNAMIC_DISPATCH(TransformFiltersImpl)(taps, to);
}

void winograd::RestoreFilterGradients(Planes from, float* taps) {
  HWY_DYNAMIC_DISPATCH(RestoreFilterGradientsImpl)(from, taps);
}

bool winograd::AreFinite(const float* values, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(AreFiniteImpl)(values, count);
}

}  // namespace cotangent::cpu
#endif
