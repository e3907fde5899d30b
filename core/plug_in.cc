#include "cotangent/core/plug_in.h"

#include <dlfcn.h>

namespace cotangent {

std::optional<std::filesystem::path> PlugInPath(std::string_view file) {
  static constexpr char kInThisLibrary = 0;
  Dl_info self{};
  std::error_code ignored;
  dladdr(&kInThisLibrary, &self);
  const std::filesystem::path library =
      std::filesystem::canonical(self.dli_fname ? self.dli_fname : "", ignored);
  if (!library.filename().string().starts_with("libcotangent.so")) return std::nullopt;
  return library.parent_path() / file;
}

}  // namespace cotangent
