// Computes an op on 16-bit floats in float32, for a target whose kernel has no other type.
// Internal.

#ifndef COTANGENT_COMPILER_PASSES_WIDEN_H_
#define COTANGENT_COMPILER_PASSES_WIDEN_H_

#include <string>
#include <unordered_map>

#include "absl/functional/function_ref.h"
#include "cotangent/compiler/target.h"

namespace cotangent {

// A value is rounded to 16 bits where it is stored as such. Between two of these ops it need not
// be, so a 16-bit graph has no more passes over memory than its float32 twin.
class Widener {
 public:
  // Adds a node, which is like the one that the view shows, and returns its outputs.
  using Emit = absl::FunctionRef<Variables(Node, const NodeView&)>;

  explicit Widener(const Target& target) : target_(target) {}

  // What stands for the outputs of `original`. `node` is that node, with inputs in `ir`.
  Variables InFloat32(Ir& ir, Node node, const NodeView& original, const std::string& name,
                      Emit emit);

 private:
  bool TakesUnrounded(const NodeView& op) const;
  SDVariable Unrounded(const SDVariable& x) const;

  const Target& target_;
  std::unordered_map<ValueId, ValueId> unrounded_;  // By the 16-bit result.
};

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_WIDEN_H_
