// The text of a `NarrowReport`.

#include <map>
#include <ostream>

#include "absl/strings/str_format.h"
#include "cotangent/core/message.h"
#include "cotangent/training/tuning/narrowing.h"

namespace cotangent {

std::ostream& operator<<(std::ostream& out, const NarrowReport& report) {
  out << "narrowed " << report.narrowed.size() << " weight(s)";
  if (report.activations_quantized > 0)
    out << ", and quantised " << report.activations_quantized << " activation(s)";
  out << absl::StrFormat(
      "\nsize of the arrays: %d bytes before, %d after (%.1f%%)", report.bytes_before,
      report.bytes_after,
      100 * static_cast<double>(report.bytes_after) / static_cast<double>(report.bytes_before));

  std::map<std::string, std::vector<std::string>> by_reason;
  for (const auto& [name, reason] : report.kept) by_reason[reason].push_back(name);
  for (const auto& [reason, names] : by_reason) {
    out << "\nkept " << Quoted(names.front());
    if (names.size() > 1) out << " and " << names.size() - 1 << " more";
    out << ": " << reason;
  }
  if (report.dropped_training) out << "\nthe settings and the state of its training are left out";

  for (const auto& [name, absolute, relative] : report.changes) {
    out << "\noutput " << Quoted(name)
        << absl::StrFormat(": largest absolute error %.3g, relative error %.3g", absolute,
                           relative);
  }
  if (report.changes.empty())
    return out << "\nthe outputs were not compared, which takes feeds and numeric outputs";
  for (const std::string& name : report.not_compared)
    out << "\noutput " << Quoted(name) << " was not compared: it is text, or lacks a feed";
  return out;
}

}  // namespace cotangent
