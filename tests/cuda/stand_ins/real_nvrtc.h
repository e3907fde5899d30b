// A second opinion from NVIDIA's compiler, which needs no GPU.

#ifndef COTANGENT_TESTS_CUDA_STAND_INS_REAL_NVRTC_H_
#define COTANGENT_TESTS_CUDA_STAND_INS_REAL_NVRTC_H_

#include <map>
#include <string>
#include <vector>

namespace cotangent::stand_in {

struct Sources {
  std::string name;
  std::string text;
  std::map<std::string, std::string> headers;
  std::vector<std::string> name_expressions;
};

// Compiles with the NVRTC at the path `library`, for sm_80 and for sm_90. The options name no
// architecture. Returns the errors and warnings: nothing if all is well.
std::string CompileWithRealNvrtc(const char* library, const Sources& sources,
                                 const std::vector<std::string>& options);

}  // namespace cotangent::stand_in

#endif  // COTANGENT_TESTS_CUDA_STAND_INS_REAL_NVRTC_H_
