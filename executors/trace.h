// The debugging aids of `SessionOptions`. Internal.

#ifndef COTANGENT_EXECUTORS_TRACE_H_
#define COTANGENT_EXECUTORS_TRACE_H_

#include <memory>
#include <vector>

#include "cotangent/executors/graph_runner.h"

namespace cotangent {

// Computes every value on the way to a request's results, and changes no variable.
class Trace {
 public:
  Trace(const Backend& backend, const Function& function);

  // Shows the values to the listener. With `check_finite`, throws if a result is not finite.
  void Run(const Feeds& feeds) const;

 private:
  [[noreturn]] void Blame(ValueId result, const std::vector<NDArray>& arrays,
                          const Feeds& feeds) const;

  // The error of the first node inside the regions of `node` to give NaN or infinity, if any does.
  std::string LookInside(const Node& node, const Feeds& feeds) const;

  const Backend& backend_;
  const Function& function_;
  std::vector<ValueId> values_;  // In ascending order.
  std::unique_ptr<Backend> plain_;
  GraphRunner runner_;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_TRACE_H_
