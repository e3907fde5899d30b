// cuBLAS is column-major, so it sees each row-major matrix transposed, and is asked for c' = b' a'.

#include "cotangent/kernels/cuda/gemm.h"

#include <algorithm>
#include <array>
#include <optional>

#include "cotangent/kernels/cuda/runtime/stream.h"

namespace cotangent::cuda {
namespace {

// The distance between the matrices' lines, if those along axis `dense` (-1 or -2) have no gaps.
std::optional<int64_t> LeadingDimension(const Layout& x, int dense) {
  const int other = -3 - dense;
  const int64_t length = x.shape.end()[dense];
  const int64_t leading = x.shape.end()[other] == 1 ? length : x.strides.end()[other];
  const bool fits = (length == 1 || x.strides.end()[dense] == 1) && leading >= length;
  return fits ? std::optional(leading) : std::nullopt;
}

Layout StackOf(const Layout& x) {
  return {{x.shape.begin(), x.shape.end() - 2}, {x.strides.begin(), x.strides.end() - 2}};
}

cudaDataType LibraryType(DataType dtype) {
  switch (dtype) {
    case DataType::kFloat16:
      return CUDA_R_16F;
    case DataType::kBFloat16:
      return CUDA_R_16BF;
    case DataType::kFloat32:
      return CUDA_R_32F;
    default:
      return CUDA_R_64F;
  }
}

cublasComputeType_t ComputeType(DataType dtype, bool allow_tf32) {
  if (dtype == DataType::kFloat64) return CUBLAS_COMPUTE_64F;
  return dtype == DataType::kFloat32 && allow_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                   : CUBLAS_COMPUTE_32F;
}

}  // namespace

bool Gemm::CanRead(const Layout& matrices) {
  return (LeadingDimension(matrices, -1) || LeadingDimension(matrices, -2)) &&
         std::ranges::all_of(StackOf(matrices).strides, [](int64_t step) { return step >= 0; });
}

Gemm::Gemm(DataType dtype, const Layout& a, const Layout& b, const Layout& c, Options options)
    : dtype_(dtype),
      options_(options),
      rows_(c.shape.end()[-2]),
      columns_(c.shape.back()),
      depth_(a.shape.back()) {
  std::array stacks = {StackOf(a), StackOf(b), StackOf(c)};
  Coalesce(stacks);
  const Shape& sizes = stacks[0].shape;
  const int longest = static_cast<int>(std::ranges::max_element(sizes) - sizes.begin());
  count_ = sizes[longest];
  const auto describe = [longest](const Layout& x, const Layout& stack) -> Operand {
    const std::optional<int64_t> of_rows = LeadingDimension(x, -1);
    return {of_rows ? CUBLAS_OP_N : CUBLAS_OP_T, of_rows ? *of_rows : *LeadingDimension(x, -2),
            stack.strides[longest], stack.Sliced(longest, 0, 1)};
  };
  a_ = describe(a, stacks[0]);
  b_ = describe(b, stacks[1]);
  c_ = describe(c, stacks[2]);
}

// A deep product with a small result is split along its depth, and the parts need room.
int64_t Gemm::workspace_bytes() const {
  constexpr int64_t kLeast = 64 << 10;
  constexpr int64_t kMost = 32 << 20;  // What NVIDIA recommends for Hopper.
  const int64_t parts = std::clamp<int64_t>(depth_ / 32, 1, 256);
  return std::clamp(parts * std::min(count_ * rows_ * columns_, kMost) * 8, kLeast, kMost);
}

void Gemm::operator()(const void* a, const void* b, void* c, void* workspace) const {
  const std::array<float, 2> floats = {1, options_.adds ? 1.0F : 0.0F};
  const std::array<double, 2> doubles = {floats[0], floats[1]};
  const auto factor = [&](int i) -> const void* {
    return dtype_ == DataType::kFloat64 ? static_cast<const void*>(&doubles[i]) : &floats[i];
  };
  const cudaDataType type = LibraryType(dtype_);
  const cublasComputeType_t compute = ComputeType(dtype_, options_.allow_tf32);

  // With a workspace of its own, a product may run beside others in a graph.
  cublasHandle_t handle = Stream::Current().cublas();
  Cublas().cublasSetWorkspace(handle, workspace, workspace_bytes());
  for (int64_t call = 0; call < calls(); ++call) {
    const auto start = [&](const void* data, const Operand& x) {
      return static_cast<std::byte*>(const_cast<void*>(data)) +
             OffsetAt(x.rest, call, x.rest.rank()) * SizeOf(dtype_);
    };
    if (count_ == 1) {
      Cublas().cublasGemmEx_64(handle, b_.operation, a_.operation, columns_, rows_, depth_,
                               factor(0), start(b, b_), type, b_.leading, start(a, a_), type,
                               a_.leading, factor(1), start(c, c_), type, c_.leading, compute,
                               CUBLAS_GEMM_DEFAULT);
    } else {
      Cublas().cublasGemmStridedBatchedEx_64(
          handle, b_.operation, a_.operation, columns_, rows_, depth_, factor(0), start(b, b_),
          type, b_.leading, b_.stride, start(a, a_), type, a_.leading, a_.stride, factor(1),
          start(c, c_), type, c_.leading, c_.stride, count_, compute, CUBLAS_GEMM_DEFAULT);
    }
  }
}

}  // namespace cotangent::cuda
