// The benchmark's models at the smallest batch.

#include "cotangent/benchmarks/workloads.h"

#include <gtest/gtest.h>

#include "cotangent/cotangent.h"

namespace cotangent::benchmarks {
namespace {

class WorkloadTest : public ::testing::TestWithParam<std::string> {
 protected:
  // The losses of the first steps.
  static std::vector<double> Train(const Updater& updater, SessionOptions options, int steps) {
    Workload workload = MakeWorkload(GetParam(), GetParam() == "transformer" ? 1 : 2);
    Trainer trainer(workload.graph, workload.loss, updater, options);
    std::vector<double> losses(steps);
    for (double& loss : losses) loss = trainer.Step(workload.batch);
    return losses;
  }
};

INSTANTIATE_TEST_SUITE_P(All, WorkloadTest, ::testing::ValuesIn(AllWorkloadNames()),
                         [](const auto& name) { return name.param; });

// A small step lowers the loss by the rate times the squared norm of the gradient.
TEST_P(WorkloadTest, AStepDoesWhatItDoesOnTheReferenceExecutor) {
  const Sgd sgd{.learning_rate = 1e-3};
  const std::vector<double> actual = Train(sgd, {}, 2);
  const std::vector<double> expected = Train(sgd, {.device = Device::kReference}, 2);
  EXPECT_NEAR(actual[0], expected[0], 1e-5 * expected[0]);
  const double fall = expected[0] - expected[1];
  ASSERT_GT(fall, 0);
  EXPECT_NEAR(actual[0] - actual[1], fall, 0.01 * fall);
}

TEST_P(WorkloadTest, TrainingRepeatsBitForBit) {
  EXPECT_EQ(Train(Adam{}, {}, 4), Train(Adam{}, {}, 4));
}

TEST_P(WorkloadTest, TheNumberOfThreadsOnlyChangesRounding) {
  const Sgd sgd{.learning_rate = 1e-4};
  const double expected = Train(sgd, {.threads = 1}, 2).back();
  EXPECT_NEAR(Train(sgd, {.threads = 3}, 2).back(), expected, 1e-4 * expected);
}

}  // namespace
}  // namespace cotangent::benchmarks
