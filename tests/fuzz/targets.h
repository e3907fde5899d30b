// The readers as fuzz targets: native, onnx, samediff, nd4j, npy, npz, safetensors, csv and idx.

#ifndef COTANGENT_TESTS_FUZZ_TARGETS_H_
#define COTANGENT_TESTS_FUZZ_TARGETS_H_

#include <filesystem>
#include <string>
#include <string_view>

namespace cotangent::fuzz {

// Reads the bytes, through a file in `folder` if need be, and uses what it gets. Returns the
// message if the reader refuses them, and otherwise "". Anything else that it throws is a fault.
std::string Feed(std::string_view target, std::string_view bytes,
                 const std::filesystem::path& folder);

}  // namespace cotangent::fuzz

#endif  // COTANGENT_TESTS_FUZZ_TARGETS_H_
