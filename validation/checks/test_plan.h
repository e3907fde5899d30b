// What a `TestCase` asks for. It goes by names, and so applies to any copy of the graph. Internal.

#ifndef COTANGENT_VALIDATION_CHECKS_TEST_PLAN_H_
#define COTANGENT_VALIDATION_CHECKS_TEST_PLAN_H_

#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cotangent/validation/op_validation.h"

namespace cotangent {

using Names = std::vector<std::string>;

struct Expectation {
  std::string variable;
  NDArray value;
  Tolerance tolerance;
  TestCase::Judge judge;  // If set, it takes the place of the two before.
};

// How a check is made, whatever it is made of.
struct TestMethod {
  bool training = false;
  Device device = Device::kCpu;  // Of the stage `kTunedExecutor`.
  int order = 1;
  int64_t max_elements = 24;
  TestCase::Sampling sampling = TestCase::Sampling::kRandom;
  int directions = 0;  // For each variable. With none, elements move one by one.
  FiniteDifferenceOptions differences;
  uint64_t seed = 0;
  std::set<TestCase::Stage> skipped;

  bool Runs(TestCase::Stage stage) const { return !skipped.contains(stage); }
  SessionOptions On(Device executor) const { return {.device = executor, .training = training}; }
};

// A test with every default worked out.
struct TestRequest : TestMethod {
  Feeds feeds;
  std::vector<Expectation> expectations;
  Names results;  // The losses, and what has an expectation.
  Names losses;
  Names inputs;  // Variables and placeholders.
  NamedArrays masks;
  // Of the narrowest float that finite differences cannot avoid.
  double epsilon = std::numeric_limits<double>::epsilon();
  // Whether a trip count or a size is computed from values, so that a large step could run for
  // ever.
  bool values_steer_work = false;
};

// A test as it was given. It holds handles, since names may change until it is run.
struct TestPlan {
  std::shared_ptr<Ir> ir;
  TestMethod method;
  Feeds feeds;
  std::vector<std::pair<SDVariable, Expectation>> expectations;
  std::vector<SDVariable> losses;
  std::optional<std::vector<SDVariable>> inputs;
  std::vector<SDVariable> excepted;
  std::vector<std::pair<SDVariable, NDArray>> masks;
  // Whether an option has been set that makes sense only for a check of gradients.
  bool asks_for_gradients = false;
};

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_TEST_PLAN_H_
