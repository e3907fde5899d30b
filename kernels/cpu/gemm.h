// Matrix products of any size, on all threads.

#ifndef COTANGENT_KERNELS_CPU_GEMM_H_
#define COTANGENT_KERNELS_CPU_GEMM_H_

#include <cstdint>

#include "cotangent/core/storage/layout.h"
#include "cotangent/kernels/cpu/panel_product.h"

namespace cotangent::cpu {

// For one thread. A call uses that much for each of `ThreadCount()`.
int64_t GemmScratchFloats(ProductShape shape);

// c = a b + addend, with `c` dense. See `MultiplyPanels` for the addend.
void Gemm(ProductShape shape, Matrix a, Matrix b, Matrix addend, float* c, float* scratch);

// Whether the two calls below are faster than `Gemm`, in which every thread would pack all of b.
bool PaysToPackFirst(ProductShape shape);

// For a right operand that serves many products, or many threads. `packed` holds
// `Panels::Floats(depth, columns)`.
void PackForGemm(Matrix b, int64_t depth, int64_t columns, float* packed);
void PackedGemm(ProductShape shape, Matrix a, const float* packed, Matrix addend, float* c,
                float* scratch);

// `Gemm` for each pair of matrices of `a` [..., rows, depth] and `b` [..., depth, columns], whose
// leading axes have the same sizes.
struct BatchedProduct {
  Layout a;
  Layout b;

  ProductShape shape() const { return {a.shape.end()[-2], b.shape.back(), a.shape.back()}; }
  int64_t count() const { return a.size() / (a.shape.end()[-2] * a.shape.back()); }
  int64_t scratch_bytes() const;  // For float32.
};

void Gemm(const BatchedProduct& product, const float* a, const float* b, const float* bias,
          float* c, float* scratch);

// By OpenBLAS, which takes only matrices that `FitsBlas`.
void Gemm(const BatchedProduct& product, const double* a, const double* b, double* c);
bool FitsBlas(const Layout& matrices);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_GEMM_H_
