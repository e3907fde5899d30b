#include "cotangent/serialization/onnx/import/microsoft/heads.h"

#include <cmath>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/converters.h"

namespace cotangent::onnx {

SDVariable SplitHeads(const SDVariable& x, const Dim& heads) {
  RequireRank(x, 3, 3, "[batch, tokens, heads * width]");
  const Dim width = x.dim(2) / heads;
  if (width.is_constant() && width * heads != x.dim(2)) {
    Fail(ErrorCode::kShapeMismatch, "its ", heads, " heads must divide the features, but ", x, ".");
  }
  return SwapAxes(Reshape(x, {x.dim(0), x.dim(1), heads, width}), 1, 2);
}

SDVariable JoinHeads(const SDVariable& x) {
  return Reshape(SwapAxes(x, 1, 2), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

double ScaleOf(const Op& op) {
  const double scale = op.Get("scale", 0.0);
  if (scale >= 0 && std::isfinite(scale)) return scale;
  Fail(ErrorCode::kUnsupported, "its scale must be finite and not negative, but is ", scale, ".");
}

SDVariable Rotated(const SDVariable& x, const SDVariable& cos, const SDVariable& sin,
                   Pairing pairing) {
  RequireRank(cos, 2, 3, "[tokens, pairs] or [batch, tokens, pairs]");
  RequireShape(sin, cos.shape(), "the sines");
  const Dim& pairs = cos.dim(-1);
  if (const Dim rest = x.dim(3) - (2 * pairs); rest != 0) {
    if (rest.is_constant() && rest.value() < 0) {
      Fail(ErrorCode::kShapeMismatch, "it cannot turn ", pairs, " pairs in heads of width ",
           x.dim(3), ".");
    }
    const Variables parts = SplitSizes(x, {2 * pairs, rest}, -1);
    return Concat({Rotated(parts[0], cos, sin, pairing), parts[1]}, -1);
  }
  const SDVariable wide = Widened(x);
  const auto for_each_element = [&](const SDVariable& table) {
    const SDVariable angles = As(table, wide.dtype());
    const SDVariable doubled = JoinPairs(angles, angles, pairing);
    return doubled.rank() == 3 ? ExpandDims(doubled, {1}) : doubled;
  };
  return As(RotaryEmbedding(wide, for_each_element(cos), for_each_element(sin), pairing),
            x.dtype());
}

}  // namespace cotangent::onnx
