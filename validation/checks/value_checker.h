// The checks that run in a graph's own types. Internal.

#ifndef COTANGENT_VALIDATION_CHECKS_VALUE_CHECKER_H_
#define COTANGENT_VALIDATION_CHECKS_VALUE_CHECKER_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/core/compare.h"
#include "cotangent/validation/checks/derivatives.h"
#include "cotangent/validation/report.h"

namespace cotangent {

// Computes some results and the requested gradients on the reference executor, and compares others'
// values with those. It refers to its arguments.
class ValueChecker {
 public:
  ValueChecker(const Graph& graph, const TestRequest& request, ValidationReport& report);

  void CheckTunedExecutor();
  // The structure, and then the results both ways round: differentiating a loaded graph, and
  // loading a differentiated one.
  void CheckRoundTrip();
  // On the reference executor, and on the tuned one if that has run.
  void CheckExpected(const Expectation& expectation);

 private:
  using Arrays = std::vector<NDArray>;

  // Differentiates a copy of the graph. Returns the results, then the gradients order by order.
  Variables Extend(Graph& copy) const;
  // Item `i` of that list, as the subject of a finding.
  Finding About(size_t i, Finding::Kind kind) const;
  void CheckSameBits(const Arrays& reloaded);
  // `detail` reads "is 1 <where>, but 2 <against>". Returns whether the arrays agree.
  bool Compare(Finding finding, const NDArray& actual, const NDArray& expected, Tolerance tolerance,
               std::string_view where, std::string_view against);

  const Graph& original_;
  const Names& results_;
  const TestRequest& request_;
  ValidationReport& report_;
  Graph extended_;
  Variables watched_;
  Arrays reference_;
  std::optional<Arrays> tuned_;
};

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_VALUE_CHECKER_H_
