// Random graphs on the CPU, against the reference executor in float64.

#include "cotangent/tests/cpu/random_graph.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "cotangent/cotangent.h"
#include "cotangent/executors/cpu/cpu_backend.h"
#include "cotangent/executors/runtime/graph_runner.h"

namespace cotangent {
namespace {

using Arrays = std::vector<NDArray>;

constexpr uint32_t kSeeds = 120;

// Each run of `--gtest_repeat` takes the seeds after those of the run before.
template <DataType>
uint32_t NextSeed() {
  static uint32_t next = 0;
  return next++;
}

double Magnitude(const NDArray& array) {
  double largest = 0;
  for (const double x : array.ToVector<double>()) largest = std::max(largest, std::abs(x));
  return largest;
}

Arrays OnTheReference(const RandomGraph& random) {
  return Session(random.graph(), {.device = Device::kReference})
      .Eval(random.feeds(), random.outputs());
}

// How far each output may lie from its exact value: a share of its own magnitude, however small
// that is. But terms that cancel leave their rounding errors behind. So no array is held closer
// than float64 rounds the largest array, and one in which all has cancelled gets that array's
// tolerance.
std::vector<double> Tolerances(const Arrays& exact, double share) {
  double largest = 0;
  for (const NDArray& array : exact) largest = std::max(largest, Magnitude(array));
  const double rounding = 1e-13 * largest;
  std::vector<double> tolerances;
  for (const NDArray& array : exact) {
    const double own = Magnitude(array);
    tolerances.push_back(own < rounding ? share * largest : share * own + rounding);
  }
  return tolerances;
}

// The values run by themselves too, since a gradient that reads a layer's parts keeps them apart.
void ExpectOnTheCpu(const RandomGraph& random, const Arrays& exact,
                    const std::vector<double>& tolerances) {
  const auto expect = [&](const std::vector<SDVariable>& outputs, const PlanOptions& memory) {
    const std::unique_ptr<Backend> backend = MakeCpuBackend({}, memory);
    const Arrays actual =
        GraphRunner(*backend, random.graph().ir().shared_from_this(), IdsOf(outputs))
            .Run(random.feeds());
    for (size_t i = 0; i < outputs.size(); ++i) {
      ASSERT_EQ(DescribeDifference(actual[i], exact[i], {0, tolerances[i]}), std::nullopt)
          << outputs[i].name() << ", output " << i << " of " << outputs.size() << ", unshared "
          << memory.unshared << ", poisoned " << memory.poisoned << ", tiles of "
          << memory.row_tile_bytes << ", unrolling " << static_cast<int>(memory.unrolling) << '\n'
          << random.graph().Summary();
    }
  };
  expect(random.values(), {.poisoned = true});
  expect(random.outputs(), {});
  expect(random.outputs(), {.poisoned = true});
  expect(random.outputs(), {.unshared = true, .poisoned = true});
  expect(random.values(), {.poisoned = true, .row_tile_bytes = 256});
  expect(random.outputs(), {.poisoned = true, .row_tile_bytes = 64});
  expect(random.outputs(), {.poisoned = true, .unrolling = PlanOptions::Unrolling::kAlways});
  const ScopedUnrolling as_for_users(PlanOptions::Unrolling::kWherePays);
  expect(random.outputs(), {.poisoned = true});
}

// Here any difference is a fault and not rounding.
TEST(RandomGraphTest, Float64MatchesTheReference) {
  for (uint32_t i = 0; i < kSeeds && !HasFailure(); ++i) {
    const uint32_t seed = 2 * NextSeed<DataType::kFloat64>();
    SCOPED_TRACE(seed);
    const RandomGraph random(seed, DataType::kFloat64);
    const Arrays exact = OnTheReference(random);
    ExpectOnTheCpu(random, exact, Tolerances(exact, 1e-9));
  }
}

// Nearly all of such a graph is scalar code, or a batch of it.
TEST(RandomGraphTest, TinyArraysMatchTheReference) {
  for (uint32_t seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const Shape sizes = seed % 2 == 0 ? Shape{1, 2, 3, 4} : Shape{1, 2, 3, 21};
    const RandomGraph random(seed, DataType::kFloat64, {.sizes = sizes});
    const Arrays exact = OnTheReference(random);
    ExpectOnTheCpu(random, exact, Tolerances(exact, 1e-9));
  }
}

// Where a graph magnifies rounding errors, the reference executor's own error in float32 shows by
// how much, and the tuned kernels may err by a few times that.
TEST(RandomGraphTest, Float32MatchesTheReferenceInFloat64) {
  for (uint32_t i = 0; i < kSeeds && !HasFailure(); ++i) {
    const uint32_t seed = 2 * NextSeed<DataType::kFloat32>() + 1;
    SCOPED_TRACE(seed);
    const RandomGraph random(seed, DataType::kFloat32);
    const Arrays exact = OnTheReference(RandomGraph(seed, DataType::kFloat64));
    const Arrays rounded = OnTheReference(random);
    std::vector<double> tolerances = Tolerances(exact, 1e-4);
    for (size_t j = 0; j < exact.size(); ++j)
      tolerances[j] += 16 * Magnitude(rounded[j].Cast(DataType::kFloat64) - exact[j]);
    ExpectOnTheCpu(random, exact, tolerances);
  }
}

}  // namespace
}  // namespace cotangent
