#include "cotangent/serialization/samediff/tensor_arrays.h"

#include <map>
#include <string>
#include <vector>

#include "cotangent/core/message.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/serialization/importing/flow.h"

namespace cotangent::samediff {
namespace {

struct Access {
  size_t arguments;  // The inputs between the array and the flow, which may be missing.
  bool writes;
};

const auto& kAccesses = *new std::map<std::string, Access>{
    {"read_list", {1, false}},  {"gather_list", {1, false}}, {"size_list", {0, false}},
    {"stack_list", {0, false}}, {"write_list", {2, true}},   {"scatter_list", {2, true}},
    {"split_list", {2, true}},
};

bool Writes(const FileNode& node) {
  const auto access = kAccesses.find(node.op);
  return access != kAccesses.end() && access->second.writes;
}

struct Origin {
  int array = kNone;     // The node that creates it.
  bool entered = false;  // Whether it has come into a loop.
};

// Which tensor array each variable stands for, if any.
std::vector<Origin> TraceArrays(const FileGraph& file) {
  std::vector<Origin> origins(file.variables.size());
  std::vector<std::vector<int>> carriers(file.variables.size());
  std::vector<int> pending;
  const auto mark = [&](const FileNode& node, Origin origin) {
    origin.entered |= node.op == "enter";
    for (const int output : node.outputs) {
      if (origins[output].array != kNone) continue;
      origins[output] = origin;
      pending.push_back(output);
    }
  };
  for (int id = 0; id < std::ssize(file.nodes); ++id) {
    const FileNode& node = file.nodes[id];
    if (node.op == "create_list") mark(node, {id});
    if (node.inputs.empty() ||
        !(importing::Steers(node.op) || node.op == "identity" || Writes(node)))
      continue;
    carriers[node.inputs.front()].push_back(id);
    if (node.op == "merge") carriers[node.inputs.back()].push_back(id);
  }
  while (!pending.empty()) {
    const int variable = pending.back();
    pending.pop_back();
    for (const int id : carriers[variable]) mark(file.nodes[id], origins[variable]);
  }
  return origins;
}

}  // namespace

void ThreadTensorArrays(FileGraph& file) {
  const std::vector<Origin> origins = TraceArrays(file);
  for (size_t i = 0; i < origins.size(); ++i) {
    if (origins[i].array != kNone) file.variables[i].dtype.reset();
  }

  // SameDiff's own API takes any variable as the flow, or none. Ops then count in the order in
  // which they were added.
  std::map<int, int> latest;
  for (FileNode& node : file.nodes) {
    const auto access = kAccesses.find(node.op);
    if (access == kAccesses.end()) continue;
    const size_t flow = 1 + access->second.arguments;
    if (node.inputs.size() < flow || origins[node.inputs.front()].array == kNone) {
      Fail(ErrorCode::kCorruptData, LabelOf(node), " lacks its tensor array or an argument.");
    }
    const Origin origin = origins[node.inputs.front()];
    if (node.inputs.size() > flow && origins[node.inputs[flow]].array == origin.array) {
      node.inputs.front() = node.inputs[flow];
    } else if (origin.entered && access->second.writes) {
      Fail(ErrorCode::kUnsupported, LabelOf(node), " writes inside a loop, so its flow input ",
           "must be one of the loop's variables.");
    } else if (latest.contains(origin.array)) {
      node.inputs.front() = latest[origin.array];
    }
    node.inputs.resize(flow);
    if (access->second.writes) latest[origin.array] = node.outputs.front();
  }
}

SDVariable Unwritten(Graph& graph, const Dim& size) {
  return Full(graph, {size, 0}, 0, DataType::kBool);
}

bool IsUnwritten(const TensorType& contents) {
  return contents.dtype == DataType::kBool && contents.rank() == 2 && contents.shape[1] == 0;
}

SDVariable WrittenLike(const SDVariable& contents, const TensorType& other) {
  if (!IsUnwritten(contents.type()) || IsUnwritten(other) || other.rank() == 0) return contents;
  TensorType type = other;
  type.shape[0] = contents.dim(0);
  return Full(contents.ir(), type, 0);
}

}  // namespace cotangent::samediff
