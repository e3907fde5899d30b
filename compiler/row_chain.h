// Nodes that treat the rows of their operands independently, and so can all run on a few rows
// before any runs on the next few. Their intermediate results then exist one tile of rows at a
// time, and stay in the cache. A row is an index along a split axis, usually an example of a batch.
// Internal.

#ifndef COTANGENT_COMPILER_ROW_CHAIN_H_
#define COTANGENT_COMPILER_ROW_CHAIN_H_

#include <cstdint>
#include <vector>

#include "cotangent/compiler/function.h"

namespace cotangent {

// Where the functions below take the axis along which a value is split, these may stand instead.
// Every tile reads the whole of such a value, as of a weight.
inline constexpr int kShared = -1;
// Every tile computes a term of the value, which is the sum of those, as a weight's gradient is.
inline constexpr int kSummed = -2;

// One way to compute a node in tiles: the axis of each of its inputs and outputs.
struct RowSplit {
  std::vector<int> inputs;
  std::vector<int> outputs;
};

struct RowChain {
  struct Member {
    NodeId node;
    RowSplit split;
  };
  struct Operand {
    ValueId value;
    int axis;

    friend auto operator<=>(const Operand&, const Operand&) = default;
  };

  std::vector<Member> members;  // In an order fit for running them.
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  // The size of every split axis is a multiple of this. If it is k times this, a row takes k
  // indices.
  int64_t rows = 0;
  // Of every tile but the last, which may have fewer.
  int64_t tile_rows = 0;

  static std::vector<ValueId> ValuesOf(const std::vector<Operand>& operands);
  // The type of the part of a value that belongs to a tile of `count` rows.
  TensorType PartOf(TensorType type, int axis, int64_t count) const;
  // What the chain computes for such a tile, in a graph of its own. `ir` has the members. Its term
  // of a sum of 16-bit floats is a float32.
  Function Tile(const Ir& ir, int64_t count) const;
};

// What a target wants of chains. The default asks for none.
struct RowTiling {
  // The size to aim at, for the part of a chain's largest value that a tile has.
  int64_t tile_bytes = 0;
  // The least that a chain's steps have to read of each other's results, for each thread.
  int64_t least_bytes = 0;
  // The most that one node may share between tiles or sum over them, unless a row is larger still.
  int64_t most_shared_bytes = 0;
  // How many times larger than that the node's split operands have to be in each tile. A tile packs
  // the weights again, and adds to the whole of each sum.
  int64_t least_ratio = 0;
  int threads = 1;
};

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_ROW_CHAIN_H_
