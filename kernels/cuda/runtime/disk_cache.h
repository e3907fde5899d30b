// Compiled kernels, kept in `cotangent/kernels` under the user's cache folder. It is only a cache:
// a folder that cannot be used, or a damaged file, costs a compilation and nothing else.

#ifndef COTANGENT_KERNELS_CUDA_RUNTIME_DISK_CACHE_H_
#define COTANGENT_KERNELS_CUDA_RUNTIME_DISK_CACHE_H_

#include <optional>
#include <string>
#include <string_view>

namespace cotangent::cuda {

// Sixteen hexadecimal digits that any change to the bytes is all but sure to change.
std::string Fingerprint(std::string_view bytes);

// A file holds its whole key, so a hit is never another key's.
std::optional<std::string> ReadFromDiskCache(std::string_view key);
void WriteToDiskCache(std::string_view key, std::string_view value);

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_RUNTIME_DISK_CACHE_H_
