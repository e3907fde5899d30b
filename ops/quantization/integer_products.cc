// Products of codes. With integer operands the result is int32. If an operand is the floats of
// `DifferentiableCodes`, so is the result.

#include <algorithm>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/nn/spatial/spatial_rules.h"
#include "cotangent/ops/quantization/quantization.h"

namespace cotangent {
namespace {

// The product of both operands less their zero points, computed in a float type.
using CentredProduct = SDVariable (*)(const NodeView&, const Variables&, DataType);

void RequireCodes(const SDVariable& codes, const SDVariable& zero) {
  if (zero.dtype() != DataType::kInt8 && zero.dtype() != DataType::kUInt8)
    Fail(ErrorCode::kTypeMismatch, "a zero point must be int8 or uint8, but ", zero, ".");
  if (!IsFloat(codes.dtype())) RequireSameType(codes, zero);
}

// `exact` is a type that holds every sum.
Variables ProductOfCodes(const NodeView& op, const Variables& in, CentredProduct product,
                         DataType exact) {
  RequireCodes(in[0], in[2]);
  RequireCodes(in[1], in[3]);
  if (!IsFloat(in[0].dtype()) && !IsFloat(in[1].dtype()))
    return {Cast(Cast(product(op, in, exact), DataType::kInt64), DataType::kInt32)};
  const bool has_doubles =
      in[0].dtype() == DataType::kFloat64 || in[1].dtype() == DataType::kFloat64;
  const DataType dtype = has_doubles ? DataType::kFloat64 : DataType::kFloat32;
  const SDVariable surrogate = product(op, in, dtype);
  const Variables integers = {CastLike(in[0], in[2]), CastLike(in[1], in[3]), in[2], in[3]};
  return {StraightThrough(Cast(Reapply(op, integers).front(), dtype), surrogate)};
}

SDVariable Centred(const SDVariable& codes, const SDVariable& zero, DataType dtype) {
  return Cast(codes, dtype) - Cast(zero, dtype);
}

SDVariable CentredMatMul(const NodeView& /*op*/, const Variables& in, DataType dtype) {
  for (int i = 0; i < 2; ++i) {
    RequireRank(in[i], 2, Arity::kAny, "[..., rows, columns]");
    Dims shape = in[i].shape();
    shape.end()[-1 - i] = 1;
    RequireBroadcastsTo(in[i + 2], shape, "the zero point");
  }
  return Apply(ops::kMatmul, {Centred(in[0], in[2], dtype), Centred(in[1], in[3], dtype)});
}

const OpDescriptor& kIntegerMatMul = RegisterOp({
    .name = "integer_matmul",
    .summary = "The exact product of two matrices of 8-bit codes, less their zero points.",
    .operands = {4},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      return ProductOfCodes(op, in, CentredMatMul, DataType::kFloat64);
    },
});

SDVariable CentredConvolution(const NodeView& op, const Variables& in, DataType dtype) {
  RequireShape(in[2], {}, "the zero point of x");
  SpatialShape(in[1]);
  const SDVariable zero =
      in[3].rank() == 0 ? in[3] : AlongAxesOf(in[1], {0}, in[3], "the zero point of the weights");
  return Apply(ops::kConvolution, {Centred(in[0], in[2], dtype), Centred(in[1], zero, dtype)},
               op.attributes());
}

const OpDescriptor& kIntegerConvolution = RegisterOp({
    .name = "integer_convolution",
    .summary = "The exact convolution of 8-bit codes, less their zero points.",
    .operands = {4},
    .attributes = Window::Specs({{"groups", AttributeType::kInt}}),
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      // Float32 holds the sum of 256 products of bytes, which is all that a depthwise filter needs.
      // With one group it might take Winograd's method, whose intermediate values are larger.
      const Dim terms = Product(Part(in[1].shape(), std::min(in[1].rank(), 1)));
      const bool fits =
          op.Get<int64_t>("groups") > 1 && terms.is_constant() && terms.value() <= 256;
      return ProductOfCodes(op, in, CentredConvolution,
                            fits ? DataType::kFloat32 : DataType::kFloat64);
    },
});

}  // namespace

SDVariable IntegerMatMul(const Input& a, const Input& b, const Input& a_zero, const Input& b_zero) {
  return Apply(kIntegerMatMul, {a, b, a_zero, b_zero});
}

SDVariable IntegerConv(const Input& x, const Input& weights, const Input& x_zero,
                       const Input& weights_zero, const ConvOptions& options) {
  return Convolve(
      kIntegerConvolution, {x, weights, x_zero, weights_zero}, options,
      [&](const Window& window) { return window.ToAttributes({{"groups", options.groups}}); });
}

}  // namespace cotangent
