#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "absl/strings/str_split.h"
#include "cotangent/core/message.h"
#include "cotangent/core/plug_in.h"
#include "cotangent/training/parallel/communicator.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;

// The library that belongs to the `mpirun` on PATH, which need not be where the loader looks.
// Open MPI's own components find its symbols only if they are global.
void PreloadMpi() {
  const char* path = std::getenv("PATH");
  for (const std::string_view folder : absl::StrSplit(path ? path : "", ':', absl::SkipEmpty())) {
    std::error_code absent;
    const fs::path launcher = fs::canonical(fs::path(folder) / "mpirun", absent);
    if (absent) continue;
    const fs::path library = launcher.parent_path().parent_path() / "lib/libmpi.so.40";
    dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL);
    return;
  }
}

}  // namespace

std::shared_ptr<Communicator> JoinMpi() {
  const std::optional<fs::path> path = PlugInPath("libcotangent_mpi.so");
  if (!path)
    Fail(ErrorCode::kUnsupported, "MPI needs a program that is linked with libcotangent.so.");
  PreloadMpi();
  void* plug_in = dlopen(path->c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = plug_in ? dlsym(plug_in, "CotangentJoinMpi") : nullptr;
  if (!entry) {
    Fail(ErrorCode::kUnsupported, "cannot load the MPI plug-in: ", dlerror(),
         ". Install Open MPI 5, and put its mpirun on PATH.");
  }
  return std::shared_ptr<Communicator>(reinterpret_cast<Communicator* (*)()>(entry)());
}

}  // namespace cotangent
