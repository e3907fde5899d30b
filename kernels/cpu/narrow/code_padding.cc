#include <algorithm>
#include <cstring>
#include <utility>

#include "cotangent/core/parallel.h"
#include "cotangent/kernels/cpu/narrow/integer_product.h"

namespace cotangent::cpu {
namespace {

void CopyFlipped(const uint8_t* from, int64_t count, uint8_t flip, uint8_t* to) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) to[i] = from[i] ^ flip;
}

// Copies `count` runs of `length` codes, each filled up to `pitch` with zeros.
void CopyRuns(const uint8_t* from, int64_t count, int64_t length, int64_t pitch, uint8_t flip,
              uint8_t* to) {
  if (length == pitch && flip == 0) return void(std::memcpy(to, from, count * length));
  if (length == pitch) return CopyFlipped(from, count * length, flip, to);
  if (length == 3) {
    for (int64_t i = 0; i < count; ++i, from += 3, to += kCodesPerLane) {
      const uint32_t pixel = (from[0] | from[1] << 8 | from[2] << 16) ^ (flip * 0x010101U);
      std::memcpy(to, &pixel, sizeof pixel);
    }
    return;
  }
  for (int64_t i = 0; i < count; ++i, from += length, to += pitch) {
    std::memset(to + pitch - kCodesPerLane, 0, kCodesPerLane);
    CopyFlipped(from, length, flip, to);
  }
}

}  // namespace

bool CodePadding::IsNeeded() const {
  return ToUnsigned(dtype) != 0 || geometry.channels / groups % kCodesPerLane != 0 ||
         Padded().image != geometry.image;
}

WindowGeometry CodePadding::Padded() const {
  WindowGeometry padded = geometry;
  padded.channels = groups * group_lanes();
  for (size_t axis = 0; axis < padded.image.size(); ++axis) {
    padded.image[axis] +=
        std::exchange(padded.before[axis], 0) + std::exchange(padded.after[axis], 0);
  }
  return padded;
}

// A line is the pixels along the last axis.
void CodePadding::operator()(const uint8_t* codes, uint8_t zero_point, uint8_t* padded) const {
  const WindowGeometry& g = geometry;
  const uint8_t flip = ToUnsigned(dtype);
  const int64_t length = g.channels / groups;
  const int64_t pitch = group_lanes() * kCodesPerLane;
  if (g.image.empty()) {
    ParallelFor(g.batch, pitch / 8 + 1, [&](Share share) {
      CopyRuns(codes + share.begin * length, share.end - share.begin, length, pitch, flip,
               padded + share.begin * pitch);
    });
    return;
  }
  const Shape sizes = Padded().image;
  const int64_t pixel_bytes = groups * pitch;
  const int64_t line_bytes = sizes.back() * pixel_bytes;
  // The line of the source, or -1 for one of padding.
  const auto source_of = [&](int64_t line) -> int64_t {
    int64_t source = 0;
    int64_t inner = 1;
    for (size_t axis = sizes.size() - 1; axis-- > 0; line /= sizes[axis]) {
      const int64_t index = line % sizes[axis] - g.before[axis];
      if (index < 0 || index >= g.image[axis]) return -1;
      source += index * inner;
      inner *= g.image[axis];
    }
    return source + line * inner;
  };
  ParallelFor(g.batch * ElementCount(sizes) / sizes.back(), line_bytes / 8 + 1, [&](Share share) {
    for (int64_t line = share.begin; line < share.end; ++line) {
      uint8_t* const to = padded + line * line_bytes;
      const int64_t source = source_of(line);
      const int64_t first = g.before.back() * pixel_bytes;
      const int64_t last = source < 0 ? first : first + g.image.back() * pixel_bytes;
      std::memset(to, zero_point ^ flip, first);
      std::memset(to + last, zero_point ^ flip, line_bytes - last);
      if (source < 0) continue;
      CopyRuns(codes + source * g.image.back() * g.channels, g.image.back() * groups, length, pitch,
               flip, to + first);
    }
  });
}

}  // namespace cotangent::cpu
