// Running sums and products. A thread walks one chunk of one line, in double or in 64 bits.

#ifndef COTANGENT_KERNELS_CUDA_DEVICE_SCANS_CUH_
#define COTANGENT_KERNELS_CUDA_DEVICE_SCANS_CUH_

#include "indexing.cuh"

namespace cotangent::cuda {

struct Scan {
  Lines lines;
  Int chunk;
  Int reverse;

  __device__ Int chunks() const { return (lines.length + chunk - 1) / chunk; }

  // Calls `visit(element)` along that chunk.
  template <typename Visit>
  __device__ void Walk(Int block, Int index, Int column, Visit visit) const {
    for (Int k = index * chunk; k < Minimum((index + 1) * chunk, lines.length); ++k) {
      visit((block * lines.length + (reverse ? lines.length - 1 - k : k)) * lines.inner + column);
    }
  }
};

// With `totals_only`, it writes the total of each chunk. Otherwise it starts from those.
template <typename T, typename State, bool kProduct>
__global__ void Cumulate(const T* x, const State* totals, void* out, const Scan scan,
                         const Int exclusive, const Int totals_only) {
  const Lines of_totals = {scan.lines.outer, scan.chunks(), scan.lines.inner};
  ForEachElement(of_totals, [&](Int total, Int block, Int index, Int column) {
    State state = kProduct;
    const auto take = [&](State value) {
      state = kProduct ? Mul(state, value) : Add(state, value);
    };
    if (totals_only) {
      scan.Walk(block, index, column, [&](Int i) { take(Widen(x[i])); });
      static_cast<State*>(out)[total] = state;
      return;
    }
    for (Int back = index; back > 0; --back) take(totals[total - back * of_totals.inner]);
    scan.Walk(block, index, column, [&](Int i) {
      const State before = state;
      take(Widen(x[i]));
      static_cast<T*>(out)[i] = Narrow<T>(exclusive ? before : state);
    });
  });
}

// A zero state wins over any factor. That is not associative, so a line is one chunk.
template <typename T>
__global__ void ChainScan(const T* terms, const T* factors, T* y, const Scan scan) {
  ForEachElement({scan.lines.outer, 1, scan.lines.inner}, [&](Int, Int block, Int, Int column) {
    double state = 0;
    scan.Walk(block, 0, column, [&](Int i) {
      y[i] = Narrow<T>(state);
      state = Widen(terms[i]) + ChainMul<double>(state, Widen(factors[i]));
    });
  });
}

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_DEVICE_SCANS_CUH_
