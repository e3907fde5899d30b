#include "cotangent/serialization/files/write_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/crc/crc32c.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/files/atomic_file.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;

// A hash stands for the name, which may already be as long as names can be.
fs::path LockFileFor(const fs::path& file) {
  const fs::path target = FollowLinks(file);
  const auto hash = static_cast<uint32_t>(absl::ComputeCrc32c(target.filename().native()));
  return target.parent_path() / Text(".cotangent-", std::hex, hash, ".lock");
}

bool IsStillNamed(int descriptor, const fs::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

}  // namespace

WriteLock::WriteLock(const fs::path& file) : path_(LockFileFor(file)) {
  // A holder removes the lock file as it leaves, perhaps between our `open` and our `flock`.
  while (true) {
    descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, DEFFILEMODE);
    if (descriptor_ < 0) FailWithErrno(Text(file.string(), ": cannot create ", path_.string()));
    const bool is_claimed = flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!is_claimed && IsStillNamed(descriptor_, path_)) return;
    close(descriptor_);
    if (is_claimed) {
      Fail(ErrorCode::kAlreadyExists, file.string(),
           ": another run is writing it. Wait for that run, or choose another file.");
    }
  }
}

WriteLock::~WriteLock() {
  unlink(path_.c_str());
  close(descriptor_);
}

}  // namespace cotangent
