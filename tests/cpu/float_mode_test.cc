#include "cotangent/kernels/cpu/float_mode.h"

#include <gtest/gtest.h>

#include <limits>

#include "cotangent/cotangent.h"

namespace cotangent {
namespace {

constexpr float kSmallest = std::numeric_limits<float>::min();

bool KeepsSubnormals() {
  const volatile float smallest = kSmallest;
  return smallest / 4 != 0;
}

TEST(FloatModeTest, EveryThreadKeepsSubnormalsDuringARunAndTheCallersModeComesBack) {
  Graph graph;
  const SDVariable quarter = graph.Variable("x", NDArray::Full({1 << 18}, kSmallest)) / 4;
  const SDVariable index = graph.Placeholder("index", DataType::kInt64, {});
  const NDArray expected = NDArray::Full({1 << 18}, kSmallest / 4);
  const Session session(graph, {.threads = 2});
  NDArray result;
  {
    const cpu::ScopedFlushToZero as_with_fast_math;
    result = session.Eval({}, quarter);
    EXPECT_FALSE(KeepsSubnormals());
    EXPECT_THROW(
        session.Eval({{"index", NDArray::Scalar<int64_t>(1 << 18)}}, Gather(quarter, index)),
        Error);
    EXPECT_FALSE(KeepsSubnormals());
  }
  EXPECT_TRUE(Identical(result, expected));
  EXPECT_TRUE(Identical(session.Eval({}, quarter), expected));
}

TEST(FloatModeTest, TheLibrariesKeepSubnormalsToo) {
  for (const DataType dtype : {DataType::kFloat32, DataType::kFloat64}) {
    const double tiny = dtype == DataType::kFloat32 ? 0x1p-145 : 0x1p-1070;
    Graph graph;
    const auto full = [&](const char* name, const Shape& shape, double value) {
      return graph.Variable(name, NDArray::Full(shape, value, dtype));
    };
    const SDVariable product = MatMul(full("a", {1024, 1024}, tiny), full("b", {1024, 1}, 1));
    const SDVariable grouped =
        Conv1d(full("x", {8, 32, 256}, tiny), full("w", {32, 16, 2}, 1), {.groups = 2});
    const Session session(graph, {.threads = 2});
    EXPECT_EQ(session.Eval({}, Min(product)).Item(), 1024 * tiny);
    EXPECT_EQ(session.Eval({}, Min(grouped)).Item(), 32 * tiny);
  }
}

}  // namespace
}  // namespace cotangent
