#include "cotangent/serialization/importing/file_names.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "cotangent/ops/elementwise/unary.h"

namespace cotangent {

void FileNames::Release(const std::string& name) {
  if (ir_.names().Find(name) == kDropped) ir_.names().Erase(name);
}

SDVariable FileNames::Nameable(const SDVariable& value, ValueId first_new) const {
  return value.id() < first_new || named_.contains(value.id()) ? Identity(value) : value;
}

void FileNames::Give(const SDVariable& value, const std::string& name) {
  std::string& scope = ir_.names().scope;
  const absl::Cleanup restore = [&scope, outer = std::exchange(scope, "")] { scope = outer; };
  Release(name);
  ir_.Rename(value.id(), name);
  named_.insert(value.id());
}

}  // namespace cotangent
