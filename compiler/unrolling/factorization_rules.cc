// LU, Cholesky and triangular solves as scalar code. Like the kernels, they compute in float64, and
// factor a matrix that is not finite into NaN.

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include "cotangent/compiler/unrolling/rules.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/kernels/scalar_code/matrix_errors.h"

namespace cotangent {
namespace {

using enum ScalarOp;
constexpr DataType kWide = DataType::kFloat64;

// One matrix of a stack, in C order.
struct Matrix {
  Scalar& operator()(int64_t i, int64_t j) const { return elements[i * columns + j]; }

  std::span<Scalar> elements;
  int64_t rows;
  int64_t columns;
};

class MatrixStack {
 public:
  MatrixStack(ArrayCode& code, const ScalarArray& x)
      : elements_(code.ReadAll(x)), rows_(x.shape().end()[-2]), columns_(x.shape().back()) {
    for (Scalar& element : elements_) element = code.Cast(element, kWide);
  }

  int64_t count() const { return std::ssize(elements_) / (rows_ * columns_); }
  Matrix operator[](int64_t i) {
    return {std::span(elements_).subspan(i * rows_ * columns_, rows_ * columns_), rows_, columns_};
  }
  const Scalars& elements() const { return elements_; }

 private:
  Scalars elements_;
  int64_t rows_;
  int64_t columns_;
};

ScalarArray Narrowed(ArrayCode& code, const UnrolledNode& node, Scalars elements, int output = 0) {
  for (Scalar& element : elements) element = code.Cast(element, node.op.output(output).dtype());
  return node.Result(std::move(elements), output);
}

Scalar IsFinite(ArrayCode& code, const Matrix& a) {
  const Scalar infinity = code.Number(std::numeric_limits<double>::infinity(), kWide);
  Scalar all = code.Constant(1, DataType::kBool);
  for (const Scalar x : a.elements)
    all = code.Compute(kAnd, all, code.Compute(kLess, code.Compute(kAbs, x), infinity));
  return all;
}

Scalar NanUnless(ArrayCode& code, Scalar condition, Scalar x) {
  return code.Select(condition, x, code.Number(std::numeric_limits<double>::quiet_NaN(), kWide));
}

// c - a b.
Scalar LessProduct(ArrayCode& code, Scalar c, Scalar a, Scalar b) {
  return code.Compute(kSub, c, code.Compute(kMul, a, b));
}

void SwapIf(ArrayCode& code, Scalar condition, Scalar& a, Scalar& b) {
  b = code.Select(condition, std::exchange(a, code.Select(condition, b, a)), b);
}

// Exchanges row `k` with the first of the rows from there on whose element in that column is the
// largest, and returns whether that was another row.
Scalar Pivot(ArrayCode& code, const Matrix& a, int64_t k, Scalar is_finite,
             std::span<Scalar> order) {
  Scalars is_larger(a.rows);  // Than all before it.
  Scalar largest = code.Compute(kAbs, a(k, k));
  for (int64_t i = k + 1; i < a.rows; ++i) {
    const Scalar size = code.Compute(kAbs, a(i, k));
    is_larger[i] = code.Compute(kAnd, is_finite, code.Compute(kLess, largest, size));
    largest = code.Select(is_larger[i], size, largest);
  }
  Scalar exchanged = code.Constant(0, DataType::kBool);
  for (int64_t i = a.rows - 1; i > k; --i) {
    const Scalar is_pivot = code.Compute(kAnd, is_larger[i], code.Compute(kNot, exchanged));
    for (int64_t j = 0; j < a.columns; ++j) SwapIf(code, is_pivot, a(k, j), a(i, j));
    SwapIf(code, is_pivot, order[k], order[i]);
    exchanged = code.Compute(kOr, exchanged, is_larger[i]);
  }
  return exchanged;
}

// Below a pivot of 0 the column is all zeros, and stays so.
void Eliminate(ArrayCode& code, const Matrix& a, int64_t k) {
  const Scalar is_zero = code.Compute(kEqual, a(k, k), code.Number(0, kWide));
  const Scalar divisor = code.Select(is_zero, code.Number(1, kWide), a(k, k));
  for (int64_t i = k + 1; i < a.rows; ++i) {
    a(i, k) = code.Compute(kDiv, a(i, k), divisor);
    for (int64_t j = k + 1; j < a.columns; ++j)
      a(i, j) = LessProduct(code, a(i, j), a(i, k), a(k, j));
  }
}

ScalarArrays Lu(ArrayCode& code, const UnrolledNode& node) {
  MatrixStack stack(code, node.inputs[0]);
  Scalars lower;
  Scalars upper;
  Scalars orders;
  Scalars odd;
  for (int64_t index = 0; index < stack.count(); ++index) {
    const Matrix a = stack[index];
    const int64_t side = std::min(a.rows, a.columns);
    const Scalar is_finite = IsFinite(code, a);
    for (int64_t i = 0; i < a.rows; ++i) orders.push_back(code.Integer(i));
    odd.push_back(code.Constant(0, DataType::kBool));
    for (int64_t k = 0; k < side; ++k) {
      const Scalar exchanged = Pivot(code, a, k, is_finite, std::span(orders).last(a.rows));
      odd.back() = code.Compute(kNotEqual, odd.back(), exchanged);
      Eliminate(code, a, k);
    }
    for (int64_t i = 0; i < a.rows; ++i) {
      for (int64_t j = 0; j < a.columns; ++j) {
        const Scalar other = code.Number(i == j ? 1 : 0, kWide);
        if (j < side) lower.push_back(NanUnless(code, is_finite, j < i ? a(i, j) : other));
        if (i < side) upper.push_back(NanUnless(code, is_finite, j < i ? other : a(i, j)));
      }
    }
  }
  return {Narrowed(code, node, std::move(lower), 0), Narrowed(code, node, std::move(upper), 1),
          node.Result(std::move(orders), 2), node.Result(std::move(odd), 3)};
}

// The mean of the matrix and its transpose is what is factored.
Scalar Symmetrized(ArrayCode& code, const Matrix& a, int64_t i, int64_t j) {
  if (a(i, j) == a(j, i)) return a(i, j);
  const Scalar half = code.Number(0.5, kWide);
  const Scalar first = code.Compute(kMul, a(i, j), half);
  return code.Compute(kAdd, first, code.Compute(kMul, a(j, i), half));
}

ScalarArrays Cholesky(ArrayCode& code, const UnrolledNode& node) {
  const ScalarCode::Failure failure =
      node.Failure(ErrorCode::kNumerical, kNotPositiveDefinite.before, kNotPositiveDefinite.after);
  const Scalar zero = code.Number(0, kWide);
  MatrixStack stack(code, node.inputs[0]);
  for (int64_t index = 0; index < stack.count(); ++index) {
    const Matrix a = stack[index];
    const Scalar is_finite = IsFinite(code, a);
    Scalar has_factor = is_finite;
    for (int64_t j = 0; j < a.rows; ++j) {
      for (int64_t i = j; i < a.rows; ++i) {
        Scalar rest = Symmetrized(code, a, i, j);
        for (int64_t k = 0; k < j; ++k) rest = LessProduct(code, rest, a(i, k), a(j, k));
        if (i == j) {
          const Scalar is_positive = code.Compute(kLess, zero, rest);
          if (node.op.Get<bool>("throws")) {
            const Scalar may_go_on = code.Compute(kOr, is_positive, code.Compute(kNot, is_finite));
            code.Check(may_go_on, code.Integer(j + 1), failure);
          } else {
            has_factor = code.Compute(kAnd, has_factor, is_positive);
          }
        }
        a(j, i) = zero;
        a(i, j) = i == j ? code.Compute(kSqrt, rest) : code.Compute(kDiv, rest, a(j, j));
      }
    }
    for (Scalar& element : a.elements) element = NanUnless(code, has_factor, element);
  }
  return {Narrowed(code, node, stack.elements())};
}

// Replaces `x` by the solution.
void Substitute(ArrayCode& code, const Matrix& a, const Matrix& x, bool is_lower, bool is_unit) {
  for (int64_t step = 0; step < x.rows; ++step) {
    const int64_t i = is_lower ? step : x.rows - 1 - step;
    for (int64_t j = 0; j < x.columns; ++j) {
      for (int64_t done = 0; done < step; ++done) {
        const int64_t k = is_lower ? done : x.rows - 1 - done;
        x(i, j) = LessProduct(code, x(i, j), a(i, k), x(k, j));
      }
      if (!is_unit) x(i, j) = code.Compute(kDiv, x(i, j), a(i, i));
    }
  }
}

ScalarArrays TriangularSolve(ArrayCode& code, const UnrolledNode& node) {
  const bool transposes = node.op.Get<bool>("transpose");
  const bool is_unit = node.op.Get<bool>("unit_diagonal");
  const ScalarCode::Failure failure =
      node.Failure(ErrorCode::kNumerical, kSingularMatrix.before, kSingularMatrix.after);
  Shape square = node.OutputShape();
  square.back() = square.end()[-2];
  ScalarArray matrices = node.inputs[0].BroadcastTo(square);
  if (transposes) std::swap(matrices.layout.strides.back(), matrices.layout.strides.end()[-2]);
  MatrixStack triangles(code, matrices);
  MatrixStack solutions(code, node.inputs[1].BroadcastTo(node.OutputShape()));
  for (int64_t index = 0; index < solutions.count(); ++index) {
    const Matrix a = triangles[index];
    for (int64_t i = 0; i < a.rows && !is_unit; ++i) {
      const Scalar is_regular = code.Compute(kNotEqual, a(i, i), code.Number(0, kWide));
      code.Check(is_regular, code.Integer(i), failure);
    }
    Substitute(code, a, solutions[index], node.op.Get<bool>("lower") != transposes, is_unit);
  }
  return {Narrowed(code, node, solutions.elements())};
}

// The work grows with each element of the first result times the side of the matrix.
template <int kInstructionsEach>
UnrollingCost Cost(const NodeView& op) {
  const int64_t count =
      std::max(ElementsOf(op.input(op.input_count() - 1)), ElementsOf(op.output()));
  const auto work = static_cast<double>(count * (op.input().dim(-2).value() + 4));
  return {
      .instructions = kInstructionsEach * work, .step_ns = 3 * kStepNs, .element_ns = 0.3 * work};
}

}  // namespace

UnrollingRules FactorizationUnrollingRules() {
  return {
      {ops::kLu, Lu, Cost<2>},
      {ops::kCholesky, Cholesky, Cost<1>},
      {ops::kTriangularSolve, TriangularSolve, Cost<1>},
  };
}

}  // namespace cotangent
