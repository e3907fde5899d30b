#include "cotangent/ops/quantization/narrow_products.h"

#include <algorithm>
#include <utility>

#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/rules/window_rules.h"

namespace cotangent {
namespace {

Variables InWidestType(Variables values) {
  DataType widest = DataType::kFloat32;
  for (const SDVariable& x : values) {
    RequireType(x, TypeClass::kFloat);
    if (x.dtype() == DataType::kFloat64) widest = x.dtype();
  }
  for (SDVariable& x : values) {
    if (x.dtype() != widest) x = Cast(x, widest);
  }
  return values;
}

const OpDescriptor& kMixedMatMul = RegisterOp({
    .name = "mixed_matmul",
    .summary = "a b + bias for floats of any types, in float32 or the widest of them.",
    .operands = {2, 3},
    .decompose =
        [](const NodeView&, const Variables& in) {
          return ApplyAll(in.size() == 2 ? ops::kMatmul : ops::kLinear, AsInputs(InWidestType(in)));
        },
});

const OpDescriptor& kMixedConvolution = RegisterOp({
    .name = "mixed_convolution",
    .summary = "A convolution or its adjoint for any floats, or int8 filters, in float32 or wider.",
    .operands = {2},
    .attributes = Window::Specs({{"groups", AttributeType::kInt},
                                 {"of", AttributeType::kString, std::string("convolution")},
                                 {"size", AttributeType::kDims, Dims()}}),
    .decompose =
        [](const NodeView& op, const Variables& in) {
          const std::string_view name = UnmixedOp(op);
          if (!IsOneOf(name, {ops::kConvolution, ops::kConvolutionInputGrad,
                              ops::kConvolutionWeightGrad}))
            Fail(ErrorCode::kInvalidArgument, Quoted(name),
                 " is not a convolution or its adjoint.");
          Attributes attributes = op.attributes();
          attributes.erase("of");
          if (name != ops::kConvolutionInputGrad) attributes.erase("size");
          const SDVariable filters =
              in[1].dtype() == DataType::kInt8 ? Cast(in[1], DataType::kFloat32) : in[1];
          return ApplyAll(FindOp(name), AsInputs(InWidestType({in[0], filters})),
                          std::move(attributes));
        },
});

const OpDescriptor& kQuantizedMatMul = RegisterOp({
    .name = "quantized_matmul",
    .summary = "x times a matrix that is stored as codes of 8 or 4 bits, or times its transpose.",
    .operands = {4},
    .attributes = {{"depth", AttributeType::kInt},
                   {"columns", AttributeType::kInt},
                   {"transposed", AttributeType::kBool},
                   {"bits", AttributeType::kInt},
                   {"block_size", AttributeType::kInt},
                   {"adjoint", AttributeType::kBool}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      const auto [depth, columns, transposed, bits, block_size, adjoint] = WeightCodes::Of(op);
      RequireType(in[0], TypeClass::kFloat);
      RequireType(in[2], TypeClass::kFloat);
      if (SizeOf(in[3].dtype()) != 1 || !IsInteger(in[3].dtype()))
        Fail(ErrorCode::kTypeMismatch, "the zero point must be int8 or uint8, but ", in[3], ".");
      const Shape shape = transposed ? Shape{columns, depth} : Shape{depth, columns};
      const SDVariable codes = bits == 8 ? in[1] : UnpackBits(in[1], bits, shape, in[3].dtype());
      RequireShape(codes, ToDims(shape), "the codes");
      RequireSameType(codes, in[3]);
      const int64_t axis = (block_size > 0) == transposed ? 1 : 0;
      const SDVariable weights = Apply(ops::kDequantize, {codes, CastLike(in[2], in[0]), in[3]},
                                       {{"axis", axis}, {"block_size", block_size}});
      return {Apply(ops::kMatmul, {in[0], transposed != adjoint ? Transpose(weights) : weights})};
    },
});

}  // namespace

SDVariable MixedMatMul(const SDVariable& a, const SDVariable& b, const SDVariable& bias) {
  return bias.valid() ? Apply(kMixedMatMul, {a, b, bias}) : Apply(kMixedMatMul, {a, b});
}

SDVariable MixedConvolution(const SDVariable& x, const SDVariable& weights, Attributes attributes) {
  return Apply(kMixedConvolution, {x, weights}, std::move(attributes));
}

std::string_view UnmixedOp(const NodeView& op) {
  return op.Is(ops::kMixedConvolution) ? op.Get<std::string>("of") : op.descriptor().name;
}

WeightCodes WeightCodes::Of(const NodeView& op) {
  return {op.Get<int64_t>("depth"), op.Get<int64_t>("columns"),    op.Get<bool>("transposed"),
          op.Get<int64_t>("bits"),  op.Get<int64_t>("block_size"), op.Get<bool>("adjoint")};
}

SDVariable QuantizedMatMul(const SDVariable& x, const Quantized& weights, const WeightCodes& form) {
  return Apply(kQuantizedMatMul, {x, weights.codes, weights.scale, weights.zero_point},
               {{"depth", form.depth},
                {"columns", form.columns},
                {"transposed", form.transposed},
                {"bits", form.bits},
                {"block_size", form.block_size},
                {"adjoint", form.adjoint}});
}

}  // namespace cotangent
