// The pass that finds layers which a graph spells out in small ops, as imported graphs do, and puts
// one fused op in the place of each. Internal.
//
// It runs in every compilation, and in a training step also before differentiation: once a gradient
// reads the values inside a layer, those have to be computed. A replacement is equal to what it
// replaces up to rounding. Only the compiler's copies of a graph are rewritten, so every named
// value of the user's graph can still be computed and differentiated.

#ifndef COTANGENT_COMPILER_PASSES_RECOGNIZE_H_
#define COTANGENT_COMPILER_PASSES_RECOGNIZE_H_

#include <span>
#include <vector>

#include "cotangent/compiler/function.h"
#include "cotangent/compiler/rewrite_rule.h"

namespace cotangent {

struct RecognizeOptions {
  // Whether products of dequantised operands become products of their codes. These rules are not
  // for a graph that is yet to be differentiated.
  bool quantized_products = false;
};

Function Recognize(const Function& function, RecognizeOptions options = {});

// Recognition inside any copy of a graph that is made node by node.
class Recognizer {
 public:
  // Only the nodes that compute `results` from `given` and from sources count as users of a value.
  Recognizer(const Ir& original, std::span<const ValueId> results,
             std::span<const ValueId> given = {}, RecognizeOptions options = {});

  // Whether some pattern fits the original. If none does, no copy is needed.
  bool HasCandidates() const;

  // Takes each node of the original in order, with the outputs of its copy, and returns what is to
  // stand for those outputs.
  Variables Visit(const Node& original, Variables copies);

 private:
  void CountUses(NodeId id);
  int& UsesOfCopy(ValueId id);
  bool HasNoOtherUsers(const Match& match);
  // Moves the uses of `old` to `replacement`, for which the nodes from `first_new` on were built.
  void MoveUses(const SDVariable& old, const SDVariable& replacement, NodeId first_new);

  const Ir& original_;
  const RuleTable& rules_;
  std::vector<NodeId> nodes_;
  std::vector<int> original_uses_;  // By value.
  std::vector<int> copy_uses_;  // By value of the copy, with the uses that are yet to be copied.
};

// The rules, one file to a family. Each is tried at a node once all its inputs have been rewritten.
RewriteRules AttentionRecognition();
RewriteRules LayerRecognition();
RewriteRules ProductRecognition();
RewriteRules QuantizedRecognition();
RewriteRules RotaryRecognition();

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_RECOGNIZE_H_
