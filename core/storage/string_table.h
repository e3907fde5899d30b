// An element of a string array is a number in one table, which holds each distinct string once. So
// strings move and compare as any other 8-byte elements do. A string stays in the table for as long
// as the memory of some array keeps it, and its number is never used again. Internal.

#ifndef COTANGENT_CORE_STORAGE_STRING_TABLE_H_
#define COTANGENT_CORE_STORAGE_STRING_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "cotangent/core/ndarray.h"

namespace cotangent {

// 0 is the empty string.
using StringId = uint64_t;

// `memory`, which from now on keeps the strings that are written to it, until it is freed.
std::shared_ptr<std::byte> AsStringMemory(std::shared_ptr<std::byte> memory, int64_t bytes,
                                          Device device);

// Writes the numbers of `strings` to such memory on the host.
void StoreStrings(std::span<const std::string> strings, StringId* elements);

// To be called after writing to an array other than by `Assign`, while the source of its strings
// still lives. It does nothing for other types.
void KeepStrings(const NDArray& array);

// Throws for a number that is not in the table.
std::string StringWithId(StringId id);

// While one lives, it keeps the strings that this thread assigns to wrapped memory, such as a
// plan's arena. Without one, those stay for the life of the process.
class StringScope {
 public:
  StringScope();
  StringScope(const StringScope&) = delete;
  StringScope& operator=(const StringScope&) = delete;
  ~StringScope();

 private:
  absl::flat_hash_set<StringId> kept_;
  absl::flat_hash_set<StringId>* outer_;
};

}  // namespace cotangent

#endif  // COTANGENT_CORE_STORAGE_STRING_TABLE_H_
