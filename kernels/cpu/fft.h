#ifndef COTANGENT_KERNELS_CPU_FFT_H_
#define COTANGENT_KERNELS_CPU_FFT_H_

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

namespace cotangent::cpu {

// exp(-2 pi i k / n), for k in [0, n). Whole quarter turns are exact.
std::complex<double> RootOfUnity(int64_t k, int64_t n);

// The unscaled discrete Fourier transform of one length, in O(n log n) time. A power of two takes
// radix-2 passes. Any other length is a convolution with a chirp (Bluestein's algorithm), which
// those passes compute at a power of two of at least 2 n - 1.
class FourierTransform {
 public:
  using Complex = std::complex<double>;

  // `length` is 1 or more.
  explicit FourierTransform(int64_t length);

  // In place, on `length` values. The inverse has exp(+2 pi i j k / n).
  void Forward(std::span<Complex> values) const;
  void Inverse(std::span<Complex> values) const;

  // The tables of Bluestein's algorithm, described below.
  const std::vector<Complex>& chirp() const { return chirp_; }
  const std::vector<Complex>& filter() const { return filter_; }

 private:
  void Radix2(std::span<Complex> values) const;

  std::vector<Complex> roots_;   // exp(-2 pi i k / size) for k < size / 2, at the radix-2 size.
  std::vector<Complex> chirp_;   // exp(-pi i k^2 / n). Empty for a power of two.
  std::vector<Complex> filter_;  // The transform of its conjugate, divided by the radix-2 size.
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_FFT_H_
