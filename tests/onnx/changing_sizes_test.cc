// Branches, loops and sequences whose sizes only a run settles.

#include "cotangent/graph/ir.h"
#include "cotangent/tests/onnx/imported_fixture.h"

namespace cotangent {
namespace {

using OnnxChangingSizesTest = ImportedFixture;

TEST_F(OnnxChangingSizesTest, BranchesMayDifferInSize) {
  Import(R"(g (float[n] x, bool c) => (float[?] y) {
      y = If(c) <
        then_branch = t () => (float[?] a) { a = Concat <axis = 0> (x, x) },
        else_branch = e () => (float[?] b) <float zero = {0}> {
          positive = Greater(x, zero)
          b = Compress(x, positive)
        }>
    })");
  Expect(XC("[-1, 2]", true), "[-1, 2, -1, 2]", "[2, 2]");
  Expect(XC("[-1, 2]", false), "[2]", "[0, 1]");
}

TEST_F(OnnxChangingSizesTest, ABranchThatIsAShapeErrorThrowsOnlyIfItIsTaken) {
  Import(R"(g (float[3] x, bool c) => (float[?] y) <int64[2] square = {2, 2}> {
      y = If(c) <
        then_branch = t () => (float[?, ?] a) { a = Reshape(x, square) },
        else_branch = e () => (float[?] b) { b = Neg(x) }>
    })");
  Expect(XC("[1, 2, 3]", false), "[-1, -2, -3]", "[-1, -1, -1]");
  EXPECT_THAT(Refusal([&] { Eval(XC("[1, 2, 3]", true)); }), testing::HasSubstr("do not fill"));
}

TEST_F(OnnxChangingSizesTest, AFaultInABranchThatIsNotAboutShapesRefusesTheModel) {
  EXPECT_REFUSED(Import(R"(g (float[3] x, bool c) => (float[3] y) {
                     y = If(c) <
                       then_branch = t () => (float[3] a) { a = Neg(absent) },
                       else_branch = e () => (float[3] b) { b = Neg(x) }>
                   })"),
                 kCorruptData, "absent");
}

TEST_F(OnnxChangingSizesTest, ABatchNormInABranchLeavesItsStatistics) {
  Import(R"(g (float[2, 1] x, bool c) => (float[2, 1] y)
      <float[1] scale = {1}, float[1] bias = {0}, float[1] mean = {0}, float[1] variance = {1}> {
      y = If(c) <
        then_branch = t () => (float[2, 1] a) {
          a, m, v = BatchNormalization <training_mode = 1> (x, scale, bias, mean, variance)
        },
        else_branch = e () => (float[2, 1] b) { b = Neg(x) }>
    })");
  EXPECT_THAT(graph().ir().record().state_updates, testing::IsEmpty());
}

TEST_F(OnnxChangingSizesTest, AResizeToFedSizesIsExportedByThoseSizes) {
  Import(R"(g (float[1, 1, 1, 56] x, int64[4] sizes) => (float[?, ?, ?, ?] y) {
      y = Resize <mode = "linear"> (x, "", "", sizes)
    })");
  // In float32, 56 times 31/56 is below 31.
  const Feeds feeds = {{"x", NDArray::Ones({1, 1, 1, 56})},
                       {"sizes", Array("[1, 1, 1, 31]", DataType::kInt64)}};
  const Graph exported = Load(Path("exported.onnx"));
  EXPECT_EQ(Session(exported).Eval(feeds, exported.Get("y")).dim(3), 31);
}

TEST_F(OnnxChangingSizesTest, AStateGrowsFromNothing) {
  Import(R"(g (float[1] x, int64 n) => (float[?] y) <float[0] empty = {}, int64 zero = {0}> {
      y = Loop(n, "", empty) <
        body = b (int64 i, bool go, float[?] s) => (bool more, float[?] next) {
          more = Identity(go)
          is_first = Equal(i, zero)
          piece = If(is_first) <
            then_branch = t () => (float[1] p) { p = Identity(x) },
            else_branch = e () => (float[1] q) <int64[1] end = {-1}> {
              last = Gather(s, end)
              q = Mul(last, x)
            }>
          next = Concat <axis = 0> (s, piece)
        }>
    })");
  Expect(XN("[2]", 0), "[]", "[0]");
  Expect(XN("[2]", 3), "[2, 4, 8]", "[17]");
}

TEST_F(OnnxChangingSizesTest, ABodySizesItsOutputsAndEndsItsLoop) {
  Import(
      R"(g (float[m] x, int64 n) => (float[?, ?] y) <int64[1] zero = {0}, int64[1] two = {2}, bool yes = {1}> {
      y = Loop("", yes) <
        body = b (int64 i, bool go) => (bool more, float[?] window) {
          more = Less(i, n)
          start = Unsqueeze(i, zero)
          stop = Add(start, two)
          window = Slice(x, start, stop)
        }>
    })");
  Expect(XN("[1, 2, 3]", 1), "[[1, 2], [2, 3]]", "[1, 2, 1]");
}

// Builds "list", whose element i is the first i + 1 columns of x, and then applies `rest`.
std::string OnPrefixes(const std::string& rest) {
  return R"(g (float[2, m] x, int64 n) => (float[] y) <int64[1] zero = {0}, int64[1] one = {1}, int64 first = {0}, int64 last = {-1}> {
      empty = SequenceEmpty()
      list = Loop(n, "", empty) <
        body = b (int64 i, bool go, seq(float) s) => (bool more, seq(float) next) {
          more = Identity(go)
          stop = Add(i, one)
          prefix = Slice(x, zero, stop, one)
          next = SequenceInsert(s, prefix)
        }>
      )" +
         rest + "}";
}

TEST_F(OnnxChangingSizesTest, ALoopBuildsAListOfUnequalElements) {
  const Feeds feeds = XN("[[1, 2], [3, 4]]", 2);
  Import(OnPrefixes("y = ConcatFromSequence <axis = 1> (list) length = SequenceLength(list)"));
  Expect(feeds, "[[1, 1, 2], [3, 3, 4]]", "[[2, 1], [2, 1]]");
  EXPECT_TRUE(IsClose(Eval(feeds, "length"), "2"));

  Import(OnPrefixes("y = SequenceAt(list, last)"));
  Expect(feeds, "[[1, 2], [3, 4]]", "[[1, 1], [1, 1]]");
  EXPECT_ANY_THROW(Eval(XN("[[1, 2], [3, 4]]", 0)));

  Import(OnPrefixes("y = ConcatFromSequence <axis = 0, new_axis = 1> (list)"));
  Expect(XN("[[1, 2], [3, 4]]", 1), "[[[1], [3]]]", "[[1, 0], [1, 0]]");
  EXPECT_ANY_THROW(Eval(feeds));
}

TEST_F(OnnxChangingSizesTest, AListIsChangedAtAnyPosition) {
  Import(OnPrefixes(R"(
      minus = Neg(x)
      longer = SequenceInsert(list, minus, last)
      shorter = SequenceErase(longer, first)
      y = ConcatFromSequence <axis = -1> (shorter))"));
  Expect(XN("[[1, 2], [3, 4]]", 2), "[[-1, -2, 1, 2], [-3, -4, 3, 4]]", "[[0, 0], [0, 0]]");

  Import(OnPrefixes("rest = SequenceErase(list, n) y = ConcatFromSequence <axis = 1> (rest)"));
  EXPECT_REFUSED(Eval(XN("[[1, 2], [3, 4]]", 2)), kOutOfRange, "no such position");
}

TEST_F(OnnxChangingSizesTest, AListOfEqualElementsKeepsTheirShape) {
  Import(R"(g (float[t, 2] x, int64 n) => (float[2, ?] y) <float zero = {0}> {
      empty = SequenceEmpty()
      list = Loop(n, "", empty) <
        body = b (int64 i, bool go, seq(float) s) => (bool more, seq(float) next) {
          more = Identity(go)
          row = Gather(x, i)
          sum = ReduceSum <keepdims = 0> (row)
          is_kept = Greater(sum, zero)
          next = If(is_kept) <
            then_branch = t () => (seq(float) p) { p = SequenceInsert(s, row) },
            else_branch = e () => (seq(float) q) { q = Identity(s) }>
        }>
      y = ConcatFromSequence <axis = 1, new_axis = 1> (list)
    })");
  EXPECT_EQ(graph().Get("y").dim(0), 2);
  Expect(XN("[[1, 2], [-3, 0], [5, 6]]", 3), "[[1, 5], [2, 6]]", "[[1, 1], [0, 0], [1, 1]]");
}

TEST_F(OnnxChangingSizesTest, AListMayHoldSeveralRanks) {
  Import(R"(g (float[2] x, int64 n) => (float[] y) {
      sum = ReduceSum <keepdims = 0> (x)
      list = SequenceConstruct(x, sum)
      y = SequenceAt(list, n)
    })");
  Expect(XN("[1, 2]", 0), "[1, 2]", "[1, 1]");
  Expect(XN("[1, 2]", 1), "3", "[1, 1]");
}

TEST_F(OnnxChangingSizesTest, ASplitOfAnyLengthIsMapped) {
  Import(R"(g (float[2, m] x, int64 n) => (float[2, ?] y) {
      pieces = SplitToSequence <axis = 1> (x, n)
      sums = SequenceMap(pieces) <
        body = b (float[2, ?] piece) => (float[2, 1] sum) <int64[1] axis = {1}> {
          sum = ReduceSum(piece, axis)
        }>
      y = ConcatFromSequence <axis = 1> (sums)
    })");
  Expect(XN("[[1, 2, 3], [4, 5, 6]]", 2), "[[3, 3], [9, 6]]", "[[1, 1, 1], [1, 1, 1]]");
}

TEST_F(OnnxChangingSizesTest, ASplitWithoutLengthsGivesEachPosition) {
  Import(R"(g (float[2, m] x, int64 n) => (float[2] y) {
      columns = SplitToSequence <axis = 1, keepdims = 0> (x)
      y = SequenceAt(columns, n)
    })");
  Expect(XN("[[1, 2, 3], [4, 5, 6]]", -2), "[2, 5]", "[[0, 1, 0], [0, 1, 0]]");
}

TEST_F(OnnxChangingSizesTest, ASplitIntoLengthsOfOneMayDropItsAxis) {
  Import(R"(g (float[2, m] x, int64 n) => (float[2] y) <int64 one = {1}> {
      columns = SplitToSequence <axis = 1, keepdims = 0> (x, one)
      y = SequenceAt(columns, n)
    })");
  Expect(XN("[[1, 2], [3, 4]]", 0), "[1, 3]", "[[1, 0], [1, 0]]");
}

}  // namespace
}  // namespace cotangent
