#include <algorithm>
#include <set>
#include <span>
#include <vector>

#include "cotangent/serialization/arrays/csv/csv.h"

namespace cotangent::csv {
namespace {

// The sizes that `dims` can take so that their product is `count`. Where unknown sizes could share
// a factor, it gives a way for each of them: enough to show that there are several.
std::vector<Shape> Solve(std::span<const Dim> dims, int64_t count) {
  Shape sizes;
  for (const Dim& dim : dims) {
    const int64_t size = sizes.emplace_back(dim.is_constant() ? dim.value() : 1);
    if (size == 0 || count % size != 0) return {};
    count /= size;
  }
  if (count == 1) return {sizes};
  std::vector<Shape> ways;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (!dims[axis].is_constant()) ways.emplace_back(sizes)[axis] = count;
  }
  return ways;
}

}  // namespace

NDArray Fit(const NDArray& table, const Dims& shape) {
  const std::span<const Dim> dims = shape;
  std::set<Shape> ways;

  // One row or one column lists the elements, if the shape leaves no doubt where each belongs.
  const bool is_list = table.dim(0) == 1 || table.dim(1) == 1;
  if (is_list && (dims.size() <= 1 || std::ranges::all_of(dims, &Dim::is_constant))) {
    for (const Shape& sizes : Solve(dims, table.size())) ways.insert(sizes);
  }
  // The rows run over the first axes, and the columns over the rest.
  for (size_t split = 1; split < dims.size(); ++split) {
    for (const Shape& rows : Solve(dims.first(split), table.dim(0))) {
      for (Shape sizes : Solve(dims.subspan(split), table.dim(1))) {
        sizes.insert(sizes.begin(), rows.begin(), rows.end());
        ways.insert(sizes);
      }
    }
  }
  return ways.size() == 1 ? table.Reshape(*ways.begin()) : table;
}

}  // namespace cotangent::csv
