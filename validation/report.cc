#include "cotangent/validation/report.h"

#include <algorithm>
#include <array>
#include <ostream>

#include "absl/strings/str_join.h"
#include "cotangent/core/message.h"

namespace cotangent {

bool ValidationReport::ok() const { return std::ranges::none_of(findings, &Finding::is_fault); }

std::string_view NameOf(Finding::Kind kind) {
  constexpr std::array kTitles = {"wrong value",
                                  "wrong gradient",
                                  "outside the domain",
                                  "inconclusive",
                                  "changed by a reload",
                                  "executors differ",
                                  "kink",
                                  "modes differ",
                                  "no forward mode",
                                  "nothing was checked"};
  return kTitles[static_cast<size_t>(kind)];
}

std::ostream& operator<<(std::ostream& out, const Finding& finding) {
  out << NameOf(finding.kind) << ": ";
  if (finding.order == 1) out << "the gradient for ";
  if (finding.order > 1) out << "the gradient of order " << finding.order << " for ";
  out << Quoted(finding.variable);
  if (!finding.element.empty()) out << " at " << Bracketed(finding.element);
  return out << ' ' << finding.detail;
}

std::ostream& operator<<(std::ostream& out, const ValidationReport& report) {
  out << "validation " << (report.ok() ? "passed" : "failed") << ", with "
      << report.gradients_checked << " gradient elements checked";
  if (report.projections_checked > 0)
    out << ", and " << report.projections_checked << " random projection(s) for the rest";
  if (report.holds_stopped_values) {
    out << "\n  stopped values were held fixed: these are the derivatives that StopGradient "
           "defines, "
           "and not those of the function as it is computed";
  }
  if (!report.straight_through_ops.empty()) {
    out << "\n  the gradient passes straight through "
        << absl::StrJoin(report.straight_through_ops, ", ")
        << ": that is a convention and not a derivative, so finite differences were taken of a "
           "surrogate that does not round";
  }
  for (const Finding& finding : report.findings) out << "\n  " << finding;
  if (!report.node_label.empty()) out << "\n  the first node at fault is " << report.node_label;
  return out;
}

}  // namespace cotangent
