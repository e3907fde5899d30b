// A group of elementwise nodes becomes one kernel. Each node rounds to its own type, as on the CPU.

#include <algorithm>
#include <unordered_map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cotangent/compiler/movement.h"
#include "cotangent/executors/cuda/lowering.h"

namespace cotangent::cuda {
namespace {

// "floor_div" is `FloorDiv` in device/scalar.cuh.
std::string DeviceName(const std::string& op) {
  std::string name;
  for (const std::string_view word : absl::StrSplit(op, '_')) {
    name += Text(absl::ascii_toupper(word[0]), word.substr(1));
  }
  return name;
}

std::string Expression(const NodeView& op, std::vector<std::string> in) {
  const std::string& name = op.descriptor().name;
  if (name == "select") return Text(in[0], " ? ", in[1], " : ", in[2]);
  if (name != "bit_count") {
    for (std::string& element : in) element = Text("Widen(", element, ')');
  }
  const std::string wide =
      name == "cast" ? in[0] : Text(DeviceName(name), '(', absl::StrJoin(in, ", "), ')');
  return Text("Narrow<", DeviceType(op.output().dtype()), ">(", wide, ')');
}

}  // namespace

std::optional<DataType> FusesAs(const NodeView& op) {
  const bool fuses = op.descriptor().elementwise && !op.descriptor().kernel;
  return fuses ? std::optional(DataType::kFloat32) : std::nullopt;
}

void LowerFused(Builder& plan, const Function& function, const Group& group) {
  const Ir& ir = *function.ir;
  const Shape shape = ToShape(ir.value(group.outputs.front()).type.shape);
  MapStep step(shape);
  Tensors reads;
  std::unordered_map<ValueId, std::string> names;
  // In the order of use, which unlike that of the ids is the same wherever the group recurs.
  for (const NodeId id : group.nodes) {
    const NodeView op(ir, ir.node(id));
    std::vector<std::string> elements;
    for (const SDVariable& input : op.inputs()) {
      if (!names.contains(input.id())) {
        const Tensor& x = plan.Of(input);
        names.emplace(input.id(),
                      step.Read(reads.emplace_back(x.View(x.layout.BroadcastTo(shape)))));
      }
      elements.push_back(names.at(input.id()));
    }
    names.emplace(op.output().id(),
                  step.program().Let(op.output().dtype(), Expression(op, elements)));
  }
  const bool gives_result =
      std::ranges::any_of(group.outputs, [&](ValueId id) { return plan.IsResult(id); });
  const AxisOrder order = gives_result ? AxesInOrder(std::ssize(shape)) : InheritedOrder(reads);
  for (const SDVariable& output : ir.Handles(group.outputs)) {
    step.Write(plan.Define(output, order), names.at(output.id()));
  }
  plan.AddMap(std::move(step));
}

}  // namespace cotangent::cuda
