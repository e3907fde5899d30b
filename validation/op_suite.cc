#include "cotangent/validation/op_suite.h"

#include <algorithm>
#include <ostream>
#include <set>

#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

// A row that cannot be built covers nothing, and says why when it is run.
std::set<std::string> OpsCoveredBy(const OpCase& row) {
  try {
    return OpsUsedBy(row);
  } catch (const Error&) {
    return {};
  }
}

std::set<std::string> Resolved(const std::vector<std::string>& ops) {
  std::set<std::string> names;
  for (const std::string& op : ops) names.insert(FindOp(op).name);
  if (!ops.empty()) return names;
  for (const OpDescriptor* op : AllOps()) names.insert(op->name);
  return names;
}

}  // namespace

OpSuiteResult RunOpSuite(const std::vector<std::string>& ops) {
  const std::set<std::string> wanted = Resolved(ops);
  std::set<std::string> without_rows = wanted;
  for (const OpCase& row : AllOpCases()) without_rows.erase(row.op);

  OpSuiteResult result;
  std::set<std::string> uncovered = wanted;
  for (const OpCase& row : AllOpCases()) {
    const std::set<std::string> covered = OpsCoveredBy(row);
    const auto stands_in = [&](const std::string& op) { return without_rows.contains(op); };
    if (!ops.empty() && !wanted.contains(row.op) && std::ranges::none_of(covered, stands_in)) {
      continue;
    }
    ++result.cases;
    for (const std::string& op : covered) uncovered.erase(op);
    std::string message;
    for (const std::string& failure : RunCase(row)) {
      message += Text(message.empty() ? "" : "\n", failure);
    }
    if (!message.empty()) result.failures.push_back({row.op, row.name, message});
  }
  result.uncovered.assign(uncovered.begin(), uncovered.end());
  return result;
}

std::ostream& operator<<(std::ostream& out, const OpSuiteResult& result) {
  for (const auto& [op, name, message] : result.failures) {
    out << "FAILED " << op << ": " << name << '\n' << message << "\n\n";
  }
  if (!result.uncovered.empty()) out << "no case covers " << Bracketed(result.uncovered) << '\n';
  return out << result.cases << " cases, " << result.failures.size() << " failed, "
             << result.uncovered.size() << " ops uncovered";
}

}  // namespace cotangent
