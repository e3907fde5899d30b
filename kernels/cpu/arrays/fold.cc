#include "cotangent/kernels/cpu/arrays/fold.h"

#include <algorithm>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/allocator.h"

namespace cotangent::cpu {
namespace {

struct Axis {
  int64_t image = 1;
  int64_t positions = 1;
  int64_t window = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
};

// An image with fewer than three axes gets leading ones of size 1.
Axis AxisFromEnd(const WindowGeometry& g, int64_t distance) {
  const int64_t i = std::ssize(g.image) - distance;
  if (i < 0) return {};
  return {g.image[i], g.positions[i], g.window[i], g.strides[i], g.dilations[i], g.before[i]};
}

// The positions that put a tap inside the image, and the element that position 0 would put it on.
struct Reach {
  int64_t origin;
  int64_t begin;
  int64_t end;

  Reach(const Axis& axis, int64_t tap)
      : origin(tap * axis.dilation - axis.before),
        begin(CeilDiv(std::max<int64_t>(-origin, 0), axis.stride)),
        end(std::min(axis.positions,
                     CeilDiv(std::max<int64_t>(axis.image - origin, 0), axis.stride))) {}
};

template <typename T>
void AddRow(const T* values, const Reach& reach, int64_t stride, T* row) {
  if (stride == 1) {
#pragma omp simd
    for (int64_t i = reach.begin; i < reach.end; ++i) row[reach.origin + i] += values[i];
  } else {
    for (int64_t i = reach.begin; i < reach.end; ++i) row[reach.origin + i * stride] += values[i];
  }
}

template <typename T>
void FoldPlanes(const WindowGeometry& g, const T* taps, T* images) {
  const Axis depth = AxisFromEnd(g, 3);
  const Axis height = AxisFromEnd(g, 2);
  const Axis width = AxisFromEnd(g, 1);
  const int64_t pixels = depth.image * height.image * width.image;
  const int64_t positions = depth.positions * height.positions * width.positions;
  const int64_t window = depth.window * height.window * width.window;
  ParallelFor(g.batch * g.channels, pixels + window * positions, [&](Share share) {
    for (int64_t plane = share.begin; plane < share.end; ++plane) {
      T* image = images + plane * pixels;
      std::fill_n(image, pixels, 0);
      for (int64_t tap = 0; tap < window; ++tap) {
        const T* values = taps + (plane * window + tap) * positions;
        const Reach layers(depth, tap / width.window / height.window);
        const Reach rows(height, tap / width.window % height.window);
        const Reach columns(width, tap % width.window);
        for (int64_t i = layers.begin; i < layers.end; ++i) {
          const int64_t layer = layers.origin + i * depth.stride;
          for (int64_t j = rows.begin; j < rows.end; ++j) {
            const int64_t row = layer * height.image + rows.origin + j * height.stride;
            AddRow(values + (i * height.positions + j) * width.positions, columns, width.stride,
                   image + row * width.image);
          }
        }
      }
    }
  });
}

}  // namespace

void Fold(const WindowGeometry& geometry, DataType dtype, const void* taps, void* images) {
  const auto as = [&]<typename T>(T) {
    FoldPlanes(geometry, static_cast<const T*>(taps), static_cast<T*>(images));
  };
  if (dtype == DataType::kFloat32) return as(float{});
  if (dtype == DataType::kFloat64) return as(double{});
  if (SizeOf(dtype) == 4) return as(uint32_t{});
  as(uint64_t{});
}

}  // namespace cotangent::cpu
