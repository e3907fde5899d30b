// Every conversion goes through a quaternion, whose components are arrays of the batch's shape.

#include "cotangent/ops/special/rotations.h"

#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/special/squared_angles.h"

namespace cotangent {
namespace {

using V = const SDVariable&;
using Vector = std::array<SDVariable, 3>;

struct Quaternion {
  Vector v;
  SDVariable w;
};

Vector Scaled(const Vector& a, V factor) { return {a[0] * factor, a[1] * factor, a[2] * factor}; }
Vector Plus(const Vector& a, const Vector& b) { return {a[0] + b[0], a[1] + b[1], a[2] + b[2]}; }
SDVariable Inner(const Vector& a, const Vector& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

Vector CrossProduct(const Vector& a, const Vector& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

SDVariable SquaredLength(const Quaternion& q) { return Inner(q.v, q.v) + Square(q.w); }

// The elements in the last axes of `x`, which must have those `sizes`, in C order.
Variables Components(V x, const Dims& sizes, std::string_view expected) {
  const int batch_rank = x.rank() - static_cast<int>(sizes.size());
  if (batch_rank < 0 || !MayBeEqual(Part(x.shape(), batch_rank), sizes)) {
    Fail(ErrorCode::kShapeMismatch, "the op needs ", expected, ", but ", x, ".");
  }
  const Dims batch(x.shape().begin(), x.shape().begin() + batch_rank);
  const Dim count = Product(sizes);
  const SDVariable flat = Reshape(EnsureShape(x, Joined(batch, sizes)), Joined(batch, {count}));
  Variables parts = Split(flat, count.value(), -1);
  for (SDVariable& part : parts) part = Squeeze(part, {-1});
  return parts;
}

Vector ReadVector(V x, std::string_view expected) {
  const Variables c = Components(x, {3}, expected);
  return {c[0], c[1], c[2]};
}

Quaternion ReadQuaternion(V x) {
  const Variables c = Components(x, {4}, "quaternions of the shape [..., 4]");
  return {{c[0], c[1], c[2]}, c[3]};
}

// For a function that ignores the length. This scale keeps the squares in range.
Quaternion FromQuaternion(V x) {
  const auto [v, w] = ReadQuaternion(x);
  const SDVariable largest =
      StopGradient(Maximum(Maximum(Abs(v[0]), Abs(v[1])), Maximum(Abs(v[2]), Abs(w))));
  return {{v[0] / largest, v[1] / largest, v[2] / largest}, w / largest};
}

Quaternion FromVector(V x) {
  const Vector v = ReadVector(x, "rotation vectors of the shape [..., 3]");
  const SDVariable half_angle_squared = 0.25 * Inner(v, v);
  return {Scaled(v, 0.5 * SincOfRoot(half_angle_squared)), CosOfRoot(half_angle_squared)};
}

// Shepperd's method. The matrix 4 q q^T is linear in the rotation matrix, and its row with the
// greatest diagonal element is a multiple of q that is at least 2 long.
Quaternion FromMatrix(V x) {
  const Variables m = Components(x, {3, 3}, "rotation matrices of the shape [..., 3, 3]");
  const SDVariable xy = m[1] + m[3];
  const SDVariable xz = m[2] + m[6];
  const SDVariable yz = m[5] + m[7];
  const SDVariable xw = m[7] - m[5];
  const SDVariable yw = m[2] - m[6];
  const SDVariable zw = m[3] - m[1];
  const SDVariable trace = m[0] + m[4] + m[8];
  const SDVariable rest = 1 - trace;
  const std::array<Variables, 4> rows = {{{rest + 2 * m[0], xy, xz, xw},
                                          {xy, rest + 2 * m[4], yz, yw},
                                          {xz, yz, rest + 2 * m[8], zw},
                                          {xw, yw, zw, 1 + trace}}};
  Variables best = rows[0];
  SDVariable greatest = rows[0][0];
  for (int i = 1; i < 4; ++i) {
    const SDVariable is_better = rows[i][i] > greatest;
    for (int j = 0; j < 4; ++j) best[j] = Select(is_better, rows[i][j], best[j]);
    greatest = Maximum(greatest, rows[i][i]);
  }
  return {{best[0], best[1], best[2]}, best[3]};
}

SDVariable Stacked(const Vector& v) { return Stack({v[0], v[1], v[2]}, -1); }
SDVariable Stacked(const Quaternion& q) { return Stack({q.v[0], q.v[1], q.v[2], q.w}, -1); }

SDVariable ToUnitQuaternion(const Quaternion& q) {
  const SDVariable scale = 1 / Sqrt(SquaredLength(q));
  return Stacked(Quaternion{Scaled(q.v, scale), q.w * scale});
}

SDVariable ToMatrix(const Quaternion& q) {
  const auto& [x, y, z] = q.v;
  const auto [sx, sy, sz] = Scaled(q.v, 2 / SquaredLength(q));
  V w = q.w;
  const SDVariable flat = Stack({1 - (sy * y + sz * z), sx * y - sz * w, sx * z + sy * w,  //
                                 sx * y + sz * w, 1 - (sx * x + sz * z), sy * z - sx * w,  //
                                 sx * z - sy * w, sy * z + sx * w, 1 - (sx * x + sy * y)},
                                -1);
  return Reshape(flat, Joined(w.shape(), {3, 3}));
}

// Adding its length to the scalar of a quaternion halves its angle. After two such steps, v / w is
// the axis times the tangent of an eighth of the angle, and a series serves for every rotation.
SDVariable ToVector(const Quaternion& q) {
  // Of q and -q, take the one whose first component that is not 0 is positive, starting with w.
  SDVariable leading = q.v[2];
  for (V c : {q.v[1], q.v[0], q.w}) leading = Select(Equal(c, 0), leading, c);
  const SDVariable sign = Sign(leading);
  const SDVariable square = Inner(q.v, q.v);
  SDVariable w = sign * q.w;
  for (int step = 0; step < 2; ++step) w += Sqrt(square + Square(w));
  return Stacked(Scaled(q.v, 8 * sign * AtanRatioOfRoot(square / Square(w)) / w));
}

void RequireBatchesBroadcast(const Variables& in, V a, V b) {
  if (!BroadcastShapes(a.shape(), b.shape())) {
    Fail(ErrorCode::kShapeMismatch, "the leading axes do not broadcast: ", in[0], ", ", in[1], ".");
  }
}

SDVariable HamiltonProduct(const NodeView& /*op*/, const Variables& in) {
  const Quaternion p = ReadQuaternion(in[0]);
  const Quaternion q = ReadQuaternion(in[1]);
  RequireBatchesBroadcast(in, p.w, q.w);
  const Vector v = Plus(Plus(Scaled(q.v, p.w), Scaled(p.v, q.w)), CrossProduct(p.v, q.v));
  return Stacked(Quaternion{v, p.w * q.w - Inner(p.v, q.v)});
}

// p + w t + v x t, where t = 2 v x p / |q|^2.
SDVariable Rotated(const NodeView& /*op*/, const Variables& in) {
  const Quaternion q = FromQuaternion(in[0]);
  const Vector p = ReadVector(in[1], "points of the shape [..., 3]");
  RequireBatchesBroadcast(in, q.w, p[0]);
  const Vector t = CrossProduct(Scaled(q.v, 2 / SquaredLength(q)), p);
  return Stacked(Plus(p, Plus(Scaled(t, q.w), CrossProduct(q.v, t))));
}

const OpDescriptor& Conversion(std::string name, std::string summary, Quaternion (*from)(V),
                               SDVariable (*to)(const Quaternion&)) {
  return RegisterOp({
      .name = std::move(name),
      .summary = std::move(summary),
      .decompose = OverFloats([=](const NodeView&, const Variables& x) { return to(from(x[0])); }),
  });
}

const OpDescriptor& kVectorToMatrix =
    Conversion("rotation_vector_to_matrix", "The exponential map of SO(3).", FromVector, ToMatrix);

const OpDescriptor& kMatrixToVector =
    Conversion("rotation_matrix_to_vector", "The logarithm of SO(3).", FromMatrix, ToVector);

const OpDescriptor& kVectorToQuaternion =
    Conversion("rotation_vector_to_quaternion", "The unit quaternion of a rotation vector.",
               FromVector, Stacked);

const OpDescriptor& kQuaternionToVector =
    Conversion("quaternion_to_rotation_vector", "The rotation vector of a quaternion.",
               FromQuaternion, ToVector);

const OpDescriptor& kQuaternionToMatrix =
    Conversion("quaternion_to_rotation_matrix", "The rotation matrix of a quaternion.",
               FromQuaternion, ToMatrix);

const OpDescriptor& kMatrixToQuaternion =
    Conversion("rotation_matrix_to_quaternion", "The unit quaternion of a rotation matrix.",
               FromMatrix, ToUnitQuaternion);

const OpDescriptor& kQuaternionProduct = RegisterOp({
    .name = "quaternion_product",
    .summary = "Hamilton's product of quaternions whose scalar comes last.",
    .operands = {2},
    .decompose = OverFloats(HamiltonProduct),
});

const OpDescriptor& kRotatePoints = RegisterOp({
    .name = "rotate_points",
    .summary = "Points in three dimensions, rotated by quaternions.",
    .operands = {2},
    .decompose = OverFloats(Rotated),
});

}  // namespace

SDVariable RotationVectorToMatrix(const Input& vector) { return Apply(kVectorToMatrix, {vector}); }
SDVariable RotationMatrixToVector(const Input& matrix) { return Apply(kMatrixToVector, {matrix}); }

SDVariable RotationVectorToQuaternion(const Input& vector) {
  return Apply(kVectorToQuaternion, {vector});
}

SDVariable QuaternionToRotationVector(const Input& quaternion) {
  return Apply(kQuaternionToVector, {quaternion});
}

SDVariable QuaternionToRotationMatrix(const Input& quaternion) {
  return Apply(kQuaternionToMatrix, {quaternion});
}

SDVariable RotationMatrixToQuaternion(const Input& matrix) {
  return Apply(kMatrixToQuaternion, {matrix});
}

SDVariable QuaternionProduct(const Input& p, const Input& q) {
  return Apply(kQuaternionProduct, {p, q});
}

SDVariable RotatePoints(const Input& quaternion, const Input& points) {
  return Apply(kRotatePoints, {quaternion, points});
}

}  // namespace cotangent
