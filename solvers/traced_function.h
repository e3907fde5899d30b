// A callback that has run once, and whose nodes can be repeated. Internal.

#ifndef COTANGENT_SOLVERS_TRACED_FUNCTION_H_
#define COTANGENT_SOLVERS_TRACED_FUNCTION_H_

#include <functional>
#include <vector>

#include "cotangent/graph/ir.h"

namespace cotangent {

// The nodes lie in a region that belongs to no op, and that is dropped with this object. Every
// repetition shares the weights that the callback made, and draws the same random numbers.
class TracedFunction {
 public:
  TracedFunction(Ir& ir, const std::vector<TensorType>& parameters,
                 const std::function<SDVariable(const Variables&)>& function);
  TracedFunction(const TracedFunction&) = delete;
  TracedFunction& operator=(const TracedFunction&) = delete;
  ~TracedFunction();

  // The variables from around it that the callback used.
  Variables captures() const;

  // Repeats the nodes in the current region; the second form with other values for the captures.
  SDVariable operator()(const Variables& arguments) const;
  SDVariable operator()(const Variables& arguments, const Variables& captured) const;

 private:
  Ir& ir_;
  RegionId region_;
};

}  // namespace cotangent

#endif  // COTANGENT_SOLVERS_TRACED_FUNCTION_H_
