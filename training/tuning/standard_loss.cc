#include "cotangent/training/tuning/standard_loss.h"

#include <map>

#include "absl/strings/str_join.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/losses.h"
#include "cotangent/training/tuning/feedable_shape.h"

namespace cotangent {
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

}  // namespace

std::vector<std::string> StandardLossNames() {
  std::vector<std::string> names;
  names.reserve(kLosses.size());
  for (const auto& [name, loss] : kLosses) names.push_back(name);
  return names;
}

SDVariable AddStandardLoss(Graph& graph, const std::string& kind, const SDVariable& output,
                           const std::string& label) {
  if (!kLosses.contains(kind)) {
    Fail(ErrorCode::kInvalidArgument, "there is no loss named ", Quoted(kind), ". The losses are ",
         absl::StrJoin(StandardLossNames(), ", "), ".");
  }
  if (!IsFloat(output.dtype()) || output.rank() == 0) {
    Fail(ErrorCode::kTypeMismatch, "a loss is added to floats with an axis of rows, but ", output,
         ".");
  }
  const std::string name = Text(output.name(), '/', kind, '/', label);
  if (graph.Has(name)) return graph.Get(name);
  if (graph.Has(label)) {
    Fail(ErrorCode::kAlreadyExists, "the model already has a variable named ", Quoted(label),
         ". Give the labels another name: --label, or the option of that name.");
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

}  // namespace cotangent
