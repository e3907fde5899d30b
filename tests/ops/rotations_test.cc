// Rotations at the identity and at a half turn, where the usual formulas divide by zero.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

using V = const SDVariable&;
using enum DataType;

// The matrix of the cross product with a vector.
SDVariable Hat(V v) {
  const SDVariable x = At(v, 0);
  const SDVariable y = At(v, 1);
  const SDVariable z = At(v, 2);
  const SDVariable zero = ZerosLike(x);
  return Reshape(Stack({zero, -z, y, z, zero, -x, -y, x, zero}), {3, 3});
}

class RotationsTest : public EverywhereTest {
 protected:
  // One vector, of a fixed size.
  SDVariable Vector(const char* text, DataType dtype) { return EnsureShape(Fed(text, dtype), {3}); }

  // Compares values and whole derivatives, which are taken in reverse and then in forward mode.
  void ExpectSameToOrder(int order, SDVariable a, SDVariable b, V x, double epsilons) {
    using Mode = JacobianOptions::Mode;
    std::vector<SDVariable> outputs = {a, b};
    for (int n = 0; n < order; ++n) {
      const JacobianOptions how = {.mode = n == 0 ? Mode::kReverse : Mode::kForward};
      a = Jacobian(a, x, how);
      b = Jacobian(b, x, how);
      outputs.insert(outputs.end(), {a, b});
    }
    const std::vector<NDArray> y = Session(graph, options()).Eval(feeds(), outputs);
    const double allowed = epsilons * (x.dtype() == kFloat32 ? 0x1p-23 : 0x1p-52);
    for (size_t i = 0; i < y.size(); i += 2) {
      EXPECT_EQ(DescribeDifference(y[i], y[i + 1], {0, allowed}).value_or(""), "")
          << x.dtype() << ", order " << i / 2;
      EXPECT_TRUE(
          std::ranges::all_of(y[i].ToVector<double>(), [](double e) { return std::isfinite(e); }));
    }
  }
};

COTANGENT_ON_EACH_DEVICE(RotationsTest);

TEST_P(RotationsTest, ExponentialHasItsTaylorSeriesAtZero) {
  for (const DataType dtype : {kFloat32, kFloat64}) {
    const SDVariable v = Vector("[0, 0, 0]", dtype);
    const SDVariable k = Hat(v);
    const SDVariable identity = Eye(graph, 3, {.dtype = dtype});
    ExpectSameToOrder(3, RotationVectorToMatrix(v),
                      identity + k + MatMul(MatMul(k, k), identity / 2 + k / 6), v, 2);
    const SDVariable square = Sum(Square(v), 0, {.keep_dims = true});
    ExpectSameToOrder(3, RotationVectorToQuaternion(v),
                      Concat({v * (0.5 - square / 48), 1 - square / 8}, 0), v, 1);
  }
}

TEST_P(RotationsTest, ExponentialIsThatOfTheMatrix) {
  for (const char* text : {"[1e-9, 0, -2e-9]", "[0.5, -1, 1.5]", "[4, 3, -5]"}) {
    const SDVariable v = Vector(text, kFloat64);
    ExpectSameToOrder(2, RotationVectorToMatrix(v), MatrixExponential(Hat(v)), v, 16);
  }
}

// The last three are within 0.001 of a half turn, and each takes another branch from the matrix.
TEST_P(RotationsTest, LogarithmUndoesTheExponential) {
  for (const char* text :
       {"[0, 0, 0]", "[3.141, 0.01, 0]", "[1.047, -2.776, 1.031]", "[0, -0.02, 3.141]"}) {
    const SDVariable v = Vector(text, kFloat64);
    ExpectSameToOrder(2, RotationMatrixToVector(RotationVectorToMatrix(v)), v, v, 16);
  }
  const SDVariable v = Vector("[0, 0, 0]", kFloat32);
  ExpectSameToOrder(3, QuaternionToRotationVector(-3 * RotationVectorToQuaternion(v)), v, v, 4);
}

TEST_P(RotationsTest, TinyAnglesKeepTheirDigits) {
  const SDVariable v = Fed("[[1e-30, -2e-30, 3e-30], [1e-4, 2e-4, -3e-4]]");
  EXPECT_TRUE(IsClose(Eval(RotationMatrixToVector(RotationVectorToMatrix(v))),
                      "[[1e-30, -2e-30, 3e-30], [1e-4, 2e-4, -3e-4]]", {4e-7, 0}));
}

// The expected values of the next three tests are SciPy's.
TEST_P(RotationsTest, HalfTurnsHaveAPositiveFirstComponent) {
  EXPECT_TRUE(Gives(QuaternionToRotationVector(Fed("[[-1, 0, 0, 0], [0, -3, 4, 0]]")),
                    "[[3.141593, 0, 0], [0, 1.884956, -2.513274]]"));
  EXPECT_TRUE(Gives(RotationMatrixToVector(Fed("[[0, -1, 0], [-1, 0, 0], [0, 0, -1]]")),
                    "[2.221441, -2.221441, 0]"));
}

TEST_P(RotationsTest, QuaternionsMayHaveAnyLengthButZero) {
  const SDVariable q = Fed("[[0, 0, 1e-30, 1e-30], [0, 0, -1e30, -1e30], [0, 0, 0, 0]]");
  EXPECT_TRUE(Gives(QuaternionToRotationVector(q),
                    "[[0, 0, 1.570796], [0, 0, 1.570796], [nan, nan, nan]]"));
  EXPECT_TRUE(
      Gives(RotatePoints(q, Fed("[1, 2, 3]")), "[[-2, 1, 3], [-2, 1, 3], [nan, nan, nan]]"));
}

TEST_P(RotationsTest, EveryFloatTypeFollowsTheConventions) {
  for (const DataType dtype : {kFloat16, kBFloat16, kFloat32}) {
    const SDVariable q = Fed("[0.5, 0.5, 0.5, 0.5]", dtype);
    const SDVariable matrix = QuaternionToRotationMatrix(q);
    EXPECT_EQ(matrix.dtype(), dtype);
    EXPECT_TRUE(Gives(matrix, "[[0, 0, 1], [1, 0, 0], [0, 1, 0]]"));
    EXPECT_TRUE(Gives(RotationMatrixToQuaternion(matrix), "[0.5, 0.5, 0.5, 0.5]"));
    EXPECT_TRUE(Gives(QuaternionProduct(Fed("[[1, 0, 0, 0], [0, 0, 0, 1]]", dtype), q),
                      "[[0.5, -0.5, 0.5, -0.5], [0.5, 0.5, 0.5, 0.5]]"));
  }
}

TEST_P(RotationsTest, RefusesOtherShapes) {
  EXPECT_REFUSED(RotationVectorToMatrix(Fed("[[1, 2]]")), kShapeMismatch, "[..., 3]");
  EXPECT_REFUSED(RotationMatrixToVector(Fed("[1, 2, 3]")), kShapeMismatch, "[..., 3, 3]");
  EXPECT_REFUSED(QuaternionProduct(Fed(NDArray::Zeros({1, 2, 4})), Fed(NDArray::Zeros({1, 3, 4}))),
                 kShapeMismatch, "leading axes");
  EXPECT_REFUSED(Eval(QuaternionToRotationMatrix(Fed("[1, 2, 3]"))), kShapeMismatch, "[..., 4]");
}

}  // namespace
}  // namespace cotangent
