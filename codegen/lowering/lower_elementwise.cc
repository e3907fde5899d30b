// A scalar program, as the body of one loop over its operands.

#include <optional>
#include <utility>

#include "cotangent/codegen/lowering/lowering.h"
#include "cotangent/codegen/printing/arithmetic.h"
#include "cotangent/codegen/printing/spelling.h"
#include "cotangent/core/storage/convert.h"

namespace cotangent::codegen {
namespace {

// The number, if the tensor repeats one element of a constant.
std::optional<std::string> AsNumber(const PlanBuilder& plan, const Tensor& tensor) {
  const NDArray* array = plan.LastingArray(tensor);
  if (!array || array->size() != 1 || plan.MayChange(tensor)) return std::nullopt;
  const NDArray value = IsShortFloat(tensor.dtype) ? array->Cast(DataType::kFloat32) : *array;
  return Number(LoadScalar(value.raw_data(), value.dtype()), tensor.dtype);
}

void PrintProgram(Routine& routine, const ScalarProgram& program,
                  const std::vector<std::optional<std::string>>& numbers,
                  const std::vector<std::string>& elements) {
  SourceFile& file = routine.file();
  std::vector<std::string> values;
  const auto define = [&](DataType dtype, const std::string& expression) {
    values.push_back(absl::StrCat("v", values.size()));
    routine.Line("const ", ValueType(dtype), " ", values.back(), " = ", expression, ";");
  };
  auto element = elements.begin();
  for (int i = 0; i < program.input_count(); ++i) {
    if (numbers[i]) {
      values.push_back(*numbers[i]);
    } else {
      define(program.inputs[i], Loaded(file, *element++, program.inputs[i]));
    }
  }
  for (const auto& [op, dtype, ids] : program.instructions) {
    std::vector<std::string> operands;
    operands.reserve(ids.size());
    for (const int id : ids) operands.push_back(values[id]);
    const DataType from = program.TypeOf(ids.back());
    define(dtype, op == ScalarOp::kCast ? Converted(file, operands[0], from, dtype)
                                        : Computed(file, op, from, operands));
  }
  for (const int id : program.outputs)
    routine.Line(*element++, " = ", Stored(file, values[id], program.TypeOf(id)), ";");
}

}  // namespace

void LowerElementwise(PlanBuilder& plan, const ElementwiseGroup& group) {
  const Tensors inputs = BroadcastInputs(plan, group);
  const AxisOrder order = OutputOrder(plan, group, inputs);
  Routine routine(plan, group.nodes.size() == 1 ? plan.ir().node(group.nodes[0]).op->name : "map");
  std::vector<std::optional<std::string>> numbers;
  std::vector<Array> arrays;
  for (const Tensor& input : inputs) {
    if (!numbers.emplace_back(AsNumber(plan, input))) arrays.push_back(routine.Read(input));
  }
  for (const SDVariable& y : plan.ir().Handles(group.outputs))
    arrays.push_back(routine.Write(plan.Define(y, order)));
  routine.ForEachElement(arrays, [&](const std::vector<std::string>& elements) {
    PrintProgram(routine, group.program, numbers, elements);
  });
  std::move(routine).FinishElementwise();
}

}  // namespace cotangent::codegen
