#include "cotangent/serialization/onnx/import/converters.h"

#include <map>
#include <numeric>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/random/dropout.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent::onnx {

const Converter* FindConverter(std::string_view op) {
  static const auto& kTable = *new auto([] {
    std::map<std::string_view, Converter> table;
    for (const auto family :
         {ControlFlowConverters, ElementwiseConverters, IndexingConverters, LayerConverters,
          QuantizationConverters, RandomConverters, RecurrentConverters, ReductionConverters,
          ResizingConverters, SamplingConverters, SequenceConverters, ShapeConverters,
          SignalConverters, WindowConverters}) {
      for (const Converter& converter : family()) table.emplace(converter.op, converter);
    }
    return table;
  }());
  const auto entry = kTable.find(op);
  return entry == kTable.end() ? nullptr : &entry->second;
}

SDVariable ScalarOf(Ir& ir, const Dim& value, DataType dtype) {
  return Reshape(DimValues(ir, {value}, dtype), {});
}

SDVariable Along(const SDVariable& vector, int64_t axis, int rank) {
  Dims shape(rank, 1);
  shape[NormalizeAxis(axis, rank)] = vector.rank() == 1 ? vector.dim(0) : -1;
  return Reshape(vector, shape);
}

Dims Sizes(const SDVariable& x, int first, std::optional<int> last) {
  if (first < 0 || first > last.value_or(x.rank()) || last > x.rank()) {
    Fail(ErrorCode::kShapeMismatch, "there are too few axes: ", x, ".");
  }
  return {x.shape().begin() + first, x.shape().begin() + last.value_or(x.rank())};
}

SDVariable MovedAxis(const SDVariable& x, int64_t from, int64_t to) {
  Dims axes = AxisRange(0, x.rank());
  const int moved = NormalizeAxis(from, x.rank());
  axes.erase(axes.begin() + moved);
  axes.insert(axes.begin() + NormalizeAxis(to, x.rank()), moved);
  return from == to ? x : Transpose(x, axes);
}

SDVariable Scalar(const SDVariable& x) { return x.rank() == 0 ? x : Reshape(x, {}); }

Dims AxisRange(int first, int last) {
  Shape axes(std::max(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return ToDims(axes);
}

SDVariable FollowTrainingSwitch(const Op& op) {
  op.ir().record().exported_for_training = true;
  return IsTraining(op.graph);
}

}  // namespace cotangent::onnx
