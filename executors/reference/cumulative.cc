// Running sums and products.

#include "cotangent/executors/reference/primitives.h"

namespace cotangent {
namespace {

// Calls `step(state, i)` for the elements of each line along the op's axis, in the op's direction,
// where i counts in C order. Each line's state starts as `initial`.
template <typename T, typename Step>
void ForEachLine(const NodeView& op, T initial, const Step& step) {
  const Shape shape = OutputShape(op);
  const int64_t count = ElementCount(shape);
  if (count == 0) return;
  const int axis = NormalizeAxis(op.Get<Dim>("axis").value(), op.output().rank());
  const int64_t length = shape[axis];
  const int64_t lines = ElementCount(Shape(shape.begin() + axis + 1, shape.end()));
  const bool reverse = op.Get<bool>("reverse");
  std::vector<T> states;
  for (int64_t block = 0; block < count; block += length * lines) {
    states.assign(lines, initial);
    for (int64_t k = 0; k < length; ++k) {
      const int64_t first = block + (reverse ? length - 1 - k : k) * lines;
      for (int64_t line = 0; line < lines; ++line) step(states[line], first + line);
    }
  }
}

template <typename Combine>
ReferenceKernel Running(int identity, Combine combine) {
  return [=](const NodeView& op, Arrays inputs) {
    const auto run = [&]<typename T>(T initial) {
      const bool exclusive = op.Get<bool>("exclusive");
      std::vector<T> elements = inputs[0].ToVector<T>();
      ForEachLine(op, initial, [&](T& state, int64_t i) {
        const T before = state;
        state = combine(state, elements[i]);
        elements[i] = exclusive ? before : state;
      });
      return MakeOutput(op, elements);
    };
    // Integers wrap, so one type serves for all of them.
    return IsFloat(inputs[0].dtype()) ? run(static_cast<double>(identity))
                                      : run(static_cast<uint64_t>(identity));
  };
}

NDArray ChainScan(const NodeView& op, Arrays inputs) {
  std::vector<double> elements = inputs[0].ToVector<double>();
  const std::vector<double> factors = inputs[1].ToVector<double>();
  ForEachLine(op, 0.0, [&](double& state, int64_t i) {
    const double term = elements[i];
    elements[i] = state;
    state = state == 0 ? term : term + state * factors[i];
  });
  return MakeOutput(op, elements);
}

const KernelFamily kKernels({
    {"cumsum", Running(0, std::plus<>())},
    {"cumprod", Running(1, std::multiplies<>())},
    {"chain_scan", ChainScan},
});

}  // namespace
}  // namespace cotangent
