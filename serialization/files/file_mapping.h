// Files as read-only memory, and reading that safely while another program rewrites them.
// Internal.

#ifndef COTANGENT_SERIALIZATION_FILES_FILE_MAPPING_H_
#define COTANGENT_SERIALIZATION_FILES_FILE_MAPPING_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "cotangent/core/ndarray.h"

namespace cotangent {

// The first `size` bytes of an open file, paged in when they are touched. `name` is for errors.
std::shared_ptr<void> MapFile(int descriptor, uint64_t size, std::string name);

// Calls `read`, which reads elements of `array`. If the array lies in a mapped file that has been
// changed since it was mapped, before the call or during it, this throws `kIo`. Elsewhere, touching
// the part of a mapping that has been cut from its file ends the process with SIGBUS.
void ReadPossiblyMapped(const NDArray& array, absl::FunctionRef<void()> read);

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_FILES_FILE_MAPPING_H_
