// The op takes a matrix a and k directions, and gives the k-th Frechet derivative of the
// exponential at a along them. So its derivatives are the same op with one more operand, and none
// of them keeps the intermediate squares.

#include "cotangent/ops/special/matrix_exponential.h"

#include <numbers>
#include <vector>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/linalg/matrix_rules.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/transform_rules.h"
#include "cotangent/ops/special/jet.h"
#include "cotangent/ops/special/numerics.h"

namespace cotangent {
namespace {

using V = const SDVariable&;

// The work triples with each direction.
constexpr int kMostDirections = 6;

Jet Times(const Jet& a, const Jet& b) {
  return JetProduct(a, b, [](V x, V y) { return MatMul(x, y); });
}

SDVariable NormOfEach(V a) { return Norm(a, {-2, -1}, {.keep_dims = true}); }

// exp(a) - I for a growth rate of at most 1: the Taylor polynomial, by Paterson and Stockmeyer's
// scheme. Unlike a Pade approximant it needs no linear solver. Each direction uses up one degree.
Jet ExponentialLessIdentity(const Jet& a) {
  const int block = IsDouble(a.value()) ? 4 : 3;
  const int degree = (IsDouble(a.value()) ? 18 : 11) + static_cast<int>(a.orders().size());
  std::vector<Jet> powers = {a};
  while (std::ssize(powers) < block) powers.push_back(Times(powers.back(), a));
  Jet sum(a.orders());
  for (int base = (degree - 1) / block * block; base >= 0; base -= block) {
    sum = Times(powers.back(), sum);
    for (int k = block; k > 0; --k) sum = sum + powers[k - 1] * (1 / Factorial(base + k));
  }
  return sum;
}

// Squares I + x, `count` times for each matrix, and gives its highest derivative. The ones of the
// diagonal are kept apart from x, since adding them would round away the slow modes of a stiff or
// badly scaled matrix. A one joins x when their sum falls below 1/2, so decay is resolved too.
SDVariable SquareRepeatedly(const Jet& x, V count) {
  const Dims& shape = x.value().shape();
  const SDVariable diagonal = OnDiagonal(count.ir(), shape.back());
  const auto state_of = [&](const Jet& jet, V ones, V step) {
    Variables state;
    AppendToState(jet, shape, state);
    state.insert(state.end(), {ones, step});
    return state;
  };
  const auto square = [&](const Variables& state) {
    const Jet before = JetInState(x.orders(), state, 0);
    V ones = state[x.size()];  // A column.
    const SDVariable due = state.back() < count;
    Jet after = Select(due, Times(before, before) + before * (ones + Transposed(ones)), before);
    const SDVariable decayed =
        Sum(Select(diagonal, after.value(), 0), -1, {.keep_dims = true}) < -0.5;
    const SDVariable joining = Select(And(due, decayed), ones, 0);
    after[0] += Select(diagonal, joining, 0);
    return state_of(after, ones - joining, state.back() + 1);
  };
  const SDVariable ones =
      BroadcastTo(NumberLike(count, 1), BatchShapeAnd(x.value(), {shape.back(), 1}));
  const Variables last = While(
      state_of(x, ones, NumberLike(count, 0)),
      [&](const Variables& state) { return Any(state.back() < count); }, square);
  return x.size() > 1 ? last[x.size() - 1] : last[0] + Select(diagonal, last[1], 0);
}

// A bound on the rate at which the powers of `a` grow, after Al-Mohy and Higham: every power from
// the twelfth on is a product of fourth and fifth powers. It is far below the norm for a matrix
// that is nearly nilpotent, whose rounding errors needless squarings would blow up. The norm serves
// if the powers overflow.
SDVariable GrowthRate(V a, V norm) {
  const SDVariable square = MatMul(a, a);
  const SDVariable fourth = MatMul(square, square);
  const SDVariable rate =
      Maximum(Pow(NormOfEach(fourth), 0.25), Pow(NormOfEach(MatMul(fourth, a)), 0.2));
  return Select(rate < norm, rate, norm);
}

SDVariable ScaleAndSquare(const NodeView& /*op*/, const Variables& in) {
  const SDVariable norm = NormOfEach(in[0]);
  const SDVariable finite = IsFinite(norm);
  const SDVariable rate = GrowthRate(in[0], norm);
  const SDVariable count = Ceil(Log(Select(And(finite, rate > 1), rate, 1)) * std::numbers::log2e);
  Jet a(Jet::Powers(in.size() - 1, 1), in[0]);
  for (int i = 1; i < std::ssize(in); ++i) a[1 << (i - 1)] = in[i];
  return Select(finite, SquareRepeatedly(ExponentialLessIdentity(a * Pow(0.5, count)), count),
                kNan);
}

Types ExponentialType(const NodeView& op) {
  RequireSquareMatrices(op.input());
  RequireFloats(op.inputs());
  for (V direction : op.inputs()) RequireShape(direction, op.input().shape(), "a direction");
  return {op.input().type()};
}

// The derivative of the op by one input, along `direction`. It is linear in every input but the
// first.
SDVariable Along(const NodeView& op, int input, V direction) {
  Variables operands = op.inputs();
  if (input > 0) {
    operands[input] = direction;
  } else if (op.input_count() <= kMostDirections) {
    operands.push_back(direction);
  } else {
    Fail(ErrorCode::kUnsupported, "matrix_exponential has no derivatives beyond order ",
         kMostDirections, ".");
  }
  return ApplyAll(op.descriptor(), AsInputs(operands)).front();
}

// The trace of g^T times the result is symmetric in g^T and the directions, which gives the
// adjoint.
const OpDescriptor& kMatrixExponential = RegisterOp({
    .name = "matrix_exponential",
    .summary = "The exponential of a square matrix, or its derivative along further operands.",
    .operands = {1, 1 + kMostDirections},
    .infer = ExponentialType,
    .decompose = OverFloats(ScaleAndSquare),
    .gradient = PerInput([](const Backward& op, int i) {
      return Transposed(Along(op, i, Transposed(op.cotangent())));
    }),
    .tangent =
        [](const ForwardNode& op) {
          return SumOverInputs(op, [&](int i) { return Along(op, i, op.tangent(i)); });
        },
    .batch = BatchOverLeadingAxes,
});

}  // namespace

SDVariable MatrixExponential(const Input& a) { return Apply(kMatrixExponential, {a}); }

}  // namespace cotangent
