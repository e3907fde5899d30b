// A chain of elementwise ops, run as one pass over memory. The elements are cut into tiles that fit
// the L1 cache, and a short program of vector loops runs on each, so intermediate results never
// leave the cache. Runs of simple float32 arithmetic are compiled into one loop each.

#ifndef COTANGENT_KERNELS_CPU_ELEMENTWISE_TILE_PROGRAM_H_
#define COTANGENT_KERNELS_CPU_ELEMENTWISE_TILE_PROGRAM_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "cotangent/core/data_type.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/kernels/cpu/elementwise/chain_compiler.h"
#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"

namespace cotangent::cpu {

// Values are numbered: the inputs, then the result of each instruction.
struct TileSource {
  static constexpr int kMostValues = 256;

  struct Input {
    DataType dtype;  // Converted as it is loaded.
    Layout layout;   // All have one shape, whose C order is the order of the outputs' elements.
  };
  struct Instruction {
    std::string_view op;  // One that has an `ElementwiseLoop`.
    std::vector<int> operands;
  };
  struct Output {
    int value;       // Of an instruction.
    DataType dtype;  // The program's type, or bool.
    // Whether it may be the same memory as an input. It is then written last.
    bool overwrites_input = false;
  };

  DataType dtype;  // Float32 or float64.
  std::vector<Input> inputs;
  std::vector<Instruction> instructions;
  std::vector<Output> outputs;
};

class TileProgram {
 public:
  explicit TileProgram(TileSource source);

  int64_t scratch_bytes() const { return threads_ * registers_ * register_bytes_; }
  // `arrays` are the inputs, then the outputs.
  void Run(std::span<void* const> arrays, std::byte* scratch) const;

 private:
  static constexpr int kNoRegister = -1;

  struct Load {
    DataType dtype;
    Layout layout;
    bool same_for_all_tiles = false;
    // Tiles that lie within one block of so many elements are the same.
    int64_t block = 1;
    // Whether it is one number, which only compiled loops read, so that it need not be repeated.
    bool stays_scalar = false;
  };
  // A compiled chain, or else one instruction.
  struct Pass {
    std::shared_ptr<const ChainLoop> chain;
    ElementwiseLoop loop;
    std::array<int, 3> operands;
    int result;
  };

  void ChooseTile();
  // `last_use` has the number of the last value that each is an operand of.
  void AssignRegisters(const std::vector<int>& last_use);
  void AddPasses(const TileSource& source, const std::vector<int>& last_use);
  void LoadRun(const Load& load, const std::byte* from, int64_t count, std::byte* to) const;
  // The address of `count` elements of an input from `first` on: in place, or else in `spare`.
  void* Fetch(const Load& load, void* array, int64_t first, int64_t count, std::byte* spare) const;
  void RunTiles(std::span<void* const> arrays, std::byte* registers, int64_t begin,
                int64_t end) const;

  DataType dtype_;
  int64_t width_;  // Of an element, in bytes.
  int64_t size_;
  int64_t threads_;
  int64_t cost_ = 0;  // Of an element, in links of a chain.
  ElementwiseLoop fill_;
  ElementwiseLoop copy_;
  ElementwiseLoop from_bytes_;
  ElementwiseLoop to_bytes_;
  int64_t tile_ = 0;
  int64_t register_bytes_ = 0;
  int registers_ = 0;
  std::vector<Load> loads_;
  std::vector<Pass> passes_;
  std::vector<TileSource::Output> outputs_;
  std::vector<int> register_of_;  // By value. None for a result written straight to its output.
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ELEMENTWISE_TILE_PROGRAM_H_
