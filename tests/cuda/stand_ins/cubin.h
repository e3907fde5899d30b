// What the stand-in NVRTC hands to the stand-in driver in place of machine code. It stands alone,
// so that another process can load it from a cache.

#ifndef COTANGENT_TESTS_CUDA_STAND_INS_CUBIN_H_
#define COTANGENT_TESTS_CUDA_STAND_INS_CUBIN_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace cotangent::stand_in {

struct Cubin {
  std::string architecture;
  std::string source;
  std::vector<std::string> name_expressions;
  // The compressed text of each header that the source reaches, by name.
  std::map<std::string, std::string> headers;
};

std::string Encode(const Cubin& cubin);
// Refuses an image that `Encode` did not write.
Cubin Decode(const void* image);

std::string Compress(std::string_view text);
std::string Decompress(std::string_view bytes);

// Differs from the expression, as a mangled name does.
std::string LoweredName(std::string_view name_expression);

struct SplitSource {
  // Each as it is written, without its quotes or brackets.
  std::vector<std::string> includes;
  // The text with those lines left blank.
  std::string rest;
};
SplitSource SplitIncludes(std::string_view source);

}  // namespace cotangent::stand_in

#endif  // COTANGENT_TESTS_CUDA_STAND_INS_CUBIN_H_
