// Discrete Fourier transforms along one axis, of any length n, in O(n log n) time:
//
//   y[k] = sum over j of x[j] exp(-2 pi i j k / n)
//
// Complex values are floats with a last axis of 2, for the real and the imaginary part. That axis
// is not counted in `FftOptions::axis`. For several axes, transform one after the other.

#ifndef COTANGENT_OPS_SIGNAL_FFT_H_
#define COTANGENT_OPS_SIGNAL_FFT_H_

#include <cstdint>
#include <optional>

#include "cotangent/graph/variable.h"

namespace cotangent {

// Which direction divides by n. With `kOrthonormal`, each divides by sqrt(n).
enum class FftScaling : uint8_t { kInverse, kForward, kOrthonormal };

struct FftOptions {
  int64_t axis = -1;
  // n. The input is cut short or padded with zeros to suit.
  std::optional<Dim> length;
  FftScaling scaling = FftScaling::kInverse;
};

// Complex to complex.
SDVariable Fft(const Input& x, const FftOptions& options = {});
SDVariable InverseFft(const Input& x, const FftOptions& options = {});

// From n real values to the first n / 2 + 1 complex frequencies; the others are their conjugates.
SDVariable RealFft(const Input& x, const FftOptions& options = {});
// From m such frequencies back to real values: 2 (m - 1) of them, unless a length is given.
SDVariable InverseRealFft(const Input& x, const FftOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_SIGNAL_FFT_H_
