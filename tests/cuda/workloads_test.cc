// The benchmark's models at a small batch.

#include "cotangent/benchmarks/workloads.h"

#include "cotangent/tests/cuda/fixture.h"

namespace cotangent::benchmarks {
namespace {

class WorkloadTest : public CudaTest, public testing::WithParamInterface<std::string> {
 protected:
  static Workload Make() { return MakeWorkload(GetParam(), GetParam() == "transformer" ? 1 : 3); }

  // The first step is watched, the second rehearsed, and the others replayed.
  static std::vector<double> Losses(const Updater& updater, const SessionOptions& options) {
    Workload workload = Make();
    Trainer trainer(workload.graph, workload.loss, updater, options);
    std::vector<double> losses(4);
    for (double& loss : losses) loss = trainer.Step(workload.batch);
    return losses;
  }
};

INSTANTIATE_TEST_SUITE_P(All, WorkloadTest, testing::ValuesIn(WorkloadNames()),
                         [](const auto& name) { return name.param; });

// In float64, so that any difference is a fault and not rounding.
TEST_P(WorkloadTest, TheGradientsAreTheCpus) {
  Configure({.host_ops = CudaSettings::HostOps::kRefuse});
  Workload workload = Make();
  const Graph wide = workload.graph.WithFloatType(DataType::kFloat64);
  for (auto& [name, feed] : workload.batch) feed = feed.Cast(wide.Get(name).dtype());
  const auto gradients = Gradients(wide.Get("loss"), wide.TrainableVariables());
  const auto actual =
      Session(wide, {.device = Device::kCuda, .training = true}).Eval(workload.batch, gradients);
  const auto expected = Session(wide, {.training = true}).Eval(workload.batch, gradients);
  for (size_t i = 0; i < gradients.size(); ++i) {
    EXPECT_EQ(DescribeDifference(actual[i], expected[i], {1e-9, 1e-11}), std::nullopt) << i;
  }
}

// A small step lowers the loss by the rate times the squared norm of the gradient.
TEST_P(WorkloadTest, StepsDoWhatTheyDoOnTheCpu) {
  const Sgd sgd{.learning_rate = 1e-3};
  const std::vector<double> actual = Losses(sgd, kOnGpu);
  const std::vector<double> expected = Losses(sgd, {});
  EXPECT_NEAR(actual[0], expected[0], 1e-5 * expected[0]);
  for (size_t i = 1; i < actual.size(); ++i) {
    const double fall = expected[0] - expected[i];
    ASSERT_GT(fall, 0);
    EXPECT_NEAR(actual[0] - actual[i], fall, 0.01 * fall) << i;
  }
}

// So a graph's parallel branches cannot be racing either.
TEST_P(WorkloadTest, InDeterministicModeReplayChangesNoBit) {
  Configure({.deterministic = true});
  const std::vector<double> replayed = Losses(Adam{}, kOnGpu);
  Configure({.deterministic = true, .replay_graphs = false});
  EXPECT_EQ(replayed, Losses(Adam{}, kOnGpu));
}

}  // namespace
}  // namespace cotangent::benchmarks
