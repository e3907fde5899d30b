// Products of float32 rows with weights that are stored in 16, 8 or 4 bits. The weights stay narrow
// in their packed copy. For a few rows they are widened in registers, so that the time goes by
// their bytes. For more, each block is widened into the cache, and the float32 microkernel takes
// over.

#ifndef COTANGENT_KERNELS_CPU_NARROW_NARROW_WEIGHTS_H_
#define COTANGENT_KERNELS_CPU_NARROW_NARROW_WEIGHTS_H_

#include <cstddef>
#include <cstdint>

#include "cotangent/core/data_type.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/kernels/cpu/gemm.h"

namespace cotangent::cpu {

// With up to so many rows, weights are widened in registers.
inline constexpr int64_t kFewRows = 8;

// The packed form of a [depth, columns] matrix. The columns are cut into groups of four vectors,
// and each group is dense, row after row. Bytes are made signed, and nibbles unsigned. Their scales
// and zero points lie in the same groups, with a row for each block of the depth.
struct NarrowLayout {
  DataType dtype;  // float16, bfloat16, int8 or uint8.
  int64_t bits;
  int64_t depth;
  int64_t columns;
  int64_t block_size = depth;
  int64_t width = GroupWidth();

  static int64_t GroupWidth();
  int64_t groups() const { return CeilDiv(columns, width); }
  int64_t row_bytes() const { return width * bits / 8; }
  int64_t bytes() const { return groups() * depth * row_bytes(); }
  int64_t blocks() const { return CeilDiv(depth, block_size); }
  int64_t parameter_count() const { return groups() * blocks() * width; }
  // What is subtracted from a code to make it signed.
  int offset() const { return dtype == DataType::kUInt8 ? 1 << (bits - 1) : 0; }
  // What is added to a packed zero point, which is an unsigned byte, to give it as a packed code.
  float zero_shift() const {
    return static_cast<float>((bits == 4 ? 8 : 0) - (dtype == DataType::kInt8 ? 128 : offset()));
  }

  // The strides count elements, also if two of them share a byte.
  void PackElements(const void* elements, const Strides& strides, std::byte* packed) const;
  // These take [blocks, columns] matrices, with strides that may be 0.
  void PackScales(const void* scales, DataType from, const Strides& strides, float* packed) const;
  void PackZeroPoints(const void* zero_points, const Strides& strides, uint8_t* packed) const;
  // The inverses. Each line of elements is a whole number of bytes.
  void UnpackElements(const std::byte* packed, const MatrixLines& lines, void* elements) const;
  void UnpackScales(const float* packed, const MatrixLines& lines, float* scales) const;
};

struct NarrowWeights {
  NarrowLayout layout;
  const std::byte* elements;
  const float* scales = nullptr;         // Of codes.
  const uint8_t* zero_points = nullptr;  // Null if each is the `offset()`.

  // Where the elements of a block lie.
  MemoryBlock MemoryOf(Interval rows, Interval columns) const;
};

// c = a weights + bias, where the bias may be null. The rows of `a` are dense. The scratch memory
// is that of `Gemm`.
void MultiplyByNarrowWeights(int64_t rows, Matrix<float> a, const NarrowWeights& weights,
                             const float* bias, float* c, float* scratch, Epilogue epilogue);
// Its kernel for up to `kFewRows`.
void MultiplyFewRows(int64_t rows, Matrix<float> a, const NarrowWeights& weights, const float* bias,
                     float* c, Epilogue epilogue);
// As `MultiplyByNarrowWeights`, with the transpose of the weights, from the same packed copy.
void MultiplyByTranspose(int64_t rows, Matrix<float> a, const NarrowWeights& weights,
                         const float* bias, float* c, float* scratch, Epilogue epilogue);

// For 16-bit floats that have no packed copy, and whose rows or columns are dense. Each block is
// widened from where it lies.
void MultiplyByShortFloats(ProductShape shape, Matrix<float> a, Matrix<uint16_t> b, DataType dtype,
                           const float* bias, float* c, float* scratch, Epilogue epilogue);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NARROW_NARROW_WEIGHTS_H_
