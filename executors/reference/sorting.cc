// Primitives that order elements, or gather them into segments.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <string>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/executors/reference/primitives.h"

namespace cotangent {
namespace {

template <typename T>
bool Precedes(T a, T b) {
  return a < b || (std::isnan(b) && !std::isnan(a));
}

// Numbers that are ordered as the strings are, byte by byte.
NDArray Ranks(const NDArray& strings) {
  const std::vector<std::string> values = strings.ToStrings();
  std::vector<std::string> sorted = values;
  std::ranges::sort(sorted);
  std::vector<int64_t> ranks(values.size());
  for (size_t i = 0; i < ranks.size(); ++i) {
    ranks[i] = std::ranges::lower_bound(sorted, values[i]) - sorted.begin();
  }
  return NDArray::From(strings.shape(), ranks);
}

NDArray SortPositions(const NodeView& op, Arrays inputs) {
  const NDArray x = inputs[0].dtype() == DataType::kString ? Ranks(inputs[0]) : inputs[0];
  AxisOrder axis_last = AxesInOrder(x.rank());
  std::swap(axis_last[NormalizeAxis(op.Get<int64_t>("axis"), x.rank())], axis_last.back());
  const bool descending = op.Get<bool>("descending");
  const NDArray rows = x.Permute(axis_last);
  Shape shape = rows.shape();
  const int64_t count = shape.back() = op.Get<Dim>("count").value();
  const NDArray result = NDArray::Empty(shape, DataType::kInt64);

  InWidestType(x.dtype(), [&]<typename T>(T) {
    const std::vector<T> elements = rows.ToVector<T>();
    std::vector<int64_t> order(result.size() > 0 ? rows.dim(-1) : 0);
    for (int64_t row = 0; row * count < result.size(); ++row) {
      const T* values = elements.data() + row * rows.dim(-1);
      const auto before = [&](int64_t i, int64_t j) {
        if (Precedes(values[i], values[j])) return !descending;
        return Precedes(values[j], values[i]) ? descending : i < j;
      };
      std::iota(order.begin(), order.end(), 0);
      std::nth_element(order.begin(), order.begin() + count, order.end(), before);
      std::sort(order.begin(), order.begin() + count, before);
      std::copy_n(order.begin(), count, result.data<int64_t>() + row * count);
    }
  });
  return result.Permute(axis_last);
}

// `combine` folds the elements of a segment, in C order.
template <typename Combine>
ReferenceKernel OverSegments(int empty, Combine combine) {
  return [empty, combine](const NodeView& op, Arrays inputs) {
    const Shape shape = OutputShape(op);
    const int64_t width = ElementCount({shape.begin() + 1, shape.end()});
    return InWidestType(inputs[0].dtype(), [&]<typename T>(T) {
      const std::vector<T> data = inputs[0].ToVector<T>();
      std::vector<T> results(ElementCount(shape), empty);
      std::vector<bool> begun(shape[0]);
      auto element = data.begin();
      for (const int64_t id : inputs[1].ToVector<int64_t>()) {
        if (id < 0 || id >= shape[0]) {
          Fail(ErrorCode::kOutOfRange, "an id is outside [0, ", shape[0], "): ", id, ".");
        }
        for (T& result : std::span(results).subspan(id * width, width)) {
          result = begun[id] ? combine(result, *element) : *element;
          ++element;
        }
        begun[id] = true;
      }
      return MakeOutput(op, results);
    });
  };
}

const KernelFamily kKernels({
    {"argsort", SortPositions},
    {"segment_max",
     OverSegments(0, [](auto a, auto b) { return a >= b || std::isnan(a) ? a : b; })},
    {"segment_min",
     OverSegments(0, [](auto a, auto b) { return a <= b || std::isnan(a) ? a : b; })},
    {"segment_prod", OverSegments(1,
                                  []<typename T>(T a, T b) {
                                    return static_cast<T>(static_cast<Wrapping<T>>(a) * b);
                                  })},
});

}  // namespace
}  // namespace cotangent
