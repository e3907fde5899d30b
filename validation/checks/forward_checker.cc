#include "cotangent/validation/checks/forward_checker.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <numeric>

#include "cotangent/autodiff/gradients.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/validation/checks/sampling.h"

namespace cotangent {
namespace {

struct Projection {
  double sum = 0;
  double magnitude = 0;  // Of its terms.

  void Add(const NDArray& values, const NDArray& weights) {
    const double* weight = weights.data<double>();
    for (const double value : values.ToVector<double>()) {
      const double term = *weight == 0 ? 0 : value * *weight;
      sum += term;
      magnitude += std::abs(term);
      ++weight;
    }
  }
};

// Both projections, with those of the inputs moving that are listed.
std::pair<Projection, Projection> Project(Graph& graph, const TestRequest& request,
                                          const std::vector<NDArray>& inputs,
                                          const Derivative& derivative,
                                          const std::vector<size_t>& moving) {
  Variables wrt;
  Variables tangents;
  Variables gradients;
  std::vector<NDArray> directions;
  for (const size_t i : moving) {
    wrt.push_back(graph.Get(request.inputs[i]));
    directions.push_back(RandomDirection(request, i, inputs[i], 0));
    tangents.push_back(HeldLike(graph, wrt.back(), directions.back()));
    gradients.push_back(derivative.gradients[i]);
  }
  const Variables pushed = Jvp(derivative.outputs, wrt, tangents);
  const Session session(graph,
                        request.On(request.directions > 0 ? Device::kCpu : Device::kReference));
  const std::vector<NDArray> values = session.Eval(request.feeds, Joined(pushed, gradients));

  Projection forward;
  Projection reverse;
  for (size_t i = 0; i < pushed.size(); ++i) forward.Add(values[i], derivative.weights[i]);
  for (size_t i = 0; i < moving.size(); ++i) reverse.Add(values[pushed.size() + i], directions[i]);
  return {forward, reverse};
}

}  // namespace

void CheckForwardMode(Graph& graph, const TestRequest& request, const std::vector<NDArray>& inputs,
                      const Derivative& derivative, int order, ValidationReport& report) {
  // A derivative can be all rounding error, left over from terms the size of the function.
  Projection function;
  const std::vector<NDArray> outputs =
      Session(graph, request.On(Device::kCpu))
          .Eval(request.feeds, Joined(derivative.outputs, Lookup(graph, request.losses)));
  for (const NDArray& output : outputs) function.magnitude += Magnitude(output);

  const auto mismatch = [&](const std::vector<size_t>& moving) -> std::optional<Finding> {
    const auto [forward, reverse] = Project(graph, request, inputs, derivative, moving);
    const double allowed =
        std::max(1e-9, 32 * request.epsilon) * (forward.magnitude + reverse.magnitude) +
        1e-12 * function.magnitude;
    if (!std::isfinite(reverse.sum) ||
        (std::isfinite(forward.sum) && std::abs(forward.sum - reverse.sum) <= allowed)) {
      return std::nullopt;
    }
    return Finding{Finding::Kind::kModesDiffer,
                   request.inputs[moving.front()],
                   order,
                   {},
                   reverse.sum,
                   forward.sum,
                   Text(std::setprecision(10), "is ", reverse.sum,
                        " along a random direction, but forward mode gives ", forward.sum, ".")};
  };

  std::vector<size_t> all(inputs.size());
  std::iota(all.begin(), all.end(), 0);
  try {
    std::optional<Finding> finding = mismatch(all);
    if (!finding) return;
    for (size_t i = 0; i < all.size() && all.size() > 1; ++i) {
      if (std::optional<Finding> alone = mismatch({i})) {
        finding = std::move(alone);
        break;
      }
    }
    report.findings.push_back(*std::move(finding));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotDifferentiable) throw;
    report.findings.push_back({.kind = Finding::Kind::kNoForwardMode,
                               .variable = request.losses.front(),
                               .detail = Text("is checked in reverse mode alone: ", error.what())});
  }
}

}  // namespace cotangent
