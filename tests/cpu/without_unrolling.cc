// The tests of this program hold the kernels to account on small arrays, which would otherwise run
// as scalar code. That has a program of its own, in scalar_code.

#include <gtest/gtest.h>

#include <optional>

#include "cotangent/executors/cpu/cpu_backend.h"

namespace cotangent {
namespace {

class WithoutUnrolling final : public testing::Environment {
  void SetUp() override { scope_.emplace(PlanOptions::Unrolling::kNever); }
  void TearDown() override { scope_.reset(); }

  std::optional<ScopedUnrolling> scope_;
};

const testing::Environment* const kEnvironment =
    testing::AddGlobalTestEnvironment(new WithoutUnrolling);

}  // namespace
}  // namespace cotangent
