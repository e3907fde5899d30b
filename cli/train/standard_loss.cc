#include "cotangent/cli/train/standard_loss.h"

#include <map>

#include "cotangent/cli/array_source.h"
#include "cotangent/cli/selection.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/losses.h"

namespace cotangent::cli {
namespace {

struct StandardLoss {
  SDVariable (*build)(const SDVariable& output, const SDVariable& label, int axis);
  // Where the output comes from this op, the loss takes that op's input, the logits.
  std::string_view undoes;
  bool takes_class_numbers = false;
};

using V = const SDVariable&;

const std::map<std::string, StandardLoss> kLosses = {
    {"cross-entropy",
     {[](V x, V y, int axis) { return SoftmaxCrossEntropy(x, y, {.axis = axis}); }, "softmax",
      true}},
    {"soft-cross-entropy",
     {[](V x, V y, int axis) { return SoftmaxCrossEntropy(x, y, {.axis = axis}); }, "softmax"}},
    {"binary-cross-entropy", {[](V x, V y, int) { return SigmoidCrossEntropy(x, y); }, "sigmoid"}},
    {"mse", {[](V x, V y, int) { return MeanSquaredError(x, y); }}},
    {"mae", {[](V x, V y, int) { return MeanAbsoluteError(x, y); }}},
    {"huber", {[](V x, V y, int) { return HuberLoss(x, y); }}},
};

SDVariable OneFloatOutput(const Graph& graph, const std::vector<std::string>& names) {
  std::vector<SDVariable> outputs = ChooseOutputs(graph, names);
  const std::string all = ListNames(NamesOf(outputs));
  std::erase_if(outputs, [](const SDVariable& x) { return !IsFloat(x.dtype()) || x.rank() == 0; });
  if (outputs.size() == 1) return outputs.front();
  Fail(ErrorCode::kInvalidArgument,
       "--add-loss needs one float output with an axis of rows, and the outputs are ", all,
       ". Choose a variable with -o.");
}

// The logits behind an output, and the axis of their classes.
std::pair<SDVariable, int> Undone(const SDVariable& output, std::string_view op) {
  SDVariable x = output;
  while (x.op() == ops::kIdentity) x = x.inputs().front();
  const bool has_axis = op == "softmax" && x.op().ends_with(op);
  if (!has_axis)
    return {!op.empty() && x.op() == op ? x.inputs().front() : output, output.rank() - 1};
  const NodeView softmax(x.ir(), x.ir().node(x.ir().value(x.id()).producer));
  return {softmax.input(), NormalizeAxis(softmax.Get<int64_t>("axis"), x.rank())};
}

// A placeholder's sizes are numbers and names, and no formulas.
Dims FeedableShape(Dims shape) {
  for (Dim& size : shape) {
    const std::optional<std::string_view> symbol = SymbolName(size);
    if (!size.is_constant() && (!symbol || IsValueSymbol(*symbol))) size = -1;
  }
  return shape;
}

}  // namespace

std::vector<std::string> StandardLossNames() {
  std::vector<std::string> names;
  names.reserve(kLosses.size());
  for (const auto& [name, loss] : kLosses) names.push_back(name);
  return names;
}

SDVariable AddStandardLoss(Graph& graph, const std::string& kind,
                           const std::vector<std::string>& outputs, const std::string& label) {
  const SDVariable output = OneFloatOutput(graph, outputs);
  const std::string name = Text(output.name(), '/', kind, '/', label);
  if (graph.Has(name)) return graph.Get(name);
  if (graph.Has(label)) {
    Fail(ErrorCode::kAlreadyExists, "the model already has a variable named ", Quoted(label),
         ". Give the labels another name with --label.");
  }
  const StandardLoss& loss = kLosses.at(kind);
  const auto [x, axis] = Undone(output, loss.undoes);
  graph.SetOutputs(graph.Outputs());
  Dims shape = FeedableShape(x.shape());
  if (loss.takes_class_numbers) shape.erase(shape.begin() + axis);
  const SDVariable labels =
      graph.Placeholder(label, loss.takes_class_numbers ? DataType::kInt64 : x.dtype(), shape);
  return loss.build(x, labels, axis).Rename(name);
}

}  // namespace cotangent::cli
