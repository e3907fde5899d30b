// Every row of the op suite, with the CUDA executor in the place of the CPU's.

#include <set>

#include "cotangent/core/parallel.h"
#include "cotangent/tests/cuda/fixture.h"

namespace cotangent {
namespace {

using CaseTableTest = CudaTest;

TEST_F(CaseTableTest, EveryRowPassesAndOnlyTheListedOpsGoToTheHost) {
  // The stand-in compiles the kernels of all waiting threads at once, which is far cheaper.
  const ScopedThreadCount many(48);
  const OpSuiteResult result = RunOpSuite({}, Device::kCuda);
  EXPECT_TRUE(result.ok()) << result;
  EXPECT_GT(std::ssize(result.cases), 1000);

  std::set<std::string> on_host;
  for (const std::string& line : logged) {
    const size_t end = line.find(" \"");
    const size_t start = line.rfind(' ', end - 1) + 1;
    on_host.insert(line.substr(start, end - start));
  }
  // `argsort` is there for strings alone, and `fail` only throws.
  EXPECT_THAT(on_host, testing::UnorderedElementsAre(
                           "argsort", "cholesky", "eig", "fail", "lu", "non_max_suppression", "qr",
                           "reflection_signs", "svd", "symmetric_eig", "triangular_solve"));
}

}  // namespace
}  // namespace cotangent
