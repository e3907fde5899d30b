// The optional libraries that libcotangent.so loads. Internal.

#ifndef COTANGENT_CORE_PLUG_IN_H_
#define COTANGENT_CORE_PLUG_IN_H_

#include <filesystem>
#include <optional>
#include <string_view>

namespace cotangent {

// Where that file is to be found: beside libcotangent.so. Nothing in a program that holds its own
// copy of the library.
std::optional<std::filesystem::path> PlugInPath(std::string_view file);

}  // namespace cotangent

#endif  // COTANGENT_CORE_PLUG_IN_H_
