// An element of a string array is a number in one table, which holds each distinct string once for
// the life of the process. So strings move and compare as any other 8-byte elements do. Internal.

#ifndef COTANGENT_CORE_STORAGE_STRING_TABLE_H_
#define COTANGENT_CORE_STORAGE_STRING_TABLE_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace cotangent {

// 0 is the empty string.
using StringId = uint64_t;

StringId InternString(std::string_view text);

// Throws for a number that `InternString` has not given.
std::string StringWithId(StringId id);

}  // namespace cotangent

#endif  // COTANGENT_CORE_STORAGE_STRING_TABLE_H_
