// Matchers for GoogleTest. They follow its protocol, and so need none of its headers.
//
//   EXPECT_THAT(TestCase(graph).Feed(batch).CheckGradientsOf(loss), Validates());
//   EXPECT_THAT(session.Eval(batch, y), IsCloseTo(expected, {.relative = 1e-4}));

#ifndef COTANGENT_VALIDATION_MATCHERS_H_
#define COTANGENT_VALIDATION_MATCHERS_H_

#include <functional>
#include <optional>
#include <ostream>
#include <sstream>
#include <string>
#include <utility>

#include "cotangent/core/compare.h"
#include "cotangent/validation/op_validation.h"

namespace cotangent {

namespace internal {

// Matches the values that `objection` has nothing to say against.
template <typename Objection>
class ObjectionMatcher {
 public:
  using is_gtest_matcher = void;  // NOLINT(readability-identifier-naming): GoogleTest's name.

  ObjectionMatcher(std::string description, Objection objection)
      : description_(std::move(description)), objection_(std::move(objection)) {}

  template <typename T>
  bool MatchAndExplain(const T& value, std::ostream* out) const {
    const std::optional<std::string> objection = objection_(value);
    if (objection && out) *out << *objection;
    return !objection;
  }

  void DescribeTo(std::ostream* out) const { *out << description_; }
  void DescribeNegationTo(std::ostream* out) const { *out << "not (" << description_ << ')'; }

 private:
  std::string description_;
  Objection objection_;
};

// So that a matcher can take either.
inline ValidationReport ReportOf(const ValidationReport& report) { return report; }
inline ValidationReport ReportOf(const TestCase& test) { return OpValidation::Validate(test); }

}  // namespace internal

// GoogleTest finds this by name, and would otherwise print the object's bytes.

inline void PrintTo(const TestCase& /*test*/, std::ostream* out) { *out << "a TestCase"; }

// For a `TestCase` or a `ValidationReport`. A failure shows the findings and the reproducer.
inline auto Validates() {
  return internal::ObjectionMatcher(
      "passes validation", [](const auto& subject) -> std::optional<std::string> {
        const ValidationReport report = internal::ReportOf(subject);
        if (report.ok()) return std::nullopt;
        return (std::ostringstream() << report << "\n\n" << report.reproducer).str();
      });
}

// Likewise: there is a finding of that kind and, if `node` is given, that node is to blame.
inline auto HasFinding(Finding::Kind kind, const std::string& node = "") {
  const auto objection = [=](const auto& subject) -> std::optional<std::string> {
    const ValidationReport report = internal::ReportOf(subject);
    for (const Finding& finding : report.findings) {
      if (finding.kind == kind && (node.empty() || node == report.node)) return std::nullopt;
    }
    return (std::ostringstream() << report).str();
  };
  return internal::ObjectionMatcher(
      "has the finding \"" + std::string(NameOf(kind)) + '"' + (node.empty() ? "" : " at " + node),
      objection);
}

// For an `NDArray`, by the rules of `DescribeDifference`.
inline auto IsCloseTo(NDArray expected, Tolerance tolerance = {}) {
  std::string description = (std::ostringstream() << "is close to " << expected).str();
  return internal::ObjectionMatcher(
      std::move(description), [expected = std::move(expected), tolerance](const NDArray& actual) {
        return DescribeDifference(actual, expected, tolerance);
      });
}

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_MATCHERS_H_
