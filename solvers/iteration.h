// What the solvers' loops share. Internal.
//
// Unknowns are rows [..., n]: the last axis holds those of one problem, and the other axes list
// independent problems. A number that belongs to a problem is [..., 1].

#ifndef COTANGENT_SOLVERS_ITERATION_H_
#define COTANGENT_SOLVERS_ITERATION_H_

#include <cstdint>
#include <functional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "cotangent/ops/control/loops.h"
#include "cotangent/solvers/options.h"

namespace cotangent {

using RowFunction = std::function<SDVariable(const SDVariable& x)>;

// The status of a problem, as the int32 that a loop carries.
enum SolverStatus : int32_t { kRunning, kConverged, kNotFinite, kStalled, kUnbounded };

// `While` over a struct whose `Fields()` ties its variables. Unlike `While` it leaves random ops
// their keys, so that every iteration sees the same function.
template <typename State, typename Condition, typename Body>
State Iterate(State initial, const Condition& condition, const Body& body) {
  const auto pack = [](State state) {
    return std::apply([](const auto&... field) { return Variables{field...}; }, state.Fields());
  };
  const auto unpack = [](const Variables& list) {
    State state;
    auto next = list.begin();
    std::apply([&](auto&... field) { ((field = *next++), ...); }, state.Fields());
    return state;
  };
  return unpack(WhileNode(
      pack(std::move(initial)),
      [&](const Variables& state) { return Variables{condition(unpack(state))}; },
      [&](const Variables& state) { return pack(body(unpack(state))); }));
}

// `FullLike`, in another type.
SDVariable FullAs(const SDVariable& x, double value, DataType dtype);
// An int64 scalar 0, in the graph of `x`.
SDVariable ZeroCount(const SDVariable& x);
// Numbers like `x`, from 0.5 to 1.5 in size and of both signs, that follow no pattern which a
// problem is likely to share. Each `seed` gives others.
SDVariable IrregularLike(const SDVariable& x, int seed);

// `x` as the unknowns of one problem, or as one problem for each element.
SDVariable ToRows(const SDVariable& x, bool elementwise = false);
// `value` for each row of `x`.
SDVariable PerRow(const SDVariable& x, double value, DataType dtype);
SDVariable RowDot(const SDVariable& a, const SDVariable& b);
SDVariable RowNorm(const SDVariable& x);
SDVariable RowMaxAbs(const SDVariable& x);
SDVariable RowAll(const SDVariable& condition);

SDVariable HasStatus(const SDVariable& status, SolverStatus wanted);
// `status`, changed to `outcome` for the running problems of which `condition` holds.
SDVariable Conclude(const SDVariable& status, const SDVariable& condition, SolverStatus outcome);

// How a loop ended, and what to say about each way of failing. A problem that is still running has
// reached the limit of iterations.
struct SolverOutcome {
  SDVariable status;
  OnFailure on_failure;
  std::vector<std::pair<SolverStatus, std::string>> messages;

  // `x`, whose computation throws after a failure unless that is only to be flagged.
  SDVariable Checked(const SDVariable& x) const;
  SDVariable Converged() const;
};

}  // namespace cotangent

#endif  // COTANGENT_SOLVERS_ITERATION_H_
