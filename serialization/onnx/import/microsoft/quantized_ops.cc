// ONNX Runtime's ops on 8-bit codes. Each becomes its float op between `Dequantize` and `Quantize`.

#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/quantized.h"

namespace cotangent::onnx {
namespace {

using Settings = decltype(Op::settings);

// The codes at that position, whose scale and zero point follow them.
SDVariable OperandAt(const Op& op, size_t i) { return Dequantized(op, op[i], {i + 1}); }

SDVariable Standard(std::string_view name, const Op& op, Items inputs,
                    const Settings& defaults = {}) {
  Op restated = Restated(op, std::move(inputs), defaults);
  restated.wanted = {true};
  return AsStandard(name, restated).front();
}

auto SameAs(std::string_view name, const Settings& defaults = {}) {
  return [=](const Op& op) { return Standard(name, op, op.items, defaults); };
}

auto OfOneOperand(std::string_view name, const Settings& defaults = {}) {
  return [=](const Op& op) {
    return Requantized(op, Standard(name, op, {OperandAt(op, 0)}, defaults), {3}, op[0].dtype());
  };
}

auto OfTwoOperands(std::string_view name) {
  return [name](const Op& op) {
    const SDVariable y = Standard(name, op, {OperandAt(op, 0), OperandAt(op, 3)});
    return Requantized(op, y, {6}, op[0].dtype());
  };
}

// It is the codes that are transposed, so nothing stands between the op and its quantisation.
template <typename Function>
SDVariable FromChannelsLast(const Op& op, const Function& convert) {
  RequireRank(op[0], 3, 5, "[batch, spatial..., channels]");
  Items inputs = op.items;
  inputs[0] = MovedAxis(op[0], -1, 1);
  return MovedAxis(convert(Restated(op, inputs)), 1, -1);
}

template <typename Function>
auto InEitherLayout(Function convert) {
  return [convert](const Op& op) {
    return op.Flag("channels_last") ? FromChannelsLast(op, convert) : convert(op);
  };
}

SDVariable NhwcMaxPool(const Op& op) { return FromChannelsLast(op, SameAs("MaxPool")); }

// The attribute "opset" says which of the two meanings the axis has.
SDVariable QLinearSoftmax(const Op& op) {
  Op softmax = Restated(op, {OperandAt(op, 0)}, {{"axis", int64_t{-1}}});
  softmax.version = static_cast<int>(CountOf(op, "opset"));
  const Items y = FindConverter("Softmax")->convert(softmax);
  return Requantized(op, std::get<SDVariable>(y.front()), {3}, op[0].dtype());
}

SDVariable QLinearConcat(const Op& op) {
  if (op.items.size() < 5 || op.items.size() % 3 != 2) {
    Fail(ErrorCode::kCorruptData, "it needs a scale and a zero point, and then three inputs for ",
         "each array, but has ", op.items.size(), " inputs.");
  }
  Variables parts;
  for (size_t i = 2; i < op.items.size(); i += 3) parts.push_back(OperandAt(op, i));
  return Requantized(op, Concat(parts, op.Int("axis")), {0}, op[2].dtype());
}

SDVariable QLinearWhere(const Op& op) {
  return Requantized(op, Select(op[0], OperandAt(op, 1), OperandAt(op, 4)), {7}, op[1].dtype());
}

// The bias is added to the integer sums, so alpha scales it too.
SDVariable QGemm(const Op& op) {
  const SDVariable b = Dequantized(op, op[3], {.scale = 4, .axis = op.Flag("transB") ? 0 : 1});
  Op gemm = Restated(op, {OperandAt(op, 0), b});
  if (op.HasInput(6)) gemm.items.emplace_back(DequantizedBias(op, op[6], 1, 4));
  gemm.settings["alpha"] = gemm.settings["beta"] = 1.0;
  SDVariable y = AsStandard("Gemm", gemm).front();
  if (const double alpha = op.Get("alpha", 1.0); alpha != 1) y *= alpha;
  return op.HasInput(7) ? Requantized(op, y, {7}, op[0].dtype()) : y;
}

SDVariable DynamicallyRounded(const SDVariable& x) {
  const auto [codes, scale, zero_point] = QuantizeDynamically(x);
  return Dequantize(codes, scale, zero_point);
}

SDVariable WithBias(const Op& op, const SDVariable& product, size_t i) {
  return op.HasInput(i) ? product + Widened(op[i]) : product;
}

SDVariable DynamicQuantizeMatMul(const Op& op) {
  return WithBias(op, MatMul(DynamicallyRounded(op[0]), OperandAt(op, 1)), 4);
}

SDVariable MatMulIntegerToFloat(const Op& op) {
  const SDVariable product = MatMul(Dequantized(op, op[0], {2, 4}), Dequantized(op, op[1], {3, 5}));
  return As(WithBias(op, product, 6), op[2].dtype());
}

Items QAttention(const Op& op) {
  const auto like_bias = [&](const SDVariable& x) { return As(x, op[2].dtype()); };
  const Items inputs = {like_bias(Dequantized(op, op[0], {3, 6})),
                        like_bias(Dequantized(op, op[1], {4, 7})), op[2], op.Optional(5),
                        op.Optional(8)};
  return FindDomainOp(kMicrosoftDomain, "Attention", op.version)->Convert(Restated(op, inputs));
}

// Its weights are the transposes of an LSTM's, with a scale for each direction or for each column.
// ONNX Runtime also rounds the hidden state as each step reads it, which the fused layer cannot.
Variables DynamicQuantizeLstm(const Op& op) {
  const auto weights = [&](size_t i, size_t scale) {
    RequireRank(op[i], 3, 3, "[directions, inputs, 4 * units]");
    Op own = op;
    for (const size_t slot : {scale, scale + 1}) {
      if (op[slot].rank() == 2) own.items[slot] = ExpandDims(op[slot], {1});
    }
    return SwapAxes(Dequantized(own, op[i], {.scale = scale, .axis = 0}), 1, 2);
  };
  Items inputs = {DynamicallyRounded(op[0]), weights(1, 8), weights(2, 10)};
  for (size_t i = 3; i < 8; ++i) inputs.emplace_back(op.Optional(i));
  return AsStandard("LSTM", Restated(op, inputs));
}

}  // namespace

DomainOps QuantizedOps() {
  constexpr size_t kAnyNumber = SIZE_MAX;
  const std::vector<std::string_view> window = {"auto_pad", "kernel_shape", "pads", "strides"};
  return {
      {{"DequantizeLinear", SameAs("DequantizeLinear")}, 3, {"axis"}},
      {{"DynamicQuantizeLSTM", DynamicQuantizeLstm},
       12,
       {"activation_alpha", "activation_beta", "activations", "clip", "direction", "hidden_size",
        "input_forget"}},
      {{"DynamicQuantizeMatMul", DynamicQuantizeMatMul}, 5},
      {{"MatMulIntegerToFloat", MatMulIntegerToFloat}, 7},
      {{"NhwcMaxPool", NhwcMaxPool}, 1, Joined(window, {"ceil_mode", "dilations"})},
      {{"QAttention", QAttention},
       9,
       {"do_rotary", "mask_filter_value", "num_heads", "past_present_share_buffer", "scale",
        "unidirectional"}},
      {{"QGemm", QGemm}, 9, {"alpha", "transA", "transB"}},
      {{"QLinearAdd", OfTwoOperands("Add")}, 8},
      {{"QLinearAveragePool", InEitherLayout(OfOneOperand("AveragePool"))},
       5,
       Joined(window, {"ceil_mode", "channels_last", "count_include_pad"})},
      {{"QLinearConcat", QLinearConcat}, kAnyNumber, {"axis"}},
      {{"QLinearConv", InEitherLayout(SameAs("QLinearConv", {{"group", int64_t{1}}}))},
       9,
       Joined(window, {"channels_last", "dilations", "group"})},
      {{"QLinearGlobalAveragePool", InEitherLayout(OfOneOperand("GlobalAveragePool"))},
       5,
       {"channels_last"}},
      {{"QLinearLeakyRelu", OfOneOperand("LeakyRelu", {{"alpha", 0.01}})}, 5, {"alpha"}},
      {{"QLinearMul", OfTwoOperands("Mul")}, 8},
      {{"QLinearSigmoid", OfOneOperand("Sigmoid")}, 5},
      {{"QLinearSoftmax", QLinearSoftmax}, 5, {"axis", "opset"}},
      {{"QLinearWhere", QLinearWhere}, 9},
      {{"QuantizeLinear", SameAs("QuantizeLinear")}, 3, {"axis", "output_dtype"}},
  };
}

}  // namespace cotangent::onnx
