#include "cotangent/compiler/unrolling/open_loop.h"

#include <memory>
#include <utility>

#include "cotangent/compiler/unrolling/survey.h"
#include "cotangent/compiler/unrolling/unroller.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/control/loops.h"

namespace cotangent {
namespace {

// The length that sequences and stacks have in the types. Only their strides matter.
constexpr int64_t kNominalRows = 2;

// Copies the loop into `ir`, at its sizes, and appends its inputs to `function`.
NodeView CopyLoop(const OpenLoop& loop, Ir& ir, Function& function) {
  const NodeView& op = loop.op;
  Cloner cloner(op.ir(), ir, loop.binding);
  for (const SDVariable& x : Part(op.inputs(), op.node().operand_count)) {
    if (x.kind() != VariableKind::kConstant && x.op() != ops::kLiteral) continue;
    const NDArray& array = x.op() == ops::kLiteral ? ProducerOf(x)->Get<NDArray>("value")
                                                   : *op.ir().value(x.id()).array;
    cloner.Map(x.id(), ir.AddSource({x.name(), x.type(), VariableKind::kConstant, array}).id());
  }
  for (int i = 0; i < std::ssize(loop.inputs); ++i) {
    const Value& input = op.ir().value(loop.inputs[i]);
    TensorType type = input.type;
    if (i >= CarriedCount(op) && i < op.node().operand_count) type.shape[0] = kNominalRows;
    // The plan has to know a weight that it reads, to hold it in place.
    const bool is_weight = i >= op.node().operand_count && input.kind == VariableKind::kVariable;
    function.inputs.push_back(ir.AddSource({input.name, cloner.Translate(type),
                                            is_weight ? input.kind : VariableKind::kPlaceholder,
                                            is_weight ? input.array : std::nullopt})
                                  .id());
    if (i >= op.node().operand_count) cloner.Map(loop.inputs[i], function.inputs.back());
  }
  Node node = op.node();
  node.operand_count = 0;
  if (op.Is(ops::kScan)) node.attributes["length"] = Dim(kNominalRows);
  node = cloner.Translate(node);
  node.inputs = Part(function.inputs, 0, op.node().operand_count);
  return *ProducerOf(ir.AddNode(std::move(node), {&op.output().name(), 1}).front());
}

}  // namespace

std::optional<Plan> CompileOpenLoop(const OpenLoop& loop, const Target& target) {
  if (target.scalar_code.instruction_ns == 0) return std::nullopt;
  const std::shared_ptr<Ir> ir = Ir::Create(Ir::Purpose::kCompiled);
  Function function{ir};
  const NodeView op = CopyLoop(loop, *ir, function);
  const std::optional<UnrollingCost> cost = SurveyRegions(op, loop.wanted, target);
  if (!cost || cost->ScalarNs(target.scalar_code) > cost->KernelNs()) return std::nullopt;

  const auto add_input = [&](TensorType type) {
    return function.inputs.emplace_back(
        ir->AddSource({op.output().name(), std::move(type), VariableKind::kPlaceholder}).id());
  };
  const ValueId range = add_input({DataType::kInt64, {2}});
  for (int i = 0; i < std::ssize(BodyOf(op).results); ++i) {
    TensorType type = op.output(i).type();
    if (i >= CarriedCount(op)) type.shape[0] = kNominalRows;
    if (i < CarriedCount(op) || loop.wanted[i]) add_input(std::move(type));
  }
  add_input({DataType::kInt64, {}});

  const std::unique_ptr<PlanBuilder> plan = target.new_builder(function);
  ArrayCode code(*plan);
  Unroller unroller(code, *ir);
  for (const SDVariable& x : ir->Handles(Part(function.inputs, 0, loop.inputs.size() + 1)))
    unroller.Bind(x.id(), code.Input(plan->Of(x)));
  ScalarArrays written;
  for (const SDVariable& x : ir->Handles(Part(function.inputs, loop.inputs.size() + 1)))
    written.push_back(code.Output(plan->Of(x)));
  const Scalars rows = code.ReadAll(unroller.Of(range));
  const size_t states = CarriedCount(op);
  const Scalars last = unroller.AddSteps(op, loop.wanted, rows[0], rows[1],
                                         Part(written, states, written.size() - states - 1));
  size_t next = 0;
  for (const ScalarArray& array : Joined(Part(written, 0, states), {written.back()})) {
    code.WriteAll(array, Part(last, next, array.layout.size()));
    next += array.layout.size();
  }
  plan->BeginSteps({ir->value(op.output().id()).producer}, "scalar_code");
  target.lower_scalar_code(*plan, std::move(code).FinishStep(1));
  return std::move(*plan).Finish();
}

}  // namespace cotangent
