// A library of custom ops as a user would build one. The gradient of one of them is wrong.

#include <vector>

#include "cotangent/cotangent.h"

namespace cotangent {
namespace {

CustomOpSpec Squaring(const char* name, double factor) {
  return {.name = name,
          .decompose = [](const OpNode& node) { return std::vector{Square(node.inputs[0])}; },
          .gradient =
              [factor](const OpNode& node, const std::vector<SDVariable>& g) {
                return std::vector{factor * g[0] * node.inputs[0]};
              },
          .examples = {{{NDArray::Scalar(3.0)}, {NDArray::Scalar(9.0)}}}};
}

const CustomOp kRight(Squaring("right_square", 2));
const CustomOp kWrong(Squaring("wrong_square", 3));

}  // namespace
}  // namespace cotangent
