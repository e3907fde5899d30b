// The page gets the graph as JSON, and its scripts do the rest. Values refer to one another by
// their positions in `values`.

#include "cotangent/cli/page/page.h"

#include <nlohmann/json.hpp>
#include <span>

#include "absl/strings/str_replace.h"
#include "cotangent/cli/output.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent::cli {
namespace {

// The path that tells a value's module. An importer names the steps of an op after the op's result,
// so those are in the module of that result.
const ModulePath* PlaceOf(const Ir& ir, std::string_view name) {
  constexpr int kMostSteps = 8;
  for (int step = 0; step < kMostSteps && !ir.record().paths.all().empty(); ++step) {
    const std::optional<ValueId> id = ir.names().Find(name);
    if (const auto paths = ir.record().paths.Of(id.value_or(kNoValue)); !paths.empty())
      return paths.front();
    name = name.substr(0, name.rfind('/'));
  }
  return nullptr;
}

Json DescribeValue(const Ir& ir, ValueId id) {
  const Value& value = ir.value(id);
  Json json = {{"name", value.name}, {"type", Text(value.type)}, {"kind", NameOf(value.kind)}};
  if (const ModulePath* place = PlaceOf(ir, value.name)) {
    json["module"] = place->module();
    if (place->value == id) json["path"] = place->path;
  }
  if (value.kind == VariableKind::kVariable) {
    json["trainable"] = value.trainable;
    json["size"] = value.array->size();
  } else if (value.array && value.array->rank() <= 1 && value.array->size() <= 8) {
    json["content"] = Text(*value.array);
  }
  return json;
}

Json DescribeRegion(const Ir& ir, const Region& region) {
  Json nodes = Json::array();
  for (const NodeId id : region.nodes) {
    const Node& node = ir.node(id);
    Json regions = Json::array();
    for (const RegionId inner : node.regions) {
      regions.push_back(DescribeRegion(ir, ir.region(inner)));
    }
    nodes.push_back({{"op", node.op->name},
                     {"attributes", ToString(node.attributes)},
                     {"inputs", node.operands()},
                     {"outputs", node.outputs},
                     {"regions", std::move(regions)}});
  }
  return {
      {"parameters", region.parameters}, {"nodes", std::move(nodes)}, {"results", region.results}};
}

// With no '<' left, no name can end the script element that holds it, or open a comment there.
std::string Embedded(const Json& json) {
  return absl::StrReplaceAll(ToText(json), {{"<", "\\u003c"}, {">", "\\u003e"}, {"&", "\\u0026"}});
}

}  // namespace

std::string RenderPage(const Graph& graph, std::string_view title) {
  const Ir& ir = graph.ir();
  Json values = Json::array();
  for (ValueId id = 0; id < ir.value_count(); ++id) {
    values.push_back(ir.value(id).region == kDropped ? Json() : DescribeValue(ir, id));
  }
  const Json json = {{"title", title},
                     {"separator", ir.record().paths.all().empty() ? "/" : "."},
                     {"values", std::move(values)},
                     {"sources", ir.sources()},
                     {"outputs", IdsOf(graph.Outputs())},
                     {"losses", ir.record().losses},
                     {"root", DescribeRegion(ir, ir.region(kRootRegion))}};
  return absl::StrReplaceAll(kPageHtml, {{"/* style */", kPageStyle},
                                         {"/* script */", kPageScript},
                                         {"/* graph */", Embedded(json)}});
}

}  // namespace cotangent::cli
