// Packs and unpacks narrow weights. A row of a group has its elements in order, except that with 4
// bits each 16-bit word holds one lane of all four vectors, so that masks alone take them apart.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/convert.h"
#include "cotangent/kernels/cpu/narrow/narrow_weights.h"

namespace cotangent::cpu {
namespace {

// Sets each [row][column] of each group to `element(row, column)`, and to 0 past the last column.
// `store(row of the packed array, elements)` writes one row of a group.
template <typename T, typename Element, typename Store>
void PackGroups(const NarrowLayout& layout, int64_t rows, bool reads_columns,
                const Element& element, const Store& store) {
  // A square at a time stays in the L1 cache, whichever way the source lies.
  constexpr int64_t kSide = kPanelColumns;
  const int64_t width = layout.width;
  const int64_t squares = CeilDiv(rows, kSide);
  ParallelFor(layout.groups() * squares, kSide * width, [&](Share share) {
    std::array<std::array<T, kSide>, kSide> square;
    for (int64_t item = share.begin; item < share.end; ++item) {
      const int64_t group = item / squares;
      const int64_t top = item % squares * kSide;
      const int64_t left = group * width;
      const int64_t height = std::min(kSide, rows - top);
      const int64_t used = std::min(width, layout.columns - left);
      if (used < width) square = {};
      if (reads_columns) {
        for (int64_t j = 0; j < used; ++j) {
          for (int64_t i = 0; i < height; ++i) square[i][j] = element(top + i, left + j);
        }
      } else {
        for (int64_t i = 0; i < height; ++i) {
          for (int64_t j = 0; j < used; ++j) square[i][j] = element(top + i, left + j);
        }
      }
      for (int64_t i = 0; i < height; ++i) store(group * rows + top + i, square[i].data());
    }
  });
}

// For elements that are stored as they come. `element` takes an offset into the source.
template <typename T, typename Element>
void PackWhole(const NarrowLayout& layout, int64_t rows, const Strides& strides,
               const Element& element, void* packed) {
  const int64_t width = layout.width;
  PackGroups<T>(
      layout, rows, strides[0] == 1,
      [&element, down = strides[0], across = strides[1]](int64_t i, int64_t j) {
        return element(i * down + j * across);
      },
      [&](int64_t row, const T* elements) {
        std::copy_n(elements, width, static_cast<T*>(packed) + row * width);
      });
}

// Calls `move(row of the packed array, column of the group, offset in the lines)` for each element
// of the lines. Neighbours at an even and an odd offset come in that order, on one thread.
template <typename Move>
void UnpackGroups(const NarrowLayout& layout, int64_t rows, const MatrixLines& lines,
                  const Move& move) {
  const int64_t first = lines.columns.begin / layout.width;
  const int64_t count = CeilDiv(lines.columns.end, layout.width) - first;
  ParallelFor(count, lines.rows.size() * layout.width, [&](Share share) {
    for (int64_t group = first + share.begin; group < first + share.end; ++group) {
      const int64_t left = group * layout.width;
      const int64_t begin = std::max(left, lines.columns.begin);
      const int64_t end = std::min(left + layout.width, lines.columns.end);
      for (int64_t i = lines.rows.begin; i < lines.rows.end; ++i) {
        for (int64_t j = begin; j < end; ++j)
          move(group * rows + i, j - left, lines.OffsetOf(i, j));
      }
    }
  });
}

}  // namespace

void NarrowLayout::PackElements(const void* elements, const Strides& strides,
                                std::byte* packed) const {
  const auto* const words = static_cast<const uint16_t*>(elements);
  const auto* const bytes = static_cast<const uint8_t*>(elements);
  const int sign = offset();
  if (bits == 16)
    return PackWhole<uint16_t>(*this, depth, strides, [=](int64_t i) { return words[i]; }, packed);
  if (bits == 8) {
    const auto code = [=](int64_t i) { return bytes[i] ^ sign; };
    return PackWhole<uint8_t>(*this, depth, strides, code, packed);
  }
  const auto code = [=, down = strides[0], across = strides[1]](int64_t i, int64_t j) {
    const int64_t index = i * down + j * across;
    return (bytes[index >> 1] >> (index & 1) * 4 & 15) ^ sign ^ 8;
  };
  const int64_t lanes = width / 4;
  PackGroups<uint16_t>(*this, depth, strides[0] == 1, code, [=](int64_t row, const uint16_t* x) {
    uint16_t* const to = reinterpret_cast<uint16_t*>(packed) + row * lanes;
#pragma omp simd
    for (int64_t i = 0; i < lanes; ++i)
      to[i] = x[i] | x[i + lanes] << 4 | x[i + 2 * lanes] << 8 | x[i + 3 * lanes] << 12;
  });
}

void NarrowLayout::UnpackElements(const std::byte* packed, const MatrixLines& lines,
                                  void* elements) const {
  const auto* const words = reinterpret_cast<const uint16_t*>(packed);
  auto* const bytes = static_cast<uint8_t*>(elements);
  const int sign = offset();
  if (bits == 16) {
    return UnpackGroups(*this, depth, lines, [=, this](int64_t row, int64_t j, int64_t to) {
      static_cast<uint16_t*>(elements)[to] = words[row * width + j];
    });
  }
  if (bits == 8) {
    return UnpackGroups(*this, depth, lines, [=, this](int64_t row, int64_t j, int64_t to) {
      bytes[to] = std::to_integer<int>(packed[row * width + j]) ^ sign;
    });
  }
  const int64_t lanes = width / 4;
  const int lane_bits = std::countr_zero(static_cast<uint64_t>(lanes));
  UnpackGroups(*this, depth, lines, [=](int64_t row, int64_t j, int64_t to) {
    const int code =
        (words[row * lanes + (j & (lanes - 1))] >> (j >> lane_bits) * 4 & 15) ^ sign ^ 8;
    bytes[to >> 1] = to & 1 ? bytes[to >> 1] | code << 4 : code;
  });
}

void NarrowLayout::UnpackScales(const float* packed, const MatrixLines& lines,
                                float* scales) const {
  UnpackGroups(*this, blocks(), lines,
               [&](int64_t row, int64_t j, int64_t to) { scales[to] = packed[row * width + j]; });
}

void NarrowLayout::PackScales(const void* scales, DataType from, const Strides& strides,
                              float* packed) const {
  const auto scale = [=, size = SizeOf(from)](int64_t i) {
    if (from == DataType::kFloat32) return static_cast<const float*>(scales)[i];
    float wide = 0;
    Convert(static_cast<const std::byte*>(scales) + i * size, from, &wide, DataType::kFloat32, 1);
    return wide;
  };
  PackWhole<float>(*this, blocks(), strides, scale, packed);
}

void NarrowLayout::PackZeroPoints(const void* zero_points, const Strides& strides,
                                  uint8_t* packed) const {
  const auto zero = [=, flip = dtype == DataType::kInt8 ? 0x80 : 0](int64_t i) {
    return static_cast<const uint8_t*>(zero_points)[i] ^ flip;
  };
  PackWhole<uint8_t>(*this, blocks(), strides, zero, packed);
}

}  // namespace cotangent::cpu
