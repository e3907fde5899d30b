#include "cotangent/training/step/fields.h"

namespace cotangent {

void CheckSetting(std::string_view name, double value, Domain domain) {
  if (!domain.contains(value)) {
    Fail(ErrorCode::kInvalidArgument, "the setting ", name, " must be ", domain.description,
         ", not ", value, ".");
  }
}

Fields Fields::operator[](std::string_view field) const {
  return {record_, direction_, Text(path_, path_.empty() ? "" : "/", field)};
}

}  // namespace cotangent
