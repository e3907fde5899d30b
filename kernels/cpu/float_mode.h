#ifndef COTANGENT_KERNELS_CPU_FLOAT_MODE_H_
#define COTANGENT_KERNELS_CPU_FLOAT_MODE_H_

#if defined(__SSE__)
#include <pmmintrin.h>
#endif

namespace cotangent::cpu {

// While it lives, this thread treats subnormal floats as zero; then the caller's mode comes back.
// An x86 core takes over a hundred cycles for each subnormal, and the squares of small gradients
// are full of them. LLVM's OpenMP runtime hands the mode on to its workers.
class ScopedFlushToZero {
 public:
  ScopedFlushToZero(const ScopedFlushToZero&) = delete;
  ScopedFlushToZero& operator=(const ScopedFlushToZero&) = delete;

#if defined(__SSE__)
  ScopedFlushToZero() { _mm_setcsr(previous_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON); }
  ~ScopedFlushToZero() { _mm_setcsr(previous_); }

 private:
  unsigned previous_ = _mm_getcsr();
#else
  ScopedFlushToZero() = default;
  ~ScopedFlushToZero() = default;
#endif
};

// The opposite: subnormals follow IEEE 754, even in a program that -ffast-math has set to flush
// them.
class ScopedSubnormals {
 public:
  ScopedSubnormals(const ScopedSubnormals&) = delete;
  ScopedSubnormals& operator=(const ScopedSubnormals&) = delete;

#if defined(__SSE__)
  ScopedSubnormals() {
    if (previous_ & kFlushes) _mm_setcsr(previous_ & ~kFlushes);
  }
  ~ScopedSubnormals() {
    if (previous_ & kFlushes) _mm_setcsr(previous_);
  }

 private:
  static constexpr unsigned kFlushes = _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;

  unsigned previous_ = _mm_getcsr();
#else
  ScopedSubnormals() = default;
  ~ScopedSubnormals() = default;
#endif
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_FLOAT_MODE_H_
