// What is known of small values while a model is imported. Internal.
//
// Other formats spell sizes out as ops: Reshape(x, Concat(Gather(Shape(x), 0), [-1])). Those stay
// in the graph, under their names, but their results are also worked out here as `Dim`s. So the
// reshape gets the size `batch`, and not a new symbol that each run would have to compute first.

#ifndef COTANGENT_SERIALIZATION_IMPORTING_VALUE_FOLDER_H_
#define COTANGENT_SERIALIZATION_IMPORTING_VALUE_FOLDER_H_

#include <optional>
#include <unordered_map>

#include "cotangent/graph/ir.h"

namespace cotangent {

class ValueFolder {
 public:
  explicit ValueFolder(const Ir& ir) : ir_(ir) {}

  // The elements, if they follow from constants alone.
  std::optional<NDArray> ArrayOf(const SDVariable& x);
  // Those of integers or bools in C order, if they follow from constants and sizes.
  std::optional<Dims> ElementsOf(const SDVariable& x);
  // The one element of a condition, if it is the same in every run.
  std::optional<bool> VerdictOf(const SDVariable& x);

  // `ElementsOf`, or else the symbols that `cotangent::AsDims` gives. Floats are rounded towards 0.
  Dims AsDims(const SDVariable& x);

 private:
  // If both are absent, nothing is known.
  struct Known {
    std::optional<NDArray> array;
    std::optional<Dims> elements;
  };

  const Known& Find(ValueId id);
  void Fold(NodeId id);
  std::optional<Dims> Computed(const Node& node) const;
  void FoldMovement(NodeId id);
  // The elements of a node's input, broadcast to the shape of its output.
  Dims Broadcast(const Node& node, size_t input) const;
  void Note(ValueId id, const NDArray& array);
  void Note(ValueId id, const Dims& elements);

  const Ir& ir_;
  std::unordered_map<ValueId, Known> known_;
};

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_IMPORTING_VALUE_FOLDER_H_
