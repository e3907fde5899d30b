#include "cotangent/serialization/files/companion_file.h"

#include <algorithm>

#include "cotangent/core/message.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;

bool IsWithin(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

fs::path CompanionFile(const fs::path& owner, const std::string& location) try {
  const fs::path folder = fs::canonical(fs::absolute(owner).parent_path());
  const fs::path named = folder / location;
  fs::path file = fs::weakly_canonical(named);
  if (IsWithin(file, folder)) return file;

  const fs::path blobs = fs::canonical(owner).parent_path();
  if (blobs.filename() == "blobs" && file.parent_path() == blobs &&
      IsWithin(fs::weakly_canonical(named.parent_path()), folder)) {
    return file;
  }
  Fail(ErrorCode::kCorruptData, "its data is in ", Quoted(location),
       ", which leads out of the model's folder. Copy the file itself there.");
} catch (const fs::filesystem_error& error) {
  Fail(ErrorCode::kIo, "cannot find ", Quoted(location), ": ", error.code().message(), '.');
}

}  // namespace cotangent
