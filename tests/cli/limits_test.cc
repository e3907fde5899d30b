// --max-memory and --max-iterations.

#include "cotangent/tests/cli/command_fixture.h"
#include "cotangent/tests/onnx/onnx_tools.h"

namespace cotangent {
namespace {

class LimitFlagsTest : public CommandFixture {
 protected:
  LimitFlagsTest() {
    Write("loop.onnx", OnnxBytes(R"(
        g (float[n, 1] x) => (float[n, 1] y) <int64 steps = {10}, float[1, 1] w = {0.5}> {
          y = Loop(steps, "", x) <
            body = b (int64 i, bool go, float[n, 1] s) => (bool more, float[n, 1] next) {
              more = Identity(go)
              next = MatMul(s, w)
            }>
        })"));
    // The result alone takes 1 MiB.
    SaveNpy(NDArray::Ones({1 << 18, 1}), Path("large.npy"));
    SaveNpy(NDArray::Ones({2, 1}), Path("small.npy"));
  }
};

TEST_F(LimitFlagsTest, EveryCommandThatRunsAModelKeepsToThem) {
  for (const std::string command : {"run --out out.npz", "grad --out out.npz", "check", "bench",
                                    "train --loss y --out out.ctg"}) {
    const Outcome outcome = Command(command + " loop.onnx -i x=small.npy --max-iterations 9");
    EXPECT_EQ(outcome.status, 2) << command;
    EXPECT_THAT(outcome.err, testing::HasSubstr("limit of 9 iterations")) << command;
  }
  Written("run loop.onnx -i x=small.npy --max-iterations 10");
}

TEST_F(LimitFlagsTest, TheOpSuiteKeepsToThem) {
  EXPECT_THAT(Command("validate --op while --max-iterations 0").out,
              testing::HasSubstr("limit of 0 iterations"));
}

TEST_F(LimitFlagsTest, MemoryTakesAUnit) {
  const std::string run = "run loop.onnx -i x=large.npy --max-memory ";
  for (const char* half : {"524288", "524288B", "512k", "512KB", "0.5MiB"}) {
    ExpectRefused(run + half + " --out out.npz", "its limit is 524288");
  }
  Written(run + "1G");
}

TEST_F(LimitFlagsTest, ABadLimitIsRefused) {
  const std::string run = "run loop.onnx -i x=small.npy --out out.npz ";
  for (const char* bad : {"-1", "G", "1X", "1iB", "nan", "1e30", "''"}) {
    ExpectRefused(run + "--max-memory " + bad, "--max-memory");
  }
  ExpectRefused(run + "--max-iterations -1", "--max-iterations");
}

}  // namespace
}  // namespace cotangent
