#ifndef COTANGENT_CORE_VERSION_H_
#define COTANGENT_CORE_VERSION_H_

#include <string_view>

// The release that these headers belong to, for `#if`. The package and the wheel take it from here.
#define COTANGENT_VERSION_MAJOR 0
#define COTANGENT_VERSION_MINOR 2
#define COTANGENT_VERSION_PATCH 0

namespace cotangent {

// That of the library that the program has loaded, such as "1.2.0".
std::string_view Version();

}  // namespace cotangent

#endif  // COTANGENT_CORE_VERSION_H_
