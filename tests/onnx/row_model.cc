#include "cotangent/tests/onnx/row_model.h"

#include <algorithm>
#include <cctype>

#include "cotangent/autodiff/gradients.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

Variables FloatsOf(Variables variables) {
  std::erase_if(variables, [](const SDVariable& x) { return !IsFloat(x.dtype()); });
  return variables;
}

// The values of `Pattern`, in a shape that may be symbolic.
SDVariable CotangentFor(const SDVariable& y) {
  const SDVariable positions = Arange(y.ir(), Product(y.shape()), DataType::kInt64);
  return Reshape(Cast(Mod(positions * 7, 11) - 5, y.dtype()) / 4, y.shape());
}

}  // namespace

RowModel ModelOf(const OpCase& row, DataType dtype, RowForm form) {
  const bool symbolic = form == RowForm::kSymbolicSizes;
  RowModel model = {Text(row.op, '.', row.name, '.', dtype, symbolic ? ".symbolic" : "")};
  std::ranges::replace_if(model.name, [](char c) { return c != '.' && std::isalnum(c) == 0; }, '_');
  Variables inputs;
  for (const Sample& sample : row.inputs) {
    const NDArray array = sample.Make(dtype, /*seed=*/inputs.size());
    if (form == RowForm::kConstantSettings && sample.is_setting()) {
      inputs.push_back(model.graph.Constant(array));
      continue;
    }
    Dims shape = ToDims(array.shape());
    if (symbolic && !shape.empty() && !sample.is_setting()) shape[0] = -1;
    inputs.push_back(model.graph.Placeholder(Text('x', inputs.size()), array.dtype(), shape));
    model.feeds[inputs.back().name()] = array;
  }
  Variables outputs = row.build(inputs);
  const Variables floats = FloatsOf(outputs);
  if (row.order > 0 && SizeOf(dtype) > 2 && !floats.empty() && !FloatsOf(inputs).empty()) {
    Variables cotangents(floats.size());
    std::ranges::transform(floats, cotangents.begin(), CotangentFor);
    outputs = Joined(outputs, Vjp(floats, cotangents, FloatsOf(inputs)));
  }
  for (SDVariable& y : outputs) y = Identity(y);
  model.graph.SetOutputs(outputs);
  model.expected = Session(model.graph, {.device = Device::kReference}).Eval(model.feeds, outputs);
  model.draws = model.graph.Has(kRandomState) || row.op == "random_bits";
  return model;
}

DataType UsualTypeOf(const OpCase& row) {
  const bool has_floats = std::ranges::count(row.types, DataType::kFloat32) > 0;
  return has_floats ? DataType::kFloat32 : row.types.back();
}

std::vector<RowModel> ModelsOf(const OpCase& row) {
  std::vector<RowModel> models;
  if (row.outputs.empty()) return models;
  const DataType usual = UsualTypeOf(row);
  for (const DataType dtype : row.types) {
    if (dtype == row.types.front() || dtype == usual || dtype == DataType::kFloat64) {
      models.push_back(ModelOf(row, dtype, RowForm::kPlain));
    }
  }
  models.push_back(ModelOf(row, usual, RowForm::kSymbolicSizes));
  return models;
}

}  // namespace cotangent
