// Everything that the library knows about an op, in one place. Serialization, autodiff, the
// compiler and `cotangent ops` all read descriptors, and keep no lists of their own. Internal.

#ifndef COTANGENT_GRAPH_OP_DESCRIPTOR_H_
#define COTANGENT_GRAPH_OP_DESCRIPTOR_H_

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/graph/ir.h"

namespace cotangent {

// Stands for an op of the catalogue. graph/op_handles.h has the constants.
class OpHandle {
 public:
  explicit consteval OpHandle(std::string_view name) : name_(name) {}

  std::string_view name() const { return name_; }
  const OpDescriptor& descriptor() const;
  operator const OpDescriptor&() const { return descriptor(); }

  friend bool operator==(const OpHandle&, const OpHandle&) = default;
  friend bool operator==(OpHandle op, std::string_view name) { return op.name_ == name; }

 private:
  std::string_view name_;
};

// Whether the op of that name is among `handles`.
bool IsOneOf(std::string_view op, std::initializer_list<OpHandle> handles);

// A node, as a rule or a kernel sees it. It refers to the graph and the node, and owns neither.
class NodeView {
 public:
  NodeView(const Ir& ir, const Node& node) : ir_(ir), node_(node) {}

  // Rules add nodes to the graph of the node that they are given.
  Ir& ir() const { return const_cast<Ir&>(ir_); }
  const Node& node() const { return node_; }
  const OpDescriptor& descriptor() const { return *node_.op; }
  bool Is(OpHandle op) const;
  bool IsOneOf(std::initializer_list<OpHandle> handles) const;

  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  SDVariable input(int i = 0) const { return ir_.Handle(node_.inputs[i]); }
  Variables inputs() const { return ir_.Handles(node_.inputs); }
  // There are no outputs yet during type inference.
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  SDVariable output(int i = 0) const { return ir_.Handle(node_.outputs[i]); }
  Variables outputs() const { return ir_.Handles(node_.outputs); }
  // The outputs, less those that exist for the sake of the gradient.
  std::span<const ValueId> UnsavedOutputs() const;
  const Region& region(int i) const { return ir_.region(node_.regions[i]); }

  const Attributes& attributes() const { return node_.attributes; }
  // An attribute that the descriptor declares, with that type.
  template <typename T>
  const T& Get(std::string_view name) const {
    return std::get<T>(node_.attributes.find(name)->second);
  }
  // A `Dims` attribute, once its symbols are bound.
  Shape Ints(std::string_view name) const { return ToShape(Get<Dims>(name)); }

 private:
  const Ir& ir_;
  const Node& node_;
};

// The node that computes `x`. Nothing for a source or a parameter of a region.
std::optional<NodeView> ProducerOf(const SDVariable& x);
// The value whose elements `x` has in the same order, before any reshapes.
SDVariable BeforeReshapes(SDVariable x);

// A node during reverse-mode differentiation. A cotangent that is zero stays symbolic: it is an
// `SDVariable` that is not `valid()`.
class Backward : public NodeView {
 public:
  using Function = std::function<Variables(const Variables&)>;

  using NodeView::NodeView;
  Backward(const Backward&) = delete;
  Backward& operator=(const Backward&) = delete;
  virtual ~Backward() = default;

  // One for each output, and at least one is valid.
  virtual const Variables& cotangents() const = 0;
  const SDVariable& cotangent(int i = 0) const { return cotangents()[i]; }
  // Whether the cotangent of that input is wanted.
  virtual bool Needs(int input) const = 0;

  // Builds `function(arguments)`, and pulls `cotangents` of its results back to those arguments
  // that are `wanted`. These are partial derivatives, however the arguments are related.
  virtual Variables Pullback(const Function& function, const Variables& arguments,
                             const std::vector<bool>& wanted,
                             const Variables& cotangents) const = 0;
  // Pulls `cotangents` of some `values` of a region back through the region's own nodes, to `wrt`,
  // which are parameters and captures. The region has to be in an `Ir::ScopedView`. A value of
  // `wrt` that is also among `values` gets its cotangent plus the rest, summed in place where it
  // can be.
  virtual Variables PullbackWithin(const Region& region, const Variables& values,
                                   const Variables& cotangents, const Variables& wrt) const = 0;
  // The cotangent that later nodes have given that input, if a rule may go on adding to it. The
  // rule's result for the input then has to include it. It is invalid otherwise.
  virtual SDVariable TakeSum(int input) const = 0;
  // This node's rule, derived from a function of its inputs that equals it.
  virtual Variables Through(const Function& function) const = 0;
  virtual Variables ThroughDecomposition() const = 0;
};

// A node during forward-mode differentiation. Zero tangents are symbolic here too.
class ForwardNode : public NodeView {
 public:
  struct Duals {
    Variables values;
    Variables tangents;
  };

  using NodeView::NodeView;
  ForwardNode(const ForwardNode&) = delete;
  ForwardNode& operator=(const ForwardNode&) = delete;
  virtual ~ForwardNode() = default;

  // One for each input, and at least one is valid.
  virtual const Variables& tangents() const = 0;
  const SDVariable& tangent(int i = 0) const { return tangents()[i]; }

  // Builds `function(arguments.values)`, and pushes their tangents through it.
  virtual Duals Pushforward(const Backward::Function& function, const Duals& arguments) const = 0;
};

// A node being vectorised: some of its inputs have gained a first axis of examples. What `NodeView`
// offers describes one example.
class BatchedNode : public NodeView {
 public:
  using NodeView::NodeView;
  BatchedNode(const BatchedNode&) = delete;
  BatchedNode& operator=(const BatchedNode&) = delete;
  virtual ~BatchedNode() = default;

  // The number of examples.
  virtual const Dim& size() const = 0;
  virtual bool is_batched(int input) const = 0;

  // An input as it is now, with or without that axis; and with it, broadcast if need be.
  virtual SDVariable Current(int input) const = 0;
  virtual SDVariable Batched(int input) const = 0;

  // Builds `function` for one example, and vectorises it over the arguments that are `batched`.
  // Results that do not depend on those come back without the axis.
  virtual Variables Vectorize(const Backward::Function& function, const Variables& arguments,
                              const std::vector<bool>& batched) const = 0;
};

// Checks the inputs and attributes, and gives the types of the outputs. It runs when a node is
// added, and again once all sizes are known; so it refuses only what is wrong under every binding.
using TypeRule = std::function<std::vector<TensorType>(const NodeView&)>;
// Computes the outputs from `inputs`, which stand in for the node's own, with other ops.
using Decomposition = std::function<Variables(const NodeView&, const Variables& inputs)>;
// The cotangent of each input. A short list leaves the rest zero.
using GradientRule = std::function<Variables(const Backward&)>;

// The tangent of each output. A short list leaves the rest zero.
using TangentRule = std::function<Variables(const ForwardNode&)>;

// Each output, with the axis of examples first unless it is the same for all. An empty list
// declines, and a loop does the work.
using BatchRule = std::function<Variables(const BatchedNode&)>;

// Computes the outputs of a node whose sizes are known, on the host.
using HostKernel = std::function<std::vector<NDArray>(const NodeView&, std::span<const NDArray>)>;

struct AttributeSpec {
  std::string name;
  AttributeType type;
  // For a node that does not give it, as in a file from before the op had the attribute.
  std::optional<Attribute> fallback;
};

struct Arity {
  static constexpr int kAny = std::numeric_limits<int>::max();
  int least;
  int most = least;
};

// A primitive has `infer`, a kernel in every executor and, unless it is not differentiable, a
// `gradient`. A composite has `decompose`, from which the other rules follow unless it gives them.
struct OpDescriptor {
  std::string name;
  std::string summary;
  Arity operands = {1};
  std::vector<AttributeSpec> attributes;
  int regions = 0;

  TypeRule infer;
  // May assume known sizes only if `infer` and `gradient` are both given.
  Decomposition decompose;
  GradientRule gradient;

  // Both are optional. Forward mode falls back on the transpose of `gradient`, and vectorisation on
  // a loop; but a composite without a gradient of its own has both from its decomposition.
  TangentRule tangent;
  BatchRule batch;

  // Of a user's op. The executors hold the kernels of the library's own.
  HostKernel kernel;

  // False for ops that are constant almost everywhere, whose gradient is zero by definition.
  bool differentiable = true;
  // Each output element depends on the broadcast inputs' elements at the same index alone.
  bool elementwise = false;
  // Its work is matrix products, which mixed precision does in 16 bits.
  bool multiplies = false;
  // Its attribute lists value symbols, and they stand for the elements of its input.
  bool defines_symbols = false;
  // How many of the last outputs exist for the sake of the gradient.
  std::function<int(const NodeView&)> saved_outputs;
  // Set on the op that computes another's whole gradient. Its inputs are that op's inputs, then
  // its outputs, then the cotangents of those that are not saved; its outputs are the cotangents
  // of the float inputs. Its decomposition is the derivative of the other's.
  const OpDescriptor* backward_of = nullptr;
  int forward_outputs = 0;

  bool is_composite() const { return decompose || backward_of; }

  // Whether `gradient` adds nothing to the decomposition: it is absent, or is a fused op.
  bool follows_decomposition() const { return is_composite() && (!gradient || saved_outputs); }
};

// Adds an op to the catalogue, for the life of the process. Throws if its name is taken.
const OpDescriptor& RegisterOp(OpDescriptor descriptor);
// Throws, suggesting a near name, if there is no such op.
const OpDescriptor& FindOp(std::string_view name);
// Ordered by name.
std::vector<const OpDescriptor*> AllOps();

// Adds a node to the graph of its inputs, crediting it to the source line of the first.
Variables ApplyAll(const OpDescriptor& op, std::span<const Input> inputs,
                   Attributes attributes = {}, std::vector<RegionId> regions = {});
// The same, returning the first output.
SDVariable Apply(const OpDescriptor& op, std::initializer_list<Input> inputs,
                 Attributes attributes = {});
// `variables` as inputs that are credited to `location`.
std::vector<Input> AsInputs(const Variables& variables, std::source_location location = {});

// Checks the counts of operands and regions, and the attributes' names and types.
void CheckSignature(const Node& node);

// For a node whose op has `backward_of`: the node that it differentiates, without its outputs.
Node ForwardNodeOf(const NodeView& backward);

// Names for the operands of a node whose op has `backward_of`. The inputs and outputs here are
// those of the forward node.
class GradientView {
 public:
  explicit GradientView(const NodeView& backward);

  int input_count() const { return input_count_; }
  SDVariable input(int i = 0) const { return backward_.input(i); }
  SDVariable output(int i = 0) const { return backward_.input(input_count_ + i); }
  // The cotangent of that output.
  SDVariable cotangent(int i = 0) const;
  // What the node computes: the cotangent of that input, which is a float.
  SDVariable gradient(int input = 0) const;

 private:
  NodeView backward_;
  int input_count_;
};

// A composite's decomposition in a graph of its own, from placeholders like the node's inputs.
struct Expansion {
  std::shared_ptr<Ir> ir;
  Variables inputs;
  Variables outputs;
};
Expansion Expand(const NodeView& op, const Decomposition& decompose);

// Runs the op's type rule, or else expands it.
std::vector<TensorType> InferTypes(const NodeView& op);

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_OP_DESCRIPTOR_H_
