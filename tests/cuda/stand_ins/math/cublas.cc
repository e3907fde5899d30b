// The stand-in for cuBLAS: matrix products, in column-major order.

#include <cublas_v2.h>

#include <algorithm>
#include <vector>

#include "cotangent/tests/cuda/stand_ins/calls.h"
#include "cotangent/tests/cuda/stand_ins/device.h"
#include "cotangent/tests/cuda/stand_ins/math/elements.h"
#include "cotangent/tests/cuda/stand_ins/memory.h"
#include "cotangent/tests/cuda/stand_ins/stream.h"

using namespace cotangent::stand_in;

struct cublasContext {
  CUcontext context;
  CUstream stream = nullptr;
  Region workspace;
  int math = CUBLAS_DEFAULT_MATH;
};

namespace {

constexpr cublasStatus_t kInvalid = CUBLAS_STATUS_INVALID_VALUE;

// A batch of matrices as the caller describes it. The sizes are those after the operation.
struct Operand {
  const char* name;
  const void* address;
  cudaDataType type;
  cublasOperation_t operation;
  int64_t rows, columns, leading, stride;

  bool transposed() const { return operation != CUBLAS_OP_N; }
  // Storage is a run of elements for each of some lines, which are `leading` apart.
  int64_t run() const { return transposed() ? columns : rows; }
  int64_t lines() const { return transposed() ? rows : columns; }
};

struct Matrices {
  Operand shape;
  Element type;
  Region region;

  int64_t Index(int64_t batch, int64_t row, int64_t column) const {
    if (shape.transposed()) std::swap(row, column);
    return batch * shape.stride + column * shape.leading + row;
  }
};

struct Gemm {
  Matrices a, b, c;
  int64_t batches;
  Scaling scaling;
  bool tf32;
  Region workspace;
};

template <typename Body>
cublasStatus_t CublasCall(const char* function, const Body& body) {
  return Call(function, CUBLAS_STATUS_EXECUTION_FAILED, body);
}

cublasContext& GetHandle(cublasHandle_t handle) {
  RequireCurrent(
      Handles<cublasContext>::Get(handle, CUBLAS_STATUS_NOT_INITIALIZED, "handle").context,
      "the handle");
  return *handle;
}

Element ElementOf(cudaDataType type) {
  if (type == CUDA_R_16F) return Element::kHalf;
  if (type == CUDA_R_16BF) return Element::kBFloat16;
  if (type == CUDA_R_32F) return Element::kFloat;
  Require(type == CUDA_R_64F, CUBLAS_STATUS_NOT_SUPPORTED, "data type ", type, " is not modelled");
  return Element::kDouble;
}

void CheckTypes(cudaDataType a, cudaDataType b, cudaDataType c, cublasComputeType_t compute) {
  const bool narrow = a == CUDA_R_16F || a == CUDA_R_16BF;
  bool supported = false;
  if (compute == CUBLAS_COMPUTE_32F || compute == CUBLAS_COMPUTE_32F_PEDANTIC) {
    supported = (narrow && c == a) || ((narrow || a == CUDA_R_32F) && c == CUDA_R_32F);
  } else if (compute == CUBLAS_COMPUTE_32F_FAST_TF32) {
    supported = a == CUDA_R_32F && c == a;
  } else if (compute == CUBLAS_COMPUTE_64F || compute == CUBLAS_COMPUTE_64F_PEDANTIC) {
    supported = a == CUDA_R_64F && c == a;
  }
  Require(supported && a == b, CUBLAS_STATUS_NOT_SUPPORTED, "data types ", a, ", ", b, " and ", c,
          " do not go with compute type ", compute);
}

void CheckShape(const Operand& x) {
  Require(x.operation == CUBLAS_OP_N || x.operation == CUBLAS_OP_T || x.operation == CUBLAS_OP_C,
          kInvalid, "unknown operation on ", x.name);
  Require(x.rows >= 0 && x.columns >= 0, kInvalid, x.name, " is ", x.rows, " by ", x.columns);
  const int64_t least = std::max<int64_t>(x.run(), 1);
  Require(x.leading >= least, kInvalid, "the leading dimension of ", x.name, " is ", x.leading,
          ", and must be at least ", least);
  Require(x.stride >= 0, CUBLAS_STATUS_NOT_SUPPORTED, "negative strides are not modelled");
}

Matrices Locate(const Operand& x, int64_t batches) {
  const Element type = ElementOf(x.type);
  if (x.rows == 0 || x.columns == 0) return {x, type, {}};
  const int64_t span = (batches - 1) * x.stride + (x.lines() - 1) * x.leading + x.run();
  return {x, type, Resolve(x.address, span * SizeOf(type), x.name, SizeOf(type))};
}

// The start of each run, in ascending order.
std::vector<const std::byte*> Runs(const Matrices& x, int64_t batches) {
  std::vector<const std::byte*> starts;
  for (int64_t batch = 0; batch < batches; ++batch) {
    for (int64_t line = 0; line < x.shape.lines(); ++line) {
      starts.push_back(x.region.data +
                       (batch * x.shape.stride + line * x.shape.leading) * SizeOf(x.type));
    }
  }
  std::ranges::sort(starts);
  return starts;
}

// Matrices may interleave, so this compares their runs and not just their extents.
void CheckOverlaps(const Gemm& gemm) {
  const std::vector<const std::byte*> written = Runs(gemm.c, gemm.batches);
  const int64_t length = gemm.c.shape.run() * SizeOf(gemm.c.type);
  for (size_t i = 1; i < written.size(); ++i) {
    Require(written[i] - written[i - 1] >= length, kInvalid, "the matrices of C overlap");
  }
  for (const Matrices* input : {&gemm.a, &gemm.b}) {
    if (!input->region.Overlaps(gemm.c.region)) continue;
    for (const std::byte* start : Runs(*input, gemm.batches)) {
      const auto next = std::ranges::upper_bound(written, start - length);
      Require(next == written.end() || *next >= start + input->shape.run() * SizeOf(input->type),
              kInvalid, "C overlaps ", input->shape.name);
    }
  }
  for (const Matrices* x : {&gemm.a, &gemm.b, &gemm.c}) {
    Require(!x->region.Overlaps(gemm.workspace), kInvalid, "the workspace overlaps ",
            x->shape.name);
  }
}

// One matrix, column by column.
std::vector<double> Gather(const Matrices& x, int64_t batch, bool tf32) {
  std::vector<double> values;
  values.reserve(x.shape.rows * x.shape.columns);
  for (int64_t column = 0; column < x.shape.columns; ++column) {
    for (int64_t row = 0; row < x.shape.rows; ++row) {
      const double value = Load(x.type, x.region.data, x.Index(batch, row, column));
      values.push_back(tf32 ? RoundToTf32(value) : value);
    }
  }
  return values;
}

void Run(const Gemm& gemm) {
  const int64_t m = gemm.c.shape.rows;
  const int64_t k = gemm.scaling.alpha == 0 ? 0 : gemm.a.shape.columns;
  Scribble(gemm.workspace);
  std::vector<double> sums;
  for (int64_t batch = 0; batch < gemm.batches; ++batch) {
    const std::vector<double> a = Gather(gemm.a, batch, gemm.tf32);
    const std::vector<double> b = Gather(gemm.b, batch, gemm.tf32);
    for (int64_t column = 0; column < gemm.c.shape.columns; ++column) {
      sums.assign(m, 0);
      for (int64_t i = 0; i < k; ++i) AddScaled(b[column * k + i], &a[i * m], sums.data(), m);
      for (int64_t row = 0; row < m; ++row) {
        gemm.scaling.Blend(gemm.c.type, gemm.c.region.data, gemm.c.Index(batch, row, column),
                           sums[row]);
      }
    }
  }
}

void EnqueueGemm(const cublasContext& handle, const Operand& a, const Operand& b, const Operand& c,
                 int64_t batches, const void* alpha, const void* beta, cublasComputeType_t compute,
                 cublasGemmAlgo_t algorithm) {
  for (const Operand* x : {&a, &b, &c}) CheckShape(*x);
  CheckTypes(a.type, b.type, c.type, compute);
  Require(batches >= 0, kInvalid, "the batch count is ", batches);
  Require(algorithm == CUBLAS_GEMM_DEFAULT, CUBLAS_STATUS_NOT_SUPPORTED,
          "only the default algorithm is modelled");
  for (const void* scalar : {alpha, beta}) {
    Require(scalar != nullptr && !IsDeviceAddress(reinterpret_cast<CUdeviceptr>(scalar)), kInvalid,
            "alpha and beta must be on the host");
  }
  if (batches == 0 || c.rows == 0 || c.columns == 0) return;

  const bool tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32 ||
                    (compute == CUBLAS_COMPUTE_32F && a.type == CUDA_R_32F &&
                     handle.math == CUBLAS_TF32_TENSOR_OP_MATH);
  const Gemm gemm{.a = Locate(a, batches),
                  .b = Locate(b, batches),
                  .c = Locate(c, batches),
                  .batches = batches,
                  .scaling = Scaling::Read(ElementOf(c.type), alpha, beta),
                  .tf32 = tf32,
                  .workspace = handle.workspace};
  CheckOverlaps(gemm);
  Enqueue(handle.stream, {.name = "a cuBLAS product",
                          .uses = {gemm.a.region.allocation, gemm.b.region.allocation,
                                   gemm.c.region.allocation, gemm.workspace.allocation},
                          .run = [gemm] { Run(gemm); }});
}

}  // namespace

const char* cublasGetStatusString(cublasStatus_t status) {
#define COTANGENT_NAME(name) \
  if (status == (name)) return #name
  COTANGENT_NAME(CUBLAS_STATUS_SUCCESS);
  COTANGENT_NAME(CUBLAS_STATUS_NOT_INITIALIZED);
  COTANGENT_NAME(CUBLAS_STATUS_ALLOC_FAILED);
  COTANGENT_NAME(CUBLAS_STATUS_INVALID_VALUE);
  COTANGENT_NAME(CUBLAS_STATUS_EXECUTION_FAILED);
  COTANGENT_NAME(CUBLAS_STATUS_INTERNAL_ERROR);
  COTANGENT_NAME(CUBLAS_STATUS_NOT_SUPPORTED);
#undef COTANGENT_NAME
  return "unknown status";
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return Call(__func__, CUBLAS_STATUS_NOT_INITIALIZED, [&] {
    RequireNoCapture();
    *handle = Handles<cublasContext>::Add({.context = CurrentContext()});
  });
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return CublasCall(__func__, [&] {
    GetHandle(handle).stream = &GetStream(stream);
    handle->workspace = {};
  });
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t size) {
  return CublasCall(__func__, [&] {
    Require(reinterpret_cast<uintptr_t>(workspace) % 256 == 0, kInvalid,
            "the workspace must be aligned to 256 bytes");
    GetHandle(handle).workspace = size == 0 ? Region{} : Resolve(workspace, size, "the workspace");
  });
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return CublasCall(__func__, [&] {
    const int math = mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    Require(math == CUBLAS_DEFAULT_MATH || math == CUBLAS_PEDANTIC_MATH ||
                math == CUBLAS_TF32_TENSOR_OP_MATH,
            kInvalid, "math mode ", mode, " is not modelled");
    GetHandle(handle).math = math;
  });
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t a_operation,
                               cublasOperation_t b_operation, int64_t m, int64_t n, int64_t k,
                               const void* alpha, const void* a, cudaDataType a_type, int64_t lda,
                               const void* b, cudaDataType b_type, int64_t ldb, const void* beta,
                               void* c, cudaDataType c_type, int64_t ldc,
                               cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return CublasCall(__func__, [&] {
    EnqueueGemm(GetHandle(handle), {"A", a, a_type, a_operation, m, k, lda, 0},
                {"B", b, b_type, b_operation, k, n, ldb, 0},
                {"C", c, c_type, CUBLAS_OP_N, m, n, ldc, 0}, 1, alpha, beta, compute, algorithm);
  });
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t a_operation, cublasOperation_t b_operation, int64_t m,
    int64_t n, int64_t k, const void* alpha, const void* a, cudaDataType a_type, int64_t lda,
    long long a_stride, const void* b, cudaDataType b_type, int64_t ldb, long long b_stride,
    const void* beta, void* c, cudaDataType c_type, int64_t ldc, long long c_stride,
    int64_t batches, cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return CublasCall(__func__, [&] {
    EnqueueGemm(GetHandle(handle), {"A", a, a_type, a_operation, m, k, lda, a_stride},
                {"B", b, b_type, b_operation, k, n, ldb, b_stride},
                {"C", c, c_type, CUBLAS_OP_N, m, n, ldc, c_stride}, batches, alpha, beta, compute,
                algorithm);
  });
}
