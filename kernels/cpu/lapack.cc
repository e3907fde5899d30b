#include "cotangent/kernels/cpu/lapack.h"

#include <cblas.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <new>
#include <numeric>
#include <utility>

// Without these, lapacke.h includes C's <complex.h>.
#define lapack_complex_float std::complex<float>    // NOLINT(readability-identifier-naming)
#define lapack_complex_double std::complex<double>  // NOLINT(readability-identifier-naming)
#include <lapacke.h>

#include "cotangent/core/message.h"
#include "cotangent/kernels/scalar_code/matrix_errors.h"

namespace cotangent::cpu {
namespace {

constexpr int kRowMajor = LAPACK_ROW_MAJOR;

void RequireSuccess(lapack_int info) {
  if (info == LAPACK_WORK_MEMORY_ERROR || info == LAPACK_TRANSPOSE_MEMORY_ERROR) {
    throw std::bad_alloc();
  }
  if (info != 0) {
    Fail(ErrorCode::kNumerical, "the factorisation overflowed or did not converge (LAPACK says ",
         info, ").\nScale the matrix, so that its elements are nearer to 1.");
  }
}

void Symmetrize(DenseMatrix& a) {
  for (int i = 0; i < a.rows; ++i) {
    for (int j = 0; j < i; ++j) a(i, j) = a(j, i) = std::midpoint(a(i, j), a(j, i));
  }
}

// The first rows of `a`, with zeros below the diagonal.
DenseMatrix UpperRows(const DenseMatrix& a, int rows) {
  DenseMatrix upper(rows, a.columns);
  for (int i = 0; i < rows; ++i) {
    for (int j = i; j < a.columns; ++j) upper(i, j) = a(i, j);
  }
  return upper;
}

// The first of `count` elements whose size is within 1% of the largest. With no margin, rounding
// would choose between the equal elements that symmetric problems are full of.
template <typename Element>
int Anchor(int count, const Element& element) {
  double largest = 0;
  for (int i = 0; i < count; ++i) largest = std::max(largest, std::abs(element(i)));
  int anchor = 0;
  while (std::abs(element(anchor)) < 0.99 * largest) ++anchor;
  return anchor;
}

double SignOfColumn(const DenseMatrix& a, int column) {
  return a(Anchor(a.rows, [&](int i) { return a(i, column); }), column) < 0 ? -1 : 1;
}

void ScaleColumn(DenseMatrix& a, int column, double factor) {
  for (int i = 0; i < a.rows; ++i) a(i, column) *= factor;
}

}  // namespace

DenseMatrix::DenseMatrix(int64_t row_count, int64_t column_count)
    : rows(static_cast<int>(row_count)), columns(static_cast<int>(column_count)) {
  // The SVD's workspace is over four times its matrix.
  constexpr int64_t kMostElements = int64_t{1} << 28;
  if (row_count * column_count > kMostElements) {
    Fail(ErrorCode::kLimitExceeded, "a matrix of ", row_count, " by ", column_count,
         " is too large for LAPACK, which takes up to 2^28 elements.");
  }
  elements.resize(row_count * column_count);
}

DenseMatrix FactorCholesky(DenseMatrix a) {
  Symmetrize(a);
  // The upper triangle in Fortran's order is the lower one in ours.
  const lapack_int info = LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'U', a.rows, a.data(), a.rows);
  if (info > 0) {
    Fail(ErrorCode::kNumerical, kNotPositiveDefinite.before, info, kNotPositiveDefinite.after);
  }
  RequireSuccess(info);
  for (int i = 0; i < a.rows; ++i) {
    for (int j = i + 1; j < a.rows; ++j) a(i, j) = 0;
  }
  return a;
}

LuFactors FactorLu(DenseMatrix a) {
  const int k = std::min(a.rows, a.columns);
  std::vector<lapack_int> exchanges(k);
  // A positive code only points out a zero pivot.
  RequireSuccess(std::min(
      LAPACKE_dgetrf(kRowMajor, a.rows, a.columns, a.data(), a.columns, exchanges.data()), 0));
  LuFactors lu = {{a.rows, k}, UpperRows(a, k), std::vector<int>(a.rows)};
  for (int i = 0; i < a.rows; ++i) {
    for (int j = 0; j < k && j <= i; ++j) lu.l(i, j) = i == j ? 1 : a(i, j);
  }
  std::iota(lu.permutation.begin(), lu.permutation.end(), 0);
  for (int i = 0; i < k; ++i) {
    // Elimination can overflow, and the search for a pivot among NaNs is not specified.
    const int other = std::clamp(exchanges[i] - 1, i, a.rows - 1);
    std::swap(lu.permutation[i], lu.permutation[other]);
    lu.odd ^= other != i;
  }
  return lu;
}

QrFactors FactorQr(DenseMatrix a) {
  const int k = std::min(a.rows, a.columns);
  std::vector<double> tau(k);
  RequireSuccess(LAPACKE_dgeqrf(kRowMajor, a.rows, a.columns, a.data(), a.columns, tau.data()));
  QrFactors qr = {{a.rows, k}, UpperRows(a, k)};
  for (int i = 0; i < a.rows; ++i) std::copy_n(&a(i, 0), k, &qr.q(i, 0));
  RequireSuccess(LAPACKE_dorgqr(kRowMajor, a.rows, k, k, qr.q.data(), k, tau.data()));
  // LAPACK's own signs jump at every triangular matrix.
  for (int i = 0; i < k; ++i) {
    if (qr.r(i, i) >= 0) continue;
    ScaleColumn(qr.q, i, -1);
    for (int j = i; j < a.columns; ++j) qr.r(i, j) = -qr.r(i, j);
  }
  return qr;
}

SvdFactors FactorSvd(DenseMatrix a, bool with_vectors) {
  const int k = std::min(a.rows, a.columns);
  const int vectors = with_vectors ? k : 0;
  SvdFactors svd = {std::vector<double>(k), {a.rows, vectors}, {a.columns, vectors}};
  // In Fortran's order a is its own transpose, so the two factors trade places.
  DenseMatrix v_t(vectors, a.columns);
  RequireSuccess(LAPACKE_dgesdd(LAPACK_COL_MAJOR, with_vectors ? 'S' : 'N', a.columns, a.rows,
                                a.data(), a.columns, svd.s.data(), v_t.data(), a.columns,
                                svd.u.data(), k));
  for (int j = 0; j < vectors; ++j) {
    for (int i = 0; i < a.columns; ++i) svd.v(i, j) = v_t(j, i);
    const double sign = SignOfColumn(svd.v, j);
    ScaleColumn(svd.u, j, sign);
    ScaleColumn(svd.v, j, sign);
  }
  return svd;
}

void FactorSvdOnStack(int rows, int columns, double* a, double* s, double* u,
                      double* v_transposed) {
  constexpr size_t kSide = kMostSmallSide;
  std::array<double, 4 * kSide * kSide + 7 * kSide> work;
  std::array<lapack_int, 8 * kSide> integer_work;
  const int k = std::min(rows, columns);
  RequireSuccess(LAPACKE_dgesdd_work(LAPACK_COL_MAJOR, 'S', columns, rows, a, columns, s,
                                     v_transposed, columns, u, k, work.data(), work.size(),
                                     integer_work.data()));
  for (int j = 0; j < k; ++j, v_transposed += columns) {
    if (v_transposed[Anchor(columns, [&](int i) { return v_transposed[i]; })] >= 0) continue;
    for (int i = 0; i < columns; ++i) v_transposed[i] = -v_transposed[i];
    for (int i = 0; i < rows; ++i) u[i * k + j] = -u[i * k + j];
  }
}

SymmetricEigenpairs FindSymmetricEigenpairs(DenseMatrix a) {
  Symmetrize(a);
  std::vector<double> values(a.rows);
  RequireSuccess(LAPACKE_dsyevd(kRowMajor, 'V', 'L', a.rows, a.data(), a.rows, values.data()));
  for (int j = 0; j < a.rows; ++j) ScaleColumn(a, j, SignOfColumn(a, j));
  return {std::move(values), std::move(a)};
}

std::vector<Eigenpair> FindEigenpairs(DenseMatrix a) {
  const int n = a.rows;
  std::vector<double> re(n);
  std::vector<double> im(n);
  DenseMatrix packed(n, n);
  RequireSuccess(LAPACKE_dgeev(kRowMajor, 'N', 'V', n, a.data(), n, re.data(), im.data(), nullptr,
                               n, packed.data(), n));
  std::vector<Eigenpair> pairs;
  for (int j = 0; j < n; ++j) {
    // Two columns hold the real and imaginary parts of a conjugate pair, the upper one first.
    const auto element = [&](int i) -> std::complex<double> {
      if (im[j] > 0 && j + 1 < n) return {packed(i, j), packed(i, j + 1)};
      if (im[j] < 0 && j > 0) return {packed(i, j - 1), -packed(i, j)};
      return packed(i, j);
    };
    Eigenpair& pair = pairs.emplace_back(Eigenpair{{re[j], im[j]}, {}, Anchor(n, element)});
    const double size = std::abs(element(pair.anchor));
    const std::complex<double> turn = std::conj(element(pair.anchor)) / size;
    for (int i = 0; i < n; ++i) pair.vector.push_back(i == pair.anchor ? size : turn * element(i));
  }
  std::ranges::stable_sort(pairs, {}, [](const Eigenpair& pair) {
    return std::pair(pair.value.real(), pair.value.imag());
  });
  return pairs;
}

DenseMatrix SolveTriangular(const DenseMatrix& a, Triangle triangle, DenseMatrix b) {
  for (int i = 0; i < a.rows && !triangle.unit_diagonal; ++i) {
    if (a(i, i) != 0) continue;
    Fail(ErrorCode::kNumerical, kSingularMatrix.before, i, kSingularMatrix.after);
  }
  cblas_dtrsm(CblasRowMajor, CblasLeft, triangle.lower ? CblasLower : CblasUpper,
              triangle.transpose ? CblasTrans : CblasNoTrans,
              triangle.unit_diagonal ? CblasUnit : CblasNonUnit, b.rows, b.columns, 1,
              a.elements.data(), a.rows, b.data(), b.columns);
  return b;
}

}  // namespace cotangent::cpu
