#include "cotangent/validation/checks/step_ladder.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace cotangent {
namespace {

// The limit at a step of zero, if the error goes with that power of the step.
double Limit(double fine, double coarse, double step_ratio, int power) {
  return fine + ((fine - coarse) / (std::pow(step_ratio, power) - 1));
}

}  // namespace

int StepLadder::RungAt(double step) const {
  return static_cast<int>(std::floor((std::log(step / first_step_) / std::log(kRatio)) + 1e-9));
}

// Rounded so that x plus or minus the step is exact.
double StepLadder::StepOf(int rung) const {
  return (std::abs(x_) + (first_step_ * std::pow(kRatio, rung))) - std::abs(x_);
}

const Rung& StepLadder::operator[](int rung) {
  if (!rungs_.contains(rung)) {
    const double step = StepOf(rung);
    rungs_.emplace(rung, Rung{step, change_(x_ + step), change_(x_ - step)});
  }
  return rungs_.at(rung);
}

Estimate StepLadder::Extrapolate(int rung) {
  const auto from_pair = [&](int lower) -> Estimate {
    const Rung& fine = (*this)[lower];
    const Rung& coarse = (*this)[lower + 1];
    const double ratio = coarse.step / fine.step;
    return {lower, Limit(fine.central(), coarse.central(), ratio, 2),
            Limit(fine.gap(), coarse.gap(), ratio, 1), 0};
  };
  Estimate estimate = from_pair(rung);
  const Estimate coarser = from_pair(rung + 1);
  // The gap is the noisier of the two, and converges more slowly.
  estimate.spread =
      std::abs(estimate.slope - coarser.slope) + (std::abs(estimate.gap - coarser.gap) / 8);
  return estimate;
}

double StepLadder::NoiseAt(int rung) const {
  return std::fmax(NoiseOnSide(StepOf(rung)), NoiseOnSide(-StepOf(rung)));
}

// Fourth divided differences, each scaled to have the variance of one value. The points are uneven,
// since rounding errors at even ones can lie on a line.
double StepLadder::NoiseOnSide(double step) const {
  constexpr std::array kPlaces = {0.53, 0.87, 1.29, 1.61, 2.07, 2.39, 2.93};
  constexpr size_t kSpan = 5;
  std::array<double, kPlaces.size()> places{};
  std::array<double, kPlaces.size()> values{};
  for (size_t i = 0; i < kPlaces.size(); ++i) {
    const double moved = x_ + (step * kPlaces[i]);
    places[i] = (moved - x_) / step;
    values[i] = change_(moved);
  }
  double noise = 0;
  for (size_t first = 0; first + kSpan <= kPlaces.size(); ++first) {
    double difference = 0;
    double length = 0;
    for (size_t i = first; i < first + kSpan; ++i) {
      double weight = 1;
      for (size_t j = first; j < first + kSpan; ++j) weight /= i == j ? 1 : places[i] - places[j];
      difference += weight * values[i];
      length = std::hypot(length, weight);
    }
    noise = std::hypot(noise, difference / length);
  }
  return std::isfinite(noise) ? noise / std::sqrt(kPlaces.size() - kSpan + 1) : 0;
}

double StepLadder::JumpWithin(double distance, double slope) const {
  constexpr int kHalvings = 20;
  struct Point {
    double place;
    double departure;
  };
  const auto at = [&](double place) {
    return Point{place, change_(place) - (slope * (place - x_))};
  };
  Point near = {x_, 0};
  Point far = at(x_ + distance);
  const double whole = std::abs(far.departure);
  const auto size = [](const Point& a, const Point& b) {
    return std::abs(a.departure - b.departure);
  };
  // A smooth departure shrinks with the interval, from a start that is at most this many times it.
  double smooth = 128 * whole;
  for (int i = 0; i < kHalvings; ++i, smooth /= 2) {
    const Point middle = at(std::midpoint(near.place, far.place));
    if (middle.place == near.place || middle.place == far.place) break;
    (size(near, middle) > size(middle, far) ? far : near) = middle;
  }
  return size(near, far) > smooth ? size(near, far) : 0;
}

}  // namespace cotangent
