#include "cotangent/solvers/dormand_prince.h"

#include <array>
#include <vector>

#include "cotangent/ops/elementwise/arithmetic.h"

namespace cotangent {
namespace {

using Weights = std::array<double, 7>;

struct Stage {
  double time;      // As a share of the step.
  Weights weights;  // Of the earlier slopes.
};

// The stages after the first. The state of the last is the result.
constexpr std::array<Stage, 6> kStages = {{
    {1.0 / 5, {1.0 / 5}},
    {3.0 / 10, {3.0 / 40, 9.0 / 40}},
    {4.0 / 5, {44.0 / 45, -56.0 / 15, 32.0 / 9}},
    {8.0 / 9, {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729}},
    {1, {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656}},
    {1, {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84}},
}};

constexpr Weights kErrorWeights = {71.0 / 57600,      0,          -71.0 / 16695, 71.0 / 1920,
                                   -17253.0 / 339200, 22.0 / 525, -1.0 / 40};

// The weighted sum of the slopes of one array of the state.
SDVariable Combined(const std::vector<Variables>& slopes, const Weights& weights, size_t array) {
  SDVariable sum = weights[0] * slopes[0][array];
  for (size_t i = 1; i < slopes.size(); ++i) {
    if (weights[i] != 0) sum += weights[i] * slopes[i][array];
  }
  return sum;
}

}  // namespace

RungeKuttaStep DormandPrinceStep(const SlopeFunction& slope, const SDVariable& t,
                                 const SDVariable& h, const Variables& state,
                                 const Variables& first_slope) {
  std::vector<Variables> slopes = {first_slope};
  Variables next = state;
  for (const auto& [time, weights] : kStages) {
    for (size_t i = 0; i < state.size(); ++i) next[i] = state[i] + h * Combined(slopes, weights, i);
    slopes.push_back(slope(t + time * h, next));
  }
  Variables error;
  for (size_t i = 0; i < state.size(); ++i) error.push_back(h * Combined(slopes, kErrorWeights, i));
  return {next, slopes.back(), error};
}

}  // namespace cotangent
