// Seeded random graphs of views, broadcasts, reductions, layers and elementwise chains: the
// combinations of layout, fusion and buffer reuse that no single op's cases reach.

#ifndef COTANGENT_TESTS_CPU_RANDOM_GRAPH_H_
#define COTANGENT_TESTS_CPU_RANDOM_GRAPH_H_

#include <random>

#include "cotangent/cotangent.h"

namespace cotangent {

class RandomGraph {
 public:
  RandomGraph(Graph& graph, uint32_t seed, DataType dtype,
              const Shape& sizes = {1, 2, 3, 7, 16, 33, 70}, size_t values = 25)
      : graph_(graph), random_(seed), dtype_(dtype) {
    Shape shape(1 + Below(3));
    for (int64_t& size : shape) size = sizes[Below(sizes.size())];
    pool_.push_back(Weight(shape));
    while (pool_.size() < values)
      pool_.push_back(Grow(pool_[pool_.size() - 1 - Below(std::min<size_t>(pool_.size(), 4))]));
  }

  // Some values from the middle and the last, and then their gradients.
  std::vector<SDVariable> Outputs() {
    std::vector<SDVariable> outputs = {pool_[Below(pool_.size())], pool_[Below(pool_.size())],
                                       pool_.back()};
    const SDVariable loss = Sum(Sin(outputs[0])) + Sum(Sin(outputs[2]));
    for (const SDVariable& gradient : Gradients(loss, graph_.TrainableVariables()))
      outputs.push_back(gradient);
    return outputs;
  }

 private:
  int64_t Below(size_t limit) { return static_cast<int64_t>(random_() % limit); }

  SDVariable Weight(const Shape& shape) {
    return graph_.Variable("w" + std::to_string(weights_++),
                           NDArray::RandomNormal(shape, random_(), {0, 1}, dtype_));
  }

  // An earlier value of the same shape, or a new weight that broadcasts to it.
  SDVariable Partner(const SDVariable& x) {
    if (const SDVariable& other = pool_[Below(pool_.size())]; other.shape() == x.shape())
      return other;
    Shape shape = ToShape(x.shape());
    for (int64_t& size : shape) size = Below(3) == 0 ? 1 : size;
    return Weight(shape);
  }

  // In float32, rounding could put a computed value on the other side of a threshold.
  SDVariable Tested(const SDVariable& x) {
    return dtype_ == DataType::kFloat32 ? Weight(ToShape(x.shape())) : Partner(x);
  }

  SDVariable Convolved(const SDVariable& x) {
    const SDVariable signals = Reshape(x, {x.dim(0), x.dim(1), -1});
    const SDVariable filters = Weight({1 + Below(20), x.dim(1).value(), 3});
    return Conv1d(signals, filters, {.strides = {1 + Below(2)}, .pads = {1}}) / x.dim(1);
  }

  SDVariable Grow(const SDVariable& x) {
    const int64_t axis = Below(x.rank());
    const bool small = ElementCount(ToShape(x.shape())) < 20'000;
    switch (Below(16)) {
      case 0:
        return Tanh(x);
      case 1:
        return x + Partner(x);
      case 2:
        return Sin(x * Partner(x));
      case 3:
        return Select(Tested(x) > 0.123, x, 0.5 - x);
      case 4:
        return SwapAxes(x, axis, -1);
      case 5:
        return Slice(x, axis, {.step = Below(2) == 0 ? -1 : 2});
      case 6:
        return x - Mean(x, {axis}, {.keep_dims = true});
      case 7:
        return small ? Concat({x, Cos(x)}, axis) : Sum(x, {axis}, {.keep_dims = true});
      case 8:
        return Reshape(x, {x.dim(axis), -1});
      case 9:
        return small ? Pad(x, Dims(x.rank(), 1), Dims(x.rank(), Below(2)), 0.5) : -x;
      case 10:
        return MatMul(x, Weight({x.dim(-1).value(), 1 + Below(20)})) / x.dim(-1);
      case 11:
        return small && x.rank() < 4 ? Stack({x, BroadcastTo(Partner(x), x.shape())}, axis) : x * 2;
      case 12:
        return x.rank() < 3 ? ExpandDims(x, {0}) : small ? Convolved(x) : -x;
      case 13:
        return x.dim(-1).value() < 7 ? x * x
                                     : LayerNorm(x, Weight({x.dim(-1).value()}),
                                                 Weight({x.dim(-1).value()}), {.epsilon = 0.1});
      case 14:
        return Gelu(x) * Sigmoid(Partner(x));
      default:
        return Softmax(x, axis);
    }
  }

  Graph& graph_;
  std::mt19937 random_;
  DataType dtype_;
  std::vector<SDVariable> pool_;
  int weights_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_TESTS_CPU_RANDOM_GRAPH_H_
