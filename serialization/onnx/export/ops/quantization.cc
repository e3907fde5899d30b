// The ops that quantise, dequantise and multiply codes. Ours pass codes on as floats, so each
// result is cast, and each operand is taken from before its cast. Unused casts are pruned.

#include <algorithm>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/quantization/codes.h"
#include "cotangent/ops/rules/window_rules.h"
#include "cotangent/serialization/onnx/export/quantized.h"
#include "cotangent/serialization/onnx/storage_types.h"

namespace cotangent::onnx {
namespace {

bool IsZero(const SDVariable& x) {
  const std::optional<NDArray> array = StoredArrayOf(x);
  return array && std::ranges::all_of(array->ToVector<double>(), [](double y) { return y == 0; });
}

// Input `i` as integers of that type, or "" if it is not known to be such.
Name IntegersAt(const Site& site, int i, DataType dtype) {
  if (site.input(i).dtype() == dtype) return site.in[i];
  const Builder::Codes* codes = site.out.CodesOf(site.in[i]);
  return codes && codes->dtype == dtype ? codes->name : "";
}

Name InOutputType(const Site& site, const Builder::Codes& codes) {
  const DataType dtype = site.output().dtype();
  return dtype == codes.dtype ? codes.name : site.out.AsFloats(codes, dtype);
}

// A QuantizeLinear or a DequantizeLinear without its first input, if ONNX Runtime has one like it.
std::optional<PlainNode> LinearNode(const Site& site, const char* op) {
  const SDVariable scale = site.input(1);
  const SDVariable zero = site.input(2);
  const bool is_usual = scale.dtype() == DataType::kFloat32 || scale.dtype() == DataType::kFloat16;
  if (!is_usual || !IsInteger(zero.dtype()) || zero.rank() > scale.rank()) return std::nullopt;
  PlainNode node = {op, {"", site.in[1], site.in[2]}};
  if (SizeOf(zero.dtype()) == 2) node.opset = kNarrowCodesOpset;
  if (scale.rank() == 0) return node;
  // ONNX asks for a zero point of the scale's shape.
  if (zero.rank() == 0) node.inputs[2] = site.out.Full({zero.dtype(), scale.shape()}, site.in[2]);
  const QuantizeOptions options = QuantizeOptionsOf(site);
  node.attributes["axis"] = options.axis;
  if (options.block_size > 0) {
    node.attributes["block_size"] = options.block_size;
    node.opset = kNarrowCodesOpset;
  }
  return node;
}

// Codes of fewer bits than their type are clipped, which every runtime can do.
Name QuantizeLinear(const Site& site) {
  const DataType dtype = site.input(2).dtype();
  const auto [least, most] = CodeRange(dtype, site.Get<int64_t>("bits"));
  const bool clips = most != CodeRange(dtype, 0).second;
  std::optional<PlainNode> node = LinearNode(site, "QuantizeLinear");
  if (!node || (clips && SizeOf(dtype) > 1)) return "";
  Builder& out = site.out;
  node->inputs[0] = site.in[0];
  Name codes = out.AddAll(*node, 1).front();
  if (clips) {
    codes = out.Add("Clip", {codes, out.Scalar(static_cast<double>(least), dtype),
                             out.Scalar(static_cast<double>(most), dtype)});
  }
  return InOutputType(site, {codes, dtype});
}

Name DequantizeLinear(const Site& site) {
  const DataType dtype = site.input(2).dtype();
  std::optional<PlainNode> node = LinearNode(site, "DequantizeLinear");
  const bool is_bias = dtype == DataType::kInt32 && IsZero(site.input(2));
  if (!node || (SizeOf(dtype) > 2 && !is_bias)) return "";
  node->inputs[0] = IntegersAt(site, 0, dtype);
  if (is_bias) node->inputs.pop_back();
  if (const std::optional<FourBitOperands> narrow = FourBitOperandsOf(site.out, site)) {
    node->inputs = {narrow->codes, site.in[1]};
    if (!narrow->zero_point.empty()) node->inputs.push_back(narrow->zero_point);
    node->opset = kNarrowCodesOpset;
  }
  return node->inputs[0].empty() ? "" : site.out.AddAll(*node, 1).front();
}

Names DynamicQuantizeLinear(const Site& site) {
  if (site.dtype() == DataType::kFloat64) return {};
  const Name x = site.dtype() == DataType::kFloat32 ? site.in[0]
                                                    : site.out.Cast(site.in[0], DataType::kFloat32);
  Names results = site.out.AddAll({"DynamicQuantizeLinear", {x}}, 3);
  results[0] = InOutputType(site, {results[0], DataType::kUInt8});
  return results;
}

// Empty unless both operands are known as integers.
Names ProductOperands(const Site& site) {
  const Name left = IntegersAt(site, 0, site.input(2).dtype());
  const Name right = IntegersAt(site, 1, site.input(3).dtype());
  return left.empty() || right.empty() ? Names() : Names{left, right, site.in[2], site.in[3]};
}

// ONNX Runtime takes no zero point for each row, and does not multiply int8 by uint8.
Name MatMulInteger(const Site& site) {
  const Names operands = ProductOperands(site);
  const SDVariable a_zero = site.input(2);
  const SDVariable b_zero = site.input(3);
  const bool by_column = b_zero.rank() == 1 && site.input(1).rank() == 2;
  if (operands.empty() || a_zero.rank() > 0 || (b_zero.rank() > 0 && !by_column) ||
      (!IsUnsigned(a_zero.dtype()) && IsUnsigned(b_zero.dtype()))) {
    return "";
  }
  return InOutputType(site, {site.out.Add("MatMulInteger", operands), DataType::kInt32});
}

Name ConvInteger(const Site& site) {
  Names operands = ProductOperands(site);
  const Window window = Window::Of(site);
  if (operands.empty() || !AllConstant(Joined(window.strides, window.dilations))) return "";
  Builder& out = site.out;
  PlainAttributes attributes = {{"group", site.Get<int64_t>("groups")},
                                {"strides", ToShape(window.strides)},
                                {"dilations", ToShape(window.dilations)}};
  const Dims pads = Joined(window.before, window.after);
  if (std::ranges::all_of(pads, [](const Dim& x) { return x.is_constant() && x.value() >= 0; })) {
    attributes["pads"] = ToShape(pads);
  } else {
    const Dims all = Joined(Channeled(0, 0, window.before), Channeled(0, 0, window.after));
    operands[0] = out.Add("Pad", {operands[0], out.Vector(all), operands[2]});
  }
  constexpr DataType kSums = DataType::kInt32;
  const SDVariable weights_zero = site.input(3);
  if (weights_zero.rank() == 0)
    return InOutputType(site, {out.Add("ConvInteger", operands, attributes), kSums});
  // ONNX Runtime takes one zero point for all filters, so each filter's share is subtracted.
  const auto convolved = [&](const Name& weights) {
    return out.Add("ConvInteger", {operands[0], weights, operands[2]}, attributes);
  };
  const DataType dtype = weights_zero.dtype();
  const Name totals = convolved(out.Full({dtype, site.input(1).shape()}, out.Scalar(1, dtype)));
  const Name zeros = out.Reshape(out.Cast(operands[3], kSums),
                                 Channeled(1, weights_zero.dim(0), Dims(window.rank(), 1)));
  const Name sums = out.Add("Sub", {convolved(operands[1]), out.Add("Mul", {totals, zeros})});
  return InOutputType(site, {sums, kSums});
}

// "" unless the `unpack_bits` node reads codes of 4 bits from a constant.
Name FourBitTensor(Builder& out, const NodeView& unpack) {
  const std::optional<NDArray> bytes = StoredArrayOf(unpack.input());
  const TensorType type = unpack.output().type();
  if (!bytes || unpack.Get<int64_t>("bits") != 4 || !AllConstant(type.shape)) return "";
  const SDVariable source = BeforeReshapes(unpack.input());
  const bool is_named = source.kind() == VariableKind::kConstant;
  return out.Packed(is_named ? source.name() : "", *bytes,
                    {PackedIntegerType(4, type.dtype).element_type, ToShape(type.shape)});
}

Name Unpacked(const Site& site) {
  const Name tensor = FourBitTensor(site.out, site);
  return tensor.empty() ? "" : site.out.Cast(tensor, site.output().dtype());
}

}  // namespace

std::optional<NDArray> StoredArrayOf(const SDVariable& x) {
  if (!AllConstant(x.shape())) return std::nullopt;
  const SDVariable source = BeforeReshapes(x);
  const std::optional<NodeView> op = ProducerOf(source);
  if (op && op->Is(ops::kLiteral)) return op->Get<NDArray>("value").Reshape(ToShape(x.shape()));
  if (source.kind() != VariableKind::kConstant) return std::nullopt;
  return x.ir().value(source.id()).array->Reshape(ToShape(x.shape()));
}

bool FitsInBits(const NDArray& codes, int64_t bits) {
  const std::pair<int64_t, int64_t> range = CodeRange(codes.dtype(), bits);
  return std::ranges::all_of(codes.ToVector<int32_t>(), [&](int32_t code) {
    return code >= range.first && code <= range.second;
  });
}

std::optional<FourBitOperands> FourBitOperandsOf(Builder& out, const NodeView& dequantize) {
  const std::optional<NodeView> unpack = ProducerOf(dequantize.input());
  if (!unpack || !unpack->Is(ops::kUnpackBits)) return std::nullopt;
  const std::optional<NDArray> zero = StoredArrayOf(dequantize.input(2));
  const Dims& shape = dequantize.input(1).shape();
  if (!zero || zero->dtype() != dequantize.input().dtype() || !FitsInBits(*zero, 4) ||
      !AllConstant(shape) || zero->rank() > std::ssize(shape)) {
    return std::nullopt;
  }
  const Name codes = FourBitTensor(out, *unpack);
  if (codes.empty()) return std::nullopt;
  if (IsZero(dequantize.input(2))) return FourBitOperands{codes};
  return FourBitOperands{
      codes, out.Packed("", PackBits(zero->BroadcastTo(ToShape(shape)), 4),
                        {PackedIntegerType(4, zero->dtype()).element_type, ToShape(shape)})};
}

Emitters QuantizationEmitters() {
  return {
      {ops::kDequantize, DequantizeLinear, kAnyType},
      {ops::kDynamicQuantize, DynamicQuantizeLinear, kAnyType},
      {ops::kIntegerConvolution, ConvInteger, kAnyType},
      {ops::kIntegerMatmul, MatMulInteger, kAnyType},
      {ops::kQuantize, QuantizeLinear, kAnyType},
      {ops::kUnpackBits, Unpacked, kAnyType},
  };
}

}  // namespace cotangent::onnx
