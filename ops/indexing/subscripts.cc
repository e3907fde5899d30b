#include "cotangent/ops/indexing/subscripts.h"

#include <algorithm>
#include <span>
#include <string>
#include <variant>

#include "cotangent/ops/arrays/generators.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/scattering.h"
#include "cotangent/ops/indexing/slicing.h"

namespace cotangent {
namespace {

using Subscripts = std::vector<Subscript>;

template <typename Kind>
const Kind* If(const Subscript& subscript) {
  return std::get_if<Kind>(&subscript.value());
}

bool IsWhole(const Subscript& subscript) {
  const Range* range = If<Range>(subscript);
  return range && !range->start && !range->stop && range->step == 1;
}

// The subscripts, checked against `x`, with whole axes in place of an ellipsis.
Subscripts SpeltOut(const Input& x, Subscripts subscripts) {
  int64_t axes = 0;
  int64_t ellipses = 0;
  int64_t arrays = 0;
  for (const Subscript& subscript : subscripts) {
    axes += !If<NewAxis>(subscript) && !If<Ellipsis>(subscript);
    ellipses += If<Ellipsis>(subscript) != nullptr;
    if (const SDVariable* positions = If<SDVariable>(subscript)) arrays += positions->rank() > 0;
  }
  const std::string where = LocationPrefix(x.location());
  if (axes > x.rank()) {
    Fail(ErrorCode::kOutOfRange, where, "there are subscripts for ", axes, " axes, but ", x, ".");
  }
  if (ellipses > 1)
    Fail(ErrorCode::kInvalidArgument, where, "only one subscript can be kEllipsis.");
  if (arrays > 1) {
    Fail(ErrorCode::kInvalidArgument, where, "only one subscript can be an array of positions.\n",
         "To pair positions up, use GatherNd or ScatterNd.");
  }
  const auto rest = std::ranges::find_if(subscripts, If<Ellipsis>);
  if (rest != subscripts.end()) subscripts.insert(subscripts.erase(rest), x.rank() - axes, Range());
  return subscripts;
}

SDVariable Narrowed(const SDVariable& x, int axis, const Subscript& subscript) {
  if (const Dim* position = If<Dim>(subscript)) return At(x, *position, axis);
  if (const SDVariable* positions = If<SDVariable>(subscript)) return Gather(x, *positions, axis);
  if (If<NewAxis>(subscript)) return ExpandDims(x, {axis});
  return IsWhole(subscript) ? x : Slice(x, axis, *If<Range>(subscript));
}

// The inverse of `Narrowed`: `x` with that part of it replaced.
SDVariable Restored(const SDVariable& x, int axis, const Subscript& subscript,
                    const SDVariable& part) {
  if (IsWhole(subscript)) return part;
  if (If<NewAxis>(subscript)) return Squeeze(part, {axis});
  return Scatter(x, Narrowed(Iota(x.ir(), x.dim(axis)), 0, subscript), part, ScatterMode::kUpdate,
                 axis);
}

// The axis that follows those which a subscript of `x` has left in `part`.
int NextAxis(const SDVariable& x, int axis, const Subscript& subscript, const SDVariable& part) {
  return If<NewAxis>(subscript) ? axis + 1 : axis + 1 + part.rank() - x.rank();
}

SDVariable Replaced(const SDVariable& x, int axis, std::span<const Subscript> subscripts,
                    const Operand& value) {
  if (subscripts.empty()) return FullLike(x, value);
  const Subscript& first = subscripts.front();
  const SDVariable part = Narrowed(x, axis, first);
  return Restored(x, axis, first,
                  Replaced(part, NextAxis(x, axis, first, part), subscripts.subspan(1), value));
}

}  // namespace

SDVariable Get(const Input& x, const Subscripts& subscripts) {
  return AsOneOp(x, [&] {
    SDVariable result = x;
    int axis = 0;
    for (const Subscript& subscript : SpeltOut(x, subscripts)) {
      const SDVariable part = Narrowed(result, axis, subscript);
      axis = NextAxis(result, axis, subscript, part);
      result = part;
    }
    return result;
  });
}

SDVariable Put(const Input& x, const Subscripts& subscripts, const Operand& value) {
  return AsOneOp(x, [&] { return Replaced(x, 0, SpeltOut(x, subscripts), value); });
}

}  // namespace cotangent
