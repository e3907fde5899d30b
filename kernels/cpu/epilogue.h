// How a kernel hands the finished parts of its result to the elementwise work that follows it,
// while those parts are still in the cache.

#ifndef COTANGENT_KERNELS_CPU_EPILOGUE_H_
#define COTANGENT_KERNELS_CPU_EPILOGUE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "cotangent/kernels/cpu/lookahead.h"

namespace cotangent::cpu {

// Part of a dense result: `rows` runs of `columns` consecutive elements. The first run starts at
// element `first`, and each of the others `stride` elements after the one before it.
struct ResultBlock {
  int64_t first;
  int64_t rows;
  int64_t columns;
  int64_t stride;
};

struct EpilogueWork {
  // An array whose elements are numbered as the result's are.
  struct Array {
    const std::byte* data;
    int64_t element_bytes;
  };

  // A kernel calls this exactly once for every element of the result, after it has last touched the
  // element, on the thread that computed it. `thread` is less than the `ThreadCount()` of the
  // kernel's caller, and no two calls that run at once have the same. The block may be overwritten.
  void operator()(ResultBlock block, int thread) const {
    block.first += first_element;
    run(block, first_thread + thread);
  }

  // Has `lookahead` fetch what the call for that block will read and write, besides the result.
  void Foresee(ResultBlock block, Lookahead& lookahead) const {
    for (const auto& [data, bytes] : arrays) {
      lookahead.Add({data + (first_element + block.first) * bytes, block.rows,
                     block.columns * bytes, block.stride * bytes});
    }
  }

  absl::FunctionRef<void(ResultBlock block, int thread)> run;
  std::span<const Array> arrays;
  // For a kernel that computes one part of the result, on some of the threads.
  int64_t first_element = 0;
  int first_thread = 0;
};

using Epilogue = std::optional<EpilogueWork>;

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_EPILOGUE_H_
