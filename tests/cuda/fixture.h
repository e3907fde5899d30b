#ifndef COTANGENT_TESTS_CUDA_FIXTURE_H_
#define COTANGENT_TESTS_CUDA_FIXTURE_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <mutex>
#include <string>
#include <vector>

#include "cotangent/cotangent.h"
#include "cotangent/tests/cuda/stand_ins/controls.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {

inline const SessionOptions kOnGpu = {.device = Device::kCuda};
inline const SessionOptions kOnReference = {.device = Device::kReference};

// Starts each test from the default settings, and collects what is logged.
class CudaTest : public testing::Test {
 protected:
  CudaTest() { Configure({}); }
  ~CudaTest() override {
    SetCudaSettings({});
    if (stand_in::Controls* controls = stand_in::FindControls()) {
      EXPECT_EQ(controls->faults.exchange(0), 0) << "The stand-ins have found a mistake.";
    }
  }

  void Configure(CudaSettings settings) {
    settings.log = [this](std::string_view line) {
      const std::scoped_lock lock(mutex_);
      logged.emplace_back(line);
    };
    SetCudaSettings(settings);
  }

  std::vector<std::string> logged;

 private:
  std::mutex mutex_;
};

// For tests that count calls or make them fail.
class StandInTest : public CudaTest {
 protected:
  void SetUp() override {
    if (!controls) GTEST_SKIP() << "It needs the stand-ins.";
  }

  // By how much a counter grows during `action`.
  template <typename Action>
  int64_t Count(stand_in::Controls::Number stand_in::Controls::* counter, const Action& action) {
    const int64_t before = controls->*counter;
    action();
    return controls->*counter - before;
  }

  using Calls = stand_in::Controls;
  Calls* controls = stand_in::FindControls();
};

// A small classifier over embeddings, so that a step has indices and labels to check.
struct Classifier {
  Classifier() {
    const SDVariable ids = graph.Placeholder("ids", DataType::kInt64, {"batch"});
    const SDVariable labels = graph.Placeholder("labels", DataType::kInt64, {"batch"});
    const SDVariable table = graph.Variable("table", NDArray::RandomNormal({20, 8}, 1));
    weights = graph.Variable("weights", NDArray::RandomNormal({8, 5}, 2));
    loss = SoftmaxCrossEntropy(MatMul(Tanh(Gather(table, ids)), weights), labels).Rename("loss");
  }

  static Feeds Batch(int64_t size, uint64_t seed = 0) {
    return {{"ids", NDArray::RandomUniform({size}, seed, {0, 20}, DataType::kInt64)},
            {"labels", NDArray::RandomUniform({size}, seed + 100, {0, 5}, DataType::kInt64)}};
  }

  Graph graph;
  SDVariable weights;
  SDVariable loss;
};

}  // namespace cotangent

#endif  // COTANGENT_TESTS_CUDA_FIXTURE_H_
