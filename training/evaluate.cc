#include "cotangent/training/evaluate.h"

#include "cotangent/training/data/data_checks.h"
#include "cotangent/training/fit/evaluator.h"
#include "cotangent/training/step/fields.h"

namespace cotangent {

Figures Evaluate(const Graph& graph, const DataSource& data, const EvaluateOptions& options) {
  const Pass pass = {.batch_size = options.batch_size ? *options.batch_size
                                                      : FixedBatchSize(graph, data).value_or(256),
                     .drop_last = options.drop_last};
  CheckSetting("batch_size", pass.batch_size, kCount);
  SessionOptions session = options.session;
  session.training = session.training.value_or(false);
  return DataEvaluator(graph, data, pass, options.metrics, session).Run([] { return false; });
}

}  // namespace cotangent
