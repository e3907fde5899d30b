// Loops and branches whose arrays are too large to unroll. Each region is a plan and a C function
// of its own, and works in memory of the plan around it.

#include <algorithm>
#include <optional>
#include <utility>

#include "cotangent/codegen/lowering/lowering.h"
#include "cotangent/codegen/printing/spelling.h"
#include "cotangent/core/lists.h"
#include "cotangent/executors/runtime/control_flow.h"
#include "cotangent/executors/runtime/needs.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/control/in_place.h"
#include "cotangent/ops/control/loops.h"

namespace cotangent::codegen {
namespace {

using Names = std::vector<std::string>;

// It takes the region's parameters, its captures, the results that overwrite none of those, and the
// arena.
struct Callee {
  std::string name;
  bool may_fail;
  int64_t arena_bytes;
};

Callee PrintRegion(Context& context, const NodeView& op, int index, std::vector<ValueId> results,
                   const std::vector<Overwrite>& overwrites) {
  const Ir& ir = op.ir();
  const Function function = {.ir = ir.shared_from_this(),
                             .inputs = Joined(op.region(index).parameters,
                                              Part(RunTimeInputs(op), op.node().operand_count)),
                             .outputs = std::move(results),
                             .overwrites = overwrites};
  const auto pointer_to = [&](ValueId id) { return StorageType(ir.value(id).type.dtype) + "*"; };
  std::vector<Body::Parameter> parameters;
  Names inputs;
  for (const ValueId id : function.inputs) {
    const bool is_written = std::ranges::count(overwrites, inputs.size(), &Overwrite::input) > 0;
    inputs.push_back(absl::StrCat("x", inputs.size()));
    parameters.push_back({(is_written ? "" : "const ") + pointer_to(id), inputs.back()});
  }
  Names outputs;
  for (const ValueId id : function.outputs) {
    const auto overwrite = std::ranges::find(overwrites, outputs.size(), &Overwrite::output);
    const bool is_own = overwrite == overwrites.end();
    outputs.push_back(is_own ? absl::StrCat("y", outputs.size()) : inputs[overwrite->input]);
    if (is_own) parameters.push_back({pointer_to(id), outputs.back()});
  }
  parameters.push_back({"void*", "work"});
  Body body;
  const int64_t arena_bytes = PrintFunction(context, function, inputs, outputs, body);
  const char* const stem = op.Is(ops::kCond)                  ? "branch"
                           : op.Is(ops::kWhile) && index == 0 ? "test"
                                                              : "body";
  return {context.file.Function(stem, "static " + body.Definition(parameters)), body.may_fail(),
          arena_bytes};
}

std::vector<bool> WantedOutputs(const PlanBuilder& plan, const NodeView& op) {
  std::vector<bool> wanted;
  for (const ValueId output : op.node().outputs) wanted.push_back(plan.cluster().IsOutput(output));
  return wanted;
}

// A copy of an input, which the step changes and which then is that output.
Array Changed(PlanBuilder& plan, Routine& routine, const Tensor& input, const SDVariable& output) {
  plan.Bind(output, plan.CopyToChange(input));
  routine.Read(plan.Of(output));
  return routine.Write(plan.Of(output));
}

void LowerBranch(PlanBuilder& plan, const NodeView& op) {
  const std::vector<bool> wanted = WantedOutputs(plan, op);
  const std::vector<Overwrite> changes = OverwritesOf(op, wanted);
  const Tensors inputs = DenseValues(plan, op.ir().Handles(RunTimeInputs(op)));
  const size_t first = op.Is(ops::kCond) ? 1 : 0;
  Routine routine(plan, op);
  Names arguments;
  std::vector<Overwrite> overwrites;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto change = std::ranges::find(changes, i, &Overwrite::input);
    if (change == changes.end()) {
      arguments.push_back(routine.Read(inputs[i]).name);
      continue;
    }
    const int output = static_cast<int>(change->output);
    arguments.push_back(Changed(plan, routine, inputs[i], op.output(output)).name);
    overwrites.push_back({i - first, static_cast<size_t>(std::count(
                                         wanted.begin(), wanted.begin() + output, true))});
  }
  for (int i = 0; i < op.output_count(); ++i) {
    if (wanted[i] && !plan.IsBound(op.output(i).id()))
      arguments.push_back(routine.Output(op, i).name);
  }

  std::vector<Callee> branches;
  branches.reserve(op.descriptor().regions);
  for (int i = 0; i < op.descriptor().regions; ++i)
    branches.push_back(
        PrintRegion(routine.context(), op, i, ResultsToCompute(op, i, wanted), overwrites));
  const int64_t bytes = std::max(branches.front().arena_bytes, branches.back().arena_bytes);
  arguments.push_back(routine.Write(plan.Scratch(bytes)).name);
  const auto call = [&](const Callee& branch) {
    routine.Call(branch.name, Part(arguments, first), branch.may_fail);
  };
  if (first == 0) {
    call(branches.front());
  } else {
    routine.Open("if (", arguments[0], "[0])");
    call(branches.front());
    routine.Else();
    call(branches.back());
    routine.Close();
  }
  std::move(routine).Finish();
}

// The state lies where the loop's result does. A step changes it there, or computes it beside that
// place and copies it back. A while has no stacks here: `FixSizes` has made them part of its state.
class LoopPrinter {
 public:
  LoopPrinter(PlanBuilder& plan, const NodeView& op)
      : plan_(plan), op_(op), routine_(plan, op), wanted_(WantedOutputs(plan, op)) {}

  void Print() && {
    AddInputs();
    AddStacks();
    const bool is_scan = op_.Is(ops::kScan);
    Context& context = routine_.context();
    const Callee body = PrintRegion(context, op_, is_scan ? 0 : 1, results_, overwrites_);
    std::optional<Callee> test;
    if (!is_scan) test = PrintRegion(context, op_, 0, op_.region(0).results, {});
    const int64_t bytes = std::max(body.arena_bytes, test ? test->arena_bytes : 0);
    const std::string work = routine_.Write(plan_.Scratch(bytes)).name;

    if (test) {
      OpenWhile(*test, work);
    } else if (const int64_t length = op_.Get<Dim>("length").value(); op_.Get<bool>("reverse")) {
      routine_.Open("for (ptrdiff_t row = ", length - 1, "; row >= 0; --row)");
    } else {
      routine_.Open("for (ptrdiff_t row = 0; row < ", length, "; ++row)");
    }
    routine_.Call(body.name, Joined(Joined(inputs_, outputs_), {work}), body.may_fail);
    for (const auto& [next, state] : copies_) routine_.Copy(next, state);
    routine_.Close();
    std::move(routine_).Finish();
  }

 private:
  static std::string RowOf(const Array& rows) {
    const int64_t stride = ElementCount(Part(rows.layout.shape, 1));
    return stride == 0 ? rows.name : rows.name + " + " + Times("row", stride);
  }

  void AddInputs() {
    const Region& body = BodyOf(op_);
    const Tensors inputs = DenseValues(plan_, op_.ir().Handles(RunTimeInputs(op_)));
    for (int i = 0; i < std::ssize(inputs); ++i) {
      if (i >= CarriedCount(op_)) {
        const Array array = routine_.Read(inputs[i]);
        inputs_.push_back(i < op_.node().operand_count ? RowOf(array) : array.name);
      } else if (body.results[i] == body.parameters[i]) {
        plan_.Bind(op_.output(i), inputs[i]);
        inputs_.push_back(routine_.Read(inputs[i]).name);
      } else {
        AddState(i, Changed(plan_, routine_, inputs[i], op_.output(i)));
      }
    }
  }

  void AddState(int i, const Array& state) {
    inputs_.push_back(state.name);
    if (InputChangedInPlace(op_, i)) {
      overwrites_.push_back({static_cast<size_t>(i), results_.size()});
    } else {
      const Array next = routine_.Temporary(state.dtype, state.layout.shape);
      outputs_.push_back(next.name);
      copies_.emplace_back(next, state);
    }
    results_.push_back(BodyOf(op_).results[i]);
  }

  void AddStacks() {
    for (int i = CarriedCount(op_); i < std::ssize(BodyOf(op_).results); ++i) {
      if (!wanted_[i]) continue;
      outputs_.push_back(RowOf(routine_.Output(op_, i)));
      results_.push_back(BodyOf(op_).results[i]);
    }
  }

  void OpenWhile(const Callee& test, const std::string& work) {
    if (wanted_.back()) {
      const std::string trips = routine_.Output(op_, op_.output_count() - 1).At({});
      routine_.Open("for (", trips, " = 0;; ++", trips, ")");
    } else {
      routine_.Open("for (;;)");
    }
    routine_.Line("bool goes_on = false;");
    routine_.Call(test.name, Joined(inputs_, {"&goes_on", work}), test.may_fail);
    routine_.Line("if (!goes_on) break;");
  }

  PlanBuilder& plan_;
  const NodeView& op_;
  Routine routine_;
  std::vector<bool> wanted_;
  // The arguments of the body, and what it computes.
  Names inputs_;
  Names outputs_;
  std::vector<ValueId> results_;
  std::vector<Overwrite> overwrites_;
  std::vector<std::pair<Array, Array>> copies_;
};

}  // namespace

void LowerControlFlow(PlanBuilder& plan, const NodeView& op) {
  if (op.IsOneOf({ops::kScan, ops::kWhile})) {
    LoopPrinter(plan, op).Print();
  } else {
    LowerBranch(plan, op);
  }
}

}  // namespace cotangent::codegen
