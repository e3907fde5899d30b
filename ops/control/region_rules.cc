#include "cotangent/ops/control/region_rules.h"

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"

namespace cotangent {

Variables Parameters(const NodeView& op, int region) {
  return op.ir().Handles(op.region(region).parameters);
}

Variables Results(const NodeView& op, int region) {
  return op.ir().Handles(op.region(region).results);
}

void RequireLike(const Variables& given, const Types& expected, std::string_view what,
                 std::string_view like) {
  if (given.size() != expected.size()) {
    Fail(ErrorCode::kInvalidArgument, "the number of ", what, " is ", given.size(),
         ", but must be ", expected.size(), " like ", like, ".");
  }
  for (size_t i = 0; i < given.size(); ++i) {
    const bool same_type = given[i].dtype() == expected[i].dtype;
    if (!same_type || !MayBeEqual(given[i].shape(), expected[i].shape)) {
      Fail(same_type ? ErrorCode::kShapeMismatch : ErrorCode::kTypeMismatch, "item ", i, " of ",
           what, " must be ", expected[i], " like ", like, ", but ", given[i], ".");
    }
  }
}

void RequireBoolScalar(const SDVariable& condition) {
  RequireType(condition, TypeClass::kBool);
  RequireShape(condition, {}, "the condition");
}

SDVariable OrZeros(const SDVariable& cotangent, const SDVariable& primal) {
  return cotangent.valid() ? cotangent : ZerosLike(primal);
}

Variables ShapedLike(Variables given, const Types& types) {
  for (size_t i = 0; i < given.size(); ++i) given[i] = EnsureShape({given[i], {}}, types[i].shape);
  return given;
}

std::vector<StateUpdate> TakeUpdates(Ir& ir, size_t first) {
  std::vector<StateUpdate> taken = ir.record().FinalUpdates(first);
  ir.record().state_updates.resize(first);
  return taken;
}

}  // namespace cotangent
