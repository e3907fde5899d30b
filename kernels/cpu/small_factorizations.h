// LU, Cholesky, QR and triangular solves for stacks of small matrices, without LAPACK or the heap.
// They give what the reference kernels give: they compute in float64, and factor a matrix that is
// not finite into NaN. All arrays are dense, `T` is float or double, and threads share out the
// stack.

#ifndef COTANGENT_KERNELS_CPU_SMALL_FACTORIZATIONS_H_
#define COTANGENT_KERNELS_CPU_SMALL_FACTORIZATIONS_H_

#include <cstdint>

#include "cotangent/kernels/cpu/lapack.h"

namespace cotangent::cpu {

// No matrix that is factored, and no triangle, has more than `kMostSmallSide` rows or columns.
struct MatrixStack {
  int64_t count;
  int64_t rows;
  int64_t columns;
};

template <typename T>
void FactorSmallLu(MatrixStack stack, const T* a, T* l, T* u, int64_t* permutation, bool* odd);

// A matrix that is not positive definite is factored into NaN, unless this `throws`.
template <typename T>
void FactorSmallCholesky(MatrixStack stack, bool throws, const T* a, T* l);

template <typename T>
void FactorSmallQr(MatrixStack stack, const T* a, T* q, T* r);

// This one calls LAPACK, but still needs no heap.
template <typename T>
void FactorSmallSvd(MatrixStack stack, const T* a, T* s, T* u, T* v);

// `stack` describes `b` and `x`, which may have any number of columns. `a` is one triangle for all
// if `shares_triangle`, and otherwise a stack. Throws if a pivot is 0.
template <typename T>
void SolveSmallTriangular(MatrixStack stack, Triangle triangle, bool shares_triangle, const T* a,
                          const T* b, T* x);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_SMALL_FACTORIZATIONS_H_
