#include "cotangent/serialization/samediff/importer.h"

#include <algorithm>
#include <map>
#include <utility>

#include "cotangent/core/integer_overflow.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/importing/flow_importer.h"
#include "cotangent/serialization/samediff/converters/converter.h"
#include "cotangent/serialization/samediff/placeholder_shapes.h"
#include "cotangent/serialization/samediff/tensor_arrays.h"

namespace cotangent::samediff {
namespace {

// Gives each node's op its converter's first name, or throws if some have no converter.
void ResolveOps(FileGraph& file) {
  std::map<std::string, int> unsupported;
  for (FileNode& node : file.nodes) {
    if (importing::Steers(node.op)) continue;
    if (const Converter* converter = FindConverter(node)) {
      node.op = converter->name();
    } else {
      ++unsupported[node.op == node.java_name ? node.op : Text(node.java_name, " [", node.op, ']')];
    }
  }
  if (unsupported.empty()) return;
  std::string list;
  for (const auto& [op, count] : unsupported) {
    list += Text(list.empty() ? "" : ", ", op, " (", count, ')');
  }
  Fail(ErrorCode::kUnsupported,
       "the SameDiff graph has ops that Cotangent does not support: ", list, ".");
}

importing::FlowGraph ConnectionsOf(const FileGraph& file) {
  importing::FlowGraph flow;
  for (const FileVariable& x : file.variables) {
    flow.variables.push_back({x.name, x.dtype, x.producer, x.control_inputs});
  }
  for (const FileNode& node : file.nodes) {
    flow.nodes.push_back(
        {node.name, node.op, LabelOf(node), node.inputs, node.outputs, node.control_inputs});
    if (!node.integers.empty()) flow.nodes.back().frame = node.integers.front();
  }
  return flow;
}

class Importer final : public importing::FlowImporter {
 public:
  explicit Importer(FileGraph file)
      : FlowImporter(ConnectionsOf(file)),
        file_(std::move(file)),
        placeholder_shapes_(file_),
        folder_(ir()) {}

  Graph Build() && {
    const Ir::ScopedOrigin no_source_line(ir(), {});
    for (int i = 0; i < std::ssize(file_.variables); ++i) {
      if (file_.variables[i].producer == kNone) AddSource(i);
    }
    SetOutputs(BuildAll());
    return std::move(graph());
  }

 private:
  void Declare(int variable) override { AddPlaceholder(variable, {}); }

  bool IsUnwritten(const TensorType& type) const override { return samediff::IsUnwritten(type); }

  SDVariable WrittenLike(const SDVariable& value, const TensorType& written) const override {
    return samediff::WrittenLike(value, written);
  }

  void AddSource(int i) {
    FileVariable& source = file_.variables[i];
    if (source.kind == VariableKind::kPlaceholder) {
      if (std::optional<Dims> shape = placeholder_shapes_.Find(i))
        AddPlaceholder(i, std::move(*shape));
      return;
    }
    const NDArray array = std::move(*source.array);
    const bool trainable = IsFloat(array.dtype());
    SetSource(i, source.kind == VariableKind::kConstant
                     ? graph().Constant(TakeName(i), array)
                     : graph().Variable(TakeName(i), array, {.trainable = trainable}));
  }

  void AddPlaceholder(int i, Dims shape) {
    SetSource(i, graph().Placeholder(TakeName(i), *file_.variables[i].dtype, std::move(shape)));
  }

  // The results that nothing uses, less those that only stand for an effect.
  void SetOutputs(const std::vector<int>& results) {
    std::vector<bool> used(file_.variables.size());
    for (const FileNode& node : file_.nodes) {
      for (const int input : node.inputs) used[input] = true;
    }
    Variables outputs;
    for (const int i : results) {
      if (!used[i] && file_.variables[i].dtype && !file_.IsResultOf(i, "noop")) {
        outputs.push_back(Peek(i));
      }
    }
    graph().SetOutputs(outputs);
  }

  Variables InputsOf(const FileNode& node) {
    int rank = 0;
    for (const int input : node.inputs) {
      if (Peek(input).valid()) rank = std::max(rank, Peek(input).rank());
    }
    Variables inputs;
    for (const int input : node.inputs) {
      if (IsUndeclared(input)) {
        AddPlaceholder(input, placeholder_shapes_.Beside(input, node, rank));
      }
      inputs.push_back(ValueOf(input));
    }
    return inputs;
  }

  void Convert(int id) override {
    const FileNode& node = file_.nodes[id];
    const OpCall call(graph(), folder_, file_, node, InputsOf(node));
    const ValueId first_new = ir().value_count();
    const Variables results = [&] {
      const Graph::NameScope scope(graph(), file_.variables[node.outputs.front()].name);
      return (*FindConverter(node))(call);
    }();
    if (results.size() < node.outputs.size()) {
      Fail(ErrorCode::kUnsupported, "it has ", node.outputs.size(), " outputs, not ",
           results.size(), ".");
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) Bind(node.outputs[i], results[i], first_new);
  }

  FileGraph file_;
  const PlaceholderShapes placeholder_shapes_;
  ValueFolder folder_;
};

}  // namespace

Graph Import(FileGraph file) {
  const ScopedIntegerWrapping as_the_format_says;

  ResolveOps(file);
  ThreadTensorArrays(file);
  return Importer(std::move(file)).Build();
}

}  // namespace cotangent::samediff
