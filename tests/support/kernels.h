// Which kernels a plan runs.

#ifndef COTANGENT_TESTS_SUPPORT_KERNELS_H_
#define COTANGENT_TESTS_SUPPORT_KERNELS_H_

#include <functional>
#include <string>
#include <vector>

#include "cotangent/executors/diagnostics/profile.h"

namespace cotangent {

// The `Profile::Step::op` of each step that `work` runs, in order.
inline std::vector<std::string> KernelsOf(const std::function<void()>& work) {
  std::vector<std::string> kernels;
  for (const Profile::Step& step : Profile::Of(work).steps) kernels.push_back(step.op);
  return kernels;
}

}  // namespace cotangent

#endif  // COTANGENT_TESTS_SUPPORT_KERNELS_H_
