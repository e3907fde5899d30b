#include "cotangent/kernels/cpu/small_factorizations.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/core/parallel.h"
#include "cotangent/kernels/scalar_code/matrix_errors.h"

namespace cotangent::cpu {
namespace {

template <typename T>
constexpr T kNan = std::numeric_limits<T>::quiet_NaN();

// A working copy on the stack, whose elements start out undefined.
class Matrix {
 public:
  Matrix(int64_t row_count, int64_t column_count) : rows(row_count), columns(column_count) {}

  // Returns whether all the elements are finite.
  template <typename T>
  bool Load(const T* from) {
    bool is_finite = true;
    for (int64_t i = 0; i < rows * columns; ++i) {
      elements_[i] = from[i];
      is_finite &= std::isfinite(from[i]);
    }
    return is_finite;
  }

  double* row(int64_t i) { return elements_.data() + i * columns; }
  double& operator()(int64_t i, int64_t j) { return row(i)[j]; }

  const int64_t rows;
  const int64_t columns;

 private:
  std::array<double, size_t{kMostSmallSide} * kMostSmallSide> elements_;
};

template <typename T, typename Element>
void Fill(T* to, int64_t rows, int64_t columns, const Element& element) {
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) *to++ = static_cast<T>(element(i, j));
  }
}

// y -= factor x.
void Subtract(double* __restrict y, double factor, const double* __restrict x, int64_t count) {
#pragma omp simd
  for (int64_t j = 0; j < count; ++j) y[j] -= factor * x[j];
}

// Each thread stops at its first error. If several fail, the earliest matrix has to be the one that
// is reported, so the stack is then gone through again in order.
template <typename Body>
void ForEachMatrix(MatrixStack stack, const Body& body) {
  const auto run = [&](Share share) {
    for (int64_t i = share.begin; i < share.end; ++i) body(i);
  };
  if (stack.count == 1) return body(0);
  try {
    ParallelFor(stack.count, stack.rows * stack.rows * stack.columns, run);
  } catch (const Error&) {
    run({0, stack.count, 0});
    throw;
  }
}

// Returns whether the rows were exchanged an odd number of times.
bool Eliminate(Matrix& a, int64_t* order) {
  bool odd = false;
  for (int64_t k = 0; k < std::min(a.rows, a.columns); ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < a.rows; ++i) {
      if (std::abs(a(i, k)) > std::abs(a(pivot, k))) pivot = i;
    }
    if (pivot != k) {
      std::swap_ranges(a.row(k), a.row(k + 1), a.row(pivot));
      std::swap(order[k], order[pivot]);
      odd = !odd;
    }
    for (int64_t i = k + 1; i < a.rows && a(k, k) != 0; ++i) {
      a(i, k) /= a(k, k);
      Subtract(a.row(i) + k + 1, a(i, k), a.row(k) + k + 1, a.columns - k - 1);
    }
  }
  return odd;
}

// Leaves the transpose of the factor in the upper triangle, so that all the work is along rows.
// Returns the order of the first leading minor that is not positive, or 0.
int64_t FactorSymmetric(Matrix& a) {
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j < i; ++j) a(j, i) = std::midpoint(a(i, j), a(j, i));
  }
  for (int64_t k = 0; k < a.rows; ++k) {
    if (!(a(k, k) > 0)) return k + 1;
    a(k, k) = std::sqrt(a(k, k));
    for (int64_t j = k + 1; j < a.rows; ++j) a(k, j) /= a(k, k);
    for (int64_t i = k + 1; i < a.rows; ++i)
      Subtract(a.row(i) + i, a(k, i), a.row(k) + i, a.rows - i);
  }
  return 0;
}

// Makes Householder's reflection I - tau v v^T that clears column `k` below the diagonal, as LAPACK
// does. It returns tau, and leaves v there, whose first element of 1 is implied.
double MakeReflection(Matrix& a, int64_t k) {
  double largest = 0;
  for (int64_t i = k + 1; i < a.rows; ++i) largest = std::max(largest, std::abs(a(i, k)));
  if (largest == 0) return 0;
  largest = std::max(largest, std::abs(a(k, k)));
  double squares = 0;
  for (int64_t i = k; i < a.rows; ++i) {
    a(i, k) /= largest;
    squares += a(i, k) * a(i, k);
  }
  const double first = a(k, k);
  const double image = -std::copysign(std::sqrt(squares), first);
  for (int64_t i = k + 1; i < a.rows; ++i) a(i, k) /= first - image;
  a(k, k) = image * largest;
  return (image - first) / image;
}

// Applies the reflection in column `k` of `a` to the columns of `x` from `first` on.
void Reflect(Matrix& a, int64_t k, double tau, Matrix& x, int64_t first) {
  const int64_t count = x.columns - first;
  std::array<double, kMostSmallSide> products;
  std::copy_n(x.row(k) + first, count, products.begin());
  for (int64_t i = k + 1; i < a.rows; ++i)
    Subtract(products.data(), -a(i, k), x.row(i) + first, count);
  for (int64_t i = k; i < a.rows; ++i)
    Subtract(x.row(i) + first, i == k ? tau : tau * a(i, k), products.data(), count);
}

// Replaces `x` by the solution. `element(i, k)` reads the triangle.
template <typename Element>
void Substitute(const Element& element, bool is_lower, bool is_unit, Matrix& x) {
  for (int64_t step = 0; step < x.rows; ++step) {
    const int64_t k = is_lower ? step : x.rows - 1 - step;
    for (int64_t j = 0; j < x.columns && !is_unit; ++j) x(k, j) /= element(k, k);
    for (int64_t i = is_lower ? k + 1 : 0; i < (is_lower ? x.rows : k); ++i) {
      if (x.columns == 1) {
        x(i, 0) -= element(i, k) * x(k, 0);
      } else {
        Subtract(x.row(i), element(i, k), x.row(k), x.columns);
      }
    }
  }
}

}  // namespace

template <typename T>
void FactorSmallLu(MatrixStack stack, const T* a, T* l, T* u, int64_t* permutation, bool* odd) {
  const int64_t rows = stack.rows;
  const int64_t columns = stack.columns;
  const int64_t side = std::min(rows, columns);
  ForEachMatrix(stack, [&](int64_t index) {
    Matrix work(rows, columns);
    const bool is_finite = work.Load(a + index * rows * columns);
    int64_t* const order = permutation + index * rows;
    std::iota(order, order + rows, 0);
    odd[index] = is_finite && Eliminate(work, order);
    Fill(l + index * rows * side, rows, side, [&](int64_t i, int64_t j) {
      return !is_finite ? kNan<double> : j < i ? work(i, j) : i == j;
    });
    Fill(u + index * side * columns, side, columns, [&](int64_t i, int64_t j) {
      return !is_finite ? kNan<double> : j < i ? 0 : work(i, j);
    });
  });
}

template <typename T>
void FactorSmallCholesky(MatrixStack stack, bool throws, const T* a, T* l) {
  const int64_t side = stack.rows;
  ForEachMatrix(stack, [&](int64_t index) {
    Matrix work(side, side);
    const bool is_finite = work.Load(a + index * side * side);
    const int64_t minor = is_finite ? FactorSymmetric(work) : 0;
    if (minor > 0 && throws)
      Fail(ErrorCode::kNumerical, kNotPositiveDefinite.before, minor, kNotPositiveDefinite.after);
    Fill(l + index * side * side, side, side, [&](int64_t i, int64_t j) {
      return !is_finite || minor > 0 ? kNan<double> : j > i ? 0 : work(j, i);
    });
  });
}

template <typename T>
void FactorSmallQr(MatrixStack stack, const T* a, T* q, T* r) {
  const int64_t rows = stack.rows;
  const int64_t columns = stack.columns;
  const int64_t side = std::min(rows, columns);
  ForEachMatrix(stack, [&](int64_t index) {
    Matrix work(rows, columns);
    if (!work.Load(a + index * rows * columns)) {
      std::fill_n(q + index * rows * side, rows * side, kNan<T>);
      std::fill_n(r + index * side * columns, side * columns, kNan<T>);
      return;
    }
    std::array<double, kMostSmallSide> taus;
    for (int64_t k = 0; k < side; ++k) {
      taus[k] = MakeReflection(work, k);
      Reflect(work, k, taus[k], work, k + 1);
    }
    Matrix basis(rows, side);
    Fill(basis.row(0), rows, side, [](int64_t i, int64_t j) { return i == j; });
    for (int64_t k = side - 1; k >= 0; --k) Reflect(work, k, taus[k], basis, k);
    // The diagonal of r is not negative.
    const auto sign = [&](int64_t k) { return work(k, k) < 0 ? -1.0 : 1.0; };
    Fill(q + index * rows * side, rows, side,
         [&](int64_t i, int64_t j) { return sign(j) * basis(i, j); });
    Fill(r + index * side * columns, side, columns,
         [&](int64_t i, int64_t j) { return j < i ? 0 : sign(i) * work(i, j); });
  });
}

// LAPACK has threads of its own, so the stack is not shared out.
template <typename T>
void FactorSmallSvd(MatrixStack stack, const T* a, T* s, T* u, T* v) {
  const int64_t rows = stack.rows;
  const int64_t columns = stack.columns;
  const int64_t side = std::min(rows, columns);
  Matrix work(rows, columns);
  Matrix left(rows, side);
  Matrix right(side, columns);
  std::array<double, kMostSmallSide> values;
  for (int64_t index = 0; index < stack.count; ++index) {
    const bool is_finite = work.Load(a + index * rows * columns);
    if (is_finite) {
      FactorSvdOnStack(static_cast<int>(rows), static_cast<int>(columns), work.row(0),
                       values.data(), left.row(0), right.row(0));
    }
    Fill(s + index * side, 1, side,
         [&](int64_t, int64_t j) { return is_finite ? values[j] : kNan<double>; });
    Fill(u + index * rows * side, rows, side,
         [&](int64_t i, int64_t j) { return is_finite ? left(i, j) : kNan<double>; });
    Fill(v + index * columns * side, columns, side,
         [&](int64_t i, int64_t j) { return is_finite ? right(j, i) : kNan<double>; });
  }
}

template <typename T>
void SolveSmallTriangular(MatrixStack stack, Triangle triangle, bool shares_triangle, const T* a,
                          const T* b, T* x) {
  const int64_t side = stack.rows;
  const int64_t columns = stack.columns;
  ForEachMatrix(stack, [&](int64_t index) {
    const T* const own = shares_triangle ? a : a + index * side * side;
    const auto element = [&](int64_t i, int64_t k) -> double {
      return triangle.transpose ? own[k * side + i] : own[i * side + k];
    };
    for (int64_t i = 0; i < side && !triangle.unit_diagonal; ++i) {
      if (element(i, i) == 0)
        Fail(ErrorCode::kNumerical, kSingularMatrix.before, i, kSingularMatrix.after);
    }
    for (int64_t first = 0; first < columns; first += kMostSmallSide) {
      const int64_t start = index * side * columns + first;
      Matrix work(side, std::min<int64_t>(kMostSmallSide, columns - first));
      Fill(work.row(0), side, work.columns,
           [&](int64_t i, int64_t j) { return b[start + i * columns + j]; });
      Substitute(element, triangle.lower != triangle.transpose, triangle.unit_diagonal, work);
      for (int64_t i = 0; i < side; ++i)
        std::copy_n(work.row(i), work.columns, x + start + i * columns);
    }
  });
}

template void FactorSmallLu(MatrixStack, const float*, float*, float*, int64_t*, bool*);
template void FactorSmallLu(MatrixStack, const double*, double*, double*, int64_t*, bool*);
template void FactorSmallCholesky(MatrixStack, bool, const float*, float*);
template void FactorSmallCholesky(MatrixStack, bool, const double*, double*);
template void FactorSmallQr(MatrixStack, const float*, float*, float*);
template void FactorSmallQr(MatrixStack, const double*, double*, double*);
template void FactorSmallSvd(MatrixStack, const float*, float*, float*, float*);
template void FactorSmallSvd(MatrixStack, const double*, double*, double*, double*);
template void SolveSmallTriangular(MatrixStack, Triangle, bool, const float*, const float*, float*);
template void SolveSmallTriangular(MatrixStack, Triangle, bool, const double*, const double*,
                                   double*);

}  // namespace cotangent::cpu
