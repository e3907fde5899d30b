// Single ops on arrays, each called as a user would. torch_kernels.py has the same.

#ifndef COTANGENT_BENCHMARKS_PROGRAM_SINGLE_KERNELS_H_
#define COTANGENT_BENCHMARKS_PROGRAM_SINGLE_KERNELS_H_

#include <functional>
#include <string_view>

namespace cotangent::benchmarks {

std::function<void()> MakeSingleKernel(std::string_view name);

}  // namespace cotangent::benchmarks

#endif  // COTANGENT_BENCHMARKS_PROGRAM_SINGLE_KERNELS_H_
