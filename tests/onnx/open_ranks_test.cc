// Values whose rank only a run settles.

#include "absl/strings/substitute.h"
#include "cotangent/tests/onnx/imported_fixture.h"

namespace cotangent {
namespace {

using OnnxOpenRanksTest = ImportedFixture;

// How PyTorch exports `z = x.squeeze(2)`.
constexpr const char* kSqueezeIfOne = R"(
    shape = Shape <start = 2> (x)
    one = Constant <value = int64[1] {1}> ()
    is_one = Equal(shape, one)
    z = If(is_one) <
      then_branch = t () => (float[] a) <int64[1] axis = {2}> { a = Squeeze(x, axis) },
      else_branch = e () => (float[] b) { b = Identity(x) }>
)";

TEST_F(OnnxOpenRanksTest, AnOutputHasTheRankOfTheBranchThatRan) {
  Import(std::string("g (float[n, 2, t] x) => (float[] y) {") + kSqueezeIfOne + "y = Mul(z, z) }");
  Expect(X("[[[1], [2]]]"), "[[1, 4]]", "[[[2], [4]]]");
  Expect(X("[[[1, 2], [3, 4]]]"), "[[[1, 4], [9, 16]]]", "[[[2, 4], [6, 8]]]");
  EXPECT_EQ(OnnxObjection(Path("exported.onnx")), "");
}

TEST_F(OnnxOpenRanksTest, AnOpThatTakesOneRankLeavesNoBranch) {
  Import(std::string("g (float[n, 2, t] x) => (float[n, 1] y) <float[2, 1] w = {3, 4}> {") +
         kSqueezeIfOne + "h = Relu(z) y = Gemm(h, w) }");
  const Feeds feeds = X("[[[1], [2]]]");
  Expect(feeds, "[[11]]", "[[[3], [4]]]");
  EXPECT_EQ(graph().Get("y").shape(), (Dims{"n", 1}));
  for (const SDVariable& value : graph().Variables()) EXPECT_NE(value.op(), "cond");
  EXPECT_TRUE(IsClose(
      Session(graph()).Eval(feeds, Gradient(Sum(graph().Get("y")), graph().Get("h"))), "[[3, 4]]"));
  EXPECT_ANY_THROW(Eval(X("[[[1, 2], [3, 4]]]")));
}

TEST_F(OnnxOpenRanksTest, ATestOfTheRankIsKnownInEachCase) {
  std::string text = std::string("g (float[n, 2, t] x) => (float[] y) <int64 two = {2}> {") +
                     kSqueezeIfOne + "h0 = Identity(z)";
  // As independent tests, these would make 2^20 cases.
  for (int i = 0; i < 20; ++i) {
    text += absl::Substitute(R"(
        s$0 = Shape(h$0)
        r$0 = Size(s$0)
        c$0 = Equal(r$0, two)
        h$1 = If(c$0) <
          then_branch = t () => (float[] a$0) { a$0 = Add(h$0, z) },
          else_branch = e () => (float[] b$0) { b$0 = Sub(h$0, z) }>)",
                             i, i + 1);
  }
  Import(text + " y = Identity(h20) }");
  Expect(X("[[[1], [2]]]"), "[[21, 42]]", "[[[21], [21]]]");
  Expect(X("[[[1, 0], [0, 1]]]"), "[[[-19, 0], [0, -19]]]", "[[[-19, -19], [-19, -19]]]");
}

TEST_F(OnnxOpenRanksTest, AFedConditionChoosesTheRank) {
  Import(R"(g (float[2] x, bool c) => (float[] y) {
      z = If(c) <
        then_branch = t () => (float a) { a = ReduceSum <keepdims = 0> (x) },
        else_branch = e () => (float[2] b) { b = Neg(x) }>
      y = Mul(z, z)
    })");
  Expect(XC("[1, 2]", true), "9", "[6, 6]");
  Expect(XC("[1, 2]", false), "[1, 4]", "[2, 4]");
}

TEST_F(OnnxOpenRanksTest, ASqueezeWithoutAxesDropsWhatIsOneInTheRun) {
  Import("g (float[n, 1, m] x) => (float[] y) { y = Squeeze(x) shape = Shape(y) }");
  Expect(X("[[[5]]]"), "5", "[[[1]]]");
  Expect(X("[[[5, 6]]]"), "[5, 6]", "[[[1, 1]]]");
  Expect(X("[[[5]], [[6]]]"), "[5, 6]", "[[[1]], [[1]]]");
  Expect(X("[[[5, 6]], [[7, 8]]]"), "[[5, 6], [7, 8]]", "[[[1, 1]], [[1, 1]]]");
  EXPECT_TRUE(IsClose(Eval(X("[[[5, 6]]]"), "shape"), "[2]"));
}

TEST_F(OnnxOpenRanksTest, ARankThatAnOpCannotTakeThrowsInTheRunThatHasIt) {
  Import(R"(g (float[n, m] x) => (float[] y) <int64 zero = {0}> {
      s = Squeeze(x)
      y = Gather(s, zero)
    })");
  Expect(X("[[5, 6]]"), "5", "[[1, 0]]");
  Expect(X("[[5, 6], [7, 8]]"), "[5, 6]", "[[1, 1], [0, 0]]");
  EXPECT_THAT(Refusal([&] { Eval(X("[[5]]")); }), testing::HasSubstr("axis"));
}

TEST_F(OnnxOpenRanksTest, AGemmTakesABatchThatWasSqueezedAway) {
  Import(R"(g (float[n, 2, 1] x) => (float[n, 1] y) <float[2, 1] w = {3, 4}> {
      s = Squeeze(x)
      y = Gemm(s, w)
    })");
  Expect(X("[[[1], [2]]]"), "[[11]]", "[[[3], [4]]]");
  Expect(X("[[[1], [2]], [[0], [1]]]"), "[[11], [4]]", "[[[3], [4]], [[3], [4]]]");
}

TEST_F(OnnxOpenRanksTest, AnInputNeedsNoStatedRank) {
  Import("g (float[] x) => (float[] y) { t = Transpose(x) y = Mul(t, t) }");
  Expect(X("3"), "9", "6");
  Expect(X("[1, 2]"), "[1, 4]", "[2, 4]");
  Expect(X("[[[1, 2]]]"), "[[[1]], [[4]]]", "[[[2, 4]]]");
  EXPECT_EQ(Eval({{"x", NDArray::Zeros({2, 0, 3})}}).shape(), (Shape{3, 0, 2}));
  EXPECT_REFUSED(Eval({{"x", NDArray::Zeros(Shape(7, 1))}}), kShapeMismatch, "up to 6 axes");
}

TEST_F(OnnxOpenRanksTest, TheSizesOfAnInputWithoutARankStaySymbolic) {
  Import(R"(g (float[] x) => (float[] y) <int64[2] swap = {1, 0}> {
      shape = Shape(x)
      swapped = Gather(shape, swap)
      t = Transpose <perm = [1, 0]> (x)
      y = Reshape(t, swapped)
    })");
  Expect(X("[[1, 2]]"), "[[1], [2]]", "[[1, 1]]");
  EXPECT_EQ(graph().Get("y").shape(), graph().Get("t").shape());
}

TEST_F(OnnxOpenRanksTest, InputsWithoutRanksBroadcastTogether) {
  Import("g (float[] x, float[] w) => (float[] y) { p = Mul(x, w) y = Add(p, x) }");
  Expect({{"x", Array("[1, 2]")}, {"w", Array("[[1], [2]]")}}, "[[2, 4], [3, 6]]", "[5, 5]");
  Expect({{"x", Array("[[1, 2]]")}, {"w", Array("3")}}, "[[4, 8]]", "[[4, 4]]");
}

TEST_F(OnnxOpenRanksTest, TheLengthOfAFedShapeSetsTheRank) {
  Import("g (float[4] x, int64[k] shape) => (float[] y) { y = Reshape(x, shape) }");
  const auto to = [](const char* shape) {
    return Feeds{{"x", Array("[1, 2, 3, 4]")}, {"shape", Array(shape, DataType::kInt64)}};
  };
  Expect(to("[-1]"), "[1, 2, 3, 4]", "[1, 1, 1, 1]");
  Expect(to("[2, 1, 2]"), "[[[1, 2]], [[3, 4]]]", "[1, 1, 1, 1]");
}

TEST_F(OnnxOpenRanksTest, ALoopsStateMayChangeItsRank) {
  Import(R"(g (float[2] x, int64 n) => (float[] y) <float start = {1}> {
      y = Loop(n, "", start) <
        body = b (int64 i, bool go, float[] s) => (bool more, float[] next) {
          more = Identity(go)
          next = Mul(s, x)
        }>
    })");
  Expect(XN("[2, 3]", 0), "1", "[0, 0]");
  Expect(XN("[2, 3]", 2), "[4, 9]", "[4, 6]");
}

TEST_F(OnnxOpenRanksTest, ALoopStacksResultsOfAnOpenRank) {
  Import(R"(g (float[t, m] x, int64 n) => (float[] y) {
      y = Loop(n, "") <
        body = b (int64 i, bool go) => (bool more, float[] each) {
          more = Identity(go)
          row = Gather(x, i)
          each = Squeeze(row)
        }>
    })");
  Expect(XN("[[1], [2]]", 2), "[1, 2]", "[[1], [1]]");
  Expect(XN("[[1, 2], [3, 4]]", 1), "[[1, 2]]", "[[1, 1], [0, 0]]");
}

TEST_F(OnnxOpenRanksTest, TooManyCasesAreRefused) {
  EXPECT_REFUSED(
      Import(R"(g (float[] x, float[] a, float[] b, float[] c, float[] d) => (float[] y) {
                     y = Sum(x, a, b, c, d)
                   })"),
      kLimitExceeded, "State the ranks");
}

}  // namespace
}  // namespace cotangent
