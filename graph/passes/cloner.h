// Copies nodes into another graph, or elsewhere in the same one, putting new values and symbols in
// place of old ones. Every copy is checked and inferred afresh. Internal.
//
// This one mechanism copies graphs, inlines regions for their gradients, and specialises a graph
// to the sizes of a run.

#ifndef COTANGENT_GRAPH_PASSES_CLONER_H_
#define COTANGENT_GRAPH_PASSES_CLONER_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "cotangent/core/error.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/ir.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

struct CloneOptions {
  // The type that all floats take in the copy.
  std::optional<DataType> float_type;
  // Whether the copy's variables are the original's arrays, and not copies of them.
  bool share_variables = false;

  // Sources that the copy holds in other types, and casts back for their uses.
  std::map<ValueId, DataType> source_types;

  // Whether copies are named as new nodes are. They always are within one graph.
  bool fresh_names = false;

  // Whether a region that is wrong at the new sizes becomes one that throws the error if it runs.
  bool defer_errors = false;

  // Is shown each node and the outputs of its copy, and returns what is to stand for those.
  std::function<Variables(const Node& original, Variables copies)> after_node;
};

class Cloner {
 public:
  // Copies keep their names if the graphs differ.
  Cloner(const Ir& from, Ir& to, Binding binding = {}, CloneOptions options = {});

  // The own sizes of `from` become the sizes of `to`.
  void Map(ValueId from, ValueId to);
  void Map(std::span<const ValueId> from, const Variables& to);
  // From here on, the symbol of `from` stands for that size of `to`.
  void Bind(std::string symbol, Dim size) { binding_[std::move(symbol)] = std::move(size); }
  // What stands for a value. Within one graph, that is the value itself unless it was mapped.
  ValueId Lookup(ValueId from) const;
  Variables Lookup(std::span<const ValueId> from) const;
  // `kNoValue` if it has not been mapped.
  ValueId Find(ValueId from) const;

  // Copies a variable, constant or placeholder, and maps it.
  SDVariable CloneSource(ValueId id);
  // A value of the target, in that type.
  SDVariable Converted(const SDVariable& x, DataType dtype);

  // The node with its inputs, attributes and regions carried over, ready for `Ir::AddNode`.
  Node Translate(const Node& node);
  // Copies the nodes of a region into the current region of the target, and maps their outputs.
  void CloneNodes(const Region& region) { CloneNodes(region.nodes); }
  void CloneNodes(std::span<const NodeId> nodes);

  TensorType Translate(const TensorType& type) const;
  // The names that the copies of these values take; none if they get fresh ones.
  std::vector<std::string> NamesOf(std::span<const ValueId> values) const;

 private:
  DataType Translate(DataType dtype) const;
  NDArray CopyOfState(const NDArray& array) const;
  RegionId CloneRegion(RegionId id);
  Variables FailingResults(RegionId id, const Error& error);

  const Ir& from_;
  Ir& to_;
  Binding binding_;
  CloneOptions options_;
  std::unordered_map<ValueId, ValueId> values_;
};

// A copy of a whole graph, with its names, losses, outputs, updates, functions and training state.
std::shared_ptr<Ir> CloneGraph(const Ir& ir, const CloneOptions& options = {});

// Gives `to` what `from` keeps of its file: the metadata, and the paths and imported ops of those
// values for which `copy_of` does not give `kNoValue`.
void CloneImportRecord(const Ir& from, Ir& to, const std::function<ValueId(ValueId)>& copy_of);

// Repeats region `index` of a node in the current region, and returns its results. `arguments`
// stand in for the region's parameters, and `captures` for the node's captures.
Variables InlineRegion(const NodeView& op, int index, const Variables& arguments,
                       const Variables& captures);

// Repeats a node in the current region, on other inputs, with `changes` to its attributes.
Variables Reapply(const NodeView& op, const Variables& inputs, Attributes changes = {});

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_PASSES_CLONER_H_
