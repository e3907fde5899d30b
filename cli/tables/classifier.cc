#include "cotangent/cli/tables/classifier.h"

#include <algorithm>
#include <initializer_list>
#include <set>
#include <string_view>

#include "cotangent/graph/ir.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent::cli {
namespace {

bool KeepsValues(std::string_view op) {
  return IsOneOf(op, {ops::kIdentity, ops::kCast, ops::kReshape, ops::kSqueeze, ops::kExpandDims});
}

bool KeepsBestClass(std::string_view op) {
  return KeepsValues(op) || IsOneOf(op, {ops::kSoftmax, ops::kLogSoftmax, ops::kSigmoid});
}

bool KeepsLabels(std::string_view op) { return KeepsValues(op) || op == ops::kOneHot; }

SDVariable Before(SDVariable x, bool (*passes)(std::string_view op)) {
  while (passes(x.op())) x = x.inputs().front();
  return x;
}

std::vector<SDVariable> PredictionsLike(const SDVariable& scores) {
  const Ir& ir = scores.ir();
  std::set<ValueId> found = {Before(scores, KeepsBestClass).id()};
  for (const NodeId id : ir.region(kRootRegion).nodes) {
    const Node& node = ir.node(id);
    if ((KeepsBestClass(node.op->name) || node.op->name == ops::kArgmax) &&
        found.contains(node.inputs.front())) {
      found.insert(node.outputs.front());
    }
  }
  std::vector<SDVariable> predictions;
  for (const ValueId id : found) {
    const SDVariable x = ir.Handle(id);
    const bool has_rows = x.rank() > 0 && scores.rank() > 0 && x.dim(0) == scores.dim(0);
    if (has_rows && x.rank() <= 2) predictions.push_back(x);
  }
  return predictions;
}

}  // namespace

std::optional<Classifier> FindClassifier(const SDVariable& labels) {
  const Ir& ir = labels.ir();
  for (const NodeId id : ir.region(kRootRegion).nodes) {
    const NodeView op(ir, ir.node(id));
    if (!op.IsOneOf({ops::kSoftmaxCrossEntropy, ops::kDenseSoftmaxCrossEntropy,
                     ops::kSigmoidCrossEntropy, ops::kLogLoss, ops::kHingeLoss}) ||
        Before(op.input(1), KeepsLabels).id() != labels.id()) {
      continue;
    }
    const SDVariable scores = op.input(0);
    const Dim width = scores.rank() > 1 ? scores.shape().back() : Dim(1);
    Classifier classifier;
    if (width.is_constant()) classifier.class_count = std::max<int64_t>(width.value(), 2);
    const bool threshold_is_known =
        !op.Is(ops::kLogLoss) || width != Dim(1) || ThresholdOf(scores) > 0;
    if (threshold_is_known) classifier.predictions = PredictionsLike(scores);
    return classifier;
  }
  return std::nullopt;
}

double ThresholdOf(const SDVariable& prediction) {
  return Before(prediction, KeepsValues).op() == ops::kSigmoid ? 0.5 : 0;
}

}  // namespace cotangent::cli
