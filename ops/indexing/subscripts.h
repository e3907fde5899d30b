// Python's subscripts, for variables of any type:
//
//   Get(x, {0, Range{1, -1}, kNewAxis});      // x[0, 1:-1, None]
//   Get(x, {kEllipsis, Range{.step = -1}});   // x[..., ::-1]
//   y = Put(x, {kAll, i}, 0);                 // y = x.copy(); y[:, i] = 0

#ifndef COTANGENT_OPS_INDEXING_SUBSCRIPTS_H_
#define COTANGENT_OPS_INDEXING_SUBSCRIPTS_H_

#include <concepts>
#include <utility>
#include <variant>
#include <vector>

#include "cotangent/graph/variable.h"
#include "cotangent/ops/indexing/slicing.h"

namespace cotangent {

// Stands for as many whole axes as the other subscripts leave.
struct Ellipsis {};
inline constexpr Ellipsis kEllipsis;

// What to take of one axis. Negative positions count from the end.
class Subscript {
 public:
  using Value = std::variant<Dim, SDVariable, Range, NewAxis, Ellipsis>;

  // One position, without the axis. To keep the axis, put `kNewAxis` next.
  template <std::integral T>
  Subscript(T position) : value_(Dim(position)) {}
  Subscript(Dim position) : value_(std::move(position)) {}
  // Integer positions, whose axes take the place of this one. One plan serves all their values, so
  // `start + Arange(graph, n)` is a window that moves for free. Only one subscript in a list may be
  // a variable that is not a scalar.
  Subscript(SDVariable positions) : value_(std::move(positions)) {}
  // Bounds may come from variables, through `AsDims`.
  Subscript(Range range) : value_(std::move(range)) {}
  Subscript(const Interval& interval)
      : value_(Range{interval.start, interval.stop, interval.step}) {}
  Subscript(NewAxis axis) : value_(axis) {}
  Subscript(Ellipsis rest) : value_(rest) {}

  const Value& value() const { return value_; }

 private:
  Value value_;
};

// Part of `x`. Axes beyond the subscripts are taken whole.
SDVariable Get(const Input& x, const std::vector<Subscript>& subscripts);

// A copy of `x` in which that part is `value`, which broadcasts to it. Where a position repeats,
// the last one wins.
SDVariable Put(const Input& x, const std::vector<Subscript>& subscripts, const Operand& value);

}  // namespace cotangent

#endif  // COTANGENT_OPS_INDEXING_SUBSCRIPTS_H_
