#include "cotangent/solvers/iteration.h"

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

constexpr ReduceOptions kKeepDims = {.keep_dims = true};

bool HasScalarRows(const SDVariable& x) { return x.dim(-1) == 1; }

}  // namespace

SDVariable FullAs(const SDVariable& x, double value, DataType dtype) {
  return Full(x.ir(), {dtype, x.shape()}, value);
}

SDVariable ZeroCount(const SDVariable& x) { return Full(x.ir(), {DataType::kInt64, {}}, 0); }

// A chirp, which unlike a plain wave is no eigenvector of a difference stencil.
SDVariable IrregularLike(const SDVariable& x, int seed) {
  const SDVariable positions = Arange(x.ir(), Product(x.shape()), DataType::kInt64);
  const SDVariable k = Cast(Mod(positions + (37 * seed + 1), 1021), x.dtype());
  const SDVariable wave = Sin(0.75 * Square(k) + 0.125);
  return Reshape(wave + 0.5 * Sign(wave), x.shape());
}

SDVariable ToRows(const SDVariable& x, bool elementwise) {
  return elementwise ? ExpandDims(x, {-1}) : Reshape(x, {Product(x.shape())});
}

SDVariable PerRow(const SDVariable& x, double value, DataType dtype) {
  return Full(x.ir(), {dtype, Joined(Part(x.shape(), 0, x.rank() - 1), {1})}, value);
}

SDVariable RowDot(const SDVariable& a, const SDVariable& b) { return Sum(a * b, -1, kKeepDims); }

SDVariable RowNorm(const SDVariable& x) {
  return HasScalarRows(x) ? Abs(x) : Norm(x, -1, {.keep_dims = true});
}

SDVariable RowMaxAbs(const SDVariable& x) {
  return HasScalarRows(x) ? Abs(x) : Max(Abs(x), -1, kKeepDims);
}

SDVariable RowAll(const SDVariable& condition) {
  return HasScalarRows(condition) ? condition : All(condition, -1, kKeepDims);
}

SDVariable Conclude(const SDVariable& status, const SDVariable& condition, SolverStatus outcome) {
  return Select(And(HasStatus(status, kRunning), condition), static_cast<int32_t>(outcome), status);
}

SDVariable HasStatus(const SDVariable& status, SolverStatus wanted) {
  return Equal(status, static_cast<int32_t>(wanted));
}

SDVariable SolverOutcome::Checked(const SDVariable& x) const {
  if (on_failure == OnFailure::kFlag) return x;
  SDVariable checked = x;
  for (const auto& [failure, message] : messages) {
    checked = Check(checked, Not(HasStatus(status, failure)),
                    message + " With OnFailure::kFlag, the run goes on and reports `converged`.");
  }
  return checked;
}

SDVariable SolverOutcome::Converged() const { return Checked(HasStatus(status, kConverged)); }

}  // namespace cotangent
