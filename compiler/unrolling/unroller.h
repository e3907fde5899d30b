// Writes the nodes of a graph as scalar code, with their regions and their decompositions.
// Internal.

#ifndef COTANGENT_COMPILER_UNROLLING_UNROLLER_H_
#define COTANGENT_COMPILER_UNROLLING_UNROLLER_H_

#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cotangent/compiler/unrolling/array_code.h"
#include "cotangent/compiler/unrolling/needed_nodes.h"

namespace cotangent {

class Unroller {
 public:
  // Errors are labelled by `name` if there is one, and otherwise by the name of their own node.
  Unroller(ArrayCode& code, const Ir& ir, const std::string* name = nullptr)
      : code_(code), ir_(ir), name_(name) {}

  void Bind(ValueId id, ScalarArray array) { arrays_.insert_or_assign(id, std::move(array)); }
  const ScalarArray& Of(ValueId id);

  // Binds the wanted outputs. `SurveyNode` has accepted the node, and its inputs are bound.
  void Add(const NeededNode& node);

  // The steps of a loop from row `first` up to `end`, or until a while's condition fails, which
  // write their rows of the wanted `stacks`. Gives the elements of the last state, and then the
  // next row. `end` may be `kNone` for a while.
  Scalars AddSteps(const NodeView& op, const std::vector<bool>& wanted, Scalar first, Scalar end,
                   const ScalarArrays& stacks);

 private:
  // The wanted outputs of a node, in order.
  ScalarArrays AddComposite(const NodeView& op, const std::vector<bool>& wanted);
  ScalarArrays AddCall(const NodeView& op, const std::vector<bool>& wanted);
  ScalarArrays AddCond(const NodeView& op, const std::vector<bool>& wanted);
  ScalarArrays AddWhile(const NodeView& op, const std::vector<bool>& wanted);
  ScalarArrays AddScan(const NodeView& op, const std::vector<bool>& wanted);

  ScalarArrays AddNodes(std::span<const NodeId> nodes, std::span<const ValueId> results);
  // The needed results of one region, whose parameters are bound.
  ScalarArrays AddRegion(const NodeView& op, int index, const std::vector<bool>& wanted);

  // These two turn arrays into one list of their elements, and back.
  Scalars Flattened(std::span<const ScalarArray> arrays);
  ScalarArrays Unflattened(std::span<const ValueId> like, const Scalars& elements) const;
  ScalarArrays AllOf(std::span<const ValueId> ids);
  void BindAll(std::span<const ValueId> ids, ScalarArrays arrays);
  const std::string& NameFor(const NodeView& op) const;

  ArrayCode& code_;
  const Ir& ir_;
  const std::string* name_;
  absl::flat_hash_map<ValueId, ScalarArray> arrays_;
};

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_UNROLLING_UNROLLER_H_
