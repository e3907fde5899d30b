// Exact products and convolutions of 8-bit codes. They are the float kernels on elements of
// `LaneFormat::kByteQuad`, which multiply unsigned bytes by signed ones. So the codes of the other
// sign are moved by 128, as their zero points are, and the zero points are taken out afterwards:
//
//   sum (a - za)(b - zb) = sum a b - za sum b - zb sum (a - za).

#ifndef COTANGENT_KERNELS_CPU_NARROW_INTEGER_PRODUCT_H_
#define COTANGENT_KERNELS_CPU_NARROW_INTEGER_PRODUCT_H_

#include <cstddef>
#include <cstdint>

#include "cotangent/core/data_type.h"
#include "cotangent/kernels/cpu/gemm.h"
#include "cotangent/kernels/cpu/nn/convolution.h"

namespace cotangent::cpu {

inline constexpr int64_t kCodesPerLane = 4;

// What turns the bits of a code, by exclusive or, into those of a left or a right operand.
constexpr uint8_t ToUnsigned(DataType dtype) { return dtype == DataType::kInt8 ? 0x80 : 0; }
constexpr uint8_t ToSigned(DataType dtype) { return dtype == DataType::kUInt8 ? 0x80 : 0; }

// Makes a left operand of dense images with their channels last. The padding is written out, with
// the zero point, and each group of channels is filled up to whole lanes with zeros. A matrix is a
// batch of images without axes.
struct CodePadding {
  WindowGeometry geometry;
  int64_t groups;
  DataType dtype;

  int64_t group_lanes() const { return CeilDiv(geometry.channels / groups, kCodesPerLane); }
  // Whether the codes as they are will not do.
  bool IsNeeded() const;
  // Of the result, in lanes.
  WindowGeometry Padded() const;
  void operator()(const uint8_t* codes, uint8_t zero_point, uint8_t* padded) const;
};

// The zero points of one product, and what the formula above needs beside them.
struct ZeroPoints {
  // As the codes are stored. A stride is 0 or 1.
  const uint8_t* of_rows;
  int64_t row_stride;
  const uint8_t* of_columns;
  int64_t column_stride;
  // sum (a - za), for each row and group of columns. Null if every zb is 0 as a signed byte.
  const int32_t* row_sums;
};

// A kernel's packed right operand is the sums of its columns, and then its panels.
class IntegerGemm {
 public:
  IntegerGemm(ProductShape shape, DataType left, DataType right)
      : shape_(shape), left_(left), right_(right), layout_(InLanes().depth, shape.columns) {}

  int64_t packed_bytes() const;
  // For one thread.
  int64_t scratch_bytes() const;
  void Pack(Matrix<uint8_t> b, std::byte* packed) const;
  void Unpack(const std::byte* packed, const MatrixLines& lines, uint8_t* b) const;
  // In these two, `a` is dense, and has been through `CodePadding`.
  void SumRows(const uint8_t* a, const ZeroPoints& zeros, int32_t* row_sums) const;
  void Run(const uint8_t* a, const std::byte* packed, const ZeroPoints& zeros, int32_t* c,
           std::byte* scratch, Epilogue epilogue) const;

 private:
  ProductShape InLanes() const {
    return {shape_.rows, shape_.columns, CeilDiv(shape_.depth, kCodesPerLane)};
  }

  ProductShape shape_;
  DataType left_;
  DataType right_;
  PackedLayout<float> layout_;
};

class IntegerConvolution {
 public:
  IntegerConvolution(const CodePadding& image, int64_t filters, DataType right);

  int64_t packed_bytes() const;
  // The weights are dense [filters, channels / groups, taps].
  void Pack(const uint8_t* weights, std::byte* packed) const;
  // `x` has been through the padding. A row is a position of the result.
  void Run(const uint8_t* x, const std::byte* packed, const ZeroPoints& zeros, int32_t* y,
           Epilogue epilogue) const;

 private:
  CodePadding image_;
  int64_t filters_;
  DataType right_;
  Convolution<float> lanes_;
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NARROW_INTEGER_PRODUCT_H_
