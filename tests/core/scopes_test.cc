// Workspaces, and the default float type.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>

#include "cotangent/core/workspace.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

TEST(WorkspaceTest, ServesTheSameMemoryEachTimeItsScopeIsEntered) {
  Workspace workspace;
  std::vector<void*> addresses;
  for (int round = 0; round < 3; ++round) {
    const Workspace::Scope scope(workspace);
    const NDArray a = NDArray::Empty({1000});
    const NDArray b = a.Dup();
    EXPECT_EQ(workspace.Holds(a) && workspace.Holds(b), round > 0);
    addresses.push_back(b.raw_data());
  }
  EXPECT_EQ(addresses[1], addresses[2]);
  EXPECT_FALSE(workspace.Holds(NDArray::Empty({1})));
}

TEST(WorkspaceTest, AnArrayThatOutlivesItsScopeStaysValid) {
  NDArray kept;
  {
    Workspace workspace(4096);
    for (const double value : {1, 2, 3}) {
      const Workspace::Scope scope(workspace);
      const NDArray x = NDArray::Full({8}, value);
      ASSERT_TRUE(workspace.Holds(x));
      if (value == 1) kept = x;
    }
  }
  EXPECT_THAT(kept.ToVector<float>(), testing::Each(1));
}

TEST(WorkspaceTest, ScopesNestAndPause) {
  Workspace outer(4096);
  Workspace inner(4096);
  const Workspace::Scope first(outer);
  const NDArray before = NDArray::Full({4}, 1);
  {
    const Workspace::Scope second(inner);
    EXPECT_TRUE(inner.Holds(NDArray::Empty({4})));
    const Workspace::Scope again(outer);
    EXPECT_TRUE(outer.Holds(NDArray::Full({4}, 2)));
    const Workspace::Pause pause;
    EXPECT_FALSE(outer.Holds(NDArray::Empty({4})));
  }
  EXPECT_TRUE(outer.Holds(NDArray::Empty({4})));
  EXPECT_THAT(before.ToVector<float>(), testing::Each(1));
}

TEST(WorkspaceTest, EveryCastRunsInsideOne) {
  Workspace workspace(1 << 16);
  for (const DataType from : kArithmeticDataTypes) {
    for (const DataType to : kArithmeticDataTypes) {
      const Workspace::Scope scope(workspace);
      const NDArray cast = NDArray::Arange(2).Cast(from).Cast(to);
      EXPECT_TRUE(workspace.Holds(cast));
      EXPECT_THAT(cast.ToVector<int>(), testing::ElementsAre(0, 1));
    }
  }
}

TEST(DefaultFloatTypeTest, HoldsForAScopeAndOneThread) {
  {
    const ScopedDefaultFloatType wide(DataType::kFloat64);
    EXPECT_EQ(NDArray::Ones({1}).dtype(), DataType::kFloat64);
    {
      const ScopedDefaultFloatType narrow(DataType::kFloat16);
      EXPECT_EQ(NDArray::RandomNormal({1}, 0).dtype(), DataType::kFloat16);
    }
    EXPECT_EQ(NDArray::Linspace(0, 1, 2).dtype(), DataType::kFloat64);
    std::jthread([] { EXPECT_EQ(DefaultFloatType(), DataType::kFloat32); }).join();
  }
  EXPECT_EQ(NDArray::Zeros({1}).dtype(), DataType::kFloat32);
  EXPECT_REFUSED(ScopedDefaultFloatType(DataType::kInt32), kTypeMismatch, "cannot be int32");
}

}  // namespace

}  // namespace cotangent
