// Looking up the ops that users have registered. Internal.

#ifndef COTANGENT_OPS_RULES_CUSTOM_REGISTRY_H_
#define COTANGENT_OPS_RULES_CUSTOM_REGISTRY_H_

#include <string_view>

#include "cotangent/ops/custom.h"

namespace cotangent {

// What a custom op was registered with, or null for any other name.
const CustomOpSpec* FindCustomOp(std::string_view name);

}  // namespace cotangent

#endif  // COTANGENT_OPS_RULES_CUSTOM_REGISTRY_H_
