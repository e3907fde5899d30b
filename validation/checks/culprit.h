// Finding the node that is to blame for a fault. Internal.

#ifndef COTANGENT_VALIDATION_CHECKS_CULPRIT_H_
#define COTANGENT_VALIDATION_CHECKS_CULPRIT_H_

#include <functional>
#include <optional>
#include <string>

#include "cotangent/validation/checks/test_plan.h"

namespace cotangent {

struct Culprit {
  std::string name;
  std::string label;
  // That node alone, and a test of it at the values that it had.
  Graph graph;
  TestRequest request;
};

using Trial = std::function<bool(const Graph& alone, const TestRequest& test)>;

// Tests each node that `fault` may come from by `method`, in the order in which the fault would
// have spread, and returns the first that `fails`. In a loop or a branch it goes on into the body.
std::optional<Culprit> FindCulprit(const Graph& graph, const TestRequest& request,
                                   const Finding& fault, const TestMethod& method,
                                   const Trial& fails);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_CULPRIT_H_
