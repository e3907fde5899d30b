// Writing a file so that readers, and a crash, find either the old one or the whole new one.
// Internal.
//
// The new file is written beside the old, synced, and renamed over it. A symbolic link is followed
// and stays a link. An existing file keeps its permissions, and a read-only one is refused. On any
// error the temporary file is removed, and the message starts with the file's name.

#ifndef COTANGENT_SERIALIZATION_FILES_ATOMIC_FILE_H_
#define COTANGENT_SERIALIZATION_FILES_ATOMIC_FILE_H_

#include <filesystem>

#include "absl/functional/function_ref.h"
#include "cotangent/serialization/files/byte_sink.h"

namespace cotangent {

void WriteAtomically(const std::filesystem::path& path, absl::FunctionRef<void(ByteSink)> write);

// The file that a write to `path` replaces. Unlike `canonical`, this follows a link to a file that
// does not exist yet. After a loop of links it gives up, and the write reports the loop.
std::filesystem::path FollowLinks(std::filesystem::path path);

// Throws what writing there would, but for a lack of room. It leaves the folder as it was.
void CheckWritable(const std::filesystem::path& path);

// For libraries that open files themselves: `write` is given the name of an empty one.
void ReplaceAtomically(const std::filesystem::path& path,
                       absl::FunctionRef<void(const std::filesystem::path&)> write);

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_FILES_ATOMIC_FILE_H_
