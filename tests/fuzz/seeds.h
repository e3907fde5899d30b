#ifndef COTANGENT_TESTS_FUZZ_SEEDS_H_
#define COTANGENT_TESTS_FUZZ_SEEDS_H_

#include <filesystem>

namespace cotangent::fuzz {

// Fills a subfolder for each target with good files. Of the op case table, every `stride`-th row
// becomes a native and an ONNX model.
void WriteSeeds(const std::filesystem::path& folder, int stride);

}  // namespace cotangent::fuzz

#endif  // COTANGENT_TESTS_FUZZ_SEEDS_H_
