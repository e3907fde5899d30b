#include "cotangent/solvers/krylov.h"

#include <cmath>

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/generators.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/scattering.h"
#include "cotangent/ops/linalg/matrix_rules.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent {
namespace {

// The directions that GMRES keeps before it restarts.
constexpr int64_t kBasisSize = 30;

// Both methods update the residual by a recurrence, which goes on falling after the true residual
// has reached the level of rounding. So they can ask for full precision. A residual that grows
// beyond 1 / sqrt(epsilon) shows the matrix to be singular to that precision, and also ends the
// loop.
SDVariable IsUnfinished(const SDVariable& residual) {
  const double epsilon = EpsilonOf(residual.dtype());
  const SDVariable squared = RowDot(residual, residual);
  return And(squared > std::pow(4 * epsilon, 2), squared < 1 / epsilon);
}

// Without rounding or restarts, n products would do. An ill-conditioned matrix takes many more.
SDVariable MaxProducts(const SDVariable& b) {
  return ScalarOf(b.ir(), 2 * b.dim(-1) + 20000, DataType::kInt64);
}

// Runs `solve` on rows of norm 1 or 0, and judges its result by the true residual. A singular
// matrix leaves a large share of that, whatever the recurrence says.
KrylovResult SolveScaled(const RowFunction& product, const SDVariable& b,
                         const std::function<KrylovResult(const SDVariable& unit)>& solve) {
  const SDVariable scale = RowNorm(b);
  const SDVariable unit = Select(And(scale > 0, IsFinite(scale)), b / scale, 0);
  const auto [y, finished] = solve(unit);
  const SDVariable is_solution = RowNorm(product(y) - unit) <= std::pow(EpsilonOf(b.dtype()), 0.25);
  return {y * scale, Or(And(finished, is_solution), Not(And(scale > 0, IsFinite(scale))))};
}

struct CgState {
  SDVariable y, residual, direction, products;

  auto Fields() { return std::tie(y, residual, direction, products); }
};

CgState CgStep(const RowFunction& product, const CgState& state) {
  const SDVariable active = IsUnfinished(state.residual);
  const SDVariable image = product(state.direction);
  const SDVariable squared = RowDot(state.residual, state.residual);
  const SDVariable length = Select(active, squared / RowDot(state.direction, image), 0);
  const SDVariable residual = state.residual - ChainMul(length, image);
  const SDVariable momentum = Select(active, RowDot(residual, residual) / squared, 0);
  return {state.y + length * state.direction, residual, residual + momentum * state.direction,
          state.products + 1};
}

// GMRES in the form that needs no Hessenberg matrix: the `images` a z of the `directions` z are
// kept orthonormal, so the residual is least once it is orthogonal to each. Both are
// [kBasisSize, ..., n].
struct GmresState {
  SDVariable y, residual, next_direction, directions, images, products;

  auto Fields() { return std::tie(y, residual, next_direction, directions, images, products); }
};

GmresState GmresStep(const RowFunction& product, const GmresState& state) {
  const SDVariable slot = Mod(state.products, kBasisSize);
  const SDVariable slots = Arange(slot.ir(), kBasisSize, DataType::kInt64);
  const SDVariable is_filled = Reshape(slots < slot, Joined({kBasisSize}, Dims(state.y.rank(), 1)));

  // Classical Gram-Schmidt keeps orthogonality if it is done twice.
  SDVariable direction = Select(Equal(slot, 0), state.residual, state.next_direction);
  SDVariable image = product(direction);
  SDVariable total;
  for (int pass = 0; pass < 2; ++pass) {
    const SDVariable overlaps = Select(is_filled, RowDot(state.images, image), 0);
    image -= Sum(overlaps * state.images, 0);
    total = total.valid() ? total + overlaps : overlaps;
  }
  direction -= Sum(total * state.directions, 0);
  const SDVariable norm = RowNorm(image);
  const SDVariable active = IsUnfinished(state.residual);
  image = Select(active, image / norm, 0);
  direction = Select(active, direction / norm, 0);

  const SDVariable length = RowDot(image, state.residual);
  const SDVariable residual = state.residual - length * image;
  // A residual that has hardly changed lies almost in the span of the earlier directions. The last
  // image then extends the Krylov space better.
  const SDVariable has_fallen =
      RowDot(residual, residual) < 0.8 * RowDot(state.residual, state.residual);
  return {state.y + length * direction,        residual,
          Select(has_fallen, residual, image), Scatter(state.directions, slot, direction),
          Scatter(state.images, slot, image),  state.products + 1};
}

template <typename State>
KrylovResult Run(const State& initial, State (*step)(const RowFunction&, const State&),
                 const RowFunction& product) {
  const auto goes_on = [](const State& state) {
    return And(Any(IsUnfinished(state.residual)), state.products < MaxProducts(state.y));
  };
  const State last = Iterate(initial, goes_on, [&](const State& s) { return step(product, s); });
  return {last.y, Not(IsUnfinished(last.residual))};
}

}  // namespace

KrylovResult ConjugateGradients(const RowFunction& product, const SDVariable& b) {
  return SolveScaled(product, b, [&](const SDVariable& unit) {
    return Run(CgState{FullLike(unit, 0), unit, unit, ZeroCount(unit)}, CgStep, product);
  });
}

KrylovResult Gmres(const RowFunction& product, const SDVariable& b) {
  return SolveScaled(product, b, [&](const SDVariable& unit) {
    const SDVariable basis = Full(b.ir(), {b.dtype(), Joined({kBasisSize}, unit.shape())}, 0);
    return Run(GmresState{FullLike(unit, 0), unit, unit, basis, basis, ZeroCount(unit)}, GmresStep,
               product);
  });
}

}  // namespace cotangent
