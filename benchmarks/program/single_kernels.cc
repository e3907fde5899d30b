#include "cotangent/benchmarks/program/single_kernels.h"

#include "cotangent/cotangent.h"

namespace cotangent::benchmarks {

std::function<void()> MakeSingleKernel(std::string_view name) {
  const auto normal = [](const Shape& shape) { return NDArray::RandomNormal(shape, 1); };
  if (name == "softmax") return [x = normal({256, 3000})] { Softmax(x); };
  if (name == "max") return [x = normal({1769472, 9})] { Max(x, 1); };
  if (name == "exp") return [x = normal({1500, 150})] { Exp(x); };
  if (name == "variance") return [x = normal({100, 5, 10, 10})] { Variance(x, {1, 2, 3}); };
  if (name == "tanh") {
    return [x = normal({2048, 2048}).Transpose(), out = NDArray::Empty({2048, 2048})] {
      EagerInto(out, [](const SDVariable& a) { return Tanh(a); }, x);
    };
  }
  throw Error(ErrorCode::kNotFound, "there is no kernel named " + std::string(name) + ".");
}

}  // namespace cotangent::benchmarks
