#include "cotangent/serialization/onnx/export/true_ranks.h"

#include <algorithm>
#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/open_rank.h"
#include "cotangent/serialization/onnx/export/exporter.h"

namespace cotangent::onnx {
namespace {

// Adds nodes around one input or output, under names that start with its own.
class Fringe {
 public:
  Fringe(PlainGraph& graph, const Name& port) : graph_(graph), prefix_(port + "/true_rank/") {}

  // Has the graph use another name for the port's value, and returns that name.
  Name Detach(const Name& port) {
    const Name inner = Fresh();
    Rename(graph_, {{port, inner}});
    return inner;
  }

  Name Add(std::string op, Names inputs, PlainAttributes attributes = {}, Name output = "") {
    if (output.empty()) output = Fresh();
    nodes_.push_back({std::move(op), std::move(inputs), {output}, std::move(attributes)});
    return output;
  }
  Name Vector(const Shape& values) {
    return Add("Constant", {}, {{"value", NDArray::From({std::ssize(values)}, values)}});
  }
  void Reshape(const Name& x, const Name& shape, const Name& output) {
    Add("Reshape", {x, shape}, {{"allowzero", 1}}, output);
  }

  void Prepend() && { graph_.nodes = Joined(std::move(nodes_), graph_.nodes); }
  void Append() && { graph_.nodes = Joined(std::move(graph_.nodes), nodes_); }

 private:
  // The graph may have been imported from such a model, and then has these names already.
  Name Fresh() {
    const auto is_taken = [&](const Name& name) {
      return std::ranges::any_of(graph_.nodes, [&](const PlainNode& node) {
        return std::ranges::count(node.outputs, name) > 0;
      });
    };
    Name name;
    do {
      name = prefix_ + std::to_string(count_++);
    } while (is_taken(name));
    return name;
  }

  PlainGraph& graph_;
  Name prefix_;
  int count_ = 0;
  std::vector<PlainNode> nodes_;
};

void PadInput(PlainGraph& graph, const UnrankedInput& input) {
  const Name& name = input.padded.name();
  const std::vector<Port> outputs = graph.outputs;
  Fringe fringe(graph, name);
  const Name padded = fringe.Detach(name);
  graph.outputs = outputs;  // One that is the input itself needs no unpadding.
  const Name shape = fringe.Add("Shape", {name}, {}, input.shape.name());
  const Name longer =
      fringe.Add("Concat", {fringe.Vector(Shape(kMostOpenRank, 1)), shape}, {{"axis", 0}});
  fringe.Reshape(
      name,
      fringe.Add("Slice", {longer, fringe.Vector({-kMostOpenRank}), fringe.Vector({INT32_MAX})}),
      padded);
  std::move(fringe).Prepend();
  std::ranges::find(graph.inputs, name, &Port::name)->has_shape = false;
  std::erase_if(graph.inputs, [&](const Port& port) { return port.name == input.shape.name(); });
}

// `rank` adds the nodes for the true rank.
void UnpadOutput(PlainGraph& graph, size_t position, const std::function<Name(Fringe&)>& rank) {
  const Port port = graph.outputs[position];
  Fringe fringe(graph, port.name);
  const Name padded = fringe.Detach(port.name);
  const Name end = fringe.Vector({port.type.rank()});
  const Name start = fringe.Add("Sub", {end, rank(fringe)});
  fringe.Reshape(padded, fringe.Add("Slice", {fringe.Add("Shape", {padded}), start, end}),
                 port.name);
  std::move(fringe).Append();
  // ONNX asks for the rank of every output, and exporters give one of those that it may have. The
  // writer leaves the size of a value symbol open.
  graph.outputs[position] = {port.name,
                             {port.type.dtype, Dims(port.type.rank(), Dim::Symbol("$"))}};
}

}  // namespace

PlainGraph ExportWithTrueRanks(const Ir& ir, const std::vector<ValueId>& outputs,
                               bool keep_inputs) {
  const std::vector<UnrankedInput> unranked = UnrankedInputs(ir);
  std::vector<ValueId> with_ranks = outputs;
  for (const SDVariable& y : ir.Handles(outputs)) {
    if (const std::optional<SDVariable> rank = MarkedRank(y)) with_ranks.push_back(rank->id());
  }
  if (unranked.empty() && with_ranks == outputs) return Export(ir, outputs, keep_inputs);

  PlainGraph graph = Export(ir, with_ranks, /*keep_inputs=*/true);
  std::erase_if(graph.outputs, [&](const Port& port) {
    return std::ranges::count(outputs, ir.Find(port.name)) == 0;
  });
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const SDVariable y = ir.Handle(ir.Find(graph.outputs[i].name));
    const UnrankedInput* input = InputShapedLike(unranked, y);
    if (const std::optional<SDVariable> rank = MarkedRank(y)) {
      UnpadOutput(graph, i, [&](Fringe&) { return rank->name(); });
    } else if (!input) {
      continue;
    } else if (!y.Is(input->padded)) {
      UnpadOutput(graph, i, [&](Fringe& out) { return out.Add("Shape", {input->shape.name()}); });
    }
    // A model with an unranked input is past ONNX's rule anyway.
    graph.outputs[i].has_shape = unranked.empty();
  }
  for (const UnrankedInput& input : unranked) PadInput(graph, input);
  Prune(graph, keep_inputs);
  return graph;
}

}  // namespace cotangent::onnx
