// The check of every registered op, on this machine. `cotangent validate` runs it.

#ifndef COTANGENT_VALIDATION_OP_SUITE_H_
#define COTANGENT_VALIDATION_OP_SUITE_H_

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "cotangent/core/device.h"
#include "cotangent/validation/coverage.h"

namespace cotangent {

// What `RunOpSuite` found.
struct OpSuiteResult {
  struct Case {
    std::string op;
    std::string name;
    std::string message;  // What went wrong. It is empty if the case passed.
    double seconds = 0;
  };

  std::vector<Case> cases;
  std::vector<Case> failures;  // Those of `cases` that have a message.
  OpCoverage coverage;
  // Those of the ops asked for that `coverage` lacks.
  std::vector<std::string> uncovered;

  bool ok() const { return failures.empty() && uncovered.empty(); }
};

// The failures, the uncovered ops, and a line of counts.
std::ostream& operator<<(std::ostream& out, const OpSuiteResult& result);

// Runs the cases of the named ops, or by default all. Those of a custom op are its examples. An op
// with no cases of its own, such as `softmax_grad`, gets those that contain it. Throws if there is
// no such op. `device` is the one that is held to the reference executor: `kCpu` or `kCuda`.
OpSuiteResult RunOpSuite(const std::vector<std::string>& ops = {}, Device device = Device::kCpu);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_OP_SUITE_H_
