#include "cotangent/codegen/lowering/lowering.h"

#include <map>
#include <memory>
#include <utility>

#include "cotangent/compiler/compile.h"
#include "cotangent/compiler/passes/rebuild.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/executors/reference/primitives.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent::codegen {
namespace {

const KernelTable& Kernels() {
  static const auto* const kKernels =
      new KernelTable({IndexingRules, LineRules, MatrixRules, ProductRules, RandomRules});
  return *kKernels;
}

// The compiler goes on, so that the other obstacles are found too.
void NoteAsObstacle(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  routine.context().obstacles.Add(op, op.descriptor().kernel
                                          ? "its kernel is C++, and it has no decomposition"
                                          : "there is no C for the op");
  for (int i = 0; i < op.output_count(); ++i) routine.Output(op, i);
  std::move(routine).Finish();
}

Target CTarget(Context& context) {
  return {
      .kernels = &Kernels(),
      .takes_empty_arrays = true,
      .widens_products = true,
      .scalar_code = {.instruction_ns = context.scalar_instruction_ns, .lanes = 8},
      .has_scalar_op = [](ScalarOp, DataType) { return true; },
      .evaluate = EvaluatePrimitive,
      .new_builder =
          [&context](const Function& function) {
            return std::make_unique<CBuilder>(context, function);
          },
      .lower_elementwise = LowerElementwise,
      .lower_scalar_code = LowerScalarCode,
      .lower_control_flow = LowerControlFlow,
      .lower_fallback = NoteAsObstacle,
  };
}

class PlanPrinter {
 public:
  PlanPrinter(Context& context, const Plan& plan, const std::vector<std::string>& inputs,
              const std::vector<std::string>& outputs)
      : context_(context), plan_(plan), inputs_(inputs), outputs_(outputs) {
    const Ir& ir = *plan.function.ir;
    for (const NodeId id : plan.function.Nodes()) {
      const NodeView op(ir, ir.node(id));
      if (op.Is(ops::kLiteral) && op.output().rank() > 0)
        labels_.emplace(Residency::AddressOf(op.Get<NDArray>("value")), NameOf(op));
    }
  }

  void Print(Body& body) {
    Body* const outer = std::exchange(context_.calls, &body);
    for (const Step& step : plan_.steps) {
      std::vector<Argument> arguments;
      arguments.reserve(step.operands.size());
      for (const Address& address : step.operands) arguments.push_back(ArgumentAt(address));
      std::vector<void*> operands;
      operands.reserve(arguments.size());
      for (Argument& argument : arguments) operands.push_back(&argument);
      step.kernel(operands);
    }
    context_.calls = outer;
  }

 private:
  Argument ArgumentAt(const Address& address) {
    const auto [space, index, offset] = address;
    const Function& function = plan_.function;
    const auto within = [&](const std::string& base, DataType dtype) -> Argument {
      return {offset == 0 ? base : absl::StrCat(base, " + ", offset / SizeOf(dtype)), base, offset};
    };
    switch (space) {
      case Address::Space::kInput:
        return within(inputs_[index], function.ir->value(function.inputs[index]).type.dtype);
      case Address::Space::kOutput:
        return within(outputs_[index], function.ir->value(function.outputs[index]).type.dtype);
      case Address::Space::kConstant: {
        const NDArray& array = plan_.constants[index];
        std::string& table = tables_[index];
        if (table.empty()) table = context_.file.Table(array, labels_[Residency::AddressOf(array)]);
        return within(table, array.dtype());
      }
      default:
        return {offset == 0 ? "work" : absl::StrCat("(void*)((char*)work + ", offset, ")"), "work",
                offset};
    }
  }

  Context& context_;
  const Plan& plan_;
  const std::vector<std::string>& inputs_;
  const std::vector<std::string>& outputs_;
  std::map<int, std::string> tables_;
  std::map<const void*, std::string> labels_;
};

}  // namespace

int64_t PrintFunction(Context& context, const Function& function,
                      const std::vector<std::string>& inputs,
                      const std::vector<std::string>& outputs, Body& body) {
  const Plan plan = Compile(function, {}, CTarget(context));
  if (context.obstacles.empty()) PlanPrinter(context, plan, inputs, outputs).Print(body);
  return plan.arena_bytes;
}

}  // namespace cotangent::codegen
