#ifndef COTANGENT_BENCHMARKS_LAYERS_H_
#define COTANGENT_BENCHMARKS_LAYERS_H_

#include <cstdint>
#include <vector>

#include "cotangent/graph/graph.h"
#include "cotangent/ops/nn/convolution.h"

namespace cotangent::benchmarks {

// Layers that make their own weights, initialised as PyTorch's are.
class Layers {
 public:
  explicit Layers(Graph& graph) : graph_(graph) {}

  // Uniform within 1 / sqrt(fan_in) of zero.
  SDVariable Weight(const Shape& shape, int64_t fan_in);
  SDVariable NormalWeight(const Shape& shape);

  SDVariable Dense(const SDVariable& x, int64_t outputs);
  // Dense layers of these sizes, with the activation between them.
  SDVariable Stack(SDVariable x, const std::vector<int64_t>& sizes,
                   SDVariable (*activation)(const Input&));
  // With a bias, over one or two axes.
  SDVariable Conv(const SDVariable& x, int64_t filters, int64_t size,
                  const ConvOptions& options = {});
  // A transposed convolution that doubles the size.
  SDVariable Upsample(const SDVariable& x, int64_t filters);
  // A convolution that keeps the size but for its stride, and then batch norm.
  SDVariable ConvNorm(const SDVariable& x, int64_t filters, int64_t size, int64_t stride,
                      int64_t groups = 1);
  SDVariable Norm(const SDVariable& x);
  SDVariable NormInGroups(const SDVariable& x, int64_t groups);

 private:
  SDVariable Add(NDArray value, VariableOptions options = {});

  Graph& graph_;
  uint64_t count_ = 0;
};

}  // namespace cotangent::benchmarks

#endif  // COTANGENT_BENCHMARKS_LAYERS_H_
