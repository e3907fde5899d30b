#include "cotangent/validation/checks/finite_differences.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

namespace cotangent {
namespace {

using enum Judgement::Verdict;

// At the first step, the claimed change is this many roundings of the function.
constexpr double kFirstSignal = 0x1p22;
// An uncertainty of more than this share of a slope leaves it unconfirmed.
constexpr double kMostUncertainty = 1e-2;

class SlopeJudge {
 public:
  SlopeJudge(double claimed, double x, const Change& change, const Scales& scales,
             const FiniteDifferenceOptions& options)
      : claimed_(claimed),
        x_(x),
        scales_(scales),
        options_(options),
        noise_(scales.epsilon * scales.function / 2),
        ladder_(x, FirstStep(), change) {}

  Judgement Judge() {
    if (const std::optional<Judgement> quick = Glance()) return *quick;
    if (const std::optional<Judgement> noise = AsPureNoise()) return *noise;
    const int bottom = FindBottom();
    const Estimate first = ladder_.Extrapolate(bottom);
    if (!std::isfinite(first.spread)) return {kNotFinite, OneSided(bottom)};
    // The points at which noise is measured need room between them.
    const int roomy = std::max(bottom, ladder_.RungAt(64 * LeastStep()));
    if (first.spread > Needed(first) && IsJump(roomy)) return {kKink, OneSided(roomy)};

    Judgement judgement = Compare(Converge(bottom));
    // Each quantity inside the function rounds on a scale of its own.
    constexpr int kMostScales = 4;
    for (int i = 0; i < kMostScales && judgement.verdict == kDisagrees; ++i) {
      if (!FindHiddenRounding(bottom, judgement.slopes.central())) break;
      judgement = Compare(Converge(bottom));
    }
    // A jump may lie too close for the slope before it to be measured.
    if (judgement.verdict == kTooNoisy && IsJump(0)) return {kKink, OneSided(0)};
    return judgement;
  }

 private:
  Slopes OneSided(int k) {
    const Rung& rung = ladder_[k];
    return {-rung.fall / rung.step, rung.rise / rung.step, 0};
  }
  double Size(double slope) const {
    return std::max({std::abs(claimed_), std::abs(slope), scales_.least_slope});
  }
  double Allowed(double slope) const {
    return options_.tolerance.absolute + (options_.tolerance.relative * Size(slope));
  }
  // The error at which an estimate has converged. The claim has no say in that.
  double Needed(const Estimate& estimate) const {
    const double size =
        std::max(std::abs(estimate.slope) + std::abs(estimate.gap), scales_.least_slope);
    return (options_.tolerance.absolute + (options_.tolerance.relative * size)) / 4;
  }
  double ErrorOf(const Estimate& estimate) {
    return estimate.spread + (2 * noise_ / ladder_[estimate.rung].step);
  }

  // Where truncation and rounding balance for a function that varies on the scale of the unit.
  double UsualStep() const { return std::cbrt(scales_.epsilon) * scales_.unit; }
  double LeastStep() const {
    return std::max(std::abs(x_) * 2 * std::numeric_limits<double>::epsilon(), 0x1p-900);
  }

  double FirstStep() const {
    if (options_.step) return *options_.step * scales_.unit;
    const double step = kFirstSignal * scales_.epsilon * scales_.function / Size(0);
    // A function that is zero tells nothing of its scale, and x then has to.
    const double own_scale =
        std::cbrt(scales_.epsilon) * (x_ == 0 ? 1 : std::min(std::abs(x_), 1.0));
    return std::max(std::min(step > 0 ? step : own_scale, UsualStep()), 16 * LeastStep());
  }

  int Lowest() const {
    constexpr int kBelowGivenStep = -5;
    constexpr int kBelowOwnStep = -36;
    return std::max(ladder_.RungAt(LeastStep()) + 1,
                    options_.step ? kBelowGivenStep : kBelowOwnStep);
  }

  // The highest rung from which an estimate may start. Steps stay well within the unit, unless the
  // function may change too slowly to show there.
  int Top() {
    const int within_unit = std::max(ladder_.RungAt(scales_.unit / 16), 0);
    double needed = scales_.farthest;
    if (Size(0) > 0) {
      needed = std::min(needed, kFirstSignal * noise_ / Size(0));
    } else if (!(ladder_[within_unit].signal() <=
                 kFirstSignal * scales_.epsilon * scales_.function)) {
      needed = 0;
    }
    return needed > 0 ? std::max(ladder_.RungAt(needed), within_unit) : within_unit;
  }

  // A match within the tolerance at a small step needs no allowance for noise, and is no accident.
  std::optional<Judgement> Glance() {
    for (const int k : {0, 3, -3, 6}) {
      if (k > Top() || k < Lowest() || !ladder_[k].is_finite()) continue;
      const Rung& rung = ladder_[k];
      const double slope = rung.central();
      const Slopes slopes = {slope, slope, noise_ / rung.step};
      if (!(std::abs(claimed_ - slope) <= Allowed(slope)) || slopes.uncertainty > Allowed(slope))
        continue;
      // Curvature opens a gap too, but one that closes with the step.
      const bool is_smooth = std::abs(rung.gap()) <= 4 * Allowed(slope) ||
                             std::abs(ladder_.Extrapolate(k).gap) <= 4 * Allowed(slope);
      if (is_smooth && Size(slope) > 0) return Judgement{kAgrees, slopes};
    }
    if (Size(0) > 0) return std::nullopt;
    for (const int k : {0, Top() / 2, Top()}) {
      if (!ladder_[k].is_finite() || ladder_[k].signal() != 0) return std::nullopt;
    }
    return Unconfirmed({0, 0, 2 * noise_ / std::min(ladder_[Top()].step, scales_.unit)});
  }

  // A function that is zero but for rounding, with a gradient that is too, has nothing to converge
  // to. Its values are then no greater than their own scatter, at any step.
  std::optional<Judgement> AsPureNoise() {
    const int usual = ladder_.RungAt(UsualStep());
    const double size = std::max(ladder_[std::max(ladder_.RungAt(scales_.unit / 16), 0)].signal(),
                                 scales_.function);
    if (Size(0) == 0 || Size(0) * scales_.unit > 256 * size ||
        !(size <= 256 * ladder_[usual].signal()))
      return std::nullopt;
    const double scatter = ladder_.NoiseAt(usual);
    if (size > 64 * scatter) return std::nullopt;
    return Unconfirmed({0, 0, 64 * scatter / scales_.unit});
  }

  // On one side, the change shrinks far less than the step, as across a jump or at a root's zero.
  bool LooksLikeJump(int k) {
    const auto stays = [&](double Rung::* side) {
      const double change = ladder_[k].*side;
      const double growth = ladder_[k + 2].*side / change;
      return std::abs(change) >= ladder_[k].signal() / 2 && growth > 0.99 &&
             growth < StepLadder::kRatio * StepLadder::kRatio / 2;
    };
    return stays(&Rung::rise) || stays(&Rung::fall);
  }

  bool IsJump(int k) {
    return LooksLikeJump(k) && ladder_[k].signal() > 64 * std::max(noise_, ladder_.NoiseAt(k));
  }

  // Goes down until the estimates have converged, or the function no longer moves.
  int FindBottom() {
    const int lowest = Lowest();
    int k = 0;
    while (k > lowest) {
      const Estimate estimate = ladder_.Extrapolate(k);
      const int next = std::max(k - (LooksLikeJump(k) ? 9 : 3), lowest);
      if (std::isfinite(estimate.spread)) {
        if (estimate.spread <= Needed(estimate) || ladder_[k + 2].signal() <= 2048 * noise_) break;
        // Where a slope is claimed, steps that change nothing are taken to be lost in rounding.
        const bool is_lost = std::abs(claimed_) > Allowed(0) && ladder_[next].signal() == 0;
        if (is_lost && ladder_[k - 1].signal() == 0) break;
        k = is_lost ? k - 1 : next;
      } else {
        k = next;
      }
    }
    return k;
  }

  // Going up, the error falls while noise rules it, and rises with truncation or at a kink nearby.
  // Beyond that rise, only an estimate that is far clearer than all before it counts.
  Estimate Best(int bottom) {
    const auto is_clear = [&](const Estimate& estimate) {
      return ErrorOf(estimate) < 1e-3 * (std::abs(estimate.slope) + std::abs(estimate.gap));
    };
    Estimate best = ladder_.Extrapolate(bottom);
    bool has_risen = false;
    for (int k = bottom + 1; k <= Top() && ErrorOf(best) > Needed(best); ++k) {
      const Estimate estimate = ladder_.Extrapolate(k);
      has_risen |= !(ErrorOf(estimate) <= 8 * ErrorOf(best));
      if (has_risen && (is_clear(best) || ErrorOf(best) < 1e-3 * Size(0) || Size(0) == 0 ||
                        !std::isfinite(estimate.spread)))
        break;
      if (ErrorOf(estimate) < ErrorOf(best) && (!has_risen || is_clear(estimate))) best = estimate;
    }
    return best;
  }

  // The best estimate depends on the noise, and the noise is measured at that estimate's step.
  Estimate Converge(int bottom) {
    constexpr int kMostRounds = 6;
    Estimate best = Best(bottom);
    for (int round = 0; round < kMostRounds; ++round) {
      noise_ = std::max(noise_, ladder_.NoiseAt(best.rung));
      const Estimate next = Best(bottom);
      if (next.rung == best.rung) break;
      best = next;
    }
    return best;
  }

  Judgement Unconfirmed(const Slopes& slopes) const {
    const bool hides_much = slopes.uncertainty > kMostUncertainty * std::max(scales_.gradient, 1.0);
    return {hides_much ? kTooNoisy : kUnresolved, slopes};
  }

  Judgement Compare(const Estimate& estimate) {
    // The claim rounds too, by about as much as the function does over its own scale.
    const double reach = std::max(scales_.unit, 64 * ladder_[estimate.rung].step);
    const double uncertainty = (3 * ErrorOf(estimate)) + (256 * noise_ / reach);
    const double allowed = Allowed(estimate.slope) + uncertainty;
    // A function that does not move at all refutes only a claim that is plainly more than rounding.
    const bool is_flat = std::abs(estimate.slope) <= uncertainty;
    const double refuting = allowed + (is_flat ? 16 * noise_ / UsualStep() : 0);
    const double half_gap = estimate.gap / 2;
    if (std::abs(half_gap) > refuting)
      return {kKink, {estimate.slope - half_gap, estimate.slope + half_gap, uncertainty}};

    const Slopes slopes = {estimate.slope, estimate.slope, uncertainty};
    const double miss = std::abs(claimed_ - estimate.slope);
    if (miss > refuting) return {kDisagrees, slopes};
    if (miss <= allowed && uncertainty < kMostUncertainty * Size(estimate.slope))
      return {kAgrees, slopes};
    return Unconfirmed(slopes);
  }

  // A step too small to change some quantity inside the function misses that quantity's share of
  // the slope, and shows no noise. If larger steps find the claimed slope, and the difference comes
  // in small jumps, those are the noise. Returns whether it has found more noise than was known.
  bool FindHiddenRounding(int bottom, double found) {
    // Greater jumps are part of what the function means, as those of Round are.
    constexpr double kGreatestShare = 1e-4;
    const double miss = std::abs(claimed_ - found);
    const int top = Top() + 2;
    int near_claim = top;
    while (near_claim > bottom && !(std::abs(claimed_ - ladder_[near_claim].central()) < miss / 4))
      --near_claim;
    if (near_claim <= bottom) return false;
    // A multiple of x rounds at about the spacing of x itself, where bisection cannot follow.
    if (const double of_x = scales_.epsilon * std::abs(x_ * claimed_); of_x > noise_) {
      noise_ = of_x;
      return true;
    }
    for (int k = std::max(bottom, ladder_.RungAt(0x1p12 * LeastStep())); k <= near_claim; ++k) {
      const Rung& rung = ladder_[k];
      const double right = std::abs(rung.rise - (found * rung.step));
      const double left = std::abs(rung.fall + (found * rung.step));
      const double distance = right > left ? rung.step : -rung.step;
      const double departure = std::abs(rung.central() - found) * rung.step;
      if (departure < std::max(miss * rung.step / 4, 8 * noise_)) continue;
      const double jump = ladder_.JumpWithin(distance, found);
      if (jump <= noise_ && departure < 0x1p14 * noise_) continue;
      if (jump <= noise_ || jump > kGreatestShare * (scales_.function + (Size(0) * scales_.unit)))
        return false;
      noise_ = jump;
      return true;
    }
    return false;
  }

  double claimed_;
  double x_;
  const Scales& scales_;
  const FiniteDifferenceOptions& options_;
  double noise_;  // Of one value of the function: as measured, and at least its own rounding.
  StepLadder ladder_;
};

}  // namespace

Judgement JudgeSlope(double claimed, double x, const Change& change, const Scales& scales,
                     const FiniteDifferenceOptions& options) {
  return SlopeJudge(claimed, x, change, scales, options).Judge();
}

}  // namespace cotangent
