// Quantisation, and the products of codes. An op that takes and gives codes becomes the float op
// between `Dequantize` and `Quantize`, which is the form that the compiler recognises.

#include <algorithm>
#include <set>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/quantization/codes.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/quantized.h"

namespace cotangent::onnx {
namespace {

SDVariable Number(Ir& ir, double value, DataType dtype) {
  return Literal(ir, NDArray::Full({}, value, dtype));
}

SDVariable ParameterAt(const Op& op, size_t i) {
  return Product(op[i].shape()) == 1 ? Scalar(op[i]) : op[i];
}

QuantizeOptions OptionsOf(const Op& op) {
  return {.axis = op.Get<int64_t>("axis", 1), .block_size = op.Get<int64_t>("block_size", 0)};
}

// `Dequantize` spreads the scale and the zero point over x, for whichever granularity they have.
SDVariable QuantizedToFloats(const Op& op, const SDVariable& x, const SDVariable& scale,
                             const StorageType& type) {
  const auto number = [&](double value) { return Number(op.ir(), value, x.dtype()); };
  const QuantizeOptions options = OptionsOf(op);
  SDVariable steps =
      x / (scale.rank() == 0 ? scale : Dequantize(OnesLike(x), scale, number(0), options));
  if (op.HasInput(2)) steps = Dequantize(steps, number(1), -ParameterAt(op, 2), options);
  return RoundedTo(op, steps, type);
}

SDVariable QuantizeLinear(const Op& op) {
  const DataType precision =
      op.Type("precision", IsFloat(op[1].dtype()) ? op[1].dtype() : DataType::kFloat32);
  const SDVariable x = As(DifferentiableCodes(op[0]), precision);
  const SDVariable scale = As(ParameterAt(op, 1), precision);
  const StorageType* type = FindStorageType(op.Get<int64_t>("output_dtype", 0));
  if (type && IsFloat(type->held_as)) return QuantizedToFloats(op, x, scale, *type);
  QuantizeOptions options = OptionsOf(op);
  if (type) options.bits = type->bits;
  const DataType dtype = type ? type->held_as : op.Type("output_dtype", DataType::kUInt8);
  return Quantize(x, scale, ZeroPointAt(op, 2, dtype), options);
}

SDVariable DequantizeLinear(const Op& op) {
  const DataType dtype = op.Type("output_dtype", op[1].dtype());
  const SDVariable scale = ParameterAt(op, 1);
  return As(Dequantize(op[0], dtype == scale.dtype() ? scale : Widened(scale),
                       ZeroPointAt(op, 2, op[0].dtype()), OptionsOf(op)),
            dtype);
}

Variables DynamicQuantizeLinear(const Op& op) {
  const auto [codes, scale, zero_point] = QuantizeDynamically(op[0]);
  return {codes, scale, zero_point};
}

// A vector on the left is a row, and one on the right is a column.
SDVariable MatMulInteger(const Op& op) {
  const SDVariable a = op[0];
  const SDVariable b = op[1];
  const SDVariable a_zero = ZeroPointAt(op, 2, a.dtype());
  SDVariable y = IntegerMatMul(
      a.rank() == 1 ? ExpandDims(a, {0}) : a, b.rank() == 1 ? ExpandDims(b, {1}) : b,
      a_zero.rank() == 1 ? ExpandDims(a_zero, {1}) : a_zero, ZeroPointAt(op, 3, b.dtype()));
  if (a.rank() == 1) y = Squeeze(y, {-2});
  return b.rank() == 1 ? Squeeze(y, {-1}) : y;
}

SDVariable ConvInteger(const Op& op) {
  RequireRank(op[0], 3, 5, "[batch, channels, spatial...]");
  return IntegerConv(op[0], op[1], ZeroPointAt(op, 2, op[0].dtype()),
                     ZeroPointAt(op, 3, op[1].dtype()), ConvOptionsOf(op));
}

SDVariable QLinearMatMul(const Op& op) {
  const SDVariable y = MatMul(Dequantized(op, op[0], {.scale = 1, .axis = -2}),
                              Dequantized(op, op[3], {.scale = 4, .axis = -1}));
  return Requantized(op, y, {.scale = 6, .axis = -2}, op[0].dtype());
}

SDVariable QLinearConv(const Op& op) {
  const SDVariable x = Dequantized(op, op[0], {.scale = 1, .axis = 1});
  const SDVariable weights = Dequantized(op, op[3], {.scale = 4, .axis = 0});
  const SDVariable bias = op.HasInput(8) ? DequantizedBias(op, op[8], 1, 4) : SDVariable();
  return Requantized(op, Convolve(op, x, weights, bias), {.scale = 6, .axis = 1}, op[0].dtype());
}

// `Quantize` or `Dequantize`. Parameters that broadcast are those of blocks of one element.
SDVariable WithParameters(decltype(&Quantize) function, const Op& op, const SDVariable& x,
                          const ParameterSlots& slots, DataType codes) {
  const SDVariable scale = Widened(ParameterAt(op, slots.scale));
  const SDVariable zero = ZeroPointAt(op, slots.zero_point, codes);
  if (scale.rank() < 2 && zero.rank() < 2) return function(x, scale, zero, {.axis = slots.axis});
  return function(x, BroadcastTo(scale, x.shape()), BroadcastTo(zero, x.shape()),
                  {.block_size = 1});
}

bool IsBytes(const Item& item) {
  const auto* x = std::get_if<SDVariable>(&item);
  return x && x->valid() && IsInteger(x->dtype()) && SizeOf(x->dtype()) == 1;
}

}  // namespace

SDVariable ZeroPointAt(const Op& op, size_t i, DataType dtype) {
  return op.HasInput(i) ? ParameterAt(op, i) : Number(op.ir(), 0, dtype);
}

SDVariable Dequantized(const Op& op, const SDVariable& codes, const ParameterSlots& slots) {
  RequireType(codes, TypeClass::kInteger);
  return WithParameters(Dequantize, op, codes, slots, codes.dtype());
}

SDVariable Requantized(const Op& op, const SDVariable& y, const ParameterSlots& slots,
                       DataType dtype) {
  return WithParameters(Quantize, op, y, slots, dtype);
}

SDVariable DequantizedBias(const Op& op, const SDVariable& bias, size_t left, size_t right) {
  RequireType(bias, TypeClass::kInteger);
  const SDVariable scale = Widened(ParameterAt(op, left)) * Widened(ParameterAt(op, right));
  // One number that serves all columns takes the scale of each.
  const bool spreads = scale.rank() == 1 && (bias.rank() == 0 || bias.dim(-1) == 1);
  const std::optional<Dims> shape = BroadcastShapes(bias.shape(), scale.shape());
  return Dequantize(spreads ? BroadcastTo(bias, shape.value_or(bias.shape())) : bias, scale,
                    Number(op.ir(), 0, bias.dtype()));
}

// With a scale of 1 and a zero point of 0, the floats are the codes themselves.
Items WithDifferentiableCodes(std::string_view op, const Items& inputs,
                              const ItemFunction& convert) {
  static const auto& kOps = *new std::set<std::string_view>{
      "Clip",      "DepthToSpace", "GatherND", "Max",          "Min",      "Pad",  "ReduceMax",
      "ReduceMin", "Relu",         "Resize",   "SpaceToDepth", "Upsample", "Where"};
  const auto first = std::ranges::find_if(inputs, IsBytes);
  if (first == inputs.end() || !kOps.contains(op)) return convert(inputs);
  const auto has_gradient = [](const Item& x) {
    return IsBytes(x) && IsFloat(DifferentiableCodes(std::get<SDVariable>(x)).dtype());
  };
  if (std::ranges::none_of(inputs, has_gradient)) return convert(inputs);

  const SDVariable codes = std::get<SDVariable>(*first);
  const SDVariable one = Number(codes.ir(), 1, DataType::kFloat32);
  const SDVariable zero = Number(codes.ir(), 0, codes.dtype());
  Items floats = inputs;
  for (Item& x : floats) {
    if (IsBytes(x)) x = Dequantize(std::get<SDVariable>(x), one, zero);
  }
  return {Quantize(std::get<SDVariable>(convert(floats).front()), one, zero)};
}

Converters QuantizationConverters() {
  return {{"ConvInteger", ConvInteger},
          {"DequantizeLinear", DequantizeLinear},
          {"DynamicQuantizeLinear", DynamicQuantizeLinear},
          {"MatMulInteger", MatMulInteger},
          {"QLinearConv", QLinearConv},
          {"QLinearMatMul", QLinearMatMul},
          {"QuantizeLinear", QuantizeLinear}};
}

}  // namespace cotangent::onnx
