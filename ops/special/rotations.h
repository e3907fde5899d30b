// Rotations in three dimensions, with the conventions of scipy.spatial.transform.Rotation. They
// take floats, treat the leading axes as a batch, and are smooth at the identity.
//
//   rotation vector  [..., 3]     the axis times the angle in radians, by the right-hand rule
//   quaternion       [..., 4]     (x, y, z, w): the scalar comes last
//   rotation matrix  [..., 3, 3]  rotates the column vector that it multiplies
//
// A quaternion that stands for a rotation may have any length but 0, which gives NaN.

#ifndef COTANGENT_OPS_SPECIAL_ROTATIONS_H_
#define COTANGENT_OPS_SPECIAL_ROTATIONS_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

// The exponential map of SO(3).
SDVariable RotationVectorToMatrix(const Input& vector);
// Its logarithm, with an angle in [0, pi]. The matrix is taken to be a rotation: it is neither
// checked nor orthogonalised.
SDVariable RotationMatrixToVector(const Input& matrix);

// A unit quaternion, whose w is cos(angle / 2).
SDVariable RotationVectorToQuaternion(const Input& vector);
// The angle is in [0, pi], so q and -q give the same vector.
SDVariable QuaternionToRotationVector(const Input& quaternion);

SDVariable QuaternionToRotationMatrix(const Input& quaternion);
// A unit quaternion, whose component of greatest magnitude is positive.
SDVariable RotationMatrixToQuaternion(const Input& matrix);

// Hamilton's product, which rotates by q and then by p. Nothing is normalised. The leading axes
// broadcast.
SDVariable QuaternionProduct(const Input& p, const Input& q);
// Rotates points of the shape [..., 3]. The leading axes broadcast.
SDVariable RotatePoints(const Input& quaternion, const Input& points);

}  // namespace cotangent

#endif  // COTANGENT_OPS_SPECIAL_ROTATIONS_H_
