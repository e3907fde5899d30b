#include "cotangent/validation/coverage.h"

#include <ostream>

#include "absl/strings/str_format.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

void OpCoverage::Add(const ValidationReport& report) {
  if (!report.ok()) return;
  for (const std::string& op : report.ops_with_values_checked) ++counts_[op].values;
  for (const std::string& op : report.ops_with_gradients_checked) ++counts_[op].gradients;
}

void OpCoverage::Add(const OpCoverage& other) {
  for (const auto& [op, count] : other.counts_) {
    counts_[op].values += count.values;
    counts_[op].gradients += count.gradients;
  }
}

OpCoverage::Count OpCoverage::Of(const std::string& op) const {
  const auto entry = counts_.find(op);
  return entry == counts_.end() ? Count() : entry->second;
}

std::vector<std::string> OpCoverage::Uncovered() const {
  std::vector<std::string> uncovered;
  for (const OpDescriptor* op : AllOps()) {
    const Count count = Of(op->name);
    if (count.values == 0 || (op->differentiable && count.gradients == 0))
      uncovered.push_back(op->name);
  }
  return uncovered;
}

std::ostream& operator<<(std::ostream& out, const OpCoverage& coverage) {
  const std::vector<const OpDescriptor*> ops = AllOps();
  out << absl::StrFormat("%-36s %8s %10s\n", "op", "values", "gradients");
  for (const OpDescriptor* op : ops) {
    const auto [values, gradients] = coverage.Of(op->name);
    out << absl::StrFormat("%-36s %8d %10s\n", op->name, values,
                           op->differentiable ? std::to_string(gradients) : "-");
  }
  return out << ops.size() - coverage.Uncovered().size() << " of " << ops.size()
             << " ops are covered";
}

}  // namespace cotangent
