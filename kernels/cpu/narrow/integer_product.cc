#include "cotangent/kernels/cpu/narrow/integer_product.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "cotangent/core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/narrow/integer_product.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// c[i][j] -= row_factor(i) * column_factors[j]
template <typename RowFactor>
HWY_INLINE void SubtractOuterProduct(const RowFactor& row_factor, Vector<int32_t> column_factors,
                                     auto lanes, Interval rows, int32_t* c, int64_t stride) {
  for (int64_t i = rows.begin; i < rows.end; ++i) {
    int32_t* const row = c + i * stride;
    lanes.Store(hn::Sub(lanes.Load(row), hn::Mul(Splat<int32_t>(row_factor(i)), column_factors)),
                row);
  }
}

// Turns the sums of products in a block of `c` into those of the centred codes. The columns lie
// within group `group` of `groups`.
void TakeOutZeroPoints(const ZeroPoints& zeros, DataType left, DataType right,
                       const int32_t* column_sums, Interval rows, Interval columns, int64_t group,
                       int64_t groups, int32_t* c, int64_t stride) {
  const uint8_t row_flip = ToUnsigned(left);
  const auto row_zero = [=, of_rows = zeros.of_rows, step = zeros.row_stride](int64_t i) {
    return of_rows[i * step] ^ row_flip;
  };
  const auto row_sum = [=, sums = zeros.row_sums](int64_t i) { return sums[i * groups + group]; };
  const bool has_row_zeros = zeros.row_stride != 0 || row_zero(0) != 0;
  // A strip of rows stays in the L1 cache while the columns go by.
  constexpr int64_t kStripRows = 8;
  for (int64_t top = rows.begin; top < rows.end; top += kStripRows) {
    const Interval strip = {top, std::min(top + kStripRows, rows.end)};
    ForEachVector<int32_t>(columns.size(), [&](auto lanes) HWY_ATTR {
      lanes.index += columns.begin;
      if (has_row_zeros)
        SubtractOuterProduct(row_zero, lanes.Load(column_sums), lanes, strip, c, stride);
      if (!zeros.row_sums) return;
      const hn::Rebind<uint8_t, Tag<int32_t>> bytes;
      const auto stored = zeros.column_stride == 0
                              ? hn::Set(bytes, *zeros.of_columns)
                              : hn::LoadN(bytes, zeros.of_columns + lanes.index, lanes.count);
      const auto flipped = hn::Xor(stored, hn::Set(bytes, ToSigned(right)));
      const auto column_zeros =
          hn::PromoteTo(Tag<int32_t>(), hn::BitCast(hn::Rebind<int8_t, Tag<int32_t>>(), flipped));
      SubtractOuterProduct(row_sum, column_zeros, lanes, strip, c, stride);
    });
  }
}

uint64_t SumOfBytes(const uint8_t* bytes, int64_t count) {
  auto sums = hn::Zero(Tag<uint64_t>());
  ForEachVector<uint8_t>(
      count, [&](auto lanes) HWY_ATTR { sums = hn::Add(sums, hn::SumsOf8(lanes.Load(bytes))); });
  return hn::ReduceSum(Tag<uint64_t>(), sums);
}

// Makes a row of lanes of up to four rows of codes, and adds the signed codes to `sums`.
void InterleaveRows(Matrix<uint8_t> from, int64_t rows, int64_t columns, uint8_t flip,
                    int32_t* lanes_out, int32_t* sums) {
  const hn::Rebind<uint8_t, Tag<int32_t>> bytes;
  ForEachVector<int32_t>(columns, [&](auto lanes) HWY_ATTR {
    auto words = Splat<int32_t>(0);
    auto sum = lanes.Load(sums);
    for (int i = 0; i < rows; ++i) {
      const uint8_t* const first = from.From(i, lanes.index).data;
      std::array<uint8_t, kLanes<int32_t>> gathered = {};
      for (size_t j = 0; from.column_stride != 1 && j < lanes.count; ++j)
        gathered[j] = first[static_cast<int64_t>(j) * from.column_stride];
      const auto stored =
          hn::LoadN(bytes, from.column_stride == 1 ? first : gathered.data(), lanes.count);
      const auto codes = hn::PromoteTo(Tag<int32_t>(), hn::Xor(stored, hn::Set(bytes, flip)));
      words = hn::Or(words, hn::ShiftLeftSame(codes, 8 * i));
      sum = hn::Add(sum, hn::ShiftRight<24>(hn::ShiftLeft<24>(codes)));
    }
    lanes.Store(words, lanes_out);
    lanes.Store(sum, sums);
  });
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(TakeOutZeroPoints);
HWY_EXPORT(SumOfBytes);
HWY_EXPORT(InterleaveRows);

namespace {

int64_t ColumnSumBytes(int64_t columns) { return RoundUp(columns * 4, kAlignment); }

// The packed right operand of a product whose result has so many columns.
struct PackedCodes {
  PackedCodes(const std::byte* packed, int64_t columns)
      : column_sums(reinterpret_cast<const int32_t*>(packed)),
        panels(reinterpret_cast<const float*>(packed + ColumnSumBytes(columns))) {}

  const int32_t* column_sums;
  const float* panels;
};

// Runs `product` with an epilogue that takes out the zero points, ahead of the caller's epilogue.
void WithZeroPoints(const ZeroPoints& zeros, DataType left, DataType right,
                    const int32_t* column_sums, int64_t columns, int64_t groups, int32_t* c,
                    const Epilogue& epilogue, absl::FunctionRef<void(Epilogue)> product) {
  const int64_t width = columns / groups;
  const auto finish = [&](ResultBlock block, int thread) {
    const int64_t top = block.first / columns;
    const int64_t end = block.first % columns + block.columns;
    for (int64_t j = block.first % columns; j < end; j = (j / width + 1) * width) {
      const int64_t group = j / width;
      HWY_DYNAMIC_DISPATCH(TakeOutZeroPoints)(
          zeros, left, right, column_sums, {top, top + block.rows},
          {j, std::min(end, (group + 1) * width)}, group, groups, c, columns);
    }
    if (epilogue) (*epilogue)(block, thread);
  };
  const bool foresees = epilogue && epilogue->first_element == 0;
  product(EpilogueWork{finish, foresees ? epilogue->arrays : decltype(epilogue->arrays)()});
}

}  // namespace

int64_t IntegerGemm::packed_bytes() const {
  return ColumnSumBytes(shape_.columns) + 4 * Panels<float>::Size(InLanes().depth, shape_.columns);
}

int64_t IntegerGemm::scratch_bytes() const { return 4 * GemmScratchSize<float>(InLanes()); }

void IntegerGemm::Pack(Matrix<uint8_t> b, std::byte* packed) const {
  auto* const sums = reinterpret_cast<int32_t*>(packed);
  auto* const panels = reinterpret_cast<float*>(packed + ColumnSumBytes(shape_.columns));
  std::fill_n(sums, shape_.columns, 0);
  layout_.ForEachPiece({0, InLanes().depth}, {0, shape_.columns}, [&](const auto& piece) {
    const auto& [lanes, columns, offset, pitch] = piece;
    float* panel = panels + offset;
    for (int64_t lane = lanes.begin; lane < lanes.end; ++lane, panel += pitch) {
      const int64_t row = lane * kCodesPerLane;
      std::fill(panel + columns.size(), panel + pitch, 0);
      HWY_DYNAMIC_DISPATCH(InterleaveRows)(
          b.From(row, columns.begin), std::min(kCodesPerLane, shape_.depth - row), columns.size(),
          ToSigned(right_), reinterpret_cast<int32_t*>(panel), sums + columns.begin);
    }
  });
}

void IntegerGemm::Unpack(const std::byte* packed, const MatrixLines& lines, uint8_t* b) const {
  const float* const panels = PackedCodes(packed, shape_.columns).panels;
  const Interval all = {lines.rows.begin / kCodesPerLane, CeilDiv(lines.rows.end, kCodesPerLane)};
  const int64_t step = lines.are_columns ? lines.length() : 1;
  layout_.ForEachPiece(all, lines.columns, [&, flip = ToSigned(right_)](const auto& piece) {
    const auto& [lanes, columns, offset, pitch] = piece;
    const int64_t end = std::min(lanes.end * kCodesPerLane, lines.rows.end);
    for (int64_t i = std::max(lanes.begin * kCodesPerLane, lines.rows.begin); i < end; ++i) {
      const float* const row = panels + offset + (i / kCodesPerLane - lanes.begin) * pitch;
      const uint8_t* const from = reinterpret_cast<const uint8_t*>(row) + i % kCodesPerLane;
      uint8_t* const to = b + lines.OffsetOf(i, columns.begin);
      for (int64_t j = 0; j < columns.size(); ++j) to[j * step] = from[j * kCodesPerLane] ^ flip;
    }
  });
}

void IntegerGemm::SumRows(const uint8_t* a, const ZeroPoints& zeros, int32_t* row_sums) const {
  const int64_t pitch = InLanes().depth * kCodesPerLane;
  ParallelFor(shape_.rows, pitch / 16 + 1, [&](Share share) {
    for (int64_t i = share.begin; i < share.end; ++i) {
      const uint64_t zero = zeros.of_rows[i * zeros.row_stride] ^ ToUnsigned(left_);
      const uint64_t sum = HWY_DYNAMIC_DISPATCH(SumOfBytes)(a + i * pitch, shape_.depth);
      row_sums[i] = static_cast<int32_t>(sum - zero * shape_.depth);
    }
  });
}

void IntegerGemm::Run(const uint8_t* a, const std::byte* packed, const ZeroPoints& zeros,
                      int32_t* c, std::byte* scratch, Epilogue epilogue) const {
  const PackedCodes b(packed, shape_.columns);
  const Matrix<float> lanes = {reinterpret_cast<const float*>(a), InLanes().depth};
  WithZeroPoints(
      zeros, left_, right_, b.column_sums, shape_.columns, 1, c, epilogue, [&](Epilogue finish) {
        PackedGemm<float>(InLanes(), lanes, b.panels, {}, reinterpret_cast<float*>(c),
                          reinterpret_cast<float*>(scratch), finish, LaneFormat::kByteQuad);
      });
}

IntegerConvolution::IntegerConvolution(const CodePadding& image, int64_t filters, DataType right)
    : image_(image),
      filters_(filters),
      right_(right),
      lanes_({image.Padded(), filters, image.groups}, false, LaneFormat::kByteQuad) {}

int64_t IntegerConvolution::packed_bytes() const {
  return ColumnSumBytes(filters_) + 4 * lanes_.packing().size();
}

void IntegerConvolution::Pack(const uint8_t* weights, std::byte* packed) const {
  const int64_t channels = image_.geometry.channels / image_.groups;
  const int64_t taps = ElementCount(image_.geometry.window);
  const int64_t depth = image_.group_lanes() * taps;
  std::vector<int32_t> lanes(filters_ * depth);
  ParallelFor(filters_, channels * taps, [&](Share share) {
    std::vector<int32_t> sums(taps);
    for (int64_t filter = share.begin; filter < share.end; ++filter) {
      std::ranges::fill(sums, 0);
      for (int64_t channel = 0; channel < channels; channel += kCodesPerLane) {
        HWY_DYNAMIC_DISPATCH(InterleaveRows)(
            {weights + (filter * channels + channel) * taps, taps},
            std::min(kCodesPerLane, channels - channel), taps, ToSigned(right_),
            &lanes[filter * depth + channel / kCodesPerLane * taps], sums.data());
      }
      reinterpret_cast<int32_t*>(packed)[filter] =
          static_cast<int32_t>(std::accumulate(sums.begin(), sums.end(), int64_t{0}));
    }
  });
  lanes_.packing()(reinterpret_cast<const float*>(lanes.data()),
                   reinterpret_cast<float*>(packed + ColumnSumBytes(filters_)));
}

void IntegerConvolution::Run(const uint8_t* x, const std::byte* packed, const ZeroPoints& zeros,
                             int32_t* y, Epilogue epilogue) const {
  const PackedCodes weights(packed, filters_);
  WithZeroPoints(zeros, image_.dtype, right_, weights.column_sums, filters_, image_.groups, y,
                 epilogue, [&](Epilogue finish) {
                   lanes_.Run(reinterpret_cast<const float*>(x), weights.panels,
                              reinterpret_cast<float*>(y), finish);
                 });
}

}  // namespace cotangent::cpu
#endif
