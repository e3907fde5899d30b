// The linear models of ai.onnx.ml. Their coefficients have a row for each target or class.

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/domains.h"
#include "cotangent/serialization/onnx/import/ml/attributes.h"
#include "cotangent/serialization/onnx/import/ml/scores.h"

namespace cotangent::onnx {
namespace {

bool HasIntercepts(const Op& op) { return HasParameter(op, 2, "intercepts"); }

SDVariable Scores(const Op& op, int64_t columns) {
  const SDVariable x = Examples(op);
  const SDVariable weights = Transpose(ParameterRows(op, 1, "coefficients", columns));
  if (!HasIntercepts(op)) return MatMul(x, weights);
  return Linear(x, weights, ParameterVector(op, 2, "intercepts", columns));
}

SDVariable LinearRegressor(const Op& op) {
  const int64_t targets = op.Has("targets") ? CountOf(op, "targets") : 1;
  return Transformed(Scores(op, targets), PostTransformOf(op));
}

// One score tells two classes apart by its sign.
Variables BinaryClassifier(const Op& op, const NDArray& labels) {
  const SDVariable score = Scores(op, 1);
  const SDVariable chosen = Cast(Squeeze(score, {1}) > 0, DataType::kInt64);
  return {Gather(Literal(op.ir(), labels), chosen), BothClasses(score, PostTransformOf(op))};
}

Variables LinearClassifier(const Op& op) {
  const NDArray labels = ClassLabels(op);
  const int64_t columns =
      HasIntercepts(op) ? Parameter(op, 2, "intercepts").dim(0).value() : labels.size();
  if (columns == 1 && labels.size() == 2) return BinaryClassifier(op, labels);
  if (columns != labels.size()) {
    Fail(ErrorCode::kCorruptData, "it has ", labels.size(), " class labels, but ", columns,
         " intercepts.");
  }
  const SDVariable scores = Scores(op, columns);
  return {Gather(Literal(op.ir(), labels), ArgMax(scores, 1)),
          Transformed(scores, PostTransformOf(op))};
}

}  // namespace

DomainOps LinearModelOps() {
  return {
      // multi_class only says how the model was fitted.
      {{"LinearClassifier", LinearClassifier},
       3,
       {"classlabels_ints", "classlabels_strings", "coefficients", "intercepts", "multi_class",
        "post_transform"}},
      {{"LinearRegressor", LinearRegressor},
       3,
       {"coefficients", "intercepts", "post_transform", "targets"}},
  };
}

}  // namespace cotangent::onnx
