#include "cotangent/core/version.h"

#include "cotangent/core/message.h"

namespace cotangent {

std::string_view Version() {
  static const auto& kVersion = *new std::string(
      Text(COTANGENT_VERSION_MAJOR, '.', COTANGENT_VERSION_MINOR, '.', COTANGENT_VERSION_PATCH));
  return kVersion;
}

}  // namespace cotangent
