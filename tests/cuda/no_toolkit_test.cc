// Stands for this folder's tests where the build has found no CUDA toolkit.

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

TEST(NoToolkitTest, AskingForTheGpuSaysWhatTheBuildLacks) {
  EXPECT_REFUSED(Session(Graph(), {.device = Device::kCuda}), kDevice, "CUDA_HOME");
}

TEST(NoToolkitTest, TheCudaTests) {
  GTEST_SKIP() << "They need CUDA 13 and cuDNN 9 under CUDA_HOME, but no GPU.";
}

}  // namespace
}  // namespace cotangent
