// The ops of ai.onnx.ml that look up categories and labels, which may be strings.

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/searching.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/domains.h"
#include "cotangent/serialization/onnx/import/ml/attributes.h"

namespace cotangent::onnx {
namespace {

bool IsText(const SDVariable& x) { return x.dtype() == DataType::kString; }

// Bools with a new last axis, which says for each key whether x equals it. NaN equals NaN.
SDVariable Matches(const SDVariable& x, const NDArray& keys) {
  if (IsText(x) != (keys.dtype() == DataType::kString)) {
    Fail(ErrorCode::kTypeMismatch, "its keys are of type ", keys.dtype(), ", but ", x, ".");
  }
  const SDVariable sought = ExpandDims(As(x, keys.dtype()), {-1});
  const SDVariable known = Literal(x.ir(), keys);
  const SDVariable equal = Equal(sought, known);
  return IsFloat(keys.dtype()) ? Or(equal, And(IsNan(sought), IsNan(known))) : equal;
}

// What an unknown key gives, as a vector of one element.
NDArray DefaultOf(const Op& op, DataType dtype) {
  if (const std::optional<NDArray> given = FindArray(op, {"default_tensor"})) {
    if (given->size() == 1 && given->dtype() == dtype) return *given;
    Fail(ErrorCode::kCorruptData, "its default_tensor must be one element of type ", dtype, ".");
  }
  if (dtype == DataType::kString) {
    return NDArray::FromStrings({1}, {op.Get<std::string>("default_string", "_Unused")});
  }
  if (IsFloat(dtype)) return NDArray::Full({1}, op.Get("default_float", -0.0), dtype);
  return NDArray::Scalar(op.Get<int64_t>("default_int64", -1)).Reshape({1}).Cast(dtype);
}

// `find` says which of several equal keys counts. Its -1 for no key picks the default.
SDVariable LookedUp(const Op& op, const NDArray& keys, const NDArray& values,
                    SDVariable (*find)(const Input&, const Axes&, ReduceOptions)) {
  if (keys.size() != values.size()) {
    Fail(ErrorCode::kCorruptData, "it has ", keys.size(), " keys, but ", values.size(), " values.");
  }
  const SDVariable table =
      Concat({Literal(op.ir(), values), Literal(op.ir(), DefaultOf(op, values.dtype()))}, 0);
  return Gather(table, find(Matches(op[0], keys), -1, {}));
}

// The first version has one list of classes, and maps between those and their positions.
SDVariable LabelEncoder(const Op& op) {
  if (const std::optional<NDArray> classes = FindArray(op, {"classes_strings"})) {
    const NDArray positions = NDArray::Arange(classes->size());
    return IsText(op[0]) ? LookedUp(op, *classes, positions, LastIndex)
                         : LookedUp(op, positions, *classes, LastIndex);
  }
  return LookedUp(
      op, ArrayOf(op, {"keys_floats", "keys_int64s", "keys_strings", "keys_tensor"}),
      ArrayOf(op, {"values_floats", "values_int64s", "values_strings", "values_tensor"}),
      FirstIndex);
}

SDVariable CategoryMapper(const Op& op) {
  const NDArray strings = ArrayOf(op, {"cats_strings"});
  const NDArray integers = ArrayOf(op, {"cats_int64s"});
  return IsText(op[0]) ? LookedUp(op, strings, integers, LastIndex)
                       : LookedUp(op, integers, strings, LastIndex);
}

SDVariable OneHotEncoder(const Op& op) {
  const NDArray categories = ArrayOf(op, {"cats_int64s", "cats_strings"});
  SDVariable found = LastIndex(Matches(op[0], categories), -1);
  if (op.Get<int64_t>("zeros", 1) == 0) {
    found = Check(found, found >= 0, "OneHotEncoder has met an unknown category");
  }
  return OneHot(found, categories.size(), DataType::kFloat32);
}

// A graph has no maps, so the scores stay a tensor, with a column for each label.
SDVariable ZipMap(const Op& op) {
  RequireRank(op[0], 1, 2, "[classes] or [examples, classes]");
  Dims shape = op[0].shape();
  shape.back() = ArrayOf(op, {"classlabels_int64s", "classlabels_strings"}).size();
  RequireShape(op[0], shape, "the scores");
  return op[0];
}

}  // namespace

DomainOps CategoryOps() {
  return {
      {{"CategoryMapper", CategoryMapper},
       1,
       {"cats_int64s", "cats_strings", "default_int64", "default_string"}},
      {{"LabelEncoder", LabelEncoder},
       1,
       {"classes_strings", "default_float", "default_int64", "default_string", "default_tensor",
        "keys_floats", "keys_int64s", "keys_strings", "keys_tensor", "values_floats",
        "values_int64s", "values_strings", "values_tensor"}},
      {{"OneHotEncoder", OneHotEncoder}, 1, {"cats_int64s", "cats_strings", "zeros"}},
      {{"ZipMap", ZipMap}, 1, {"classlabels_int64s", "classlabels_strings"}},
  };
}

}  // namespace cotangent::onnx
