// `SortNodes`. ONNX asks for sorted nodes, but graph editors leave them in any order, and ONNX
// Runtime accepts that.

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "cotangent/serialization/onnx/import/definitions.h"

namespace cotangent::onnx {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<proto::NodeProto>;
using NameSet = std::unordered_set<std::string_view>;

NameSet Sort(proto::GraphProto& graph);

// A depth-first order, in which sorted nodes stay where they are. In a cycle some node comes too
// early, and the importer reports that one.
std::vector<int> OrderOf(const std::vector<std::vector<int>>& dependencies) {
  std::vector<int> order;
  std::vector<bool> seen(dependencies.size());
  std::vector<std::pair<int, size_t>> path;  // A node, and how many of its dependencies are done.
  for (int root = 0; root < std::ssize(dependencies); ++root) {
    if (!seen[root]) path.emplace_back(root, 0);
    while (!path.empty()) {
      auto& [node, done] = path.back();
      seen[node] = true;
      if (done == dependencies[node].size()) {
        order.push_back(node);
        path.pop_back();
      } else if (const int next = dependencies[node][done++]; !seen[next]) {
        path.emplace_back(next, 0);
      }
    }
  }
  return order;
}

// Returns the names that the nodes, their bodies and `results` read but that no node gives.
NameSet Sort(Nodes& nodes, const NameSet& results) {
  std::unordered_map<std::string_view, int> producers;
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].output()) {
      if (!name.empty()) producers.emplace(name, i);
    }
  }
  NameSet outer = results;
  std::erase_if(outer, [&](std::string_view name) { return producers.contains(name); });
  std::vector<std::vector<int>> dependencies(nodes.size());
  for (int i = 0; i < nodes.size(); ++i) {
    const auto read = [&](std::string_view name) {
      if (const auto producer = producers.find(name); producer != producers.end()) {
        dependencies[i].push_back(producer->second);
      } else {
        outer.insert(name);
      }
    };
    std::ranges::for_each(nodes[i].input(), read);
    for (proto::AttributeProto& attribute : *nodes[i].mutable_attribute()) {
      if (attribute.has_g()) std::ranges::for_each(Sort(*attribute.mutable_g()), read);
    }
    std::ranges::sort(dependencies[i]);
  }
  // Only pointers move, so the names stay where they are.
  const std::vector<proto::NodeProto*> unsorted(nodes.pointer_begin(), nodes.pointer_end());
  const std::vector<int> order = OrderOf(dependencies);
  std::transform(order.begin(), order.end(), nodes.pointer_begin(),
                 [&](int i) { return unsorted[i]; });
  return outer;
}

NameSet Sort(proto::GraphProto& graph) {
  NameSet results;
  for (const proto::ValueInfoProto& output : graph.output()) results.insert(output.name());
  NameSet outer = Sort(*graph.mutable_node(), results);
  for (const proto::ValueInfoProto& input : graph.input()) outer.erase(input.name());
  for (const proto::TensorProto& tensor : graph.initializer()) outer.erase(tensor.name());
  return outer;
}

}  // namespace

void SortNodes(proto::ModelProto& model) {
  Sort(*model.mutable_graph());
  for (proto::FunctionProto& function : *model.mutable_functions()) {
    Sort(*function.mutable_node(), {});
  }
}

}  // namespace cotangent::onnx
