#include "cotangent/graph/passes/verifier.h"

#include <algorithm>

#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {
namespace {

class Verifier {
 public:
  explicit Verifier(const Ir& ir) : ir_(ir), defined_(ir.value_count()) {}

  void Run() {
    for (const ValueId id : ir_.sources()) {
      const Value& source = ir_.value(id);
      const bool sound = source.kind == VariableKind::kPlaceholder
                             ? !source.array
                             : source.array && source.array->IsContiguous() &&
                                   TypeOf(*source.array) == source.type;
      Require(sound, id, "does not hold what its kind and type say");
      Define(id);
    }
    for (const NodeId id : ir_.region(kRootRegion).nodes) CheckNode(id);
    CheckUses(ir_.record().losses);
    CheckUses(ir_.record().outputs);
    for (const auto [variable, value] : ir_.record().state_updates)
      CheckUses(std::array{variable, value});
  }

 private:
  void Require(bool condition, ValueId id, std::string_view fault) const {
    if (!condition) {
      Fail(ErrorCode::kInternal, "malformed graph: ", Quoted(ir_.value(id).name), " ", fault, ".");
    }
  }

  void Define(ValueId id) {
    Require(!defined_[id], id, "is defined twice");
    defined_[id] = true;
  }

  void CheckUses(std::span<const ValueId> ids) const {
    for (const ValueId id : ids) Require(defined_[id], id, "is used where it is not defined");
  }

  void CheckNode(NodeId id) {
    const Node& node = ir_.node(id);
    CheckSignature(node);
    CheckUses(node.inputs);
    for (const RegionId inner : node.regions) CheckRegion(ir_.region(inner), node);
    const std::vector<TensorType> types = InferTypes({ir_, node});
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueId output = node.outputs[i];
      Require(i < types.size() && ir_.OpenType(output) == types[i], output,
              "has another type than its op infers");
      Require(ir_.value(output).producer == id, output, "names another node as its producer");
      Define(output);
    }
  }

  void CheckRegion(const Region& region, const Node& owner) {
    for (const ValueId id : region.captures) {
      Require(std::ranges::find(owner.inputs, id) != owner.inputs.end(), id,
              "is captured, but is no input of the capturing node");
    }
    for (const ValueId id : region.parameters) Define(id);
    for (const NodeId id : region.nodes) CheckNode(id);
    CheckUses(region.results);
    for (const ValueId id : region.parameters) defined_[id] = false;
    for (const NodeId id : region.nodes) {
      for (const ValueId output : ir_.node(id).outputs) defined_[output] = false;
    }
  }

  const Ir& ir_;
  std::vector<bool> defined_;
};

}  // namespace

void Verify(const Ir& ir) { Verifier(ir).Run(); }

}  // namespace cotangent
