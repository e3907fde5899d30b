// Assembles a chain of simple float32 or float64 instructions into one AVX2 or AVX-512 loop, whose
// intermediate results stay in registers. Each op rounds by itself, so the bits are those of the
// elementwise loops.

#ifndef COTANGENT_KERNELS_CPU_ELEMENTWISE_CHAIN_COMPILER_H_
#define COTANGENT_KERNELS_CPU_ELEMENTWISE_CHAIN_COMPILER_H_

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "cotangent/core/data_type.h"
#include "cotangent/kernels/scalar_program.h"

namespace cotangent::cpu {

// Where the rows of one tile of a value are.
struct Place {
  std::byte* address;
  int64_t step;  // From one row to the next, in bytes.
};

struct Chain {
  static constexpr int kNoPlace = -1;

  // An input if it has no operands, and otherwise an instruction.
  struct Value {
    ScalarOp op;
    DataType dtype;
    std::vector<int> operands;  // Earlier values.
    int place = kNoPlace;       // Where an input is loaded from, or a result is stored.
    bool is_scalar = false;     // Whether the first element of each row stands for the whole row.

    friend auto operator<=>(const Value&, const Value&) = default;
  };

  int lane_width;  // In bytes: 4 or 8.
  std::vector<Value> values;

  friend auto operator<=>(const Chain&, const Chain&) = default;
};

// There is at least one row.
using ChainLoop = void (*)(const Place* places, int64_t rows, int64_t columns);

// The lane width of the chains that can hold an instruction of a legal program: 0 if any can, as
// for logic, and nothing if none can.
std::optional<int> ChainLaneWidth(const ScalarProgram& program,
                                  const ScalarProgram::Instruction& instruction);

// Equal chains share their code, which lives as long as the pointers to it. Null if the processor
// lacks AVX2, or the system gives no executable memory.
std::shared_ptr<const ChainLoop> CompileChain(const Chain& chain);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ELEMENTWISE_CHAIN_COMPILER_H_
