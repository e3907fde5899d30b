#ifndef COTANGENT_VALIDATION_REPORT_H_
#define COTANGENT_VALIDATION_REPORT_H_

#include <cstdint>
#include <iosfwd>
#include <limits>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/core/shape.h"

namespace cotangent {

// One thing that a validation noticed, about one variable.
struct Finding {
  enum class Kind : uint8_t {
    kWrongValue,       // A result is not what `TestCase::Expect` says.
    kWrongGradient,    // A gradient disagrees with finite differences.
    kOutsideDomain,    // A loss or a gradient is NaN or infinite, so nothing can be concluded.
    kInconclusive,     // Finite differences cannot resolve the slope.
    kChangedByReload,  // Saving and loading the graph changed a result.
    kExecutorsDiffer,  // The tuned executor disagrees with the reference one.
    kKink,             // The slopes on the two sides differ. This alone is not a fault.
    kModesDiffer,      // Forward mode disagrees with reverse mode.
    kNoForwardMode,    // A custom op has a gradient, but no forward mode. This is not a fault.
    kNothingChecked,   // The test could not have failed, whatever the gradient rules were.
  };

  Kind kind;
  std::string variable;
  // 0 for the variable's own value, 1 for the gradient with respect to it, and so on.
  int order = 0;
  // The worst element, its value, and what that was compared with. The values are NaN for a
  // finding about a whole array.
  std::vector<int64_t> element;
  double actual = std::numeric_limits<double>::quiet_NaN();
  double expected = std::numeric_limits<double>::quiet_NaN();
  std::string detail;

  bool is_fault() const { return kind != Kind::kKink && kind != Kind::kNoForwardMode; }
};

// What `OpValidation` found.
struct ValidationReport {
  std::vector<Finding> findings;

  // How many elements of gradients, or directions, were compared with finite differences.
  int64_t gradients_checked = 0;
  // How many variables had elements outside that sample, and were also moved as a whole.
  int64_t projections_checked = 0;
  // Whether the losses use `StopGradient`, whose values stayed fixed while the inputs moved.
  bool holds_stopped_values = false;
  // The ops, such as "quantize", that the gradients pass straight through. There a gradient is a
  // convention and not a derivative, and finite differences were taken of the op's surrogate.
  std::set<std::string> straight_through_ops;

  // For the first fault: the node that has it when checked alone, or else the one whose result is
  // wrong. It goes by the name of its output, and its label adds the op and the source line. Both
  // are empty if no one node is to blame.
  std::string node;
  std::string node_label;

  // A C++ program that shows the fault, with that node alone if it can. It is empty if the arrays
  // have over 2^20 elements.
  std::string reproducer;

  // What `OpCoverage` counts.
  std::set<std::string> ops_with_values_checked;
  std::set<std::string> ops_with_gradients_checked;

  // Whether no finding is a fault.
  bool ok() const;
};

// "wrong gradient", "kink".
std::string_view NameOf(Finding::Kind kind);

// `wrong gradient: the gradient for "w" at [0, 2] is 0, but finite differences give 1.5.`
std::ostream& operator<<(std::ostream& out, const Finding& finding);
// The verdict, then a line for each finding.
std::ostream& operator<<(std::ostream& out, const ValidationReport& report);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_REPORT_H_
