#include "cotangent/ops/control/region_rules.h"

#include <algorithm>
#include <utility>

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

void RequireRanksLike(const Variables& given, const Types& expected, std::string_view what,
                      std::string_view like) {
  Types lenient = expected;
  for (size_t i = 0; i < std::min(given.size(), expected.size()); ++i) {
    if (given[i].rank() == expected[i].rank() && given[i].dtype() == expected[i].dtype)
      lenient[i] = given[i].type();
  }
  RequireLike(given, lenient, what, like);
}

TensorType TypeOutside(const NodeView& op, int region, const SDVariable& result) {
  TensorType type = result.type();
  for (Dim& size : type.shape) {
    if (op.ir().IsSettledIn(op.node().regions[region], size)) size = kOwnSize;
  }
  return type;
}

int ResidualCount(const NodeView& op) { return static_cast<int>(op.Get<int64_t>("residuals")); }

void CheckResidualCount(const NodeView& op, size_t results) {
  const int64_t count = op.Get<int64_t>("residuals");
  if (count < 0 || std::cmp_greater(count, results))
    Fail(ErrorCode::kInvalidArgument, "it cannot have ", count, " residuals.");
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
