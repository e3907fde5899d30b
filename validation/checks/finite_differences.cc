#include "cotangent/validation/checks/finite_differences.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

namespace cotangent {
namespace {

using enum Judgement::Verdict;

// Times the step of the options.
constexpr std::array kSteps = {1.0, 0x1p-4, 0x1p-8};

// Of the whole gradient: an element may be a sum of far larger terms.
constexpr double kCancellationError = 1e-9;
constexpr double kRoundings = 32;
// One-sided slopes that differ by less than this share count as one.
constexpr double kSmoothGap = 1e-3;
// A step 16 times smaller must cut an effect by this much for it to count as fading.
constexpr double kFading = 4;

Slopes Measure(double x, double step, const Change& change, Scales scales) {
  const double above = x + step;
  const double below = x - step;
  const double rise = change(above);
  const double fall = change(below);
  const double size = scales.function + std::abs(rise) + std::abs(fall);
  return {fall / (below - x), rise / (above - x),
          kRoundings * scales.epsilon * size / step + kCancellationError * scales.gradient};
}

// A claim against the slopes at one step size.
struct Trial {
  double claimed;
  Slopes slopes;
  Tolerance tolerance;

  double size() const { return std::max(std::abs(claimed), std::abs(slopes.central())); }
  double error() const { return std::abs(claimed - slopes.central()); }
  double allowed() const { return tolerance.absolute + tolerance.relative * size() + slopes.noise; }

  bool Confirms(const std::optional<Trial>& coarser) const {
    const bool smooth = slopes.gap() <= kSmoothGap * size() + 2 * slopes.noise ||
                        (coarser && slopes.gap() <= coarser->slopes.gap() / kFading);
    // Smaller steps are noisier, and that alone must not excuse what a larger one has refuted.
    const bool refuted = coarser && coarser->error() > coarser->allowed() + coarser->slopes.gap() &&
                         error() > coarser->error() / kFading;
    return smooth && !refuted && error() <= allowed();
  }
};

// For a function that varies on the scale of x itself, such as a logarithm near 0.
bool AgreesAtOwnScale(double claimed, double x, const Change& change, Scales scales,
                      const FiniteDifferenceOptions& options) {
  const double step = options.step * std::abs(x);
  if (x == 0 || std::abs(x) >= kSteps.back()) return false;
  const Trial trial = {claimed,
                       Measure(x, step, change, {scales.function, /*gradient=*/0, scales.epsilon}),
                       options.tolerance};
  return trial.slopes.noise <= options.tolerance.relative * trial.size() &&
         trial.Confirms(std::nullopt);
}

// A slope that is small beside f can hide in the noise of `trial`. Larger steps are quieter, but
// they see curvature and distant kinks too. So they count only if two of them agree with each
// other, and with what the noisy one saw.
std::optional<Slopes> RefuteByLargerSteps(const Trial& trial, double x, const Change& change,
                                          Scales scales, double step) {
  if (trial.slopes.noise <= kSmoothGap * trial.size()) return std::nullopt;
  const Trial large = {trial.claimed, Measure(x, 64 * step, change, scales), trial.tolerance};
  const auto near = [&](const Slopes& other, double within) {
    return std::abs(other.central() - large.slopes.central()) <= within;
  };
  const bool refuted = large.error() > large.allowed() + large.slopes.gap() &&
                       near(trial.slopes, trial.allowed()) &&
                       near(Measure(x, 512 * step, change, scales), large.error() / kFading);
  return refuted ? std::optional(large.slopes) : std::nullopt;
}

}  // namespace

Judgement JudgeSlope(double claimed, double x, const Change& change, Scales scales,
                     const FiniteDifferenceOptions& options) {
  std::optional<Trial> last;
  Slopes slopes{};
  bool jumps = false;  // Across a jump, even one with equal sides, the slope grows without bound.
  for (const double step : kSteps) {
    slopes = Measure(x, options.step * step * std::max(std::abs(x), 1.0), change, scales);
    if (!std::isfinite(slopes.gap())) continue;
    const Trial trial = {claimed, slopes, options.tolerance};
    if (trial.Confirms(last)) {
      const double usual = options.step * std::max(std::abs(x), 1.0);
      if (const auto quieter = RefuteByLargerSteps(trial, x, change, scales, usual))
        return {kDisagrees, *quieter};
      constexpr double kMostNoise = 1e-2;
      const bool resolved = slopes.noise <= kMostNoise * std::max(scales.gradient, 1.0);
      return {resolved ? kAgrees : kTooNoisy, slopes};
    }
    jumps = last && std::abs(slopes.central()) > kFading * last->size() + slopes.noise;
    last = trial;
  }
  if (AgreesAtOwnScale(claimed, x, change, scales, options)) return {kAgrees, slopes};
  if (!last) return {kNotFinite, slopes};
  return {jumps || last->slopes.gap() > last->allowed() ? kKink : kDisagrees, last->slopes};
}

}  // namespace cotangent
