// The intermediate representation behind `Graph`: values, nodes and regions in flat, append-only
// tables. Internal.
//
// Nodes are pure, and a node's id is greater than those of the nodes that compute its inputs. A
// region is the body of a control-flow node. Its nodes may use values of the regions around it;
// these captures are also listed as inputs of the control-flow node, so a walk over inputs sees
// every dependency.
//
// An output of a control-flow node, or a parameter of a loop's body, may have an own size: a symbol
// that stands for that axis of that value, and is known once the value has been computed.

#ifndef COTANGENT_GRAPH_IR_H_
#define COTANGENT_GRAPH_IR_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/graph/attributes.h"
#include "cotangent/graph/ids.h"
#include "cotangent/graph/model_record.h"
#include "cotangent/graph/name_table.h"
#include "cotangent/graph/variable.h"

namespace cotangent {

class Graph;
class WeightStore;
struct OpDescriptor;

using Variables = std::vector<SDVariable>;

struct Value {
  std::string name;
  TensorType type;
  VariableKind kind = VariableKind::kComputed;
  // Of variables and constants: dense in C order, and at one address until `SetKind`. The
  // elements of a variable's arrays may be out of date: see `WeightStore::device_copies`.
  std::optional<NDArray> array;
  bool trainable = false;
  // What the updater remembers about this weight, such as Adam's moments. Dense like `array`.
  std::map<std::string, NDArray> updater_state;
  RegionId region = kRootRegion;
  NodeId producer = kNoNode;  // None for sources and for the parameters of regions.
  // Facts about a source that no computation reads, such as the names of an input's columns. They
  // are cloned and saved with it. docs/formats.md lists the keys.
  Attributes annotations;

  // Nothing if the key is absent or, as a file may have it, holds another type.
  template <typename T>
  std::optional<T> Annotation(std::string_view key) const {
    const auto entry = annotations.find(key);
    const T* found = entry == annotations.end() ? nullptr : std::get_if<T>(&entry->second);
    return found ? std::optional(*found) : std::nullopt;
  }
};

struct Node {
  const OpDescriptor* op;
  std::vector<ValueId> inputs;  // The operands, then the captures of the regions.
  Attributes attributes;
  std::vector<RegionId> regions;
  std::source_location location;
  // `Ir::AddNode` fills these in, and appends the captures.
  int operand_count = 0;
  std::vector<ValueId> outputs;
  // The own sizes of its outputs, in order. `Ir::AddNode` makes new symbols unless it is given
  // these.
  Dims own_sizes;

  std::span<const ValueId> operands() const { return std::span(inputs).first(operand_count); }
};

struct Region {
  RegionId parent = kRootRegion;
  std::vector<ValueId> parameters;
  std::vector<NodeId> nodes;
  std::vector<ValueId> results;
  std::vector<ValueId> captures;  // The outer values that it uses, in ascending order.
};

// Stands for an own size that has no symbol yet: in the result of a control-flow op's type rule,
// and in the types that `Ir::AddRegion` is given.
inline constexpr int64_t kOwnSize = -1;

// What a symbol stands for: `index` is an axis of a placeholder or of a value with an own size. For
// a lifted symbol it is a position in an integer value.
struct SymbolSource {
  ValueId value;
  int index;
  RegionId region;  // Where it may be used.
};

// The annotation of an array that its user has frozen, as opposed to one that was never trainable.
inline constexpr const char* kFrozenByUser = "training/frozen";

// `model.cc:42: `, or "" for a node that no source line made.
std::string LocationPrefix(std::source_location location);
// `model.cc:42: matmul "dense/out"`, to put before an error about a node of that name.
std::string LabelOf(const Node& node, std::string_view name);

TensorType TypeOf(const NDArray& array);
std::vector<ValueId> IdsOf(std::span<const SDVariable> variables);
std::vector<std::string> NamesOf(std::span<const SDVariable> variables);
// `Graph::Get` for each.
Variables Lookup(const Graph& graph, const std::vector<std::string>& names);
std::vector<TensorType> TypesOf(std::span<const SDVariable> variables);

class Ir : public std::enable_shared_from_this<Ir> {
 public:
  enum class Purpose : uint8_t {
    kUser,       // Names are unique, and symbols must be declared.
    kCompiled,   // A compiler's copy, in which names only label.
    kExpansion,  // As `kCompiled`, for one composite. Errors are left for its node to label.
  };

  static std::shared_ptr<Ir> Create(Purpose purpose = Purpose::kUser);

  Purpose purpose() const { return purpose_; }
  const Value& value(ValueId id) const { return values_[id]; }
  const Node& node(NodeId id) const { return nodes_[id]; }
  const Region& region(RegionId id) const { return regions_[id]; }
  ValueId value_count() const { return static_cast<ValueId>(values_.size()); }
  NodeId node_count() const { return static_cast<NodeId>(nodes_.size()); }
  // The variables, constants and placeholders, in the order of their creation.
  const std::vector<ValueId>& sources() const { return sources_; }
  const SymbolSource* FindSymbol(std::string_view name) const;
  // Whether that axis of the value is an own size; and whether any is.
  bool OwnsSize(ValueId id, int axis) const;
  bool OwnsSizes(ValueId id) const;
  // The value's type, with `kOwnSize` for each own size.
  TensorType OpenType(ValueId id) const;
  // Whether the size uses a symbol that is defined in that region.
  bool IsSettledIn(RegionId region, const Dim& size) const;

  SDVariable Handle(ValueId id) const;
  Variables Handles(std::span<const ValueId> ids) const;
  // The id of a handle. Throws if it belongs to another graph.
  ValueId IdOf(const SDVariable& variable) const;
  // The same, and throws if the value exists only inside a region.
  ValueId RootIdOf(const SDVariable& variable) const;
  // Throws if the value belongs to a region that is no longer being built.
  void CheckVisible(ValueId id) const;
  // The value of that name or path. Throws, suggesting a near one, if there is none.
  ValueId Find(std::string_view name) const;
  // The value of that name if it lies outside every loop and branch, or else `kNoValue`.
  ValueId FindInRoot(std::string_view name) const;

  // Adds a variable, constant or placeholder, always to the root region. Its name is final: no
  // scope is put before it.
  SDVariable AddSource(Value source);

  // Checks `node`, infers its outputs and appends it to the current region. The outputs are named
  // after the op unless `names` gives their final names. If it throws, the graph is unchanged.
  Variables AddNode(Node node, std::span<const std::string> names = {});

  // `AddNode` without its checks, for a compiler pass that copies a node onto inputs of the same
  // types, and so knows the `types` of its outputs. The node has no regions.
  Variables AddCheckedNode(Node node, std::vector<TensorType> types, const std::string& name);

  // Builds a region of the current one by calling `body` on its parameters.
  using RegionBody = std::function<Variables(const Variables& parameters)>;
  RegionId AddRegion(const std::vector<TensorType>& parameters, const RegionBody& body,
                     std::span<const std::string> names = {});

  // Frees the names and symbols of a region that no node has taken.
  void DropRegion(RegionId id);

  // Gives a control-flow node further outputs, for its gradient to read, and returns them.
  // `results` is called within each of the node's regions, by index, and gives what that is to
  // return as well. It cannot capture anything new. The node's attribute "residuals" counts such
  // outputs.
  Variables AddResiduals(NodeId id, const std::function<Variables(int region)>& results);

  RegionId current_region() const { return current_; }

  // While one lives, new nodes may read the values of a closed region. They belong in a region of
  // their own, which is to be copied with other values in the place of those, and then dropped.
  class ScopedView {
   public:
    ScopedView(Ir& ir, RegionId region) : ir_(ir) { ir.viewed_.push_back(region); }
    ScopedView(const ScopedView&) = delete;
    ScopedView& operator=(const ScopedView&) = delete;
    ~ScopedView() { ir_.viewed_.pop_back(); }

   private:
    Ir& ir_;
  };

  // A value symbol that nothing defines yet.
  Dim NewValueSymbol();

  // Drops the current region's nodes from `first` on, except those that `keep` depends on.
  void DropUnused(NodeId first, std::span<const ValueId> keep);

  // Changes what a variable or a constant is.
  void SetKind(ValueId id, VariableKind kind, bool trainable);

  // Lets packed copies stand in for the arrays that a loader or a converter still shared when it
  // added them. Nothing else may be using the graph.
  void ManageArrays();

  // Grows with each change that makes plans out of date. Adding nodes is not one.
  int64_t revision() const { return revision_; }

  void Rename(ValueId id, std::string_view name);
  NameTable& names() { return names_; }
  const NameTable& names() const { return names_; }

  // `LabelOf` a node of this graph, which goes by the name of its first output.
  std::string Label(const Node& node) const;

  // While one lives, new nodes are credited to its source line and not to the library code that
  // made them. The outermost one wins.
  class ScopedOrigin {
   public:
    ScopedOrigin(Ir& ir, std::source_location location);
    ScopedOrigin(const ScopedOrigin&) = delete;
    ScopedOrigin& operator=(const ScopedOrigin&) = delete;
    ~ScopedOrigin() { ir_.origin_ = previous_; }

   private:
    Ir& ir_;
    std::optional<std::source_location> previous_;
  };

  // Makes an op of several nodes or regions all or nothing: if an exception ends its life, what was
  // computed since it began is taken back, with its names, symbols, updates and marks as a loss or
  // an output. Sources stay.
  class Transaction {
   public:
    explicit Transaction(Ir& ir);
    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;
    ~Transaction();

   private:
    Ir& ir_;
    ValueId first_value_;
    NodeId first_node_;
    size_t updates_;
    size_t extensions_;
    int exceptions_;
  };

  // Whoever reads or writes the elements of the variables' arrays goes through this. Graphs that
  // share those arrays share it too.
  WeightStore& weights() const { return *weights_; }
  void ShareWeightsOf(const Ir& other) { weights_ = other.weights_; }
  std::map<std::string, NDArray>& updater_state(ValueId id) { return values_[id].updater_state; }
  Attributes& annotations(ValueId id) { return values_[id].annotations; }

  ModelRecord& record() { return record_; }
  const ModelRecord& record() const { return record_; }

 private:
  // What `AddResiduals` has to take back if a transaction fails.
  struct Extension {
    NodeId id;
    Node before;
    std::vector<size_t> node_counts;  // By region, as are the next.
    std::vector<size_t> result_counts;
  };

  explicit Ir(Purpose purpose);

  ValueId AddValue(Value value);
  bool IsOpen(RegionId region) const;
  void CheckSymbols(const Dims& dims) const;
  std::vector<TensorType> CheckAndInfer(Node& node) const;
  Variables Append(Node node);
  void DefineValueSymbols(const Node& node);
  ValueId AddOutput(NodeId producer, std::string name, TensorType type);
  // Gives each `kOwnSize` of the value a symbol: the next of `given`, or a new one. Returns them.
  Dims NameOwnSizes(ValueId id, std::span<const Dim>& given);
  void Undo(const Extension& extension);
  // These mark values as dropped, and free their names and symbols.
  void ForgetValue(ValueId id);
  void ForgetNode(NodeId id);
  void CloseRegion(Region& region, const Variables& results);

  Purpose purpose_;
  std::deque<Value> values_;
  std::deque<Node> nodes_;
  std::deque<Region> regions_;
  std::vector<ValueId> sources_;
  std::map<std::string, SymbolSource, std::less<>> symbols_;
  NameTable names_;
  RegionId current_ = kRootRegion;
  std::vector<RegionId> viewed_;
  std::vector<Extension> extensions_;  // Since the outermost transaction began.
  int transactions_ = 0;
  std::optional<std::source_location> origin_;
  int64_t next_symbol_ = 0;
  int64_t revision_ = 0;
  std::shared_ptr<WeightStore> weights_;
  ModelRecord record_;
};

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_IR_H_
