#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cotangent/cli/commands.h"
#include "cotangent/cli/output.h"
#include "cotangent/cli/samediff_methods.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent::cli {
namespace {

Json Describe(const OpDescriptor& op) {
  Json methods = Json::array();
  for (const SameDiffMethod& method : SameDiffMethods()) {
    if (method.op == op.name) methods.push_back(method.name);
  }
  Json attributes = Json::object();
  for (const AttributeSpec& spec : op.attributes) attributes[spec.name] = NameOf(spec.type);
  return {{"name", op.name},
          {"differentiable", op.differentiable},
          {"samediff", methods},
          {"summary", op.summary},
          {"attributes", attributes}};
}

// As text in a cell of a table.
std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(text, {{"|", "\\|"}, {"*", "\\*"}, {"<", "\\<"}});
}

std::string InputCount(const Arity& arity) {
  if (arity.most == arity.least) return Text(arity.least);
  return arity.most == Arity::kAny ? Text(arity.least, '+') : Text(arity.least, " to ", arity.most);
}

void PrintReference(const std::vector<const OpDescriptor*>& ops) {
  std::cout << "# Op reference\n\n"
            << "`cotangent ops --markdown` writes this page from the descriptors. These are the "
               "ops that files,\n"
            << "errors and `ApplyOp` name. The functions that add them are documented in the "
               "headers under `ops`.\n\n"
            << "A composite is defined by other ops, and a primitive by a kernel. An op with a "
               "gradient has it in\n"
            << "both modes and to second order; that of the others is zero by definition.\n\n"
            << "| op | inputs | attributes | kind | gradient | what it gives "
               "|\n|---|---|---|---|---|---|\n";
  for (const OpDescriptor* op : ops) {
    const auto name_and_type = [](std::string* out, const AttributeSpec& spec) {
      *out += Text('`', spec.name, "` (", NameOf(spec.type), ')');
    };
    std::cout << "| `" << op->name << "` | " << InputCount(op->operands) << " | "
              << absl::StrJoin(op->attributes, ", ", name_and_type) << " | "
              << (op->is_composite() ? "composite" : "primitive") << " | "
              << (op->differentiable ? "yes" : "no") << " | " << Escaped(op->summary) << " |\n";
  }
  std::cout << "\n## SameDiff's methods\n\n[samediff.md](samediff.md) lists where the meaning "
               "differs.\n\n"
            << "| method | write | op |\n|---|---|---|\n";
  for (const auto& [name, op, call] : SameDiffMethods()) {
    std::cout << "| " << name << " | `" << call << "` | `" << op << "` |\n";
  }
}

}  // namespace

ExitStatus Ops(const Arguments& arguments) {
  const std::vector<const OpDescriptor*> ops = AllOps();
  if (arguments.markdown) {
    PrintReference(ops);
    return ExitStatus::kDone;
  }
  if (arguments.json) {
    Json list = Json::array();
    for (const OpDescriptor* op : ops) list.push_back(Describe(*op));
    PrintJson(list);
    return ExitStatus::kDone;
  }
  int width = 0;
  for (const OpDescriptor* op : ops) width = std::max<int>(width, std::ssize(op->name));
  for (const OpDescriptor* op : ops) {
    std::cout << absl::StrFormat("%-*s  %s%s\n", width, op->name, op->summary,
                                 op->differentiable ? "" : " (no gradient)");
  }
  return ExitStatus::kDone;
}

}  // namespace cotangent::cli
