// What the families of neural-network ops share. Internal.

#ifndef COTANGENT_OPS_NN_LAYER_RULES_H_
#define COTANGENT_OPS_NN_LAYER_RULES_H_

#include <limits>
#include <span>
#include <string>
#include <string_view>

#include "cotangent/ops/rules/composite_rules.h"

namespace cotangent {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A float attribute, which these refuse unless it is what they say. All but the last are finite.
double FiniteAttribute(const NodeView& op, std::string_view name);
double NonNegativeAttribute(const NodeView& op, std::string_view name);
double PositiveAttribute(const NodeView& op, std::string_view name);
double BoundAttribute(const NodeView& op, std::string_view name);  // Positive, or infinite.

// Refuses an axis that does not divide into that many `parts`, such as "groups".
void RequireDivisible(const SDVariable& x, int axis, const Dim& count, std::string_view parts);

// `role` says what `x` is for, as in "the mask".
void RequireBroadcastsTo(const SDVariable& x, const Dims& shape, std::string_view role);
// The same check, and then `x` at that shape.
SDVariable BroadcastAs(const SDVariable& x, const Dims& shape, std::string_view role);

// A parameter that has the given axes of `x`, shaped to broadcast along the others.
SDVariable AlongAxesOf(const SDVariable& x, const Shape& axes, const SDVariable& parameter,
                       std::string_view role);

// `Linear`, with a bias that need not be `valid()`.
SDVariable Projected(const SDVariable& x, const SDVariable& weights, const SDVariable& bias);

// The permutation that moves `axes` to the end and keeps the others in order; and its inverse.
Dims OrderWithLast(const Shape& axes, int rank);
Dims InverseOrder(const Dims& order);

// For each of `batch` examples a length in [0, most], as int64. Others throw when the graph runs.
SDVariable CheckedLengths(const SDVariable& lengths, const Dim& batch, const Dim& most,
                          std::string_view role);

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_LAYER_RULES_H_
