// What the rules for loops share, and the loops that transforms build. Internal.

#ifndef COTANGENT_OPS_CONTROL_LOOPS_H_
#define COTANGENT_OPS_CONTROL_LOOPS_H_

#include <cstdint>
#include <optional>
#include <source_location>
#include <span>
#include <unordered_set>
#include <vector>

#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/control/control_flow.h"

namespace cotangent {

// How many of a node's first operands are a state that its body renews; 0 unless it is a loop.
int CarriedCount(const NodeView& op);

const Region& BodyOf(const NodeView& loop);
Variables SequencesOf(const NodeView& loop);
// The types of a loop's state, with `kOwnSize` for the sizes that change.
std::vector<TensorType> StateTypes(const NodeView& loop);
// For a further result of a loop's body: a vector of any length. The loop's output for it is the
// concatenation of all steps' vectors, and not a stack.
SDVariable JoinSteps(const SDVariable& vector);
// The vector, if result `i` of the loop's body is such a one.
std::optional<ValueId> JoinedVector(const NodeView& loop, int i);

// For a type rule: checks a loop's state, and gives the types of its last value and of the stacks.
std::vector<TensorType> LoopTypes(const NodeView& op, const Dim& length);

// Every output of a new scan node: the last state, and the stacked outputs. Unlike `Scan`, it
// leaves random ops with the keys that they have. `state` is like `StateTypes`; by default no size
// changes.
Variables ScanNode(const Variables& initial, const Variables& sequences, const ScanBody& body,
                   const Dim& length, bool reverse = false, std::vector<TensorType> state = {});

// Likewise for a while node: the last state, a stack of each further result of the body, and the
// trip count.
Variables WhileNode(const Variables& initial, const Backward::Function& condition,
                    const Backward::Function& body, std::vector<TensorType> state = {});

// Which sizes of a new loop's state may change. The body is built at the initial sizes, and again
// with own sizes in the place of those that it changes.
enum class Resizing : uint8_t {
  // Not one that becomes a number, another size of a placeholder, or a broadcast of such sizes, and
  // might thus be the same. A run checks those.
  kWhereEvident,
  kUnlessIdentical,
  kAlways,  // Every size is an own size from the start.
};

// `While` and `Scan` for importers. The first returns what `WhileNode` does.
Variables WhileLoop(const Variables& initial, const Backward::Function& condition,
                    const Backward::Function& body, Resizing resizing,
                    std::source_location location = {});
ScanResult ScanLoop(const Variables& initial, const Variables& sequences, const ScanBody& body,
                    const ScanOptions& options, Resizing resizing,
                    std::source_location location = {});

// Builds a loop's regions, of which the last is the body, until the sizes of the state are settled.
// `parameters` start with the types of the `states` initial values.
std::vector<RegionId> AddLoopRegions(Ir& ir, std::vector<TensorType> parameters, size_t states,
                                     const std::vector<Backward::Function>& regions,
                                     Resizing resizing);

// `state`, and after it the types of its floats, for a loop that carries their tangents.
std::vector<TensorType> WithFloatsRepeated(std::vector<TensorType> state);
// `StateTypes`, with a first axis of examples where the state is `batched`.
std::vector<TensorType> BatchedStateTypes(const BatchedNode& op, const std::vector<bool>& batched);

// Runs `function` in a loop over the first axis of the arguments that are `batched`.
Variables ForEachExample(const Backward::Function& function, const Variables& arguments,
                         const std::vector<bool>& batched, const Dim& size);

// `x` with a first axis of `size` examples like `example`: as it is if it has one, else broadcast.
SDVariable WithExamples(const SDVariable& x, const SDVariable& example, const Dim& size);

// The inputs that are `marked`, and the state that comes to depend on them as it goes round `body`.
std::vector<bool> SpreadThroughLoop(const NodeView& op, int body, std::vector<bool> marked);

// The same, from the inputs that have the batch.
std::vector<bool> BatchedInLoop(const BatchedNode& op, int body);

// Those of `nodes`, in `region`, that depend on a value in `reached` or on a size that it gives.
// Their outputs are added to `reached`.
std::vector<NodeId> NodesThatDependOn(const Ir& ir, RegionId region, std::span<const NodeId> nodes,
                                      std::unordered_set<ValueId>& reached);

// Which of a region's results depend on the node's inputs that are `marked`.
std::vector<bool> ResultsThatDependOn(const NodeView& op, int region,
                                      const std::vector<bool>& marked);

// One of a node's regions as a function of all the node's inputs.
Backward::Function RegionFunction(const NodeView& op, int region);

// `values`, one at each place where `like` holds a float, with invalid items between.
Variables SpreadOverFloats(const Variables& values, const Variables& like);

// The tangents of the floats among some duals, with zeros made real so that a region can carry
// them.
Variables FloatTangents(const ForwardNode::Duals& duals);

// The same for the results of a loop's body that follow the state, each stacked or joined as its
// value is.
Variables OutputTangents(const NodeView& loop, const ForwardNode::Duals& results);

// A loop whose body draws random numbers gets a key as further state, or each step would draw the
// same ones. This is the graph's random state, if one of the regions uses it.
std::optional<SDVariable> RandomStateIn(const Ir& ir, const std::vector<RegionId>& regions);

// Repeats such a region, with `key` in the place of that state.
Variables RepeatWithKey(RegionId region, const Variables& arguments, const SDVariable& key);

}  // namespace cotangent

#endif  // COTANGENT_OPS_CONTROL_LOOPS_H_
