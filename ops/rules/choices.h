// An enum is stored in an attribute by name. `names` lists them in the order of its values.
// Internal.

#ifndef COTANGENT_OPS_RULES_CHOICES_H_
#define COTANGENT_OPS_RULES_CHOICES_H_

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// For a value that the enum lacks, a name that `ChoiceOf` refuses.
template <typename Enum>
std::string ChoiceName(std::span<const std::string_view> names, Enum choice) {
  const auto index = static_cast<size_t>(choice);
  return index < names.size() ? std::string(names[index]) : std::to_string(index);
}

template <typename Enum>
Enum ChoiceOf(const NodeView& op, std::string_view attribute,
              std::span<const std::string_view> names) {
  const auto& name = op.Get<std::string>(attribute);
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    Fail(ErrorCode::kInvalidArgument, "the ", attribute, " must be one of ", Bracketed(names),
         ", not ", Quoted(name), ".");
  }
  return static_cast<Enum>(found - names.begin());
}

}  // namespace cotangent

#endif  // COTANGENT_OPS_RULES_CHOICES_H_
