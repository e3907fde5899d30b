#include "cotangent/compiler/printing.h"

#include <array>
#include <span>
#include <unordered_map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cotangent/compiler/passes/rebuild.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {
namespace {

class FunctionPrinter {
 public:
  explicit FunctionPrinter(const Function& function) : function_(function), ir_(*function.ir) {
    for (const ValueId id : function.inputs) AddLine("  ", {&id, 1}, "input");
  }

  void AddText(std::string_view text) { text_ += text; }

  void AddNode(std::string_view indent, NodeId id) {
    const Node& node = ir_.node(id);
    const char* separator = node.inputs.empty() || node.attributes.empty() ? "" : "; ";
    AddLine(
        indent, node.outputs,
        Text(node.op->name, '(', Numbers(node.inputs), separator, ToString(node.attributes), ')'));
  }

  std::string Finish() && {
    for (const auto [variable, value] : function_.updates) {
      text_ += Text("  update ", Numbers({&variable, 1}), " to ", Numbers({&value, 1}), '\n');
    }
    return Text(text_, "  return ", Numbers(function_.outputs), '\n');
  }

 private:
  std::string Numbers(std::span<const ValueId> ids) {
    return absl::StrJoin(ids, ", ", [&](std::string* out, ValueId id) {
      *out += Text('%', numbers_.try_emplace(id, numbers_.size()).first->second);
    });
  }

  void AddLine(std::string_view indent, std::span<const ValueId> results, std::string_view source) {
    text_ += Text(indent, Numbers(results), " = ", source);
    for (const ValueId id : results) {
      text_ += Text(id == results.front() ? ": " : ", ", ir_.value(id).type);
    }
    text_ += Text("  # ", results.empty() ? "" : ir_.value(results.front()).name, '\n');
  }

  const Function& function_;
  const Ir& ir_;
  std::unordered_map<ValueId, size_t> numbers_;
  std::string text_;
};

std::string Addresses(std::span<const Address> addresses) {
  return absl::StrJoin(addresses, ", ", [](std::string* out, const Address& address) {
    constexpr std::array kSpaces = {"arena", "input", "output", "constant"};
    *out += kSpaces[static_cast<size_t>(address.space)];
    if (address.space != Address::Space::kArena) *out += Text(address.index);
    if (address.space == Address::Space::kArena || address.offset != 0) {
      *out += Text('+', address.offset);
    }
  });
}

}  // namespace

std::string Listing(const Function& function) {
  FunctionPrinter printer(function);
  for (const NodeId id : function.Nodes()) printer.AddNode("  ", id);
  return std::move(printer).Finish();
}

std::string Listing(const Function& function, const std::vector<Cluster>& clusters) {
  FunctionPrinter printer(function);
  for (const Cluster& cluster : clusters) {
    const std::vector<NodeId> nodes = cluster.Nodes();
    const bool is_braced = nodes.size() > 1;
    if (const std::optional<RowChain>& chain = cluster.chain) {
      printer.AddText(Text("  for each ", chain->tile_rows, " of ", chain->rows, " rows {\n"));
    } else if (is_braced) {
      printer.AddText("  {\n");
    }
    for (const NodeId id : nodes) printer.AddNode(is_braced ? "    " : "  ", id);
    if (is_braced) printer.AddText("  }\n");
  }
  return std::move(printer).Finish();
}

std::string Listing(const Plan& plan) {
  std::string text = Text("  an arena of ", plan.arena_bytes, " bytes\n");
  for (const Step& step : plan.steps) {
    const std::span operands(step.operands);
    text += Text("  ", step.name, '(', Addresses(operands.first(step.read_count)), ") -> ",
                 Addresses(operands.subspan(step.read_count)));
    if (!step.nodes.empty())
      text += "  # " + NameOf({*plan.function.ir, plan.function.ir->node(step.nodes.back())});
    text += '\n';
    for (const std::shared_ptr<const Plan>& nested : step.nested) {
      for (const std::string_view line : absl::StrSplit(Listing(*nested), '\n', absl::SkipEmpty()))
        text += Text("  ", line, '\n');
    }
  }
  return text;
}

}  // namespace cotangent
