// Compiles kernels for the host. Starting the compiler and reading the headers cost more than a
// kernel does, so nothing is compiled until it must run, and then all that has been loaded is.

#ifndef COTANGENT_TESTS_CUDA_STAND_INS_HOST_COMPILER_H_
#define COTANGENT_TESTS_CUDA_STAND_INS_HOST_COMPILER_H_

#include <map>
#include <string>
#include <vector>

#include "cotangent/tests/cuda/stand_ins/cubin.h"
#include "cotangent/tests/cuda/stand_ins/shim/interface.h"

namespace cotangent::stand_in {

struct CompiledKernel {
  Kernel kernel;
  // One byte for each of the parameters' bytes: 0 for padding.
  std::vector<char> parameter_mask;
};

struct Program {
  SplitSource source;
  std::vector<std::string> name_expressions;
  // Equal texts have equal addresses.
  std::map<std::string, const std::string*> headers;

  // Whether a compiler has begun it, and finished. Only `done` makes the results safe to read.
  bool taken = false;
  bool done = false;
  std::vector<CompiledKernel> kernels;
  // Empty if it compiled.
  std::string errors;
};

// The result is never destroyed.
Program& AddProgram(const Cubin& cubin);

// Returns once the program is done. Needs the lock, and releases it meanwhile.
void AwaitCompilation(Program& program);

}  // namespace cotangent::stand_in

#endif  // COTANGENT_TESTS_CUDA_STAND_INS_HOST_COMPILER_H_
