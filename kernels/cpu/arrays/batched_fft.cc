// Stockham's form of the FFT, which needs no reordering pass. Real and imaginary parts lie apart,
// with a group of rows interleaved element by element. Every pass then applies one twiddle factor
// to a run of consecutive numbers, so it needs no shuffles.

#include "cotangent/kernels/cpu/arrays/batched_fft.h"

#include <algorithm>
#include <array>
#include <bit>
#include <complex>
#include <utility>
#include <vector>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/kernels/cpu/fft.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/arrays/batched_fft.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

template <typename T>
struct SplitArray {
  T* real;
  T* imag;
};

template <typename T>
struct ComplexVector {
  Vector<T> real;
  Vector<T> imag;

  HWY_INLINE ComplexVector operator+(const ComplexVector& z) const {
    return {hn::Add(real, z.real), hn::Add(imag, z.imag)};
  }
  HWY_INLINE ComplexVector operator-(const ComplexVector& z) const {
    return {hn::Sub(real, z.real), hn::Sub(imag, z.imag)};
  }
  HWY_INLINE ComplexVector operator*(std::complex<T> w) const {
    return {hn::NegMulAdd(imag, Splat(w.imag()), hn::Mul(real, Splat(w.real()))),
            hn::MulAdd(real, Splat(w.imag()), hn::Mul(imag, Splat(w.real())))};
  }
  HWY_INLINE ComplexVector PlusScaled(const ComplexVector& z, T scale) const {
    return {hn::MulAdd(z.real, Splat(scale), real), hn::MulAdd(z.imag, Splat(scale), imag)};
  }
  HWY_INLINE ComplexVector TimesI() const { return {hn::Neg(imag), real}; }
};

// The transform of `kRadix` points. The k-th root of unity of that order is roots[k * step].
template <int kRadix, typename T>
HWY_INLINE void Butterfly(std::array<ComplexVector<T>, kRadix>& z, const std::complex<T>* roots,
                          int64_t step) {
  if constexpr (kRadix == 2) {
    z = {z[0] + z[1], z[0] - z[1]};
  } else if constexpr (kRadix == 4) {
    const ComplexVector<T> even_sum = z[0] + z[2];
    const ComplexVector<T> even_difference = z[0] - z[2];
    const ComplexVector<T> odd_sum = z[1] + z[3];
    const ComplexVector<T> turned = (z[1] - z[3]).TimesI();
    z = {even_sum + odd_sum, even_difference - turned, even_sum - odd_sum,
         even_difference + turned};
  } else {
    // Points k and radix - k meet conjugate roots, and so do the results j and radix - j.
    const std::array<ComplexVector<T>, kRadix> x = z;
#pragma GCC unroll 3
    for (int j = 1; 2 * j < kRadix; ++j) {
      ComplexVector<T> cosines = x[0];
      ComplexVector<T> sines = {Splat<T>(0), Splat<T>(0)};
#pragma GCC unroll 3
      for (int k = 1; 2 * k < kRadix; ++k) {
        const std::complex<T> root = roots[j * k % kRadix * step];
        cosines = cosines.PlusScaled(x[k] + x[kRadix - k], root.real());
        sines = sines.PlusScaled(x[k] - x[kRadix - k], root.imag());
      }
      z[0] = z[0] + (x[j] + x[kRadix - j]);
      z[j] = cosines + sines.TimesI();
      z[kRadix - j] = cosines - sines.TimesI();
    }
  }
}

// Turns `run` interleaved transforms of `length` into `kRadix` times as many that are shorter.
template <int kRadix, typename T>
void Pass(const std::vector<std::complex<T>>& table, int64_t length, int64_t run,
          SplitArray<T> from, SplitArray<T> to) {
  const std::complex<T>* roots = table.data();
  const int64_t part = length / kRadix;
  const int64_t step = std::ssize(table) / length;
  for (int64_t p = 0; p < part; ++p) {
    ForEachVector<T>(run, [&](auto lanes) HWY_ATTR {
      std::array<ComplexVector<T>, kRadix> z;
#pragma GCC unroll 7
      for (int k = 0; k < kRadix; ++k) {
        const int64_t i = (p + k * part) * run;
        z[k] = {lanes.Load(from.real + i), lanes.Load(from.imag + i)};
      }
      Butterfly<kRadix>(z, roots, part * step);
#pragma GCC unroll 7
      for (int j = 0; j < kRadix; ++j) {
        const ComplexVector<T> result = j == 0 ? z[j] : z[j] * roots[p * j * step];
        lanes.Store(result.real, to.real + (kRadix * p + j) * run);
        lanes.Store(result.imag, to.imag + (kRadix * p + j) * run);
      }
    });
  }
}

template <typename T>
class Transform {
 public:
  explicit Transform(const FftProblem& problem) : problem_(problem) {
    const int64_t size = problem.padded_length();
    roots_.reserve(size);
    for (int64_t k = 0; k < size; ++k) roots_.emplace_back(RootOfUnity(k, size));
    if (size == problem.length) return;
    const FourierTransform bluestein(problem.length);
    for (const std::complex<double>& z : bluestein.chirp()) chirp_.emplace_back(z);
    for (const std::complex<double>& z : bluestein.filter()) filter_.emplace_back(z);
  }

  void operator()(const void* x, void* y, void* scratch) const {
    const int64_t group = problem_.group();
    const int64_t size = group * std::ssize(roots_);
    ParallelFor(CeilDiv(problem_.rows, group), 4 * size, [&](Share share) {
      T* own = static_cast<T*>(scratch) + share.index * 4 * size;
      for (int64_t row = share.begin * group; row < share.end * group; row += group) {
        const int64_t start = 2 * row * problem_.length;
        TransformGroup(static_cast<const T*>(x) + start, std::min(group, problem_.rows - row),
                       {own, own + size}, {own + 2 * size, own + 3 * size},
                       static_cast<T*>(y) + start);
      }
    });
  }

 private:
  // Leaves the result in `values`, which may have changed places with `spare`.
  void RunPasses(int64_t rows, SplitArray<T>& values, SplitArray<T>& spare) const {
    for (int64_t length = std::ssize(roots_), run = rows; length > 1; std::swap(values, spare)) {
      const auto pass = [&]<int kRadix> {
        if (length % kRadix != 0) return false;
        Pass<kRadix>(roots_, length, run, values, spare);
        length /= kRadix;
        run *= kRadix;
        return true;
      };
      [&]<int... kRadix>(std::integer_sequence<int, kRadix...>) {
        return (pass.template operator()<kRadix>() || ...);
      }(std::integer_sequence<int, 4, 5, 7, 3, 2>());
    }
  }

  static void Scale(const std::vector<std::complex<T>>& factors, int64_t rows, SplitArray<T> z) {
    for (int64_t k = 0; k < std::ssize(factors); ++k) {
      const SplitArray<T> run = {z.real + k * rows, z.imag + k * rows};
      ForEachVector<T>(rows, [&](auto lanes) HWY_ATTR {
        const auto scaled =
            ComplexVector<T>{lanes.Load(run.real), lanes.Load(run.imag)} * factors[k];
        lanes.Store(scaled.real, run.real);
        lanes.Store(scaled.imag, run.imag);
      });
    }
  }

  // y = chirp ((x chirp) convolved with conj(chirp)), as in `FourierTransform`.
  void Convolve(int64_t rows, SplitArray<T>& values, SplitArray<T>& spare) const {
    Scale(chirp_, rows, values);
    for (T* part : {values.real, values.imag})
      std::fill(part + chirp_.size() * rows, part + roots_.size() * rows, 0);
    RunPasses(rows, values, spare);
    Scale(filter_, rows, values);
    std::swap(values.real, values.imag);
    RunPasses(rows, values, spare);
    std::swap(values.real, values.imag);
    Scale(chirp_, rows, values);
  }

  // Swapping the real and imaginary parts, before and after, makes a transform its inverse.
  void TransformGroup(const T* x, int64_t rows, SplitArray<T> values, SplitArray<T> spare,
                      T* y) const {
    const int64_t length = problem_.length;
    const int real = problem_.inverse ? 1 : 0;
    // Blocks of this many elements of each row stay in the L1 cache while they are transposed.
    constexpr int64_t kBlock = 64;
    const auto for_each = [&](const auto& move) {
      for (int64_t first = 0; first < length; first += kBlock) {
        for (int64_t row = 0; row < rows; ++row) {
          for (int64_t k = first; k < std::min(length, first + kBlock); ++k)
            move(2 * (row * length + k), k * rows + row);
        }
      }
    };
    for_each([&](int64_t outside, int64_t inside) {
      values.real[inside] = x[outside + real];
      values.imag[inside] = x[outside + 1 - real];
    });
    if (chirp_.empty()) {
      RunPasses(rows, values, spare);
    } else {
      Convolve(rows, values, spare);
    }
    for_each([&](int64_t outside, int64_t inside) {
      y[outside + real] = values.real[inside];
      y[outside + 1 - real] = values.imag[inside];
    });
  }

  FftProblem problem_;
  std::vector<std::complex<T>> roots_;  // Of unity, at the padded length.
  std::vector<std::complex<T>> chirp_;  // These two are empty unless the length is padded.
  std::vector<std::complex<T>> filter_;
};

BatchedFft PrepareFftImpl(const FftProblem& problem) {
  if (problem.dtype == DataType::kFloat32) return Transform<float>(problem);
  return Transform<double>(problem);
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(PrepareFftImpl);

int64_t FftProblem::padded_length() const {
  int64_t rest = length;
  for (const int64_t prime : {2, 3, 5, 7}) {
    while (rest % prime == 0) rest /= prime;
  }
  return rest == 1 ? length : static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length - 1));
}

int64_t FftProblem::group() const {
  // A group's four arrays should fit the L2 cache.
  constexpr int64_t kMostBytes = 1 << 20;
  const int64_t fitting = std::max<int64_t>(kMostBytes / (4 * SizeOf(dtype)) / padded_length(), 1);
  return std::min(
      {static_cast<int64_t>(std::bit_floor<uint64_t>(fitting)), rows, kAlignment / SizeOf(dtype)});
}

int64_t FftProblem::scratch_bytes() const {
  const int64_t threads = std::min<int64_t>(ThreadCount(), CeilDiv(rows, group()));
  return threads * 4 * group() * padded_length() * SizeOf(dtype);
}

int64_t FftProblem::table_bytes() const {
  return (padded_length() == length ? 1 : 5) * padded_length() * 2 * int64_t{sizeof(double)};
}

BatchedFft PrepareFft(const FftProblem& problem) {
  return HWY_DYNAMIC_DISPATCH(PrepareFftImpl)(problem);
}

}  // namespace cotangent::cpu
#endif
