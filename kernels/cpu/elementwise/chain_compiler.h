// Compiles a chain of simple float32 arithmetic into one AVX2 loop, whose intermediate results stay
// in registers. Each op rounds by itself, so the bits are those of the elementwise loops.

#ifndef COTANGENT_KERNELS_CPU_ELEMENTWISE_CHAIN_COMPILER_H_
#define COTANGENT_KERNELS_CPU_ELEMENTWISE_CHAIN_COMPILER_H_

#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace cotangent::cpu {

// One op of a chain. Values go by their numbers in the table of addresses that the loop is given.
struct Link {
  struct Operand {
    int value;
    bool is_scalar;  // Whether its first element stands for all.

    friend auto operator<=>(const Operand&, const Operand&) = default;
  };

  std::string op;
  std::vector<Operand> operands;
  int result;
  // Whether the result has to reach its memory. One that need not may do so all the same.
  bool is_stored;

  friend auto operator<=>(const Link&, const Link&) = default;
};

using ChainLoop = void (*)(void* const* addresses, int64_t count);

bool FitsInChain(std::string_view op);

// Equal chains share their code, which lives as long as the pointers to it. Null if the processor
// lacks AVX2, or the system gives no executable memory.
std::shared_ptr<const ChainLoop> CompileChain(const std::vector<Link>& chain);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ELEMENTWISE_CHAIN_COMPILER_H_
