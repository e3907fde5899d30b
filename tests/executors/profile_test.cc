#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <ranges>
#include <thread>

#include "cotangent/cotangent.h"
#include "cotangent/executors/cpu/cpu_backend.h"
#include "cotangent/tests/support/arrays.h"

namespace cotangent {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::StartsWith;
using Step = Profile::Step;

class ProfileTest : public DeviceTest {
 protected:
  Profile OfRuns(const SDVariable& y, int runs) const {
    const Session session(graph, options());
    const NDArray unprofiled = session.Eval(feeds, y);
    return Profile::Of([&] {
      for (int i = 0; i < runs; ++i) EXPECT_TRUE(Identical(session.Eval(feeds, y), unprofiled));
    });
  }

  // Arrays this small would otherwise be one step of scalar code.
  const ScopedUnrolling as_kernels{PlanOptions::Unrolling::kNever};
  Graph graph;
  SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 3});
  SDVariable w = graph.Variable("w", NDArray::RandomNormal({3, 5}, /*seed=*/1));
  SDVariable product = MatMul(x, w).Rename("dense/product");
  Feeds feeds = {{"x", NDArray::RandomNormal({4, 3}, /*seed=*/2)}};
};

TEST_P(ProfileTest, CountsEachStepsWorkUnderTheUsersNames) {
  const SDVariable bias = graph.Variable("bias", NDArray::Ones({5, 1}));
  // The transpose keeps the two steps apart on every device.
  const Profile profile = OfRuns(Tanh((Transpose(product) + bias).Rename("sum_")).Rename("y"), 7);
  ASSERT_EQ(profile.steps.size(), 2);
  EXPECT_THAT(profile.steps[0], testing::FieldsAre("matmul", "[4, 3], [3, 5] -> float32[4, 5]",
                                                   ElementsAre("dense/product"), 2 * 4 * 3 * 5,
                                                   4 * (12 + 15 + 20), 7, testing::Gt(0)));
  EXPECT_THAT(profile.steps[1],
              testing::FieldsAre("fused", "float32[5, 4]", ElementsAre("sum_", "y"), 2 * 20,
                                 4 * (20 + 5 + 20), 7, testing::Gt(0)));
  EXPECT_EQ(profile.calls.size(), 14);
  EXPECT_THAT(profile.Table(), AllOf(HasSubstr("GFLOP/s"), HasSubstr("y and 1 more: fused")));
}

TEST_P(ProfileTest, AGradientsStepsLeadBackToTheirOp) {
  const Profile profile = OfRuns(Gradient(Square(product), w), 1);
  EXPECT_THAT(profile.steps,
              Contains(AllOf(Field(&Step::op, "matmul"),
                             Field(&Step::names, Contains(StartsWith("grad/dense/product/"))))));
}

TEST_P(ProfileTest, ALoopsTimeLeavesOutItsBodys) {
  const auto step = [](const auto& state, const auto& row) {
    return ScanResult{{Tanh(state[0] + row[0]).Rename("inner")}, {}};
  };
  const Profile profile = OfRuns(Scan({Sum(product, 0)}, {product}, step).state[0], 1);
  EXPECT_THAT(profile.steps,
              Contains(AllOf(Field(&Step::names, Contains("inner")), Field(&Step::calls, 4))));
  double outermost = 0;  // An inner call ends before the one that it lies in.
  for (double start = profile.seconds;
       const Profile::Call& call : std::views::reverse(profile.calls)) {
    if (call.start >= start) continue;
    outermost += call.end - call.start;
    start = call.start;
  }
  double own = 0;
  for (const Step& each : profile.steps) own += each.seconds;
  EXPECT_NEAR(own, outermost, 1e-9);
}

TEST_P(ProfileTest, TheTraceIsJsonWhateverTheNames) {
  product.Rename("a\"\\\n\xff");
  const auto events = nlohmann::json::parse(OfRuns(product, 2).ChromeTrace()).at("traceEvents");
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[0].at("name"), "a\"\\\n\uFFFD");
  EXPECT_EQ(events[0].at("ph"), "X");
  EXPECT_LT(events[0].at("ts"), events[1].at("ts"));
}

TEST_P(ProfileTest, SeesOnlyItsOwnThreadAndEndsAtAnError) {
  const Session session(graph, options());
  const auto run = [&] { session.Eval(feeds, product); };
  EXPECT_THROW(Profile::Of([&] { session.Eval({}, product); }), Error);
  run();
  EXPECT_EQ(Profile::Of([&] { std::thread(run).join(); }).Table(), "No plan has run.\n");
}

// The reference executor has no plans.
INSTANTIATE_TEST_SUITE_P(On, ProfileTest, testing::Values(DevicesToTest().back()), NameOfDevice);

}  // namespace
}  // namespace cotangent
