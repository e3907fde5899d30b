// What a user sees, and what is left behind, when building a graph goes wrong.

#include "cotangent/tests/support/errors.h"

#include <gtest/gtest.h>

#include "cotangent/core/message.h"
#include "cotangent/cotangent.h"
#include "cotangent/graph/ir.h"
#include "cotangent/graph/passes/verifier.h"
#include "cotangent/tests/support/arrays.h"

namespace cotangent {
namespace {

std::string Here(std::source_location location = std::source_location::current()) {
  return Text("errors_test.cc:", location.line(), ": ");
}

class GraphErrorsTest : public testing::Test {
 protected:
  void ExpectNoTrace(const std::function<void()>& mistake,
                     std::source_location location = std::source_location::current()) {
    SCOPED_TRACE(Here(location));
    const std::string before = graph.Summary();
    const size_t names = graph.ir().names().All().size();
    EXPECT_THROW(mistake(), Error);
    EXPECT_EQ(graph.Summary(), before);
    EXPECT_EQ(graph.ir().names().All().size(), names);
    EXPECT_TRUE(graph.ir().record().state_updates.empty());
    Verify(graph.ir());
  }

  Graph graph;
  SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 784});
  SDVariable w = graph.Variable("w", NDArray::Zeros({512, 10}));
  SDVariable n = graph.Placeholder("n", DataType::kInt64, {});
  SDVariable flag = graph.Placeholder("flag", DataType::kBool, {});
};

TEST_F(GraphErrorsTest, GivesTheLineTheNodeTheShapesAndARemedy) {
  const Graph::NameScope scope(graph, "dense");
  const std::string message =
      "matmul \"dense/matmul\": the inner sizes differ: x is float32[batch, 784], w is "
      "float32[512, 10].\nTranspose one operand, or give w 784 rows.";
  EXPECT_REFUSED(MatMul(x, w), kShapeMismatch, Here() + message);
}

TEST_F(GraphErrorsTest, EveryWayToAddAnOpQuotesTheCallersLine) {
  EXPECT_REFUSED(x + w, kShapeMismatch, Here() + "add");
  EXPECT_REFUSED(x += w, kShapeMismatch, Here() + "add");
  EXPECT_REFUSED(0.5 * n, kTypeMismatch, Here() + "mul");
  EXPECT_REFUSED(Tanh(n), kTypeMismatch, Here() + "tanh");
  EXPECT_REFUSED(Sum(x, 2), kOutOfRange, Here() + "sum");
  EXPECT_REFUSED(Mean(n), kTypeMismatch, Here() + "mean");
  EXPECT_REFUSED(At(w, 512), kOutOfRange, Here() + "slice");
  EXPECT_REFUSED(Concat({x, w}, 0), kShapeMismatch, Here() + "concat");
  EXPECT_REFUSED(Conv2d(x, w), kShapeMismatch, Here() + "conv2d");
  EXPECT_REFUSED(MaxPool(x, {2}), kShapeMismatch, Here() + "max_pool");
  EXPECT_REFUSED(Lstm(x, {w, w}), kShapeMismatch, Here() + "lstm");
  EXPECT_REFUSED(Select(x, 1, 2), kTypeMismatch, Here() + "select");
}

TEST_F(GraphErrorsTest, AnErrorAtRunTimeQuotesTheLineThatBuiltTheNode) {
  const auto [sum, line] = std::pair(x + Reshape(w, {512, 10, 1, 1}) + Transpose(x), Here());
  const Feeds feeds = {{"x", NDArray::Zeros({2, 784})}};
  EXPECT_REFUSED(Session(graph).Eval(feeds, sum), kShapeMismatch, line + "add \"add_1\"");
}

TEST_F(GraphErrorsTest, ARefusedOpLeavesNothingBehind) {
  const SDVariable vector = graph.Variable("vector", NDArray::Zeros({784}));
  const SDVariable counts = graph.Constant(NDArray::Zeros({784}, DataType::kInt32));
  const SDVariable running = graph.Variable("running", NDArray::Zeros({784}), {.trainable = false});
  const SDVariable image = graph.Placeholder("image", DataType::kFloat32, {1, 1, 512});
  ExpectNoTrace([&] { MatMul(x, w); });
  ExpectNoTrace([&] { Pow(n, 2); });
  ExpectNoTrace([&] { Select(x, 1, 2); });
  ExpectNoTrace([&] { Select(flag, n, 0.5); });
  ExpectNoTrace([&] { MatMul(x, counts); });
  ExpectNoTrace([&] { Full(graph, {-3}, 1); });
  ExpectNoTrace([&] { AveragePool(image, {600}, {.pads = {1}, .count_padding = true}); });
  ExpectNoTrace([&] { Lstm(image, {w, w}); });
  ExpectNoTrace([&] {
    BatchNormTraining(x, vector, vector, {.running_mean = running, .running_variance = vector});
  });
}

TEST_F(GraphErrorsTest, ARefusedBodyLeavesNothingBehind) {
  const auto named = [&] { return Variables{Reshape(x, AsDims(n)).Rename("hidden")}; };
  ExpectNoTrace([&] { Cond(flag, named, named); });
  ExpectNoTrace(
      [&] { Cond(flag, [&] { return Variables{Exp(x)}; }, [&] { return Variables{Sum(w)}; }); });
  ExpectNoTrace([&] { While({x}, [](const Variables& s) { return Sum(s[0]); }, std::identity()); });
  ExpectNoTrace(
      [&] { Scan({w}, {x}, [](const Variables&, const Variables& e) { return ScanResult{e}; }); });
  EXPECT_EQ(Tanh(x).Rename("hidden").name(), "hidden");
}

TEST_F(GraphErrorsTest, AValueCannotLeaveItsBody) {
  SDVariable inner;
  Cond(flag, [&] { return Variables{inner = Exp(x)}; }, [&] { return Variables{x}; });
  EXPECT_REFUSED(Tanh(inner), kInvalidArgument, "outside the loop or branch");
  EXPECT_REFUSED(Session(graph).Eval({}, inner), kInvalidArgument, "only inside a loop");
  EXPECT_REFUSED(Gradient(x, inner), kInvalidArgument, "loop or");
}

TEST_F(GraphErrorsTest, RefusesHandlesFromAnotherGraph) {
  const Graph other = graph.Clone();
  const SDVariable stranger = other.Get("x");
  const char* const text = "belongs to another graph";
  EXPECT_FALSE(stranger.Is(x));
  EXPECT_REFUSED(x + stranger, kInvalidArgument, text);
  EXPECT_REFUSED(Gradient(x, stranger), kInvalidArgument, text);
  EXPECT_REFUSED(graph.SetOutputs({stranger}), kInvalidArgument, text);
  EXPECT_REFUSED(Session(graph).Eval({}, stranger), kInvalidArgument, text);
  const Branch foreign = [&] { return Variables{stranger}; };
  EXPECT_REFUSED(Cond(flag, foreign, foreign), kInvalidArgument, text);
}

TEST_F(GraphErrorsTest, RefusesEmptyHandlesAndThoseOfADestroyedGraph) {
  const SDVariable orphan = Graph().Placeholder("x", DataType::kFloat32, {});
  EXPECT_REFUSED(orphan.name(), kInvalidArgument, "destroyed");
  EXPECT_REFUSED(x * orphan, kInvalidArgument, "destroyed");
  EXPECT_REFUSED(Tanh(SDVariable()), kInvalidArgument, "empty");
}

}  // namespace
}  // namespace cotangent
