// How a kernel hands the finished parts of its result to the elementwise work that follows it,
// while those parts are still in the cache.

#ifndef COTANGENT_KERNELS_CPU_EPILOGUE_H_
#define COTANGENT_KERNELS_CPU_EPILOGUE_H_

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"

namespace cotangent::cpu {

// Part of a dense result: `rows` runs of `columns` consecutive elements. The first run starts at
// element `first`, and each of the others `stride` elements after the one before it.
struct ResultBlock {
  int64_t first;
  int64_t rows;
  int64_t columns;
  int64_t stride;
};

// Called exactly once for every element of the result, after the kernel has last touched it, by the
// thread that computed it. `thread` is less than the `ThreadCount()` of the kernel's caller, and no
// two calls that run at once have the same. An epilogue may overwrite its block.
using Epilogue = std::optional<absl::FunctionRef<void(ResultBlock block, int thread)>>;

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_EPILOGUE_H_
