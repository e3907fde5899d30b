// A product and the bias that is added to it.

#include "cotangent/compiler/passes/recognize.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/linalg/matmul.h"

namespace cotangent {

RewriteRules ProductRecognition() {
  using namespace patterns;
  const Pattern x = Any();
  const Pattern weights = Any();
  const Pattern bias = Any();
  const auto linear = [=](const Match& match) {
    const SDVariable w = match[weights];
    const bool fits = IsFloat(w.dtype()) && w.rank() == 2 && match[bias].shape() == Dims{w.dim(1)};
    return fits ? Linear(match[x], w, match[bias]) : SDVariable();
  };
  return {{Op(ops::kMatmul, {x, weights}) + bias, linear}};
}

}  // namespace cotangent
