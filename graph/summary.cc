// `Graph::Summary`.

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/graph.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {
namespace {

class Table {
 public:
  explicit Table(const Ir& ir) : ir_(ir), rows_{{"name", "type", "source"}} {
    for (const ValueId id : ir.sources()) {
      const Value& source = ir.value(id);
      const bool frozen = source.kind == VariableKind::kVariable && !source.trainable;
      Add("", id, Text(NameOf(source.kind), frozen ? ", not trainable" : ""));
    }
    AddNodes(ir.region(kRootRegion), "");
  }

  std::string Names(std::span<const ValueId> ids) const {
    return absl::StrJoin(ids, ", ",
                         [&](std::string* out, ValueId id) { *out += ir_.value(id).name; });
  }

  std::string Render() const {
    std::array<size_t, 2> widths = {};
    for (const Row& row : rows_) {
      for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
    }
    std::string text;
    for (const Row& row : rows_) {
      for (size_t i = 0; i < widths.size(); ++i) {
        text += row[i] + std::string(widths[i] + 2 - row[i].size(), ' ');
      }
      text += row.back() + '\n';
    }
    return text;
  }

 private:
  using Row = std::array<std::string, 3>;

  void Add(const std::string& indent, ValueId id, const std::string& source) {
    rows_.push_back({indent + ir_.value(id).name, Text(ir_.value(id).type), source});
  }

  void AddNodes(const Region& region, const std::string& indent) {
    for (const NodeId id : region.nodes) {
      const Node& node = ir_.node(id);
      const char* separator = node.operand_count > 0 && !node.attributes.empty() ? "; " : "";
      const std::string call = Text(node.op->name, '(', Names(node.operands()), separator,
                                    ToString(node.attributes), ')');
      if (node.outputs.empty()) rows_.push_back({"", "", call});
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        Add(indent, node.outputs[i], i == 0 ? call : Text("output ", i, " of the above"));
      }
      for (const RegionId inner : node.regions) AddRegion(ir_.region(inner), indent + "  ");
    }
  }

  void AddRegion(const Region& region, const std::string& indent) {
    for (const ValueId id : region.parameters) Add(indent, id, "parameter");
    AddNodes(region, indent);
    rows_.push_back({indent + "return", "", Names(region.results)});
  }

  const Ir& ir_;
  std::vector<Row> rows_;
};

}  // namespace

std::string Graph::Summary() const {
  int64_t weights = 0;
  for (const SDVariable& weight : TrainableVariables())
    weights += ElementCount(ToShape(weight.shape()));
  const Table table(ir());
  const auto line = [&](std::string_view title, const std::vector<SDVariable>& variables) {
    return variables.empty() ? "" : Text(title, ": ", table.Names(IdsOf(variables)), '\n');
  };
  std::string functions;
  for (const auto& [name, function] : ir().record().functions) {
    functions += Text("function: ", name, ", of ", function.body->region(kRootRegion).nodes.size(),
                      " ops\n");
  }
  return Text("ops: ", ir().region(kRootRegion).nodes.size(), "\ntrainable parameters: ", weights,
              '\n', line("inputs", Variables(VariableKind::kPlaceholder)),
              line("outputs", Outputs()), line("losses", Losses()), functions, '\n',
              table.Render());
}

}  // namespace cotangent
