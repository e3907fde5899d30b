// Activation functions. `Tanh` and `Sigmoid` are in unary.h. NaN stays NaN, and an infinity gives
// the function's limit and the limit of its slope.

#ifndef COTANGENT_OPS_NN_ACTIVATIONS_H_
#define COTANGENT_OPS_NN_ACTIVATIONS_H_

#include <cstdint>

#include "cotangent/graph/variable.h"

namespace cotangent {

// Rectifiers. At the kink they have the slope of its left side.

// max(x, 0).
SDVariable Relu(const Input& x);
// x above 0, and slope * x elsewhere.
SDVariable LeakyRelu(const Input& x, double slope = 0.01);
// The same with a slope that can be learnt. It has those `axes` of x, or else broadcasts to x.
SDVariable PRelu(const Input& x, const Input& slope, const std::vector<int64_t>& axes = {});
// x above the threshold, and 0 elsewhere.
SDVariable ThresholdedRelu(const Input& x, double threshold = 1);
// Relu(x) and Relu(-x), joined along an axis.
SDVariable CRelu(const Input& x, int64_t axis = -1);
// x above 0, and alpha (exp(x) - 1) elsewhere.
SDVariable Elu(const Input& x, double alpha = 1);
// x above 0, and alpha (exp(x / alpha) - 1) elsewhere.
SDVariable Celu(const Input& x, double alpha = 1);

// The defaults keep the mean at 0 and the variance at 1.
struct SeluOptions {
  double alpha = 1.6732632423543772;
  double scale = 1.0507009873554805;
};

// scale * Elu(x, alpha).
SDVariable Selu(const Input& x, SeluOptions options = {});

// Functions that saturate at a corner, where they have the slope of the outer side.

// x, held within [low, high].
SDVariable HardTanh(const Input& x, double low = -1, double high = 1);
// x, held within [0, 6].
SDVariable Relu6(const Input& x);

// The defaults are ONNX's and SameDiff's. PyTorch's slope is 1 / 6.
struct HardSigmoidOptions {
  double slope = 0.2;
  double offset = 0.5;
};

// slope * x + offset, held within [0, 1].
SDVariable HardSigmoid(const Input& x, HardSigmoidOptions options = {});
// x * Relu6(x + 3) / 6.
SDVariable HardSwish(const Input& x);

// Smooth functions.

// Which Phi `Gelu` uses.
enum class GeluForm : uint8_t {
  kExact,
  kTanh,     // Phi(x) = (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2.
  kSigmoid,  // Phi(x) = sigmoid(1.702 x).
};

// x Phi(x), where Phi is the normal distribution function or an approximation of it.
SDVariable Gelu(const Input& x);
SDVariable Gelu(const Input& x, GeluForm form);
// x sigmoid(beta x), also called SiLU.
SDVariable Swish(const Input& x, double beta = 1);
// x tanh(softplus(x)).
SDVariable Mish(const Input& x);
// log(1 + exp(x)), without overflow.
SDVariable Softplus(const Input& x);
// log(sigmoid(x)), without underflow.
SDVariable LogSigmoid(const Input& x);
// x / (1 + |x|).
SDVariable Softsign(const Input& x);

// exp(x) / sum(exp(x)) along one axis, and its logarithm. A row without a finite maximum gives NaN.
SDVariable Softmax(const Input& x, int64_t axis = -1);
SDVariable LogSoftmax(const Input& x, int64_t axis = -1);

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_ACTIVATIONS_H_
