#include "cotangent/training/tuning/narrowing/weight_codes.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/residency.h"

namespace cotangent {
namespace {

// The weights that share a scale.
using Group = std::span<const float>;

// For magnitudes below 2^22, adding 1.5 * 2^23 leaves no bits for a fraction. Unlike a call of
// `nearbyint`, this vectorises on any processor.
float Rounded(float x) { return (x + 0x1.8p23F) - 0x1.8p23F; }

float Steps(float x, float scale, float least, float most) {
  return Rounded(std::min(std::max(x / scale, least), most));
}

struct Grid {
  float scale;
  float zero = 0;
};

Grid SymmetricGrid(Group group) {
  float largest = 0;
  for (const float x : group) largest = std::max(largest, std::abs(x));
  return {largest / 127};
}

// With 16 codes it pays to clip the extremes. This tries a few ranges, fits the scale to the codes
// that each gives by least squares, and keeps the one with the least squared error.
Grid BestGridOf4Bits(Group group) {
  float low = 0;
  float high = 0;
  for (const float x : group) {
    low = std::min(low, x);
    high = std::max(high, x);
  }
  const float step = high / 15 - low / 15;
  if (step < std::numeric_limits<float>::min()) return {0};
  Grid best = {step, Rounded(-low / step)};
  const float zero = best.zero;
  const size_t count = group.size();
  float most_explained = 0;
  for (const float share : {1.04F, 1.0F, 0.96F, 0.92F, 0.88F, 0.82F}) {
    // The sums are in units of the step, so that they cannot overflow.
    float products = 0;
    float squares = 0;
#pragma omp simd reduction(+ : products, squares)
    for (size_t i = 0; i < count; ++i) {
      const float x = group[i] / step;
      const float code = Steps(x, share, -zero, 15 - zero);
      products += code * x;
      squares += code * code;
    }
    // The squared error is the sum of the weights' squares, less this.
    const float explained = products * products / squares;
    if (explained > most_explained) best.scale = step * (products / squares);
    most_explained = std::max(most_explained, explained);
  }
  return best;
}

// The order of axes in which each group is contiguous.
std::vector<int64_t> GroupedOrder(int rank, const QuantizeOptions& layout) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::erase(order, layout.axis);
  order.insert(layout.block_size > 0 ? order.end() : order.begin(), layout.axis);
  return order;
}

NDArray InOriginalOrder(const NDArray& array, const std::vector<int64_t>& order) {
  std::vector<int64_t> inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  return array.Permute(inverse).Contiguous();
}

}  // namespace

CodedArray ChooseCodes(const NDArray& weights, const QuantizeOptions& layout, DataType scale_type,
                       std::span<const double> least_scales) {
  const bool has_blocks = layout.block_size > 0;
  const bool has_4_bits = layout.bits == 4;
  const std::vector<int64_t> order = GroupedOrder(weights.rank(), layout);
  const NDArray grouped =
      Residency::Borrowed(weights).Permute(order).Cast(DataType::kFloat32).Contiguous();
  const int64_t row = has_blocks ? grouped.dim(-1) : grouped.size() / grouped.dim(0);
  const int64_t block = has_blocks ? layout.block_size : row;
  const int64_t blocks = (row + block - 1) / block;
  Shape groups = has_blocks ? grouped.shape() : Shape{grouped.dim(0)};
  if (has_blocks) groups.back() = blocks;

  const float* const elements = grouped.data<float>();
  const auto for_each_group = [&](const auto& visit) {
    ParallelFor(ElementCount(groups), block, [&](Share share) {
      for (int64_t i = share.begin; i < share.end; ++i) {
        const int64_t start = i % blocks * block;
        visit(i, Group(elements + (i / blocks * row) + start, std::min(block, row - start)));
      }
    });
  };

  NDArray scales = NDArray::Empty(groups, DataType::kFloat32);
  const NDArray zeros = NDArray::Empty(groups, DataType::kUInt8);
  auto* scale = scales.data<float>();
  auto* const zero = zeros.data<uint8_t>();
  // A scale is never subnormal, which some processors take for zero.
  const double tiny = scale_type == DataType::kFloat16 ? 0x1p-14 : 0x1p-100;
  for_each_group([&](int64_t i, Group group) {
    const Grid grid = has_4_bits ? BestGridOf4Bits(group) : SymmetricGrid(group);
    const double least = std::max(tiny, least_scales.empty() ? 0 : least_scales[i]);
    scale[i] = std::max(grid.scale, static_cast<float>(least));
    zero[i] = static_cast<uint8_t>(grid.zero);
  });

  // The codes are those for the scales as they are stored.
  scales = scales.Cast(scale_type).Cast(DataType::kFloat32);
  scale = scales.data<float>();
  const NDArray codes =
      NDArray::Empty(grouped.shape(), has_4_bits ? DataType::kUInt8 : DataType::kInt8);
  auto* const bytes = static_cast<int8_t*>(codes.raw_data());
  for_each_group([&](int64_t i, Group group) {
    const auto offset = static_cast<float>(zero[i]);
    const float least = has_4_bits ? -offset : -127;
    const float most = has_4_bits ? 15 - offset : 127;
    int8_t* next = bytes + (group.data() - elements);
    for (const float x : group)
      *next++ = static_cast<int8_t>(Steps(x, scale[i], least, most) + offset);
  });
  return {InOriginalOrder(codes, order),
          (has_blocks ? InOriginalOrder(scales, order) : scales).Cast(scale_type),
          has_4_bits ? InOriginalOrder(zeros, order) : NDArray::Zeros({}, DataType::kInt8)};
}

}  // namespace cotangent
