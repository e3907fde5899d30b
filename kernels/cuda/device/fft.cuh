// One pass of Stockham's FFT, for any radix. A thread computes one result from `radix` terms.

#ifndef COTANGENT_KERNELS_CUDA_DEVICE_FFT_CUH_
#define COTANGENT_KERNELS_CUDA_DEVICE_FFT_CUH_

#include "indexing.cuh"

namespace cotangent::cuda {

struct Complex {
  double real;
  double imaginary;
};

// `done` is the product of the radices so far, and `sign` that of the exponent.
template <typename = void>
__global__ void FourierPass(const Complex* x, Complex* y, const Lines rows, const Int radix,
                            const Int done, const double sign) {
  ForEachElement(rows, [&](Int element, Int, Int place, Int) {
    const Int period = done * radix;
    const Int frequency = place % period;
    const Complex* terms = x + element - place + place / period * done + place % done;
    Complex sum = terms[0];
    for (Int k = 1, turn = frequency; k < radix; ++k, turn = (turn + frequency) % period) {
      double sine;
      double cosine;
      sincospi(2 * sign * turn / period, &sine, &cosine);
      const Complex term = terms[k * (rows.length / radix)];
      sum.real += term.real * cosine - term.imaginary * sine;
      sum.imaginary += term.real * sine + term.imaginary * cosine;
    }
    y[element] = sum;
  });
}

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_DEVICE_FFT_CUH_
