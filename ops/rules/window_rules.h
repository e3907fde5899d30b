// The geometry that convolution, pooling and unfolding share. Internal.

#ifndef COTANGENT_OPS_RULES_WINDOW_RULES_H_
#define COTANGENT_OPS_RULES_WINDOW_RULES_H_

#include <string_view>
#include <vector>

#include "cotangent/ops/nn/window.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {

// A window with every default spelt out: each list has one entry for each spatial axis. Position p
// puts tap t on element p * stride + t * dilation - before.
struct Window {
  Dims size;
  Dims strides;
  Dims dilations;
  Dims before;
  Dims after;

  // Resolves a user's options for an input of that spatial shape.
  static Window For(const Dims& input, const Dims& size, const WindowOptions& options);
  // From a node's attributes, which it checks.
  static Window Of(const NodeView& op);
  // The specifications of those attributes, followed by `more`.
  static std::vector<AttributeSpec> Specs(const std::vector<AttributeSpec>& more = {});
  Attributes ToAttributes(Attributes more = {}) const;

  int rank() const { return static_cast<int>(size.size()); }
  // From the first tap to the last, inclusive.
  Dim Reach(int axis) const { return (size[axis] - 1) * dilations[axis] + 1; }
  // The number of positions along each axis. Throws if the window does not fit.
  Dims Positions(const Dims& input) const;
};

// A user's list, which has an entry for each of `rank` axes, or one for all, or none.
Dims ForEachAxis(const Dims& list, size_t rank, const Dim& fallback, std::string_view what);

// The sizes after [batch, channels]. Throws unless `x` has from one to three of them.
Dims SpatialShape(const SDVariable& x);
// [batch, channels, rest...].
Dims Channeled(const Dim& batch, const Dim& channels, const Dims& rest);

// `Unfold`, for a window that is already resolved.
SDVariable Unfold(const Input& x, const Window& window, double fill);

}  // namespace cotangent

#endif  // COTANGENT_OPS_RULES_WINDOW_RULES_H_
