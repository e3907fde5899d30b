// A step of a plan as a C function. Internal.
//
// A step's kernel is handed the address of each operand. Here an address is a C expression, and the
// kernel prints a call with those as its arguments. So the compiler's placement of buffers, its
// writing in place and its order of updates serve C as they serve the executors.

#ifndef COTANGENT_CODEGEN_LOWERING_ROUTINE_H_
#define COTANGENT_CODEGEN_LOWERING_ROUTINE_H_

#include <string>
#include <string_view>
#include <vector>

#include "cotangent/codegen/obstacles.h"
#include "cotangent/codegen/printing/source_file.h"
#include "cotangent/codegen/printing/statements.h"
#include "cotangent/compiler/plan/plan_builder.h"

namespace cotangent::codegen {

// The statements of a function that returns 0, or the status of a failure.
class Body : public Statements {
 public:
  void Fail(std::string_view status);
  // Prints the call, and passes on its failure.
  void Call(std::string_view function, const std::vector<std::string>& arguments, bool may_fail);
  bool may_fail() const { return may_fail_; }

  struct Parameter {
    std::string type;
    std::string name;
  };
  // "int $N(parameters) {...}", or with "void" if it cannot fail and `always_returns` is not set.
  std::string Definition(const std::vector<Parameter>& parameters,
                         bool always_returns = false) const;

 private:
  bool may_fail_ = false;
};

// What all the plans of one file share.
struct Context {
  SourceFile file;
  Obstacles& obstacles;
  double scalar_instruction_ns;  // The less it is, the more is unrolled; but 0 unrolls nothing.
  // Whether anything may tell 0 from -0, as `Atan2` does.
  bool keeps_signs_of_zeros;
  Body* calls = nullptr;  // Of the plan that is being printed.
};

// What the operands of a step point to.
struct Argument {
  std::string pointer;
  // Two arguments can overlap only if these are the same.
  std::string base;
  int64_t offset;
};

class CBuilder final : public PlanBuilder {
 public:
  CBuilder(Context& shared, const Function& function);

  Context& context;

 private:
  Kernel MakeCopy(const Tensor& from, const Tensor& to) override;
};

class Routine : public Body {
 public:
  // `plan` is a `CBuilder`. The function is named after `stem`.
  Routine(PlanBuilder& plan, std::string_view stem);
  Routine(PlanBuilder& plan, const NodeView& op) : Routine(plan, op.descriptor().name) {}

  const PlanBuilder& plan() const { return plan_; }
  Context& context() const { return plan_.context; }
  SourceFile& file() const { return plan_.context.file; }

  // Each adds a parameter.
  Array Read(const Tensor& tensor);
  Array Write(const Tensor& tensor);
  Array Input(const NodeView& op, int i = 0) { return Read(plan_.Of(op.input(i))); }
  Array Output(const NodeView& op, int i = 0) { return Write(plan_.Define(op.output(i))); }
  Array Temporary(DataType dtype, Shape shape) { return Write(plan_.New(dtype, std::move(shape))); }

  void FailIf(std::string_view condition, const NodeView& op, std::string_view message);

  // Adds the step.
  void Finish() &&;
  // The same for one that `PlanBuilder::AddElementwiseStep` may move.
  void FinishElementwise() &&;
  Kernel ToKernel() &&;

 private:
  CBuilder& plan_;
  std::string stem_;
  Tensors reads_;
  Tensors writes_;
};

}  // namespace cotangent::codegen

#endif  // COTANGENT_CODEGEN_LOWERING_ROUTINE_H_
