// What the ops' type rules share. Internal.

#ifndef COTANGENT_OPS_RULES_TYPE_RULES_H_
#define COTANGENT_OPS_RULES_TYPE_RULES_H_

#include <cstdint>
#include <string_view>

#include "cotangent/core/message.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

using Types = std::vector<TensorType>;

// `kCastable` is numbers and bools.
enum class TypeClass : uint8_t { kAny, kNumeric, kFloat, kInteger, kBool, kCastable };

void RequireType(const SDVariable& x, TypeClass allowed);
void RequireSameType(const SDVariable& a, const SDVariable& b);
// All of them floats of one type.
void RequireFloats(const Variables& variables);
// `layout` names the axes, as in "[batch, channels, height, width]".
void RequireRank(const SDVariable& x, int least, int most, std::string_view layout);
// `role` says what `x` is for, as in "the bias".
void RequireShape(const SDVariable& x, const Dims& shape, std::string_view role);
// Refuses a constant below `least`. `what` names the list.
void RequireAtLeast(const Dims& dims, int64_t least, std::string_view what);
// Each list must have an entry for each axis of `x`, and none that is negative.
void RequirePads(const SDVariable& x, const Dims& before, const Dims& after);

// For the function that users call, ahead of its node: runs `prepare`, and puts the caller's source
// line and the op's name before any error.
template <typename Prepare>
auto BeforeNode(const OpDescriptor& op, std::source_location location, const Prepare& prepare) {
  try {
    return prepare();
  } catch (const Error& error) {
    throw error.In(LocationPrefix(location) + op.name);
  }
}

// `NormalizeAxis`, in the manner of `BeforeNode`.
int AxisOf(const Input& x, int64_t axis, const OpDescriptor& op);

// NumPy's rule, or nothing if the shapes clash.
std::optional<Dims> BroadcastShapes(const Dims& a, const Dims& b);
Dim Product(const Dims& dims);
// Of two sizes that have to be equal, the one that says more.
Dim Better(const Dim& a, const Dim& b);

// The functions below are closed forms, so they also serve for axes that are fed.

// An axis or an index that may count from the end, as one that does not.
Dim FromStart(const Dim& position, const Dim& size);
// For each axis, 1 if `axes` names it and 0 if not. Refuses repeats and axes out of range.
Dims MarkAxes(const Dims& axes, int rank);
// `shape` without the named axes, or with size 1 there.
Dims ReducedShape(const Dims& shape, const Dims& axes, bool keep_dims);
// `list[index]`.
Dim Pick(const Dims& list, const Dim& index);
// The size of each of those axes, which it checks as `MarkAxes` does.
Dims SizesAlong(const SDVariable& x, Dims axes);

}  // namespace cotangent

#endif  // COTANGENT_OPS_RULES_TYPE_RULES_H_
