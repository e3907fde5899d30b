// Factorisations and triangular systems, one matrix at a time and in float64.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "cotangent/core/error.h"
#include "cotangent/executors/reference/primitives.h"
#include "cotangent/kernels/cpu/lapack.h"

namespace cotangent {
namespace {

using cpu::DenseMatrix;
// The elements of each output, in C order.
using Results = std::vector<std::vector<double>>;

// One matrix of a dense float64 batch.
DenseMatrix MatrixAt(const NDArray& batch, int64_t index) {
  DenseMatrix matrix(batch.dim(-2), batch.dim(-1));
  const int64_t size = std::ssize(matrix.elements);
  std::copy_n(batch.data<double>() + index * size, size, matrix.data());
  return matrix;
}

NDArray Widened(const NDArray& x) { return x.Cast(DataType::kFloat64).Contiguous(); }

// What a matrix that LAPACK must not see gives: NaN for floats, and 0, 1, 2, ... for positions.
void FillUndefined(std::span<double> elements, DataType dtype) {
  for (size_t i = 0; i < elements.size(); ++i) {
    elements[i] = IsFloat(dtype) ? std::numeric_limits<double>::quiet_NaN() : i;
  }
}

ReferenceKernel OverMatrices(Results (*factor)(const NodeView& op, DenseMatrix a)) {
  return [factor](const NodeView& op, Arrays inputs) {
    const NDArray batch = Widened(inputs[0]);
    const int64_t count = ElementCount(Shape(batch.shape().begin(), batch.shape().end() - 2));
    std::vector<NDArray> outputs;
    for (const SDVariable& y : op.outputs()) {
      outputs.push_back(NDArray::Empty(ToShape(y.shape()), DataType::kFloat64));
    }
    const bool wanted = std::ranges::any_of(outputs, &NDArray::size);
    for (int64_t index = 0; index < count && wanted; ++index) {
      DenseMatrix a = MatrixAt(batch, index);
      const bool defined = !a.elements.empty() && std::ranges::all_of(a.elements, [](double x) {
        return std::isfinite(x);
      });
      const Results results = defined ? factor(op, std::move(a)) : Results();
      for (int i = 0; i < op.output_count(); ++i) {
        const int64_t size = outputs[i].size() / count;
        const std::span part(outputs[i].data<double>() + index * size, size);
        if (defined) {
          std::ranges::copy(results[i], part.begin());
        } else {
          FillUndefined(part, op.output(i).dtype());
        }
      }
    }
    for (int i = 0; i < op.output_count(); ++i) outputs[i] = outputs[i].Cast(op.output(i).dtype());
    return outputs;
  };
}

Results Cholesky(const NodeView& op, DenseMatrix a) {
  const size_t count = a.elements.size();
  try {
    return {cpu::FactorCholesky(std::move(a)).elements};
  } catch (const Error& error) {
    if (op.Get<bool>("throws") || error.code() != ErrorCode::kNumerical) throw;
    return {std::vector(count, std::numeric_limits<double>::quiet_NaN())};
  }
}

Results Lu(const NodeView&, DenseMatrix a) {
  const auto [l, u, permutation, odd] = cpu::FactorLu(std::move(a));
  return {l.elements, u.elements, {permutation.begin(), permutation.end()}, {odd ? 1.0 : 0.0}};
}

Results Qr(const NodeView&, DenseMatrix a) {
  const auto [q, r] = cpu::FactorQr(std::move(a));
  return {q.elements, r.elements};
}

Results Svd(const NodeView& op, DenseMatrix a) {
  const auto [s, u, v] = cpu::FactorSvd(std::move(a), op.Get<bool>("vectors"));
  return {s, u.elements, v.elements};
}

Results SymmetricEig(const NodeView&, DenseMatrix a) {
  const auto [values, vectors] = cpu::FindSymmetricEigenpairs(std::move(a));
  return {values, vectors.elements};
}

Results Eig(const NodeView&, DenseMatrix a) {
  const std::vector<cpu::Eigenpair> pairs = cpu::FindEigenpairs(std::move(a));
  std::vector<double> values;
  std::vector<double> vectors;
  std::vector<double> anchors;
  for (size_t i = 0; i < pairs.size(); ++i) {
    values.insert(values.end(), {pairs[i].value.real(), pairs[i].value.imag()});
    anchors.push_back(pairs[i].anchor);
    for (const cpu::Eigenpair& column : pairs) {
      vectors.insert(vectors.end(), {column.vector[i].real(), column.vector[i].imag()});
    }
  }
  return {values, vectors, anchors};
}

// Gaussian elimination that adds to each pivot its own sign. The sign changes a little below 0,
// since pivots of exactly 0 are common, and the result should not jump there.
Results ReflectionSigns(const NodeView&, DenseMatrix a) {
  std::vector<double> signs;
  for (int k = 0; k < a.rows; ++k) {
    signs.push_back(a(k, k) < -0x1p-10 ? -1 : 1);
    for (int i = k + 1; i < a.rows; ++i) {
      const double factor = a(i, k) / (a(k, k) + signs[k]);
      for (int j = k + 1; j < a.rows; ++j) a(i, j) -= factor * a(k, j);
    }
  }
  return {signs};
}

NDArray SolveTriangular(const NodeView& op, Arrays inputs) {
  const Shape shape = OutputShape(op);
  Shape square = shape;
  square.back() = inputs[0].dim(-1);
  const NDArray x = inputs[1].BroadcastTo(shape).Cast(DataType::kFloat64).Dup();
  if (x.size() == 0) return x.Cast(op.output().dtype());
  const NDArray a = Widened(inputs[0].BroadcastTo(square));
  const cpu::Triangle triangle = {op.Get<bool>("lower"), op.Get<bool>("transpose"),
                                  op.Get<bool>("unit_diagonal")};
  const int64_t size = x.dim(-2) * x.dim(-1);
  for (int64_t index = 0; index * size < x.size(); ++index) {
    std::ranges::copy(
        cpu::SolveTriangular(MatrixAt(a, index), triangle, MatrixAt(x, index)).elements,
        x.data<double>() + index * size);
  }
  return x.Cast(op.output().dtype());
}

const KernelFamily kKernels({
    {"cholesky", OverMatrices(Cholesky)},
    {"lu", OverMatrices(Lu)},
    {"qr", OverMatrices(Qr)},
    {"svd", OverMatrices(Svd)},
    {"symmetric_eig", OverMatrices(SymmetricEig)},
    {"eig", OverMatrices(Eig)},
    {"reflection_signs", OverMatrices(ReflectionSigns)},
    {"triangular_solve", SolveTriangular},
});

}  // namespace
}  // namespace cotangent
