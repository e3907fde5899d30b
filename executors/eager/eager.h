// Ops on arrays, computed at once. They go through the descriptors and kernels that a graph uses,
// so they have the same rules for types and shapes, and give the same values and errors. The arrays
// may have any layout, and may overlap. If one is on the GPU, the op runs there and leaves its
// results there.
//
//   NDArray y = Eager([](SDVariable a, SDVariable b) { return Conv2d(a, b); }, image, filters);
//   EagerInto(y.Transpose(), [](SDVariable a) { return Tanh(a) * 2; }, x);
//
// A function of several ops is fused as a graph would be. Plans are cached, so only the first call
// with given shapes compiles. Each call has a new graph, so random ops draw the same every time:
// use `NDArray::RandomNormal` and its kin. array_math.h has the operators and the common functions
// ready-made.

#ifndef COTANGENT_EXECUTORS_EAGER_EAGER_H_
#define COTANGENT_EXECUTORS_EAGER_EAGER_H_

#include <concepts>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#include "cotangent/core/ndarray.h"
#include "cotangent/graph/variable.h"

namespace cotangent {

// The values of what `function` builds from placeholders for the arrays.
std::vector<NDArray> EagerAll(
    const std::function<std::vector<SDVariable>(const std::vector<SDVariable>&)>& function,
    const std::vector<NDArray>& arrays);

// The same, for a function that has a parameter for each array. If it returns one variable, this
// returns one array.
template <typename Function, std::same_as<NDArray>... Arrays>
auto Eager(const Function& function, const Arrays&... arrays) {
  const auto call = [&](const std::vector<SDVariable>& in) {
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return function(in[kIndex]...);
    }(std::index_sequence_for<Arrays...>());
  };
  if constexpr (std::is_convertible_v<decltype(call({})), SDVariable>) {
    const auto as_list = [&](const auto& in) { return std::vector<SDVariable>{call(in)}; };
    return NDArray(std::move(EagerAll(as_list, {arrays...}).front()));
  } else {
    return EagerAll(call, {arrays...});
  }
}

namespace internal {
// Copies a result into `out`, which must have its type and shape.
void StoreResult(const NDArray& result, const NDArray& out);
}  // namespace internal

// `Eager` into a given array, which may be one of the inputs. If it throws, `out` is unchanged.
template <typename Function, std::same_as<NDArray>... Arrays>
void EagerInto(const NDArray& out, const Function& function, const Arrays&... arrays) {
  internal::StoreResult(Eager(function, arrays...), out);
}

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_EAGER_EAGER_H_
