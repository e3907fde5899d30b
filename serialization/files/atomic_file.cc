#include "cotangent/serialization/files/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <optional>
#include <random>
#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCannotWrite = "cannot write it";

fs::path FolderOf(const fs::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

// The status of the file that is to be replaced, if there is one.
std::optional<struct stat> CheckReplaceable(const fs::path& path) {
  if (path.empty()) Fail(ErrorCode::kInvalidArgument, "a file needs a name.");
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT) FailWithErrno(kCannotWrite);
    return std::nullopt;
  }
  if (!S_ISREG(status.st_mode)) {
    Fail(ErrorCode::kIo, "it is ", S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device",
         ". Give the name of a file.");
  }
  if (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) FailWithErrno(kCannotWrite);
  return status;
}

// Not `mkstemp`, whose files ignore the umask and the folder's default permissions.
fs::path CreateTemporary(const fs::path& folder, mode_t mode) {
  std::random_device random;
  while (true) {
    fs::path path = folder / Text(".cotangent-", std::hex, random(), ".tmp");
    const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor >= 0) {
      close(descriptor);
      return path;
    }
    if (errno != EEXIST) FailWithErrno("cannot create a file in its folder");
  }
}

// Returns false, with `errno` set, if the contents may not have reached the disk.
bool Sync(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const absl::Cleanup closer = [&] { close(descriptor); };
  return fsync(descriptor) == 0;
}

// Only root may give a file away, and some file systems have no permissions, so these may fail.
void CopyOwnerAndMode(const struct stat& old, const fs::path& path) {
  if (chown(path.c_str(), old.st_uid, old.st_gid) != 0) {
    std::ignore = chown(path.c_str(), static_cast<uid_t>(-1), old.st_gid);
  }
  chmod(path.c_str(), old.st_mode & ACCESSPERMS);
}

}  // namespace

fs::path FollowLinks(fs::path path) {
  constexpr int kMostLinks = 40;
  for (int i = 0; i < kMostLinks; ++i) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

void CheckWritable(const fs::path& path) try {
  CheckReplaceable(path);
  unlink(CreateTemporary(FolderOf(FollowLinks(path)), S_IRUSR).c_str());
} catch (const Error& error) {
  throw error.In(path.string());
}

void ReplaceAtomically(const fs::path& path, absl::FunctionRef<void(const fs::path&)> write) try {
  const std::optional<struct stat> old = CheckReplaceable(path);
  const fs::path target = FollowLinks(path);
  const fs::path folder = FolderOf(target);
  const fs::path temporary = CreateTemporary(folder, old ? S_IRUSR | S_IWUSR : DEFFILEMODE);
  absl::Cleanup discard = [&] { unlink(temporary.c_str()); };

  write(temporary);
  if (!Sync(temporary)) FailWithErrno(kCannotWrite);
  if (old) CopyOwnerAndMode(*old, temporary);
  if (std::rename(temporary.c_str(), target.c_str()) != 0) FailWithErrno(kCannotWrite);
  std::move(discard).Cancel();
  Sync(folder);  // The new file is in place, so this is no longer a reason to throw.
} catch (const Error& error) {
  throw error.In(path.string());
}

void WriteAtomically(const fs::path& path, absl::FunctionRef<void(ByteSink)> write) {
  ReplaceAtomically(path, [&](const fs::path& temporary) {
    File file(std::fopen(temporary.c_str(), "wbe"));
    if (!file) FailWithErrno(kCannotWrite);
    write([&](std::string_view part) {
      if (std::fwrite(part.data(), 1, part.size(), file.get()) != part.size()) {
        FailWithErrno(kCannotWrite);
      }
    });
    if (std::fclose(file.release()) != 0) FailWithErrno(kCannotWrite);
  });
}

}  // namespace cotangent
