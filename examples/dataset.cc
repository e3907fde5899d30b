#include "cotangent/examples/dataset.h"

namespace examples {
namespace {

using cotangent::NDArray;

NDArray SelectRows(const NDArray& array, const std::vector<int64_t>& rows) {
  cotangent::Shape shape = array.shape();
  shape[0] = std::ssize(rows);
  NDArray selected = NDArray::Empty(shape, array.dtype());
  for (int64_t i = 0; i < shape[0]; ++i) selected.At(i).Assign(array.At(rows[i]));
  return selected;
}

}  // namespace

Examples Examples::Slice(int64_t first, int64_t count) const {
  return {images.Slice(0, {first, first + count}), labels.Slice(0, {first, first + count})};
}

Examples Examples::Select(const std::vector<int64_t>& rows) const {
  return {SelectRows(images, rows), SelectRows(labels, rows)};
}

}  // namespace examples
