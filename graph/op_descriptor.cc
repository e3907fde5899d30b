#include "cotangent/graph/op_descriptor.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "cotangent/core/fork_safety.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {
namespace {

struct Catalogue {
  ForkSafeMutex mutex;
  std::map<std::string, OpDescriptor, std::less<>> ops;
};

Catalogue& TheCatalogue() {
  static auto* const catalogue = new Catalogue;
  return *catalogue;
}

void CheckAttributes(const Node& node) {
  const std::vector<AttributeSpec>& specs = node.op->attributes;
  for (const auto& [name, attribute] : node.attributes) {
    const auto spec = std::ranges::find(specs, name, &AttributeSpec::name);
    if (spec == specs.end()) {
      Fail(ErrorCode::kInvalidArgument, "the op has no attribute ", Quoted(name), ".");
    }
    if (TypeOf(attribute) != spec->type) {
      Fail(ErrorCode::kInvalidArgument, "the attribute ", Quoted(name), " must have the type ",
           NameOf(spec->type), ", not ", NameOf(TypeOf(attribute)), ".");
    }
  }
  for (const AttributeSpec& spec : specs) {
    if (!node.attributes.contains(spec.name)) {
      Fail(ErrorCode::kInvalidArgument, "the attribute ", Quoted(spec.name), " is missing.");
    }
  }
}

}  // namespace

const OpDescriptor& OpHandle::descriptor() const { return FindOp(name_); }

bool IsOneOf(std::string_view op, std::initializer_list<OpHandle> handles) {
  return std::ranges::any_of(handles, [op](OpHandle handle) { return handle == op; });
}

bool NodeView::Is(OpHandle op) const { return op == descriptor().name; }

bool NodeView::IsOneOf(std::initializer_list<OpHandle> handles) const {
  return cotangent::IsOneOf(descriptor().name, handles);
}

SDVariable BeforeReshapes(SDVariable x) {
  while (IsOneOf(x.op(), {ops::kIdentity, ops::kReshape, ops::kEnsureShape, ops::kExpandDims,
                          ops::kSqueeze, ops::kFlatten})) {
    x = ProducerOf(x)->input();
  }
  return x;
}

std::optional<NodeView> ProducerOf(const SDVariable& x) {
  const NodeId producer = x.ir().value(x.id()).producer;
  if (producer == kNoNode) return std::nullopt;
  return NodeView(x.ir(), x.ir().node(producer));
}

std::span<const ValueId> NodeView::UnsavedOutputs() const {
  const int saved = descriptor().saved_outputs ? descriptor().saved_outputs(*this) : 0;
  return std::span(node_.outputs).first(output_count() - saved);
}

const OpDescriptor& RegisterOp(OpDescriptor descriptor) {
  Catalogue& catalogue = TheCatalogue();
  const std::scoped_lock lock(catalogue.mutex);
  const std::string name = descriptor.name;
  const auto [entry, added] = catalogue.ops.try_emplace(name, std::move(descriptor));
  if (!added) Fail(ErrorCode::kAlreadyExists, "there is already an op named ", Quoted(name), ".");
  return entry->second;
}

const OpDescriptor& FindOp(std::string_view name) {
  Catalogue& catalogue = TheCatalogue();
  const std::scoped_lock lock(catalogue.mutex);
  if (const auto entry = catalogue.ops.find(name); entry != catalogue.ops.end())
    return entry->second;
  std::vector<std::string_view> known;
  known.reserve(catalogue.ops.size());
  for (const auto& [key, op] : catalogue.ops) known.emplace_back(key);
  Fail(ErrorCode::kNotFound, "there is no op named ", Quoted(name), ".", DidYouMean(name, known));
}

std::vector<const OpDescriptor*> AllOps() {
  Catalogue& catalogue = TheCatalogue();
  const std::scoped_lock lock(catalogue.mutex);
  std::vector<const OpDescriptor*> ops;
  ops.reserve(catalogue.ops.size());
  for (const auto& [name, op] : catalogue.ops) ops.push_back(&op);
  return ops;
}

Variables ApplyAll(const OpDescriptor& op, std::span<const Input> inputs, Attributes attributes,
                   std::vector<RegionId> regions) {
  if (inputs.empty()) Fail(ErrorCode::kInvalidArgument, op.name, " needs at least one input.");
  Node node{&op, {}, std::move(attributes), std::move(regions), inputs.front().location()};
  try {
    for (const Input& input : inputs) node.inputs.push_back(inputs.front().ir().IdOf(input));
  } catch (const Error& error) {
    throw error.In(LocationPrefix(node.location) + op.name);
  }
  return inputs.front().ir().AddNode(std::move(node));
}

SDVariable Apply(const OpDescriptor& op, std::initializer_list<Input> inputs,
                 Attributes attributes) {
  return ApplyAll(op, inputs, std::move(attributes)).front();
}

std::vector<Input> AsInputs(const Variables& variables, std::source_location location) {
  std::vector<Input> inputs;
  inputs.reserve(variables.size());
  for (const SDVariable& variable : variables) inputs.emplace_back(variable, location);
  return inputs;
}

void CheckSignature(const Node& node) {
  const auto [least, most] = node.op->operands;
  if (node.operand_count < least || node.operand_count > most) {
    const std::string range = most == least         ? ""
                              : most == Arity::kAny ? " or more"
                                                    : Text(" to ", most);
    Fail(ErrorCode::kInvalidArgument, "the op takes ", least, range, " inputs, not ",
         node.operand_count, ".");
  }
  if (std::ssize(node.regions) != node.op->regions) {
    Fail(ErrorCode::kInvalidArgument, "the op takes ", node.op->regions, " regions, not ",
         node.regions.size(), ".");
  }
  CheckAttributes(node);
}

Node ForwardNodeOf(const NodeView& backward) {
  Node forward = backward.node();
  forward.op = backward.descriptor().backward_of;
  forward.operand_count -=
      2 * backward.descriptor().forward_outputs - forward.op->saved_outputs(backward);
  forward.inputs.resize(forward.operand_count);
  forward.outputs.clear();
  return forward;
}

GradientView::GradientView(const NodeView& backward)
    : backward_(backward), input_count_(ForwardNodeOf(backward).operand_count) {}

SDVariable GradientView::cotangent(int i) const {
  return backward_.input(input_count_ + backward_.descriptor().forward_outputs + i);
}

SDVariable GradientView::gradient(int input) const {
  int floats_before = 0;
  for (int i = 0; i < input; ++i) floats_before += IsFloat(backward_.input(i).dtype()) ? 1 : 0;
  return backward_.output(floats_before);
}

Expansion Expand(const NodeView& op, const Decomposition& decompose) {
  Expansion expansion{Ir::Create(Ir::Purpose::kExpansion)};
  Node stand_in = op.node();
  for (ValueId& input : stand_in.inputs) {
    const Value& value = op.ir().value(input);
    expansion.inputs.push_back(expansion.ir->AddSource(
        {.name = value.name, .type = value.type, .kind = VariableKind::kPlaceholder}));
    input = expansion.inputs.back().id();
  }
  stand_in.outputs.clear();
  const Ir::ScopedOrigin origin(*expansion.ir, stand_in.location);
  const ScopedDefaultFloatType whoever_asks(DataType::kFloat32);
  expansion.outputs = decompose({*expansion.ir, stand_in}, expansion.inputs);
  const Ir& inner = *expansion.ir;
  const auto defines_symbols = [&](NodeId id) {
    return inner.node(id).op->defines_symbols || !inner.node(id).own_sizes.empty();
  };
  if (inner.sources().size() > expansion.inputs.size() ||
      std::ranges::any_of(inner.region(kRootRegion).nodes, defines_symbols)) {
    Fail(ErrorCode::kUnsupported, "a decomposition cannot draw random numbers or take sizes from ",
         "values. Do that outside the op.");
  }
  return expansion;
}

std::vector<TensorType> InferTypes(const NodeView& op) {
  if (op.descriptor().infer) return op.descriptor().infer(op);
  return TypesOf(Expand(op, op.descriptor().decompose).outputs);
}

}  // namespace cotangent
