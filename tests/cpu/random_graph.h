// Seeded random graphs of views, broadcasts, reductions, layers, loops, integers and elementwise
// chains: the combinations of layout, fusion and buffer reuse that no single op's cases reach.

#ifndef COTANGENT_TESTS_CPU_RANDOM_GRAPH_H_
#define COTANGENT_TESTS_CPU_RANDOM_GRAPH_H_

#include <cstdint>
#include <random>
#include <vector>

#include "cotangent/cotangent.h"
#include "cotangent/graph/dim_expression.h"

namespace cotangent {

struct RandomGraphOptions {
  Shape sizes = {1, 2, 3, 7, 16, 33, 70};
  size_t values = 25;
  // Whether the graph is to need no feeds and draw no random numbers, so that it gives the same
  // results after any export.
  bool self_contained = false;
};

// A seed gives the same graph and the same numbers in float32 and float64, so that one can judge
// the other. For that reason no computed float is compared or rounded: it could land on either
// side.
class RandomGraph {
 public:
  RandomGraph(uint32_t seed, DataType dtype, const RandomGraphOptions& options = {});

  const Graph& graph() const { return graph_; }
  const Feeds& feeds() const { return feeds_; }
  // Two values from the middle, and the last.
  const std::vector<SDVariable>& values() const { return values_; }
  // Those, and then the gradient of a function of them for each weight.
  const std::vector<SDVariable>& outputs() const { return outputs_; }

 private:
  int64_t Below(size_t limit) { return static_cast<int64_t>(random_() % limit); }
  bool OneIn(size_t count) { return Below(count) == 0; }
  int64_t SizeOf(const Dim& dim) const { return Substitute(dim, binding_).value(); }
  Shape SizesOf(const Dims& dims) const { return ToShape(Substitute(dims, binding_)); }
  // `dims`, with some of them 1.
  Dims Narrowed(Dims dims);

  NDArray Numbers(const Shape& shape);
  SDVariable First(const RandomGraphOptions& options);
  SDVariable Weight(const Dims& dims);
  // An earlier value of the same shape, or a new weight that broadcasts to it.
  SDVariable Partner(const SDVariable& x);
  SDVariable Integers(const Dims& dims);

  // Each makes a new value from `x`.
  SDVariable Grow(const SDVariable& x);
  SDVariable Elementwise(const SDVariable& x);
  SDVariable Rearranged(const SDVariable& x);
  SDVariable ThroughLayer(const SDVariable& x);
  SDVariable Attended(const SDVariable& x);
  SDVariable WithOtherTypes(const SDVariable& x);
  SDVariable ThroughControlFlow(const SDVariable& x);
  bool IsSmall(const SDVariable& x) const { return ElementCount(SizesOf(x.shape())) < 20'000; }

  Graph graph_;
  std::mt19937 random_;
  DataType dtype_;
  bool may_drop_;
  Binding binding_;
  Feeds feeds_;
  std::vector<SDVariable> pool_;
  std::vector<SDVariable> weights_;
  std::vector<SDVariable> values_;
  std::vector<SDVariable> outputs_;
};

}  // namespace cotangent

#endif  // COTANGENT_TESTS_CPU_RANDOM_GRAPH_H_
