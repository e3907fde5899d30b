// Dense factorisations in float64, by LAPACK. The signs and orders that LAPACK leaves open are
// fixed here, as ops/linalg documents them.
//
// A matrix to factor must be finite and not empty. If LAPACK does not converge, these throw
// `kNumerical`.

#ifndef COTANGENT_KERNELS_CPU_LAPACK_H_
#define COTANGENT_KERNELS_CPU_LAPACK_H_

#include <complex>
#include <cstdint>
#include <vector>

namespace cotangent::cpu {

// In C order.
struct DenseMatrix {
  DenseMatrix() = default;
  // Zeros. Throws if LAPACK's 32-bit integers could not address it and its workspace.
  DenseMatrix(int64_t row_count, int64_t column_count);

  double& operator()(int64_t i, int64_t j) { return elements[i * columns + j]; }
  double operator()(int64_t i, int64_t j) const { return elements[i * columns + j]; }
  double* data() { return elements.data(); }

  int rows = 0;
  int columns = 0;
  std::vector<double> elements;
};

// Of (a + a^T) / 2. Throws `kNumerical` unless that is positive definite.
DenseMatrix FactorCholesky(DenseMatrix a);

struct LuFactors {
  DenseMatrix l;
  DenseMatrix u;
  std::vector<int> permutation;
  bool odd = false;
};
LuFactors FactorLu(DenseMatrix a);

struct QrFactors {
  DenseMatrix q;
  DenseMatrix r;
};
QrFactors FactorQr(DenseMatrix a);

struct SvdFactors {
  std::vector<double> s;
  DenseMatrix u;
  DenseMatrix v;
};
SvdFactors FactorSvd(DenseMatrix a, bool with_vectors);

// The most rows and columns of a matrix that is factored on the stack.
inline constexpr int kMostSmallSide = 32;
// `FactorSvd` with vectors, for such a matrix. The arrays are in C order, and `a` is overwritten.
void FactorSvdOnStack(int rows, int columns, double* a, double* s, double* u, double* v_transposed);

struct SymmetricEigenpairs {
  std::vector<double> values;
  DenseMatrix vectors;
};
// Of (a + a^T) / 2.
SymmetricEigenpairs FindSymmetricEigenpairs(DenseMatrix a);

struct Eigenpair {
  std::complex<double> value;
  std::vector<std::complex<double>> vector;
  int anchor;  // The element that was made real and positive.
};
std::vector<Eigenpair> FindEigenpairs(DenseMatrix a);

struct Triangle {
  bool lower;
  bool transpose;
  bool unit_diagonal;
};
// Takes any values. Throws `kNumerical` if it would divide by 0.
DenseMatrix SolveTriangular(const DenseMatrix& a, Triangle triangle, DenseMatrix b);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_LAPACK_H_
