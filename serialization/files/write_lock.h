// Internal.

#ifndef COTANGENT_SERIALIZATION_FILES_WRITE_LOCK_H_
#define COTANGENT_SERIALIZATION_FILES_WRITE_LOCK_H_

#include <filesystem>

namespace cotangent {

// A claim to be the only writer of a file that is replaced again and again. It is an advisory lock
// on a hidden file beside that one, so it ends with its process, however that ends.
class WriteLock {
 public:
  // Throws `kAlreadyExists` if the file is claimed, by any name. On a file system without locks,
  // every claim succeeds.
  explicit WriteLock(const std::filesystem::path& file);
  WriteLock(const WriteLock&) = delete;
  WriteLock& operator=(const WriteLock&) = delete;
  ~WriteLock();

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_FILES_WRITE_LOCK_H_
