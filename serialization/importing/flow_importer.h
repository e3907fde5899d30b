// Builds the graph of a file whose control flow is switches and merges, and turns those into the
// regions of `Cond` and `While`. The importer of each such format derives from this. Internal.

#ifndef COTANGENT_SERIALIZATION_IMPORTING_FLOW_IMPORTER_H_
#define COTANGENT_SERIALIZATION_IMPORTING_FLOW_IMPORTER_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "cotangent/graph/graph.h"
#include "cotangent/serialization/importing/file_names.h"
#include "cotangent/serialization/importing/flow.h"

namespace cotangent::importing {

class FlowImporter {
 public:
  FlowImporter(const FlowImporter&) = delete;
  FlowImporter& operator=(const FlowImporter&) = delete;
  virtual ~FlowImporter() = default;

 protected:
  explicit FlowImporter(FlowGraph file);

  Graph& graph() { return graph_; }
  Ir& ir() const { return graph_.ir(); }

  // Builds every variable that lies outside all branches and loops, and returns those that nodes
  // compute. Sources that have not been declared by the end are declared then.
  std::vector<int> BuildAll();

  // Frees the name that is reserved for a variable, and returns it.
  const std::string& TakeName(int variable);
  // Whether it is a source that has not taken its name yet.
  bool IsUndeclared(int variable) const;
  void SetSource(int variable, const SDVariable& value) { values_[variable] = value; }
  // Not `valid()` if the variable has no value in the current region so far.
  const SDVariable& Peek(int variable) const { return values_[variable]; }
  // The same, but it declares a source, and throws if there is no value.
  SDVariable ValueOf(int variable);
  // Gives a variable its value for the rest of the current region. The first value to be bound
  // takes the variable's name, unless it is older than `first_new` or has one already.
  void Bind(int variable, SDVariable value, ValueId first_new);

 private:
  // Builds a node that does not steer values, and binds its outputs.
  virtual void Convert(int node) = 0;
  // Adds a source whose declaration has been put off.
  virtual void Declare(int variable) = 0;
  // A tensor array that has not been written has no type of element yet. These tell such a type,
  // and give such a value the type that it will have.
  virtual bool IsUnwritten(const TensorType& type) const = 0;
  virtual SDVariable WrittenLike(const SDVariable& value, const TensorType& written) const = 0;

  bool IsAvailable(int variable) const;
  bool IsPending(int id) const;
  // The nodes behind `variables` that have not been built, in order.
  std::vector<int> Missing(std::vector<int> variables) const;
  // Builds what `variables` need. Nodes under further guards are left to their branch or loop.
  Variables Compute(const std::vector<int>& variables);
  void Alias(int variable, const SDVariable& value);
  void PassOn(int id);
  // Calls `build` under further guards, and then forgets the values that it has bound.
  Variables Within(const std::vector<Guard>& guards, const std::function<Variables()>& build);
  // The types that `build` gives, from a region that is then abandoned. This is how a tensor array
  // that is first written inside a branch or a loop gets its type beforehand.
  std::vector<TensorType> Rehearse(const Variables& parameters, const Ir::RegionBody& build);
  // Builds the first of `ids`, a merge, together with the merges right after it that have the same
  // predicate and do not depend on it.
  void AddConditional(std::span<const int> ids);
  void AddLoop(int number);

  const FlowGraph file_;
  const Flow flow_;
  Graph graph_;
  FileNames names_;

  // By the file's variable: its value in the current region, and whether its name has been taken.
  Variables values_;
  std::vector<bool> named_;
  std::vector<int> bound_;      // The variables that have values, in the order of getting them.
  std::vector<Guard> assumed_;  // What holds in the current region.
  int rehearsals_ = 0;
  int64_t builds_left_;
};

}  // namespace cotangent::importing

#endif  // COTANGENT_SERIALIZATION_IMPORTING_FLOW_IMPORTER_H_
