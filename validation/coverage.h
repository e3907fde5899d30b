#ifndef COTANGENT_VALIDATION_COVERAGE_H_
#define COTANGENT_VALIDATION_COVERAGE_H_

#include <cstdint>
#include <iosfwd>
#include <map>
#include <string>
#include <vector>

#include "cotangent/validation/report.h"

namespace cotangent {

// Counts, for each op, the validations that have tested it. Only those that passed count, and an op
// counts as tested for its gradient only if finite differences checked one that runs through it.
class OpCoverage {
 public:
  struct Count {
    int64_t values = 0;
    int64_t gradients = 0;
  };

  // Takes in one validation, or all that another has counted.
  void Add(const ValidationReport& report);
  void Add(const OpCoverage& other);

  // Zeros for an op that none has tested.
  Count Of(const std::string& op) const;

  // The registered ops that have no test of their values, or are differentiable and have none of
  // their gradient.
  std::vector<std::string> Uncovered() const;

 private:
  std::map<std::string, Count> counts_;
};

// A line for each registered op, and the share that is covered.
std::ostream& operator<<(std::ostream& out, const OpCoverage& coverage);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_COVERAGE_H_
