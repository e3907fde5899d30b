// The benchmark's models at the smallest batch.

#include "cotangent/benchmarks/workloads.h"

#include <gtest/gtest.h>

#include <sstream>

#include "cotangent/cotangent.h"
#include "cotangent/kernels/cpu/panel_product.h"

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

TEST(MixedPrecisionTest, AStepKeepsSixteenBitValuesForItsBackwardPass) {
  const auto arena_bytes = [](std::optional<DataType> compute_type) {
    Workload workload = MakeWorkload("resnet20", 16);
    std::ostringstream log;
    Trainer(workload.graph, workload.loss, {.updater = Sgd{}, .compute_type = compute_type},
            {.threads = 2, .compiler_log = &log})
        .Step(workload.batch);
    const std::string text = log.str();
    constexpr std::string_view kBefore = "an arena of ";
    return std::stod(text.substr(text.find(kBefore) + kBefore.size(), 20));
  };
  const double in_float32 = arena_bytes(std::nullopt);
  EXPECT_LT(arena_bytes(DataType::kBFloat16), 0.7 * in_float32);
  EXPECT_LT(arena_bytes(DataType::kFloat16), 0.7 * in_float32);
  const cpu::ScopedWithoutDotProducts as_on_older_processors;
  EXPECT_LT(arena_bytes(DataType::kBFloat16), 0.7 * in_float32);
}

}  // namespace
}  // namespace cotangent::benchmarks
