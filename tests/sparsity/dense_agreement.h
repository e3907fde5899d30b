// Holds a sparse derivative to the dense one.

#ifndef COTANGENT_TESTS_SPARSITY_DENSE_AGREEMENT_H_
#define COTANGENT_TESTS_SPARSITY_DENSE_AGREEMENT_H_

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "cotangent/cotangent.h"

namespace cotangent {

// Every entry must be the dense one, and the dense matrix 0 everywhere else in the same triangle.
// NaN there may stand for either, since a zero times infinity spreads it further.
inline testing::AssertionResult AgreesWithDense(const Graph& graph, const Feeds& feeds,
                                                const SparseMatrix& sparse, const SDVariable& dense,
                                                bool is_upper_triangle = false) {
  const std::vector<NDArray> results = Session(graph).Eval(feeds, {sparse.values, dense});
  const std::vector<double> values = results[0].ToVector<double>();
  const std::vector<double> expected = results[1].ToVector<double>();
  const SparsityPattern& pattern = sparse.pattern;
  if (values.size() != pattern.rows.size()) return testing::AssertionFailure() << "a wrong count";
  std::vector<double> actual(expected.size());
  for (size_t k = 0; k < values.size(); ++k)
    actual.at(pattern.rows[k] * pattern.column_count + pattern.columns[k]) = values[k];
  double scale = 1;
  for (const double x : expected) scale = std::isfinite(x) ? std::max(scale, std::abs(x)) : scale;
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    const int64_t row = i / pattern.column_count;
    const int64_t column = i % pattern.column_count;
    if ((is_upper_triangle && row > column) || std::isnan(expected[i]) ||
        actual[i] == expected[i] || std::abs(actual[i] - expected[i]) <= 1e-9 * scale) {
      continue;
    }
    return testing::AssertionFailure()
           << "at " << row << ", " << column << ": " << actual[i] << ", not " << expected[i];
  }
  return testing::AssertionSuccess();
}

}  // namespace cotangent

#endif  // COTANGENT_TESTS_SPARSITY_DENSE_AGREEMENT_H_
