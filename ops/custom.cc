#include "cotangent/ops/custom.h"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>

#include "cotangent/core/fork_safety.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/control/region_rules.h"
#include "cotangent/ops/rules/custom_registry.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

using Spec = std::shared_ptr<const CustomOpSpec>;

struct Registry {
  ForkSafeMutex mutex;
  std::map<std::string, Spec, std::less<>> specs;
};

Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

void CheckSpec(const CustomOpSpec& spec) {
  const auto require = [&](bool holds, std::string_view need) {
    if (!holds)
      Fail(ErrorCode::kInvalidArgument, "the custom op ", Quoted(spec.name), " needs ", need, ".");
  };
  require(!spec.name.empty(), "a name");
  require(spec.inputs >= 1, "at least one input");
  require(!spec.kernel != !spec.decompose, "either a kernel or a decomposition");
  require(spec.differentiable || (!spec.gradient && !spec.tangent),
          "to be differentiable to have a gradient");
  require(!spec.kernel_types.empty() && std::ranges::all_of(spec.kernel_types, IsFloat),
          "floats as its kernel_types");
}

// So that 6 will do for 6.0.
Attributes WithIntegersConverted(const OpDescriptor& op, Attributes attributes) {
  for (const AttributeSpec& spec : op.attributes) {
    const auto given = attributes.find(spec.name);
    if (given == attributes.end() || TypeOf(given->second) != AttributeType::kInt) continue;
    const int64_t integer = std::get<int64_t>(given->second);
    if (spec.type == AttributeType::kFloat) given->second = static_cast<double>(integer);
    if (spec.type == AttributeType::kDim) given->second = Dim(integer);
  }
  return attributes;
}

OpNode NodeOf(const NodeView& op) { return {op.inputs(), op.outputs(), op.attributes()}; }

Types TypesOf(const CustomOpSpec& spec, const NodeView& op) {
  if (spec.types) {
    Types types = spec.types({op.inputs(), {}, op.attributes()});
    if (types.empty()) Fail(ErrorCode::kInvalidArgument, "its type rule gave no output.");
    return types;
  }
  for (const SDVariable& x : op.inputs()) {
    RequireSameType(op.input(), x);
    RequireShape(x, op.input().shape(), "like the first input, each");
  }
  return {op.input().type()};
}

std::vector<NDArray> RunKernel(const CustomOpSpec& spec, const NodeView& op,
                               std::span<const NDArray> inputs) {
  const auto in_kernel = [&](DataType dtype) {
    const bool taken = !IsFloat(dtype) || std::ranges::count(spec.kernel_types, dtype) > 0;
    return taken ? dtype : spec.kernel_types.back();
  };
  KernelCall call{.attributes = op.attributes()};
  for (const NDArray& x : inputs) call.inputs.push_back(x.Cast(in_kernel(x.dtype())).Contiguous());
  for (const SDVariable& y : op.outputs()) {
    call.outputs.push_back(NDArray::Zeros(ToShape(y.shape()), in_kernel(y.dtype())));
  }
  spec.kernel(call);
  for (int i = 0; i < op.output_count(); ++i)
    call.outputs[i] = call.outputs[i].Cast(op.output(i).dtype());
  return std::move(call.outputs);
}

// Runs a user's rule, which is handed real zeros, and checks what it gives against `like`.
Variables RunRule(const NodeView& op, const decltype(CustomOpSpec::gradient)& rule, Variables given,
                  const Variables& given_for, const Variables& like) {
  for (size_t i = 0; i < given.size(); ++i) {
    if (IsFloat(given_for[i].dtype())) given[i] = OrZeros(given[i], given_for[i]);
  }
  try {
    Variables results = rule(NodeOf(op), given);
    Variables filled = results;
    for (size_t i = 0; i < std::min(results.size(), like.size()); ++i) {
      if (!filled[i].valid()) filled[i] = like[i];
      op.ir().IdOf(filled[i]);
    }
    RequireLike(filled, cotangent::TypesOf(like), "the derivatives that its rule gives",
                "the values that they are for");
    return results;
  } catch (const Error& error) {
    throw error.In(op.ir().Label(op.node()));
  }
}

OpDescriptor DescriptorOf(const Spec& spec) {
  OpDescriptor op = {.name = spec->name,
                     .summary = spec->summary,
                     .operands = {spec->inputs},
                     .differentiable = spec->differentiable};
  for (const auto& [name, value] : spec->attributes)
    op.attributes.push_back({name, TypeOf(value), value});
  if (spec->types || spec->kernel)
    op.infer = [spec](const NodeView& node) { return TypesOf(*spec, node); };
  if (spec->kernel) {
    op.kernel = [spec](const NodeView& node, std::span<const NDArray> in) {
      return RunKernel(*spec, node, in);
    };
  } else {
    op.decompose = [spec](const NodeView& node, const Variables& in) {
      Variables outputs = spec->decompose({in, {}, node.attributes()});
      if (outputs.empty()) Fail(ErrorCode::kInvalidArgument, "its decomposition gave no output.");
      for (const SDVariable& y : outputs) node.ir().IdOf(y);
      if (spec->types)
        RequireLike(outputs, TypesOf(*spec, node), "the decomposition's results",
                    "the type rule's");
      return outputs;
    };
  }
  if (spec->gradient) {
    op.gradient = [spec](const Backward& node) {
      return RunRule(node, spec->gradient, node.cotangents(), node.outputs(), node.inputs());
    };
  }
  if (spec->tangent) {
    op.tangent = [spec](const ForwardNode& node) {
      return RunRule(node, spec->tangent, node.tangents(), node.inputs(), node.outputs());
    };
  }
  if (spec->takes_batches) op.batch = BatchOverLeadingAxes;
  return op;
}

}  // namespace

Variables ApplyOp(Graph& graph, std::string_view op, const Variables& inputs, Attributes attributes,
                  std::source_location location) {
  const OpDescriptor& descriptor = FindOp(op);
  Node node{
      &descriptor, {}, WithIntegersConverted(descriptor, std::move(attributes)), {}, location};
  BeforeNode(*node.op, location, [&] {
    for (const SDVariable& x : inputs) node.inputs.push_back(graph.ir().IdOf(x));
  });
  return graph.ir().AddNode(std::move(node));
}

CustomOp::CustomOp(CustomOpSpec spec) : name_(spec.name) {
  CheckSpec(spec);
  const auto shared = std::make_shared<const CustomOpSpec>(std::move(spec));
  RegisterOp(DescriptorOf(shared));
  const std::scoped_lock lock(TheRegistry().mutex);
  TheRegistry().specs.emplace(name_, shared);
}

Variables CustomOp::Apply(const Variables& inputs, Attributes attributes,
                          std::source_location location) const {
  const OpDescriptor& op = FindOp(name_);
  return ApplyAll(op, AsInputs(inputs, location), WithIntegersConverted(op, std::move(attributes)));
}

const CustomOpSpec* FindCustomOp(std::string_view name) {
  const std::scoped_lock lock(TheRegistry().mutex);
  const auto entry = TheRegistry().specs.find(name);
  return entry == TheRegistry().specs.end() ? nullptr : entry->second.get();
}

}  // namespace cotangent
