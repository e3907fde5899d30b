// The signs and the orders are those that ops/linalg promises.

#include "cotangent/codegen/lowering/factorizations.h"

namespace cotangent::codegen {
namespace {

constexpr Helper kDot = {"dot", R"(
static inline double $P_dot(const double* x, const double* y, ptrdiff_t n, ptrdiff_t step) {
  double sum = 0;
  for (ptrdiff_t i = 0; i < n * step; i += step) sum += x[i] * y[i];
  return sum;
})"};

constexpr Helper kColumnHelpers = {"columns", R"(
/* Rotates two lines of n elements that lie `step` apart. */
static inline void $P_rotate(double* x, double* y, ptrdiff_t n, ptrdiff_t step, double c, double s) {
  for (ptrdiff_t i = 0; i < n * step; i += step) {
    const double first = x[i];
    x[i] = c * first - s * y[i];
    y[i] = s * first + c * y[i];
  }
}

/* The tangent of the angle that makes [[a, b], [b, d]] diagonal. */
static inline double $P_tangent(double a, double b, double d) {
  const double ratio = (d - a) / (2 * b);
  return copysign(1, ratio) / (fabs(ratio) + hypot(1, ratio));
}

static inline void $P_scale(double* x, ptrdiff_t n, ptrdiff_t step, double factor) {
  for (ptrdiff_t i = 0; i < n * step; i += step) x[i] *= factor;
}

static inline double $P_largest(const double* x, ptrdiff_t n, ptrdiff_t step) {
  double largest = 0;
  for (ptrdiff_t i = 0; i < n * step; i += step) largest = fmax(largest, fabs(x[i]));
  return largest;
}

/* Brings the largest element near 1, so that squares keep their digits. Returns the exponent. */
static inline int $P_normalize(double* x, ptrdiff_t n) {
  int exponent = 0;
  frexp($P_largest(x, n, 1), &exponent);
  for (ptrdiff_t i = 0; i < n; ++i) x[i] = ldexp(x[i], -exponent);
  return exponent;
}

/* The sign of the first element whose size is within 1% of the largest. */
static inline double $P_sign(const double* x, ptrdiff_t n, ptrdiff_t step) {
  const double least = 0.99 * $P_largest(x, n, step);
  while (fabs(*x) < least) x += step;
  return *x < 0 ? -1 : 1;
})"};

}  // namespace

const Helper kCholeskyInC = {"cholesky", R"(
static int $N(ptrdiff_t m, ptrdiff_t n, double* a, double* l, double* work) {
  (void)work;
  for (ptrdiff_t i = 0; i < m; ++i) {
    for (ptrdiff_t j = 0; j <= i; ++j) {
      double rest = 0.5 * a[i * n + j] + 0.5 * a[j * n + i];
      for (ptrdiff_t k = 0; k < j; ++k) rest -= l[i * n + k] * l[j * n + k];
      if (i == j && !(rest > 0)) return 1;
      l[j * n + i] = 0;
      l[i * n + j] = i == j ? sqrt(rest) : rest / l[j * n + j];
    }
  }
  return 0;
})"};

const Helper kLuInC = {"lu", R"(
static int $N(ptrdiff_t m, ptrdiff_t n, double* a, double* l, double* u, double* order,
    double* is_odd, double* work) {
  const ptrdiff_t side = m < n ? m : n;
  *is_odd = 0;
  for (ptrdiff_t i = 0; i < m; ++i) order[i] = (double)i;
  for (ptrdiff_t k = 0; k < side; ++k) {
    ptrdiff_t pivot = k;
    for (ptrdiff_t i = k + 1; i < m; ++i) {
      if (fabs(a[i * n + k]) > fabs(a[pivot * n + k])) pivot = i;
    }
    if (pivot != k) {
      for (ptrdiff_t j = 0; j < n; ++j)
        *work = a[k * n + j], a[k * n + j] = a[pivot * n + j], a[pivot * n + j] = *work;
      *work = order[k], order[k] = order[pivot], order[pivot] = *work;
      *is_odd = 1 - *is_odd;
    }
    for (ptrdiff_t i = k + 1; i < m && a[k * n + k] != 0; ++i) {
      const double factor = a[i * n + k] /= a[k * n + k];
      for (ptrdiff_t j = k + 1; j < n; ++j) a[i * n + j] -= factor * a[k * n + j];
    }
  }
  for (ptrdiff_t i = 0; i < m; ++i) {
    for (ptrdiff_t j = 0; j < n; ++j) {
      if (j < side) l[i * side + j] = j < i ? a[i * n + j] : i == j ? 1 : 0;
      if (i < side) u[i * n + j] = j < i ? 0 : a[i * n + j];
    }
  }
  return 0;
})"};

const Helper kQrInC = {"qr", R"(
/* Householder's method. Below the diagonal, a keeps the v of each reflection I - tau v v^T. */
static int $N(ptrdiff_t m, ptrdiff_t n, double* a, double* q, double* r, double* taus) {
  const ptrdiff_t side = m < n ? m : n;
  for (ptrdiff_t k = 0; k < side; ++k) {
    double* const v = a + k * n + k;
    double norm = 0;
    for (ptrdiff_t i = 1; i < m - k; ++i) norm = hypot(norm, v[i * n]);
    taus[k] = 0;
    if (norm == 0) continue;
    const double beta = -copysign(hypot(norm, v[0]), v[0]);
    taus[k] = (beta - v[0]) / beta;
    for (ptrdiff_t i = 1; i < m - k; ++i) v[i * n] /= v[0] - beta;
    v[0] = 1;
    for (ptrdiff_t j = 1; j < n - k; ++j) {
      const double share = taus[k] * $P_dot(v, v + j, m - k, n);
      for (ptrdiff_t i = 0; i < m - k; ++i) v[i * n + j] -= share * v[i * n];
    }
    v[0] = beta;
  }
  for (ptrdiff_t j = 0; j < side; ++j) {
    const double sign = a[j * n + j] < 0 ? -1 : 1;
    for (ptrdiff_t i = 0; i < n; ++i) r[j * n + i] = i < j ? 0 : sign * a[j * n + i];
    for (ptrdiff_t i = 0; i < m; ++i) q[i * side + j] = i == j ? sign : 0;
    for (ptrdiff_t k = j; k >= 0; --k) {
      double share = q[k * side + j];
      for (ptrdiff_t i = k + 1; i < m; ++i) share += a[i * n + k] * q[i * side + j];
      q[k * side + j] -= share *= taus[k];
      for (ptrdiff_t i = k + 1; i < m; ++i) q[i * side + j] -= share * a[i * n + k];
    }
  }
  return 0;
})",
                       &kDot};

const Helper kReflectionSignsInC = {"reflection_signs", R"(
static int $N(ptrdiff_t m, ptrdiff_t n, double* a, double* signs, double* work) {
  (void)work;
  for (ptrdiff_t k = 0; k < m; ++k) {
    signs[k] = a[k * n + k] < -0x1p-10 ? -1 : 1;
    for (ptrdiff_t i = k + 1; i < m; ++i) {
      const double factor = a[i * n + k] / (a[k * n + k] + signs[k]);
      for (ptrdiff_t j = k + 1; j < m; ++j) a[i * n + j] -= factor * a[k * n + j];
    }
  }
  return 0;
})"};

const Helper kSymmetricEigInC = {"symmetric_eig", R"(
/* Jacobi's method. A quarter turn exchanges two columns. */
static int $N(ptrdiff_t m, ptrdiff_t n, double* a, double* values, double* v, double* work) {
  const int exponent = $P_normalize(a, m * n);
  (void)work;
  for (ptrdiff_t i = 0; i < n; ++i) {
    for (ptrdiff_t j = 0; j <= i; ++j) {
      a[i * n + j] = a[j * n + i] = 0.5 * (a[i * n + j] + a[j * n + i]);
      v[i * n + j] = v[j * n + i] = i == j ? 1 : 0;
    }
  }
  for (int sweep = 0, has_turned = 1; has_turned; ++sweep) {
    if (sweep == 100) return 1;
    has_turned = 0;
    for (ptrdiff_t p = 0; p < n; ++p) {
      for (ptrdiff_t q = p + 1; q < n; ++q) {
        if (fabs(a[p * n + q]) <= 0x1p-60) continue;
        const double t = $P_tangent(a[p * n + p], a[p * n + q], a[q * n + q]), c = 1 / hypot(1, t);
        $P_rotate(a + p, a + q, n, n, c, c * t);
        $P_rotate(a + p * n, a + q * n, n, 1, c, c * t);
        $P_rotate(v + p, v + q, n, n, c, c * t);
        a[p * n + q] = a[q * n + p] = 0;
        has_turned = 1;
      }
    }
  }
  for (ptrdiff_t p = 0; p < n; ++p) {
    ptrdiff_t least = p;
    for (ptrdiff_t q = p + 1; q < n; ++q) least = a[q * n + q] < a[least * n + least] ? q : least;
    values[p] = ldexp(a[least * n + least], exponent);
    a[least * n + least] = a[p * n + p];
    if (least != p) $P_rotate(v + p, v + least, n, n, 0, 1);
    $P_scale(v + p, n, n, $P_sign(v + p, n, n));
  }
  return 0;
})",
                                 &kColumnHelpers};

const Helper kSvdInC = {"svd", R"(
/* Hestenes' method: rotations make the columns of the tall one of a and a^T orthogonal. */
static int $N(ptrdiff_t m, ptrdiff_t n, double* a, double* s, double* u, double* v, double* work) {
  const int exponent = $P_normalize(a, m * n);
  const ptrdiff_t k = m < n ? m : n, rows = m < n ? n : m;
  double *const tall = work, *const square = work + rows * k;
  for (ptrdiff_t j = 0; j < k; ++j) {
    for (ptrdiff_t i = 0; i < rows; ++i) tall[i * k + j] = m < n ? a[j * n + i] : a[i * n + j];
    for (ptrdiff_t i = 0; i < k; ++i) square[i * k + j] = i == j ? 1 : 0;
  }
  for (int sweep = 0, has_turned = 1; has_turned; ++sweep) {
    if (sweep == 100) return 1;
    has_turned = 0;
    for (ptrdiff_t p = 0; p < k; ++p) {
      for (ptrdiff_t q = p + 1; q < k; ++q) {
        const double pp = $P_dot(tall + p, tall + p, rows, k), qq = $P_dot(tall + q, tall + q, rows, k);
        const double pq = $P_dot(tall + p, tall + q, rows, k);
        if (fmin(pp, qq) < 0x1p-400 || pq * pq <= (double)rows * 0x1p-102 * pp * qq) continue;
        const double t = $P_tangent(pp, pq, qq), c = 1 / hypot(1, t);
        $P_rotate(tall + p, tall + q, rows + k, k, c, c * t);
        has_turned = 1;
      }
    }
  }
  for (ptrdiff_t p = 0; p < k; ++p) s[p] = $P_dot(tall + p, tall + p, rows, k);
  for (ptrdiff_t p = 0; p < k; ++p) {
    ptrdiff_t greatest = p;
    for (ptrdiff_t q = p + 1; q < k; ++q) greatest = s[q] > s[greatest] ? q : greatest;
    if (greatest != p) $P_rotate(tall + p, tall + greatest, rows + k, k, 0, 1);
    double squares = s[greatest];
    s[greatest] = s[p];
    s[p] = ldexp(sqrt(squares), exponent);
    /* For a value of 0, the first axis that the earlier columns leave enough of will do. */
    for (ptrdiff_t axis = 0; squares < (axis == 0 ? 0x1p-400 : 0.5 / (double)rows); ++axis) {
      for (ptrdiff_t i = 0; i < rows; ++i) tall[i * k + p] = i == axis ? 1 : 0;
      for (ptrdiff_t q = 0; q < p; ++q) {
        const double share = $P_dot(tall + p, tall + q, rows, k);
        for (ptrdiff_t i = 0; i < rows; ++i) tall[i * k + p] -= share * tall[i * k + q];
      }
      squares = $P_dot(tall + p, tall + p, rows, k);
    }
    $P_scale(tall + p, rows, k, 1 / sqrt(squares));
    $P_scale(tall + p, rows + k, k, $P_sign((m < n ? tall : square) + p, n, k));
  }
  for (ptrdiff_t i = 0; u && i < m * k; ++i) u[i] = (m < n ? square : tall)[i];
  for (ptrdiff_t i = 0; v && i < n * k; ++i) v[i] = (m < n ? tall : square)[i];
  return 0;
})",
                        &kColumnHelpers, &kDot};

}  // namespace cotangent::codegen
