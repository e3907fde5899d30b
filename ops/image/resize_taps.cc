#include "cotangent/ops/image/resize_taps.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace cotangent {
namespace {

struct Tap {
  int64_t position;
  double weight;
};

double SourceCoordinate(const ResizedAxis& axis, ResizeCoordinates coordinates, double i) {
  const auto [old_size, new_size, numerator, denominator] = axis;
  const double half_pixel = (i + 0.5) * denominator / numerator - 0.5;
  const double extent = old_size * numerator / denominator;
  switch (coordinates) {
    case ResizeCoordinates::kAlignCorners:
      return i == 0 ? 0 : i * (old_size - 1) / (extent - 1);
    case ResizeCoordinates::kAsymmetric:
      return i * denominator / numerator;
    case ResizeCoordinates::kHalfPixelSymmetric:
      return half_pixel + old_size * (1 - new_size / extent) / 2;
    case ResizeCoordinates::kPyTorchHalfPixel:
      return new_size == 1 ? 0 : half_pixel;
    default:
      return half_pixel;
  }
}

double Rounded(double coordinate, ResizeRounding rounding) {
  switch (rounding) {
    case ResizeRounding::kHalfUp:
      return std::floor(coordinate + 0.5);
    case ResizeRounding::kHalfDown:
      return std::ceil(coordinate - 0.5);
    case ResizeRounding::kFloor:
      return std::floor(coordinate);
    default:
      return std::ceil(coordinate);
  }
}

// sin(pi x) / (pi x), with its zeros exact.
double Sinc(double x) {
  if (x == std::floor(x)) return x == 0 ? 1 : 0;
  return std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

// The two-parameter family of Mitchell and Netravali, in which Keys' kernel has b = 0 and c = -a.
// It is factored so that with b = 0 it vanishes exactly at 1.
double Cubic(double x, double b, double c) {
  if (x >= 1) return (2 - x) * (2 - x) * (b * (2 - x) / 6 - c * (x - 1));
  return (1 - x) * (1 + x - (2 - c) * x * x) + b * ((2 - 1.5 * x) * x * x - 1.0 / 3);
}

// A kernel, as a function of the distance in old pixels.
class Filter {
 public:
  Filter(const ResizeOptions& options, double pixel_width)
      : method_(options.method),
        cubic_coefficient_(options.cubic_coefficient),
        pixel_width_(pixel_width),
        stretch_(options.antialias ? std::max(pixel_width, 1.0) : 1) {}

  // It is zero from this distance on.
  double Reach() const {
    return method_ == ResizeMethod::kArea ? (pixel_width_ + 1) / 2 : Radius() * stretch_;
  }

  double operator()(double distance) const {
    if (distance >= Reach()) return 0;
    const double x = distance / stretch_;
    switch (method_) {
      case ResizeMethod::kArea:
        return std::min({Reach() - distance, pixel_width_, 1.0});
      case ResizeMethod::kLinear:
        return 1 - x;
      case ResizeMethod::kCubic:
        return Cubic(x, 0, -cubic_coefficient_);
      case ResizeMethod::kMitchell:
        return Cubic(x, 1.0 / 3, 1.0 / 3);
      case ResizeMethod::kGaussian:
        return std::exp(-2 * x * x);
      default:
        return Sinc(x) * Sinc(x / Radius());
    }
  }

 private:
  double Radius() const {
    switch (method_) {
      case ResizeMethod::kLinear:
        return 1;
      case ResizeMethod::kGaussian:
        return 1.5;
      case ResizeMethod::kLanczos3:
        return 3;
      case ResizeMethod::kLanczos5:
        return 5;
      default:
        return 2;
    }
  }

  ResizeMethod method_;
  double cubic_coefficient_;
  double pixel_width_;  // Of a new pixel, in old ones.
  double stretch_;
};

std::vector<Tap> TapsOfPixel(const ResizedAxis& axis, const ResizeOptions& options,
                             const Filter& filter, int64_t pixel) {
  const auto inside = [&](double position) {
    return static_cast<int64_t>(std::clamp<double>(position, 0, axis.old_size - 1));
  };
  const double centre = SourceCoordinate(axis, options.coordinates, pixel);
  const Tap nearest = {inside(Rounded(centre, options.rounding)), 1};
  if (options.method == ResizeMethod::kNearest) return {nearest};

  std::vector<Tap> taps;
  double total = 0;
  const auto last = static_cast<int64_t>(std::floor(centre + filter.Reach()));
  for (auto at = static_cast<int64_t>(std::ceil(centre - filter.Reach())); at <= last; ++at) {
    const double weight = filter(std::abs(at - centre));
    if (weight == 0 || (options.exclude_outside && inside(at) != at)) continue;
    if (taps.empty() || taps.back().position != inside(at)) taps.push_back({inside(at), 0});
    taps.back().weight += weight;
    total += weight;
  }
  if (total == 0) return {nearest};
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

}  // namespace

ResizeTaps TapsFor(const ResizedAxis& axis, const ResizeOptions& options) {
  const Filter filter(options, axis.denominator / axis.numerator);
  const auto room = static_cast<int64_t>(std::min<double>(2 * filter.Reach() + 2, axis.old_size));
  const NDArray positions = NDArray::Zeros({room, axis.new_size}, DataType::kInt64);
  const NDArray weights = NDArray::Zeros({room, axis.new_size}, DataType::kFloat64);
  int64_t used = 0;
  for (int64_t pixel = 0; pixel < axis.new_size; ++pixel) {
    const std::vector<Tap> taps = TapsOfPixel(axis, options, filter, pixel);
    used = std::max<int64_t>(used, std::ssize(taps));
    for (int64_t i = 0; i < std::ssize(taps); ++i) {
      positions.data<int64_t>()[i * axis.new_size + pixel] = taps[i].position;
      weights.data<double>()[i * axis.new_size + pixel] = taps[i].weight;
    }
  }
  return {positions.Slice(0, {.stop = used}), weights.Slice(0, {.stop = used})};
}

}  // namespace cotangent
