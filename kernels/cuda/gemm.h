// Matrix products of floats, on cuBLAS.

#ifndef COTANGENT_KERNELS_CUDA_GEMM_H_
#define COTANGENT_KERNELS_CUDA_GEMM_H_

#include <cstdint>

#include "cotangent/core/data_type.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/kernels/cuda/runtime/libraries.h"

namespace cotangent::cuda {

// c = a b, for three stacks of matrices with the same leading axes. No size is 0.
class Gemm {
 public:
  struct Options {
    bool allow_tf32 = false;
    bool adds = false;  // Makes it c += a b.
  };

  // Whether cuBLAS can read such matrices where they lie. Those of c must have dense rows.
  static bool CanRead(const Layout& matrices);

  Gemm(DataType dtype, const Layout& a, const Layout& b, const Layout& c, Options options);

  // cuBLAS steps evenly along one axis of a stack, and any others cost a call for each entry.
  int64_t calls() const { return a_.rest.size(); }
  int64_t workspace_bytes() const;

  void operator()(const void* a, const void* b, void* c, void* workspace) const;

 private:
  struct Operand {
    cublasOperation_t operation;
    int64_t leading;
    int64_t stride;  // From one matrix of a call to the next.
    Layout rest;     // Where each call starts.
  };

  DataType dtype_;
  Options options_;
  int64_t rows_;
  int64_t columns_;
  int64_t depth_;
  int64_t count_;
  Operand a_;
  Operand b_;
  Operand c_;
};

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_GEMM_H_
