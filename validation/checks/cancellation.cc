#include "cotangent/validation/checks/cancellation.h"

#include <algorithm>

#include "cotangent/autodiff/activity.h"
#include "cotangent/autodiff/gradients.h"
#include "cotangent/core/lists.h"
#include "cotangent/executors/eager/array_math.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/matrix_rules.h"
#include "cotangent/ops/random/random.h"
#include "cotangent/validation/checks/derivatives.h"

namespace cotangent {
namespace {

// The sum of J^T (r g) over the values on the way from `inputs` to `outputs`, where g is a value's
// cotangent, J its Jacobian, and r standard normal noise.
Variables NoisyGradients(Graph& graph, const Variables& outputs, const Variables& inputs) {
  const Activity activity = FindActivity(outputs, inputs, Sweep::kReverse);
  std::vector<ValueId> ids(activity.values.begin(), activity.values.end());
  std::ranges::sort(ids);
  const Variables values = Joined(graph.ir().Handles(ids), outputs);

  Variables ones = outputs;
  for (SDVariable& y : ones) y = OnesLike(y);
  Variables cotangents = Vjp(outputs, ones, values);
  for (SDVariable& g : cotangents) g *= RandomNormal(graph, g.shape(), 0, 1, g.dtype());
  return Vjp(values, cotangents, inputs);
}

// Whether two right kernels may round the node's result differently.
bool RoundsFreely(const NodeView& op) {
  const OpDescriptor& rules = op.descriptor();
  if (rules.multiplies || (rules.elementwise && rules.is_composite())) return true;
  return op.IsOneOf(
      {ops::kAcos,    ops::kAcosh,      ops::kAsin,      ops::kAsinh,     ops::kAtan2,
       ops::kCos,     ops::kCosh,       ops::kErf,       ops::kErfc,      ops::kExp,
       ops::kExpm1,   ops::kLog,        ops::kLog1p,     ops::kPow,       ops::kSigmoid,
       ops::kSin,     ops::kSinh,       ops::kTanh,      ops::kSum,       ops::kMean,
       ops::kSoftmax, ops::kLogSoftmax, ops::kLogsumexp, ops::kLayerNorm, ops::kRmsNorm});
}

// `x`, with each element moved by up to two roundings. Every `phase` gives another pattern.
SDVariable Jittered(const SDVariable& x, double phase) {
  Graph graph(x.ir().shared_from_this());
  const Graph::NameScope scope(graph, x.name() + "/jittered");
  const SDVariable noise = Sin(Square(Arange(graph, Product(x.shape()), x.dtype()) + phase));
  return x * (1 + 2 * EpsilonOf(x.dtype()) * Reshape(noise, x.shape()));
}

}  // namespace

std::vector<double> EffectsOfRounding(const Graph& graph, const Variables& watched,
                                      const std::vector<NDArray>& exact,
                                      const TestRequest& request) {
  constexpr int kDraws = 3;
  std::vector<double> effects(watched.size());
  double phase = 0;
  const auto jitter = [&](const Node&, Variables copies) {
    if (!copies.empty() && IsFloat(copies[0].dtype()) && RoundsFreely(*ProducerOf(copies[0])))
      copies[0] = Jittered(copies[0], ++phase);
    return copies;
  };
  for (int draw = 0; draw < kDraws; ++draw) {
    const Graph copy(CloneGraph(graph.ir(), {.share_variables = true, .after_node = jitter}));
    const std::vector<NDArray> moved = Session(copy, request.On(Device::kReference))
                                           .Eval(request.feeds, Lookup(copy, NamesOf(watched)));
    for (size_t i = 0; i < watched.size(); ++i) {
      if (IsFloat(exact[i].dtype()) && moved[i].shape() == exact[i].shape())
        effects[i] = std::max(effects[i], Magnitude(moved[i] - exact[i]));
    }
  }
  return effects;
}

std::vector<double> SizesOfTerms(const Graph& graph, const TestRequest& request) {
  constexpr int kDraws = 3;  // In one, a few terms may still cancel by chance.
  std::vector<double> sizes(request.order * request.inputs.size());
  Graph copy = graph.Clone();
  for (int draw = 0; draw < kDraws; ++draw) {
    Variables all;
    Variables outputs = Lookup(copy, request.losses);
    for (int order = 1; order <= request.order; ++order) {
      outputs = NoisyGradients(copy, outputs, Lookup(copy, request.inputs));
      all = Joined(all, outputs);
    }
    const std::vector<NDArray> noise =
        Session(copy, request.On(Device::kReference)).Eval(request.feeds, all);
    for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = std::max(sizes[i], Magnitude(noise[i]));
  }
  return sizes;
}

}  // namespace cotangent
