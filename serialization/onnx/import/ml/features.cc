// The ops of ai.onnx.ml that scale, fill, pick and join numeric features.

#include <cmath>

#include "cotangent/graph/dim_expression.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/domains.h"
#include "cotangent/serialization/onnx/import/ml/attributes.h"

namespace cotangent::onnx {
namespace {

constexpr DataType kFeatures = DataType::kFloat32;

// `vector` in the type of x. It has one entry for all features, or one for each.
SDVariable PerFeature(const SDVariable& vector, const SDVariable& x, std::string_view name) {
  if (vector.dim(0) == 1) return As(Scalar(vector), x.dtype());
  if (x.rank() > 0 && MayBeEqual(vector.dim(0), x.dim(-1))) return As(vector, x.dtype());
  Fail(ErrorCode::kShapeMismatch, "its ", name, " must have 1 entry or one for each feature, not ",
       vector.dim(0), ": ", x, ".");
}

// float64 is rounded only after the offset is gone, which keeps the digits of a large mean.
SDVariable Scaler(const Op& op) {
  const SDVariable x = op[0].dtype() == DataType::kFloat64 ? op[0] : As(op[0], kFeatures);
  const SDVariable offset = PerFeature(Parameter(op, 1, "offset"), x, "offset");
  const SDVariable scale = PerFeature(Parameter(op, 2, "scale"), x, "scale");
  return As((x - offset) * scale, kFeatures);
}

// MAX divides by the greatest element, with its sign, and leaves a row alone if that is 0.
SDVariable Normalizer(const Op& op) {
  RequireRank(op[0], 1, 2, "[features] or [examples, features]");
  const SDVariable x = As(op[0], kFeatures);
  const auto order = op.Choice<double>("norm", {{"MAX", 0}, {"L1", 1}, {"L2", 2}});
  if (order > 0) return Normalize(x, -1, {.p = order});
  const SDVariable greatest = Max(x, -1, {.keep_dims = true});
  return x / Select(Equal(greatest, 0), 1, greatest);
}

SDVariable Binarizer(const Op& op) {
  const SDVariable x = IsFloat(op[0].dtype()) ? op[0] : As(op[0], DataType::kFloat64);
  return Cast(x > op.Get("threshold", 0.0), op[0].dtype());
}

SDVariable Imputer(const Op& op) {
  const SDVariable x = op[0];
  if (!IsFloat(x.dtype())) {
    const SDVariable values = Literal(op.ir(), ArrayOf(op, {"imputed_value_int64s"}));
    return Select(Equal(x, op.Get<int64_t>("replaced_value_int64", 0)),
                  PerFeature(values, x, "imputed_value_int64s"), x);
  }
  const double missing = op.Get("replaced_value_float", 0.0);
  const SDVariable values = Parameter(op, 1, "imputed_value_floats");
  return Select(std::isnan(missing) ? IsNan(x) : Equal(x, missing),
                PerFeature(values, x, "imputed_value_floats"), x);
}

// The indices count as one list, and a vector gives one row.
SDVariable ArrayFeatureExtractor(const Op& op) {
  const SDVariable x = op[0].rank() == 1 ? ExpandDims(op[0], {0}) : op[0];
  return Gather(x, Reshape(op[1], {Product(op[1].shape())}), -1);
}

// Each input is cut to its stated width, or padded to it with zeros.
SDVariable FeatureVectorizer(const Op& op) {
  const Dims widths = op.Ints("inputdimensions");
  if (widths.empty() || widths.size() != op.items.size()) {
    Fail(ErrorCode::kCorruptData, "its inputdimensions must have an entry for each of its ",
         op.items.size(), " inputs, not ", widths.size(), ".");
  }
  RequireAtLeast(widths, 0, "inputdimensions");
  Variables parts;
  for (size_t i = 0; i < widths.size(); ++i) {
    SDVariable rows = Flatten(As(op[i], kFeatures), op[i].rank() < 2 ? 0 : 1);
    if (rows.dim(1) != widths[i]) {
      const SDVariable padded = Pad(rows, {0, 0}, {0, MaxDim(widths[i] - rows.dim(1), 0)});
      rows = EnsureShape(Slice(padded, 1, {0, widths[i]}), {rows.dim(0), widths[i]});
    }
    parts.push_back(rows);
  }
  return Concat(parts, 1);
}

}  // namespace

DomainOps FeatureOps() {
  return {
      {{"ArrayFeatureExtractor", ArrayFeatureExtractor}, 2},
      {{"Binarizer", Binarizer}, 1, {"threshold"}},
      {{"FeatureVectorizer", FeatureVectorizer}, SIZE_MAX, {"inputdimensions"}},
      {{"Imputer", Imputer},
       2,
       {"imputed_value_floats", "imputed_value_int64s", "replaced_value_float",
        "replaced_value_int64"}},
      {{"Normalizer", Normalizer}, 1, {"norm"}},
      {{"Scaler", Scaler}, 3, {"offset", "scale"}},
  };
}

}  // namespace cotangent::onnx
