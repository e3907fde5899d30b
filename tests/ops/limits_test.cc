// A request that is sound, but beyond one of the library's own limits, has one error code.

#include <gtest/gtest.h>

#include <cstdint>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

TEST(OpLimitsTest, EachThrowsLimitExceeded) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kInt64, {1 << 25});
  EXPECT_REFUSED(Unstack(x), kLimitExceeded, "up to 65536 parts");
  EXPECT_REFUSED(Split(x, 1 << 25, 0), kLimitExceeded, "limit of 16777216");
  EXPECT_REFUSED(AsDims(x), kLimitExceeded, "up to 1024 elements");
  EXPECT_REFUSED(DynamicPartition(x, x, 1025), kLimitExceeded, "up to 1024 elements");
  EXPECT_REFUSED(RandomIntegers(graph, {}, 0, int64_t{1} << 33), kLimitExceeded, "2^32");
  EXPECT_REFUSED(VaryingShapes(17), kLimitExceeded, "ranks 0 to 16");
}

TEST(OpLimitsTest, WhatNoLimitWouldAllowKeepsItsOwnCode) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kInt64, {"n"});
  EXPECT_REFUSED(Unstack(x, 0, -1), kInvalidArgument, "1 or more");
  EXPECT_REFUSED(AsDims(x), kShapeMismatch, "a fixed length");
  EXPECT_REFUSED(RandomIntegers(graph, {}, 3, 3), kInvalidArgument, "from 1 to");
  EXPECT_REFUSED(VaryingShapes(-1), kInvalidArgument, "ranks 0 to 16");
}

}  // namespace
}  // namespace cotangent
