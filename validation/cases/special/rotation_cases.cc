#include "cotangent/ops/special/rotations.h"
#include "cotangent/ops/special/squared_angles.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

// tests/ops/rotations_test.cc has the other types.
constexpr TypeSet kDoubles = kFloats.last(1);

template <auto kFunction>
constexpr auto kOf = [](In x) { return kFunction(x[0]); };

void AddRotationCases(CaseTable& table) {
  table.AddGolden("rotation_vector_to_matrix", "values", kOf<RotationVectorToMatrix>, kDoubles);
  table.AddGolden("rotation_matrix_to_vector", "values", kOf<RotationMatrixToVector>, kDoubles);
  table.AddGolden("rotation_vector_to_quaternion", "values", kOf<RotationVectorToQuaternion>,
                  kDoubles);
  table.AddGolden("quaternion_to_rotation_vector", "values", kOf<QuaternionToRotationVector>,
                  kDoubles);
  table.AddGolden("quaternion_to_rotation_matrix", "values", kOf<QuaternionToRotationMatrix>,
                  kDoubles);
  table.AddGolden("rotation_matrix_to_quaternion", "values", kOf<RotationMatrixToQuaternion>,
                  kDoubles);
  table.AddGolden(
      "quaternion_product", "values", [](In x) { return QuaternionProduct(x[0], x[1]); }, kDoubles);
  table.AddGolden(
      "rotate_points", "values", [](In x) { return RotatePoints(x[0], x[1]); }, kDoubles);
  table.AddGolden("cos_of_root", "values", kOf<CosOfRoot>, kDoubles);
  table.AddGolden("atan_ratio_of_root", "values", kOf<AtanRatioOfRoot>, kDoubles);
}

const CaseFamily kCases(AddRotationCases);

}  // namespace

}  // namespace cotangent
