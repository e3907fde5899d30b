// Reductions, and the matrix product.

#include <algorithm>
#include <cmath>

#include "cotangent/compiler/op_layouts.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/executors/reference/primitives.h"

namespace cotangent {
namespace {

// `reduce` maps the elements that make one result, in C order, to that result.
template <typename Reduce>
ReferenceKernel OverRows(Reduce reduce) {
  return [reduce](const NodeView& op, Arrays inputs) {
    const NDArray& x = inputs[0];
    const AxisOrder order = ReducedAxesLast(op);
    return InWidestType(x.dtype(), [&]<typename T>(T) {
      const std::vector<T> elements = x.Permute(order).ToVector<T>();
      std::vector<decltype(reduce(std::span(elements)))> results(ElementCount(OutputShape(op)));
      for (size_t i = 0; i < results.size(); ++i) {
        const size_t length = elements.size() / results.size();
        results[i] = reduce(std::span(elements).subspan(i * length, length));
      }
      return MakeOutput(op, results);
    });
  };
}

// The position of the first NaN, or else of the first element that none is `Better` than.
template <typename Better>
constexpr auto kBest = [](auto row) {
  int64_t best = 0;
  for (int64_t i = 1; i < std::ssize(row) && !std::isnan(row[best]); ++i) {
    if (std::isnan(row[i]) || Better()(row[i], row[best])) best = i;
  }
  return best;
};

NDArray MultiplyMatrices(const NodeView& op, Arrays inputs) {
  const Shape shape = OutputShape(op);
  const int64_t rows = shape.end()[-2];
  const int64_t columns = shape.back();
  const int64_t depth = inputs[0].dim(-1);
  const auto batched = [&](const NDArray& x) {
    Shape full = shape;
    std::copy(x.shape().end() - 2, x.shape().end(), full.end() - 2);
    return x.BroadcastTo(full);
  };
  return InWidestType(inputs[0].dtype(), [&]<typename T>(T) {
    const auto a = batched(inputs[0]).template ToVector<Wrapping<T>>();
    const auto b = batched(inputs[1]).template ToVector<Wrapping<T>>();
    std::vector<Wrapping<T>> c(ElementCount(shape));
    for (int64_t row = 0; row * columns < std::ssize(c); ++row) {
      const int64_t matrix = row / rows;
      for (int64_t k = 0; k < depth; ++k) {
        for (int64_t j = 0; j < columns; ++j) {
          c[row * columns + j] += a[row * depth + k] * b[(matrix * depth + k) * columns + j];
        }
      }
    }
    return MakeOutput(op, c);
  });
}

const KernelFamily kKernels({
    {"sum", OverRows([]<typename T>(std::span<const T> row) {
       Wrapping<T> sum = 0;
       for (const T element : row) sum += element;
       return sum;
     })},
    {"max", OverRows([](auto row) { return row[kBest<std::greater<>>(row)]; })},
    {"min", OverRows([](auto row) { return row[kBest<std::less<>>(row)]; })},
    {"argmax", OverRows(kBest<std::greater<>>)},
    {"argmin", OverRows(kBest<std::less<>>)},
    {"matmul", MultiplyMatrices},
});

}  // namespace
}  // namespace cotangent
