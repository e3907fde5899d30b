// What the compiler makes: a list of kernel calls, with every address worked out.

#ifndef COTANGENT_COMPILER_PLAN_PLAN_H_
#define COTANGENT_COMPILER_PLAN_PLAN_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cotangent/compiler/function.h"
#include "cotangent/core/ndarray.h"
#include "cotangent/graph/ir.h"

namespace cotangent {

// Is handed the address of each operand of its step.
using Kernel = std::function<void(std::span<void* const> operands)>;

struct Address {
  enum class Space : uint8_t { kArena, kInput, kOutput, kConstant };

  Space space;
  int index;       // Which input, output or constant.
  int64_t offset;  // In bytes.
};

struct Plan;

struct Step {
  Kernel kernel;
  // What it runs: an op such as "matmul", "fused" for several elementwise ops, "matmul+fused" or
  // "fused+sum" for an anchor with such work, "svd (reference)" for a fallback, "row_chain", or
  // "copy".
  std::string name;
  std::vector<Address> operands;  // Those that it reads, then those that it writes.
  size_t read_count = 0;
  std::vector<NodeId> nodes;  // The nodes that it was added for; none if it places a result.
  bool copies = false;        // Whether it only copies.
  int64_t bytes = 0;          // Of its operands, less broadcasting and scratch memory.
  bool writes_input = false;
  // In a concurrent plan, the earlier steps that it has to wait for.
  std::vector<int> after;
  // The plans that it runs on tiles of its operands, which do all of its arithmetic.
  std::vector<std::shared_ptr<const Plan>> nested;
};

// Immutable, so threads share it; each run brings its own arena. The steps that write to inputs
// come last, and cannot fail.
struct Plan {
  Function function;  // As the last pass left it. Steps refer to its nodes.
  std::vector<Step> steps;
  std::vector<NDArray> constants;
  // By input: whether a step reads or writes its memory. Another input need not be in place.
  std::vector<bool> touches_input;
  // Keeps the weights and constants that steps touch in place, whatever packed copies they have.
  std::vector<NDArray> held;
  int64_t arena_bytes = 0;
  // Of the tables that its kernels hold. Packed weights, which plans share, do not count.
  int64_t held_bytes = 0;
  // For a nested plan: how many threads run it at once, each on a tile of its own.
  int side_by_side = 1;
};

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PLAN_PLAN_H_
