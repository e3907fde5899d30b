// Dense layers, normalisation and attention.

#include <algorithm>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/einsum.h"
#include "cotangent/ops/linalg/products.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/activations/derivatives.h"
#include "cotangent/ops/nn/attention.h"
#include "cotangent/ops/nn/bias.h"
#include "cotangent/ops/nn/normalization.h"
#include "cotangent/ops/reductions/statistics.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/samediff/converters/converter.h"

namespace cotangent::samediff {
namespace {

SDVariable Vector(const SDVariable& x) { return x.rank() == 1 ? x : Reshape(x, {-1}); }

// `parameter`, in the shape that has those axes of x and 1 for the others.
SDVariable Along(const SDVariable& parameter, const SDVariable& x, const Dims& axes) {
  Dims shape = MarkAxes(axes, x.rank());
  for (int i = 0; i < x.rank(); ++i) shape[i] = shape[i] == 1 ? x.dim(i) : 1;
  return Reshape(parameter, shape);
}

SDVariable Dense(const OpCall& op) {
  const MatMulOptions options = {.transpose_a = op.Int(0, 0) != 0,
                                 .transpose_b = op.Int(1, 0) != 0};
  return BiasAdd(MatMul(op.real(), op.real(1), options), Vector(op.real(2)));
}

// The slopes have each axis but the first and those that the iArgs share.
SDVariable ParametricRelu(const OpCall& op) {
  const SDVariable x = op.real();
  Dims shape = MarkAxes(op.Ints(), x.rank());
  for (int i = 0; i < x.rank(); ++i) shape[i] = i == 0 || shape[i] == 1 ? 1 : x.dim(i);
  return PRelu(x, Reshape(op.real(1), shape));
}

// The inputs are x, the mean and the variance, and then a scale and an offset if the first two
// iArgs say so. The rest are their axes.
SDVariable BatchNormalization(const OpCall& op) {
  const SDVariable x = op.real();
  const Dims marks = MarkAxes(op.has_int(2) ? op.Ints(2) : Dims{-1}, x.rank());
  NormalizationOptions options = {.epsilon = op.Float(0)};
  Dims shape;
  for (int i = 0; i < x.rank(); ++i) {
    if (marks[i] == 0) continue;
    options.axes.push_back(i);
    shape.push_back(x.dim(i));
  }
  int next = 1;
  const auto take = [&](bool given, double otherwise) {
    return given ? Reshape(op.real(next++), shape) : Full(op.graph(), shape, otherwise, x.dtype());
  };
  const SDVariable mean = take(true, 0);
  const SDVariable variance = take(true, 1);
  const SDVariable scale = take(op.Int(0) != 0, 1);
  return BatchNorm(x, scale, take(op.Int(1) != 0, 0), mean, variance, options);
}

// TensorFlow's. The iArgs say whether the channels come first, and whether the statistics are the
// batch's own. If so, they are the other two outputs.
Variables FusedBatchNormalization(const OpCall& op) {
  const SDVariable x = op.real();
  const double epsilon = std::max(op.Float(0, 1e-3), 1.001e-5);
  const Shape axes = {op.Int(0) != 0 ? 1 : x.rank() - 1};
  if (op.Int(1) == 0) {
    const SDVariable y = BatchNorm(x, op.real(1), op.real(2), op.real(3), op.real(4),
                                   {.epsilon = epsilon, .axes = axes});
    return {y, ZerosLike(op.real(1)), ZerosLike(op.real(1))};
  }
  const BatchNormResult result =
      BatchNormTraining(x, op.real(1), op.real(2), {.epsilon = epsilon, .axes = axes});
  const Dim count = Product(x.shape()) / x.dim(axes[0]);
  return {result.output, result.mean, result.variance * count / MaxDim(count - 1, 1)};
}

// There is no epsilon. The gain and the bias have the channels alone, whichever axes are
// normalised.
SDVariable LayerNormalization(const OpCall& op) {
  const SDVariable x = op.real();
  const int64_t channels = op.Bool(0, true) ? 1 : -1;
  const SDVariable y =
      Standardize(x, op.has_int(0) ? Axes(op.Ints()) : Axes()) * Along(op.real(1), x, {channels});
  return op.has_input(2) ? BiasAdd(y, Vector(op.real(2)), channels) : y;
}

// The tArgs are the bias, alpha and beta. Alpha is not divided by the size of the window.
SDVariable ResponseNormalization(const OpCall& op) {
  const int64_t size = Fixed(2 * Dim(op.Int(0)) + 1);
  return LocalResponseNorm(op.real(), size,
                           {.alpha = op.Float(1) * size,
                            .beta = op.Float(2),
                            .bias = op.Float(0),
                            .channels_last = true});
}

// Here arrays are [batch, ..., features, tokens], the weights are [batch, ..., keys, queries], and
// the mask is [batch, keys]. The first iArg asks for scaling.
Variables Attend(const OpCall& op, const SDVariable& query, const SDVariable& key,
                 const SDVariable& value, const SDVariable& mask) {
  const auto swapped = [](const SDVariable& x) { return SwapAxes(x, -1, -2); };
  AttentionOptions options;
  if (op.Int(0) == 0) options.scale = 1;
  if (mask.valid()) options.mask = Along((mask - 1) * 1e9, key, {0, -1});
  Variables results = {swapped(Attention(swapped(query), swapped(key), swapped(value), options))};
  if (op.output_count() > 1)
    results.push_back(swapped(AttentionWeights(swapped(query), swapped(key), options)));
  return results;
}

// Three projections [heads, width, features] follow the inputs, and then one [heads * width,
// outputs].
Variables AttendWithHeads(const OpCall& op) {
  const auto project = [&](int i) { return Einsum("hwf,bft->bhwt", {op.real(3 + i), op.real(i)}); };
  const Variables projected = {project(0), project(1), project(2)};
  Variables results = Attend(op, projected[0], projected[1], projected[2], op.optional_real(7));
  const Dims& heads = results[0].shape();
  const SDVariable output = Reshape(op.real(6), {heads[1], heads[2], op.input(6).dim(-1)});
  results[0] = Einsum("bhwt,hwo->bot", {results[0], output});
  return results;
}

}  // namespace

Converters LayerConverters() {
  return {
      {"xw_plus_b", Dense},
      {"relu_layer", [](const OpCall& op) { return Relu(Dense(op)); }},
      {"biasadd",
       [](const OpCall& op) {
         return BiasAdd(op.real(), Vector(op.real(1)), op.Bool(0) ? 1 : -1);
       }},
      {"prelu", ParametricRelu},
      {"softmax", [](const OpCall& op) { return Softmax(op.real(), op.Int(0, -1)); }},
      {"log_softmax", [](const OpCall& op) { return LogSoftmax(op.real(), op.Int(0, -1)); }},
      {"softmax_bp",
       [](const OpCall& op) { return SoftmaxDerivative(op.real(), op.real(1), op.Int(0, -1)); }},
      {"batchnorm", BatchNormalization},
      {"fused_batch_norm", FusedBatchNormalization},
      {"layer_norm", LayerNormalization},
      {"lrn", ResponseNormalization},
      {"dot_product_attention",
       [](const OpCall& op) {
         return Attend(op, op.real(), op.real(1), op.real(2), op.optional_real(3));
       }},
      {"multi_head_dot_product_attention", AttendWithHeads},
  };
}

}  // namespace cotangent::samediff
