// The table of converters from ONNX's ops to ours. Internal.
//
// An op that ONNX defines as a function needs no converter. It has one where we have the op itself,
// and that converter may decline a node, by returning no results.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_CONVERTERS_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_CONVERTERS_H_

#include <functional>
#include <ranges>
#include <string_view>
#include <vector>

#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/serialization/onnx/import/op.h"

namespace cotangent::onnx {

struct Converter {
  // `function` takes the `Op`, and returns one tensor, one `Item`, or either for each output.
  template <typename Function>
  Converter(std::string_view name, Function function)
      : op(name), convert([function](const Op& node) -> std::vector<Item> {
          auto result = function(node);
          if constexpr (std::ranges::range<decltype(result)>) {
            return {result.begin(), result.end()};
          } else {
            return {Item(std::move(result))};
          }
        }) {}

  std::string_view op;
  std::function<std::vector<Item>(const Op&)> convert;
};

using Converters = std::vector<Converter>;

// Null if there is none.
const Converter* FindConverter(std::string_view op);

// One for each file of converters.
Converters ControlFlowConverters();
Converters ElementwiseConverters();
Converters IndexingConverters();
Converters LayerConverters();
Converters QuantizationConverters();
Converters RandomConverters();
Converters RecurrentConverters();
Converters ReductionConverters();
Converters ResizingConverters();
Converters SamplingConverters();
Converters SequenceConverters();
Converters ShapeConverters();
Converters SignalConverters();
Converters WindowConverters();

// Calls `convert` on a node's inputs. If they are 16-bit floats and the op takes several steps,
// they go in as float32, and the results are rounded once.
std::vector<Item> InWorkingPrecision(std::string_view op, const std::vector<Item>& inputs,
                                     const ItemFunction& convert);

// Helpers that several of those share.

// As float32 if it is a 16-bit float.
SDVariable Widened(const SDVariable& x);
// A size as a scalar.
SDVariable ScalarOf(Ir& ir, const Dim& value, DataType dtype);
// A vector, reshaped to lie along `axis` of an array of that rank.
SDVariable Along(const SDVariable& vector, int64_t axis, int rank);
// The sizes from `first` up to `last`, or to the end.
Dims Sizes(const SDVariable& x, int first, std::optional<int> last = std::nullopt);
// `x` with one axis taken out and put back at another place.
SDVariable MovedAxis(const SDVariable& x, int64_t from, int64_t to);
// `x`, which has one element, without axes.
SDVariable Scalar(const SDVariable& x);
// first, first + 1, ..., last - 1.
Dims AxisRange(int first, int last);
// Of x with the weights and an optional bias, by the node's attributes.
SDVariable Convolve(const Op& op, const SDVariable& x, const SDVariable& weights,
                    const SDVariable& bias);
// `IsTraining`, for a layer that the file has in training mode. A plain run keeps to that mode.
SDVariable FollowTrainingSwitch(const Op& op);
// The converter of Loop.
Items Looped(const Op& op);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_CONVERTERS_H_
