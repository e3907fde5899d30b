// Between floats and codes.

#include "cotangent/ops/quantization/quantization.h"

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/quantization/codes.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent {
namespace {

DataType AtLeastFloat32(DataType dtype) {
  return dtype == DataType::kFloat64 ? dtype : DataType::kFloat32;
}

// A formula of an array, its scale and its zero point, which broadcast together.
using Affine = std::function<SDVariable(const SDVariable&, const SDVariable&, const SDVariable&)>;

SDVariable ByBlocks(const Variables& in, int axis, int64_t block_size, const Affine& formula) {
  const SDVariable& x = in[0];
  Dims blocks = x.shape();
  blocks[axis] = (x.dim(axis) + (block_size - 1)) / block_size;
  // Whole blocks become an axis of their own, along which the parameters broadcast.
  const bool are_whole = blocks[axis] * block_size == x.dim(axis);
  const auto spread = [&](const SDVariable& parameter, std::string_view role) {
    if (parameter.rank() == 0) return parameter;
    RequireShape(parameter, blocks, role);
    if (are_whole) return ExpandDims(parameter, {axis + 1});
    const SDVariable block = FloorDiv(Arange(x.ir(), x.dim(axis), DataType::kInt64), block_size);
    return Gather(parameter, block, axis);
  };
  Dims split = blocks;
  split.insert(split.begin() + axis + 1, block_size);
  const SDVariable y = formula(are_whole ? Reshape(x, split) : x, spread(in[1], "the scale"),
                               spread(in[2], "the zero point"));
  return are_whole ? Reshape(y, x.shape()) : y;
}

SDVariable WithParameters(const NodeView& op, const Variables& in, const Affine& formula) {
  if (in[1].rank() == 0 && in[2].rank() == 0) return formula(in[0], in[1], in[2]);
  const QuantizeOptions options = QuantizeOptionsOf(op);
  const int axis = static_cast<int>(options.axis);
  if (options.block_size > 0) return ByBlocks(in, axis, options.block_size, formula);
  const auto spread = [&](const SDVariable& parameter, std::string_view role) {
    return parameter.rank() == 0 ? parameter : AlongAxesOf(in[0], {axis}, parameter, role);
  };
  return formula(in[0], spread(in[1], "the scale"), spread(in[2], "the zero point"));
}

// An element counts as inside the range if it rounds into it, as in PyTorch.
SDVariable CodesOf(const SDVariable& x, const SDVariable& scale, const SDVariable& zero_point,
                   int64_t bits) {
  const DataType wide = AtLeastFloat32(x.dtype());
  const auto [least, most] = CodeRange(zero_point.dtype(), bits);
  const SDVariable steps = x / scale;
  const SDVariable zero = Cast(zero_point, wide);
  SDVariable whole = As(Round(steps), wide) + zero;
  // The cast saturates by itself.
  if (bits != 0 && bits < 8 * SizeOf(zero_point.dtype())) whole = Clip(whole, least, most);
  const SDVariable smooth = Clip(As(steps, wide) + zero, static_cast<double>(least) - 0.5,
                                 static_cast<double>(most) + 0.5);
  return StraightThrough(Cast(Cast(whole, zero_point.dtype()), wide), smooth);
}

const OpDescriptor& kQuantize = RegisterOp({
    .name = "quantize",
    .summary = "The codes of x for a scale and a zero point, as floats.",
    .operands = {3},
    .attributes = {{"axis", AttributeType::kInt},
                   {"block_size", AttributeType::kInt},
                   {"bits", AttributeType::kInt}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      RequireFloats({in[0], in[1]});
      if (!IsInteger(in[2].dtype()) || SizeOf(in[2].dtype()) > 2) {
        Fail(ErrorCode::kTypeMismatch, "the zero point must be an integer of 8 or 16 bits, but ",
             in[2], ".");
      }
      const auto formula = [&](const auto& x, const auto& scale, const auto& zero) {
        return CodesOf(x, scale, zero, op.Get<int64_t>("bits"));
      };
      return {WithParameters(op, in, formula)};
    },
});

const OpDescriptor& kQuantizeWeights = RegisterOp({
    .name = "quantize_weights",
    .summary = "The codes of `quantize` as integers, which an executor may keep between runs.",
    .operands = {3},
    .attributes = kQuantize.attributes,
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      return {Cast(Apply(kQuantize, {in[0], in[1], in[2]}, op.attributes()), in[2].dtype())};
    },
    .differentiable = false,
});

const OpDescriptor& kDequantize = RegisterOp({
    .name = "dequantize",
    .summary = "(codes - zero point) scale.",
    .operands = {3},
    .attributes = {{"axis", AttributeType::kInt}, {"block_size", AttributeType::kInt}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      RequireType(in[0], TypeClass::kNumeric);
      RequireType(in[1], TypeClass::kFloat);
      RequireType(in[2], TypeClass::kNumeric);
      const DataType wide = AtLeastFloat32(in[1].dtype());
      const auto formula = [&](const auto& codes, const auto& scale, const auto& zero) {
        return As((As(codes, wide) - As(zero, wide)) * As(scale, wide), scale.dtype());
      };
      return {WithParameters(op, in, formula)};
    },
});

const OpDescriptor& kDynamicQuantize = RegisterOp({
    .name = "dynamic_quantize",
    .summary = "The uint8 codes of x as floats, and the scale and zero point that suit its range.",
    .decompose = [](const NodeView&, const Variables& in) -> Variables {
      RequireType(in[0], TypeClass::kFloat);
      const SDVariable x = As(in[0], AtLeastFloat32(in[0].dtype()));
      // The range holds 0 anyway, so one more gives an array that may be empty its extremes.
      const Dim size = Product(x.shape());
      SDVariable fixed = StopGradient(x);
      if (!size.is_constant() || size == 0) fixed = Pad(Reshape(fixed, {size}), {0}, {1});
      const SDVariable least = Minimum(Min(fixed), 0);
      const SDVariable most = Maximum(Max(fixed), 0);
      const SDVariable scale = Select(Equal(least, most), 1, (most - least) / 255);
      const SDVariable zero = Cast(Round(-least / scale), DataType::kUInt8);
      return {CodesOf(x, scale, zero, 0), scale, zero};
    },
});

// The op expands to its first input, so the surrogate is computed only as far as a gradient reads
// it.
const OpDescriptor& kStraightThrough = RegisterOp({
    .name = "straight_through",
    .summary = "A value, with the derivatives of a surrogate.",
    .operands = {2},
    .infer = [](const NodeView& op) -> Types {
      RequireFloats(op.inputs());
      RequireShape(op.input(1), op.input(0).shape(), "the surrogate");
      return {op.input(0).type()};
    },
    .decompose = [](const NodeView&, const Variables& in) -> Variables { return {in[0]}; },
    .gradient = [](const Backward& op) -> Variables { return {{}, op.cotangent()}; },
    .tangent = [](const ForwardNode& op) -> Variables { return {op.tangent(1)}; },
    .batch = [](const BatchedNode& op) -> Variables {
      return {StraightThrough(op.Batched(0), op.Batched(1))};
    },
});

SDVariable FloatCodes(const Input& x, const Input& scale, const Input& zero_point,
                      const QuantizeOptions& options) {
  return Apply(
      kQuantize, {x, scale, zero_point},
      {{"axis", options.axis}, {"block_size", options.block_size}, {"bits", options.bits}});
}

}  // namespace

SDVariable Quantize(const Input& x, const Input& scale, const Input& zero_point,
                    const QuantizeOptions& options) {
  const Ir::Transaction transaction(x.ir());
  const Ir::ScopedOrigin origin(x.ir(), x.location());
  return Cast(FloatCodes(x, scale, zero_point, options), zero_point.dtype());
}

SDVariable Dequantize(const Input& codes, const Input& scale, const Input& zero_point,
                      const QuantizeOptions& options) {
  const Ir::Transaction transaction(codes.ir());
  const Ir::ScopedOrigin origin(codes.ir(), codes.location());
  return Apply(kDequantize, {{DifferentiableCodes(codes), codes.location()}, scale, zero_point},
               {{"axis", options.axis}, {"block_size", options.block_size}});
}

SDVariable FakeQuantize(const Input& x, const Input& scale, const Input& zero_point,
                        const QuantizeOptions& options) {
  const Ir::Transaction transaction(x.ir());
  // A cast to integers would have no reader, and so would count among the graph's outputs.
  return Dequantize({FloatCodes(x, scale, zero_point, options), x.location()}, scale, zero_point,
                    options);
}

Quantized QuantizeDynamically(const Input& x) {
  const Variables y = ApplyAll(kDynamicQuantize, {&x, 1});
  return {Cast({y[0], x.location()}, DataType::kUInt8), y[1], y[2]};
}

SDVariable StraightThrough(const Input& value, const Input& surrogate) {
  return Apply(kStraightThrough, {value, surrogate});
}

}  // namespace cotangent
