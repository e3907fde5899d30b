#include "cotangent/kernels/cpu/fft.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <utility>

namespace cotangent::cpu {
namespace {

using Complex = FourierTransform::Complex;

void Conjugate(std::span<Complex> values) {
  for (Complex& value : values) value = std::conj(value);
}

}  // namespace

Complex RootOfUnity(int64_t k, int64_t n) {
  const double rest = static_cast<double>(4 * k % n) / static_cast<double>(n);
  Complex root = std::polar(1.0, -std::numbers::pi / 2 * rest);
  for (int64_t quarter = 0; quarter < 4 * k / n; ++quarter) root = {root.imag(), -root.real()};
  return root;
}

FourierTransform::FourierTransform(int64_t length) {
  const auto n = static_cast<uint64_t>(length);
  const auto size = static_cast<int64_t>(std::has_single_bit(n) ? n : std::bit_ceil(2 * n - 1));
  for (int64_t k = 0; k < size / 2; ++k) roots_.push_back(RootOfUnity(k, size));
  if (size == length) return;

  filter_.resize(size);
  // k^2 is kept modulo its period, so that the angle loses no precision.
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k++ + 1) % (2 * length)) {
    chirp_.push_back(RootOfUnity(square, 2 * length));
    filter_[k] = filter_[(size - k) % size] = std::conj(chirp_[k]) / static_cast<double>(size);
  }
  Radix2(filter_);
}

void FourierTransform::Radix2(std::span<Complex> values) const {
  const size_t size = values.size();
  for (size_t i = 1, reversed = 0; i < size; ++i) {
    size_t bit = size / 2;
    for (; reversed & bit; bit /= 2) reversed ^= bit;
    reversed |= bit;
    if (i < reversed) std::swap(values[i], values[reversed]);
  }
  for (size_t half = 1; half < size; half *= 2) {
    const size_t stride = size / (2 * half);
    for (size_t start = 0; start < size; start += 2 * half) {
      for (size_t k = 0; k < half; ++k) {
        const Complex odd = values[start + half + k] * roots_[k * stride];
        values[start + half + k] = values[start + k] - odd;
        values[start + k] += odd;
      }
    }
  }
}

// j k = (j^2 + k^2 - (k - j)^2) / 2, so y = chirp ((x chirp) convolved with conj(chirp)).
void FourierTransform::Forward(std::span<Complex> values) const {
  if (chirp_.empty()) return Radix2(values);
  std::vector<Complex> work(filter_.size());
  for (size_t k = 0; k < values.size(); ++k) work[k] = values[k] * chirp_[k];
  Radix2(work);
  for (size_t k = 0; k < work.size(); ++k) work[k] = std::conj(work[k] * filter_[k]);
  Radix2(work);
  for (size_t k = 0; k < values.size(); ++k) values[k] = std::conj(work[k]) * chirp_[k];
}

void FourierTransform::Inverse(std::span<Complex> values) const {
  Conjugate(values);
  Forward(values);
  Conjugate(values);
}

}  // namespace cotangent::cpu
