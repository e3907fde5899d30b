#include "cotangent/sparsity/adjacency.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <numeric>

namespace cotangent::sparsity {

Adjacency Adjacency::Transposed() const {
  Adjacency other = {row_count(), std::vector<int64_t>(column_count + 1),
                     std::vector<int32_t>(columns.size())};
  for (const int32_t column : columns) ++other.starts[column + 1];
  std::partial_sum(other.starts.begin(), other.starts.end(), other.starts.begin());
  std::vector<int64_t> next = other.starts;
  for (int32_t row = 0; row < row_count(); ++row) {
    for (const int32_t column : (*this)[row]) other.columns[next[column]++] = row;
  }
  return other;
}

Adjacency Adjacency::Symmetrized() const {
  const Adjacency other = Transposed();
  Adjacency both = {column_count};
  for (int32_t row = 0; row < row_count(); ++row) {
    std::ranges::set_union((*this)[row], other[row], std::back_inserter(both.columns));
    both.EndRow();
  }
  return both;
}

std::vector<int32_t> Adjacency::LongestFirst() const {
  std::vector<int32_t> rows(row_count());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, std::greater(), [&](int32_t row) { return (*this)[row].size(); });
  return rows;
}

}  // namespace cotangent::sparsity
