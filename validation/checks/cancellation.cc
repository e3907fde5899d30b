#include "cotangent/validation/checks/cancellation.h"

#include <algorithm>

#include "cotangent/autodiff/activity.h"
#include "cotangent/autodiff/gradients.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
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

}  // namespace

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
