// A save that is killed leaves the old file or the new one. tests/serialization has a full disk.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <thread>

#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

using SavingTest = FileFixture;

TEST_F(SavingTest, AKillAtAnyMomentLeavesAWholeFile) {
  std::array<Graph, 2> versions;
  for (const int i : {0, 1}) {
    const std::vector<float> values((i + 1) << 18, i);
    versions[i].Variable("w", NDArray::From({std::ssize(values)}, values));
  }
  const std::array whole = {Serialize(versions[0]), Serialize(versions[1])};
  Save(versions[0], Path("m.ctg"));

  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      for (int i = round;; ++i) Save(versions[i % 2], Path("m.ctg"));
    }
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 20'000));
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    EXPECT_TRUE(std::ranges::count(whole, Read(Path("m.ctg"))) == 1) << round;
  }
  // What the kills left beside it shows that some came in the middle of a save.
  EXPECT_GT(std::distance(std::filesystem::directory_iterator(folder()), {}), 1);
}

}  // namespace
}  // namespace cotangent
