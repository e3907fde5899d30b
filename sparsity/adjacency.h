// A pattern as compressed rows, which is also a graph's lists of neighbours. Internal.

#ifndef COTANGENT_SPARSITY_ADJACENCY_H_
#define COTANGENT_SPARSITY_ADJACENCY_H_

#include <cstdint>
#include <span>
#include <vector>

namespace cotangent::sparsity {

inline constexpr int64_t kMostEntries = int64_t{1} << 28;

struct Adjacency {
  int32_t row_count() const { return static_cast<int32_t>(starts.size()) - 1; }
  // In ascending order.
  std::span<const int32_t> operator[](int32_t row) const {
    return std::span(columns).subspan(starts[row], starts[row + 1] - starts[row]);
  }
  // Ends the row whose columns have just been appended.
  void EndRow() { starts.push_back(std::ssize(columns)); }

  Adjacency Transposed() const;
  // The union of a square pattern and its transpose.
  Adjacency Symmetrized() const;
  // The rows by falling length. Those of one length keep their order.
  std::vector<int32_t> LongestFirst() const;

  int32_t column_count = 0;
  std::vector<int64_t> starts = {0};
  std::vector<int32_t> columns;
};

}  // namespace cotangent::sparsity

#endif  // COTANGENT_SPARSITY_ADJACENCY_H_
