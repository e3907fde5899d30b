// Divides a scalar program into passes over a tile, and gives a place to each value that has to be
// in memory between them.

#ifndef COTANGENT_KERNELS_CPU_ELEMENTWISE_TILE_PASSES_H_
#define COTANGENT_KERNELS_CPU_ELEMENTWISE_TILE_PASSES_H_

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "cotangent/kernels/cpu/elementwise/chain_compiler.h"
#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"
#include "cotangent/kernels/scalar_program.h"

namespace cotangent::cpu {

// The cost of an element of simple work, in the units of `TilePasses::cost`.
inline constexpr int64_t kSimpleElementCost = 6;

// An assembled chain, or else the loop of one instruction.
struct TilePass {
  std::shared_ptr<const ChainLoop> chain;
  ElementwiseLoop loop = nullptr;
  // The places of the loop's three operands and of its result. An unused operand repeats another.
  std::array<int, 4> places = {};
};

// The places are numbered: the inputs, then the outputs, then the temporaries.
struct TilePasses {
  std::vector<TilePass> passes;
  std::vector<int64_t> widths;  // By place: the bytes of an element.
  std::vector<bool> is_scalar;  // By input: whether only the first element of each row is read.
  int64_t cost = 0;             // Of an element, in instructions of a chain.
};

// `program` is legal. `is_uniform` tells for each input whether it is constant along a tile's rows.
TilePasses PlanPasses(const ScalarProgram& program, std::vector<bool> is_uniform);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ELEMENTWISE_TILE_PASSES_H_
