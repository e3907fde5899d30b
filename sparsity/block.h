// Follows dependence through a list of nodes: a graph, a decomposition or the body of a loop.
// Internal.

#ifndef COTANGENT_SPARSITY_BLOCK_H_
#define COTANGENT_SPARSITY_BLOCK_H_

#include <deque>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cotangent/sparsity/rules.h"

namespace cotangent::sparsity {

// What all the blocks of one search share.
struct Trace {
  IndexSets sets;
  std::set<std::string> dense_ops;
};

struct BlockSpec {
  const Ir& ir;
  std::vector<NodeId> nodes;
  std::vector<ValueId> inputs;
  // By input: whether the caller has no further use for it.
  std::vector<bool> gives;
  std::vector<ValueId> results;
  // The symbols of `ir` whose values are known just now. It outlives the block.
  Binding& binding;
  // Whether it may run again, and so should keep what its rules have worked out.
  bool repeats;
  // The values to differentiate by, each with the number of its first unknown.
  std::vector<std::pair<ValueId, int32_t>> unknowns;
};

class Block {
 public:
  Block(Trace& trace, const BlockSpec& spec);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  // The results are none of the inputs.
  void Run(std::span<Traced* const> inputs, std::span<Traced* const> results);

 private:
  class Step;

  int SlotOf(ValueId id);
  void Seed(int slot);

  Trace& trace_;
  const Ir& ir_;
  absl::flat_hash_map<ValueId, int> slot_of_;  // The inputs have the first slots.
  std::vector<Traced*> slots_;
  std::deque<Traced> own_;
  absl::flat_hash_map<int, std::vector<int32_t>> first_unknowns_;  // By slot.
  std::vector<std::unique_ptr<Step>> steps_;
  std::vector<int> results_;
  std::vector<bool> gives_result_;
  bool repeats_;
};

}  // namespace cotangent::sparsity

#endif  // COTANGENT_SPARSITY_BLOCK_H_
