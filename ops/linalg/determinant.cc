#include "cotangent/ops/linalg/determinant.h"

#include <limits>

#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/diagonals.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/factorizations.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/linalg/matrix_rules.h"
#include "cotangent/ops/linalg/solvers.h"
#include "cotangent/ops/reductions/cumulative.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

using V = const SDVariable&;

// A value for each matrix, ready to scale it.
SDVariable AsFactor(V x) { return ExpandDims(x, {-2, -1}); }

// Products of n factors soon leave the range of the narrower types.
SDVariable Widest(V x) { return Cast(x, DataType::kFloat64); }

// det a is the product of the pivots, negated if the rows were exchanged an odd number of times.
struct Pivots {
  explicit Pivots(V a) {
    RequireSquareMatrices(a);
    const Variables factors = ApplyAll(ops::kLu, AsInputs({a}));
    values = DiagPart(factors[1]);
    odd = factors[3];
  }

  SDVariable Signed(V product) const { return Select(odd, 0 - product, product); }

  SDVariable values;
  SDVariable odd;
};

// For each element of the last axis, the product of all the others.
SDVariable ProductOfOthers(V x) {
  return CumProd(x, -1, {.exclusive = true}) * CumProd(x, -1, {.exclusive = true, .reverse = true});
}

// Factors whose product is 1, and which give the lines along `axis` equal norms.
SDVariable Balance(V a, int64_t axis) {
  const SDVariable norms = Norm(a, axis, {.keep_dims = true});
  const SDVariable logs = Log(Select(Equal(norms, 0), 1, norms));
  return Exp(logs - Mean(logs, {-2, -1}, {.keep_dims = true}));
}

// a / scale = u diag(s) v^T. The cofactors of a diagonal matrix are products that need no division,
// and those of a follow from them. Without the scale, a large row would swamp the others.
class SingularBasis {
 public:
  explicit SingularBasis(V a) {
    RequireSquareMatrices(a);
    const SDVariable rows = Balance(a, -1);
    scale_ = rows * Balance(a / rows, -2);
    svd_ = Svd(a / scale_);
  }

  const SDVariable& s() const { return svd_.s; }

  // A change of a, as one of diag(s).
  SDVariable ChangeIn(V change) const {
    return MatMul(MatMul(Transposed(svd_.u), change / scale_), svd_.v);
  }

  // Cofactors of diag(s), as those of a.
  SDVariable CofactorsOut(V cofactors) const {
    const SDVariable sign = LogDeterminant(MatMul(svd_.u, Transposed(svd_.v))).sign;
    return AsFactor(sign) * MatMul(MatMul(svd_.u, cofactors), Transposed(svd_.v)) / scale_;
  }

 private:
  SDVariable scale_;
  SvdResult svd_;
};

// With p[i, j] the product of all of s but those two, a change e of diag(s) changes cofactor [i, j]
// by -p[i, j] e[j, i], and cofactor [i, i] by the sum of p[i, j] e[j, j].
Variables CofactorChange(const NodeView& op, const Variables& in) {
  RequireFloats(in);
  RequireShape(in[1], in[0].shape(), "to match the matrix, its change");
  const SingularBasis basis(Widest(in[0]));
  const SDVariable e = basis.ChangeIn(Widest(in[1]));
  const SDVariable diagonal = OnDiagonal(op.ir(), basis.s().dim(-1));
  const SDVariable p = Select(diagonal, 0, ProductOfOthers(Select(diagonal, 1, AsRow(basis.s()))));
  const SDVariable change = Diag(Sum(p * AsRow(DiagPart(e)), -1)) - p * Transposed(e);
  return {CastLike(basis.CofactorsOut(change), in[0])};
}

// The same for a regular matrix, in a form that has derivatives of every order.
Variables CofactorChangeByInverse(const Variables& in) {
  const SDVariable w = Transposed(Inverse(in[0]));
  const SDVariable trace = AsFactor(Sum(w * in[1], {-2, -1}));
  return {AsFactor(Determinant(in[0])) * (trace * w - MatMul(MatMul(w, Transposed(in[1])), w))};
}

// As the Hessian of the determinant, it is its own adjoint.
const OpDescriptor& kCofactorChange = RegisterOp({
    .name = "cofactor_change",
    .summary = "The derivative of the cofactors of a square matrix, in one direction.",
    .operands = {2},
    .decompose = CofactorChange,
    .gradient = PerInput([](const Backward& op, int i) {
      if (i == 1) return Apply(op.descriptor(), {op.input(0), op.cotangent()});
      return op.Pullback(CofactorChangeByInverse, op.inputs(), {true, false}, op.cotangents())[0];
    }),
    .batch = BatchOverLeadingAxes,
});

const OpDescriptor& kCofactors = RegisterOp({
    .name = "cofactors",
    .summary = "The cofactors of a square matrix, which may be singular.",
    .decompose = [](const NodeView&, const Variables& a) -> Variables {
      RequireFloats(a);
      const SingularBasis basis(Widest(a[0]));
      return {CastLike(basis.CofactorsOut(Diag(ProductOfOthers(basis.s()))), a[0])};
    },
    .gradient = [](const Backward& op) -> Variables {
      return {Apply(kCofactorChange, {op.input(), op.cotangent()})};
    },
    .batch = BatchOverLeadingAxes,
});

const OpDescriptor& kDeterminant = RegisterOp({
    .name = "determinant",
    .summary = "The determinant of a square matrix.",
    .decompose = [](const NodeView&, const Variables& a) -> Variables {
      RequireSquareMatrices(a[0]);
      const Pivots pivots(Widest(a[0]));
      return {CastLike(pivots.Signed(Prod(pivots.values, -1)), a[0])};
    },
    .gradient = [](const Backward& op) -> Variables {
      return {ChainMul(AsFactor(op.cotangent()), Apply(kCofactors, {op.input()}))};
    },
    .batch = BatchOverLeadingAxes,
});

// d log |det a| = trace(a^-1 da). The identity stands in for a singular matrix, so that the rest of
// its batch keeps a gradient.
Variables LogDeterminantGradient(const Backward& op) {
  if (!op.cotangent(1).valid()) return {};
  const SDVariable a = op.input();
  const SDVariable singular = AsFactor(Equal(op.output(0), 0));
  const SDVariable regular = Select(singular, CastLike(OnDiagonal(op.ir(), a.dim(-1)), a), a);
  const SDVariable slope =
      Select(singular, std::numeric_limits<double>::quiet_NaN(), Transposed(Inverse(regular)));
  return {ChainMul(AsFactor(op.cotangent(1)), slope)};
}

const OpDescriptor& kLogDeterminant = RegisterOp({
    .name = "log_determinant",
    .summary = "The sign of the determinant, and the logarithm of its size.",
    .decompose = [](const NodeView&, const Variables& a) -> Variables {
      const Pivots pivots(a[0]);
      return {pivots.Signed(Prod(Sign(pivots.values), -1)), Sum(Log(Abs(pivots.values)), -1)};
    },
    .gradient = LogDeterminantGradient,
    .batch = BatchOverLeadingAxes,
});

}  // namespace

SDVariable Determinant(const Input& a) { return ApplyInWideFloat(kDeterminant, a).front(); }

LogDeterminantResult LogDeterminant(const Input& a) {
  const Variables outputs = ApplyInWideFloat(kLogDeterminant, a);
  return {outputs[0], outputs[1]};
}

}  // namespace cotangent
