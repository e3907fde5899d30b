#ifndef COTANGENT_GRAPH_GRAPH_H_
#define COTANGENT_GRAPH_GRAPH_H_

#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/graph/variable.h"

namespace cotangent {

struct VariableOptions {
  // False for state that gradients must not change, such as running statistics.
  bool trainable = true;
};

// A computation, built first and run later. Each op is checked when it is added, and a refused one
// leaves the graph as it was.
//
// Build a graph from one thread, while nothing runs it. Any number of threads may then run it.
class Graph {
 public:
  Graph();
  Graph(Graph&&) noexcept = default;
  Graph& operator=(Graph&&) noexcept = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() = default;

  // An independent copy, with the same names and its own weights.
  Graph Clone() const;

  // A copy in which every float, stored or computed, has that type. Throws if a value would
  // overflow. Narrow a graph before differentiating it: long sums in the derivatives of a 16-bit
  // graph are taken in float32, but those of a converted one are not.
  Graph WithFloatType(DataType dtype) const;

  // A copy in which the named placeholders, variables and constants are fed or stored in other
  // types. Each is cast back where it is used, so the computation keeps its types.
  Graph WithTypes(const std::map<std::string, DataType, std::less<>>& types) const;

  // An input that is fed on each run. A size is a number, a name such as "batch", or -1 for a size
  // that is tied to no other.
  SDVariable Placeholder(std::string_view name, DataType dtype, Dims shape);
  // Weights and other state. The graph keeps its own copy of `value`.
  SDVariable Variable(std::string_view name, NDArray value, VariableOptions options = {});
  // An array that never changes, and that plans may fold. Without a name, it is given one.
  SDVariable Constant(std::string_view name, NDArray value);
  SDVariable Constant(NDArray value);

  // Whether a variable has that name. Wherever a name goes, the path that PyTorch gave an imported
  // weight or value will do too, and the path of a module stands for its output.
  bool Has(std::string_view name) const;
  // Throws if there is no such name.
  SDVariable Get(std::string_view name) const;

  // All that can be asked of a `Session`, in the order of creation; and those of one kind.
  std::vector<SDVariable> Variables() const;
  std::vector<SDVariable> Variables(VariableKind kind) const;
  // Those that a `Trainer` updates.
  std::vector<SDVariable> TrainableVariables() const;
  // Those whose names start with "scope/", or whose paths start with "scope.".
  std::vector<SDVariable> VariablesInScope(std::string_view scope) const;
  // The variable of that name or, failing that, those whose names fit a pattern in which '*' stands
  // for any text. A pattern also finds weights by their paths and, if it fits no weight, computed
  // values. Throws if there are none.
  std::vector<SDVariable> Match(std::string_view pattern) const;

  // The results of the ops that take `variable` as an input.
  std::vector<SDVariable> Consumers(const SDVariable& variable) const;

  // Freezes the trainable variables of a name scope or a module, by default all, and returns them.
  // A batch norm there then normalises by its running statistics, and leaves them as they are.
  std::vector<SDVariable> Freeze(std::string_view scope = "");

  // What the graph is for. Unless they are set, the results that no op uses.
  std::vector<SDVariable> Outputs() const;
  void SetOutputs(const std::vector<SDVariable>& outputs);
  // What training minimises: the sum of all their elements. A `Trainer` sets it too.
  std::vector<SDVariable> Losses() const;
  void SetLosses(const std::vector<SDVariable>& losses);
  void AddLoss(const SDVariable& loss);

  // Has each training step end by giving a variable that is not trainable a new value, computed
  // from the state before the step. This is how running statistics move. It may be called inside
  // `Recompute`, and inside a branch, where it counts only if that is taken; but not inside a loop.
  void UpdateOnStep(const SDVariable& variable, const SDVariable& value);

  // While it lives, new names start with "name/". Scopes nest.
  class [[nodiscard]] NameScope {
   public:
    NameScope(Graph& graph, std::string_view name);
    NameScope(const NameScope&) = delete;
    NameScope& operator=(const NameScope&) = delete;
    ~NameScope();

   private:
    std::shared_ptr<Ir> ir_;
    std::string outer_;
  };

  // Text about the model, such as its licence or its class names. It is saved with the graph, and
  // is read from and written to the metadata of an ONNX model.
  std::map<std::string, std::string, std::less<>>& metadata();
  const std::map<std::string, std::string, std::less<>>& metadata() const;

  // Counts, then a table of the variables and the ops that compute them.
  std::string Summary() const;

  // For the library's own use.
  explicit Graph(std::shared_ptr<Ir> ir) : ir_(std::move(ir)) {}
  Ir& ir() const;

 private:
  std::shared_ptr<Ir> ir_;
};

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_GRAPH_H_
