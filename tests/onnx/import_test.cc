// What ONNX's own cases leave out: names, sizes, opsets, functions, loops and errors.

#include <gmock/gmock.h>

#include "cotangent/cotangent.h"
#include "cotangent/tests/onnx/onnx_tools.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Graph Imported(const std::string& text, int opset = 20) {
  return Deserialize(OnnxBytes(text, opset));
}

NDArray Eval(const Graph& graph, const Feeds& feeds, const char* name = "y") {
  return Session(graph).Eval(feeds, graph.Get(name));
}

NDArray Slope(const Graph& graph, const Feeds& feeds, const char* wrt) {
  return Session(graph).Eval(feeds, Gradient(graph.Get("y"), graph.Get(wrt)));
}

std::vector<std::string> Trainable(const Graph& graph) {
  std::vector<std::string> names;
  for (const SDVariable& weight : graph.TrainableVariables()) names.push_back(weight.name());
  return names;
}

TEST(OnnxImportTest, EveryValueKeepsItsNameAndHasAGradient) {
  const Graph graph = Imported(R"(
      g (float[batch, 2] x) => (float[batch, 1] y) <float[2, 1] w = {3, 4}, float[1] b = {1}> {
        matmul = Gemm(x, w, b)
        same = Identity(matmul)
        y = Mul(same, matmul)
      })");
  const Feeds feeds = {{"x", Array("[[1, 2]]")}};
  EXPECT_EQ(graph.Get("y").shape(), (Dims{"batch", 1}));
  EXPECT_TRUE(IsClose(Eval(graph, feeds, "same"), "[[12]]"));
  EXPECT_TRUE(IsClose(Slope(graph, feeds, "same"), "[[12]]"));
  EXPECT_TRUE(IsClose(Slope(graph, feeds, "matmul"), "[[24]]"));
  EXPECT_TRUE(IsClose(Slope(graph, feeds, "w"), "[[24], [48]]"));
  EXPECT_TRUE(IsClose(Slope(graph, feeds, "x"), "[[72, 96]]"));
  EXPECT_TRUE(IsClose(Eval(Deserialize(Serialize(graph)), feeds), "[[144]]"));
}

TEST(OnnxImportTest, ShapeArithmeticBecomesSymbolicSizes) {
  const Graph graph = Imported(R"(
      g (float[batch, length, 6] x) => (float[?, ?, ?] y) {
        shape = Shape(x)
        zero = Constant <value = int64[1] {0}> ()
        one = Constant <value = int64[1] {1}> ()
        rest = Constant <value = int64[2] {-1, 3}> ()
        batch = Gather(shape, zero)
        length = Gather(shape, one)
        rows = Mul(batch, length)
        sizes = Concat <axis = 0> (rows, rest)
        y = Reshape(x, sizes)
        head = Slice(x, zero, length, one)
      })");
  EXPECT_EQ(graph.Get("y").shape(), (Dims{Dim("batch") * "length", 2, 3}));
  EXPECT_EQ(graph.Get("head").shape(), graph.Get("x").shape());
  const Feeds feeds = {{"x", NDArray::Ones({2, 5, 6})}};
  EXPECT_EQ(Eval(graph, feeds).shape(), (Shape{10, 2, 3}));
  EXPECT_TRUE(IsClose(Eval(graph, feeds, "sizes"), "[10, -1, 3]"));
}

TEST(OnnxImportTest, ADifferenceOfSizesIsKnownAndMayBeNegative) {
  const Graph graph = Imported(R"(
      g (float[n] x) => (float[?] y) <int64[1] two = {2}, int64[1] four = {4}> {
        n = Shape(x)
        start = Sub(n, four)
        y = Slice(x, start, n)
        fewer = Sub(n, two)
        zeros = ConstantOfShape(fewer)
        half = Div(start, two)
        tail = Slice(x, half, n)
      })");
  EXPECT_EQ(graph.Get("zeros").shape(), (Dims{Dim("n") - 2}));
  EXPECT_TRUE(IsClose(Eval(graph, {{"x", Array("[1, 2, 3, 4, 5]")}}), "[2, 3, 4, 5]"));
  // The start is -1, and half of it rounds to 0.
  const Feeds three = {{"x", Array("[1, 2, 3]")}};
  EXPECT_TRUE(IsClose(Eval(graph, three), "[3]"));
  EXPECT_TRUE(IsClose(Eval(graph, three, "tail"), "[1, 2, 3]"));
}

TEST(OnnxImportTest, ASizeThatIsSquaredAgainAndAgainIsLeftToTheRun) {
  std::string text = "g (float[n] x) => (float[?] y) { s0 = Shape(x)\n";
  for (int i = 0; i < 40; ++i) {
    const std::string size = "s" + std::to_string(i);
    text += "s" + std::to_string(i + 1) + " = Mul(" + size + ", " + size + ")\n";
  }
  const Graph graph = Imported(text + "y = Reshape(x, s40) }");
  EXPECT_TRUE(IsClose(Eval(graph, {{"x", Array("[5]")}}), "[5]"));
}

TEST(OnnxImportTest, EachOpFollowsItsOwnOpset) {
  const Feeds feeds = {{"x", NDArray::Zeros({1, 2, 2})}};
  const std::string softmax = "g (float[1, 2, 2] x) => (float[1, 2, 2] y) { y = Softmax(x) }";
  EXPECT_TRUE(IsClose(Eval(Imported(softmax, 11), feeds), "[[[0.25, 0.25], [0.25, 0.25]]]"));
  EXPECT_TRUE(IsClose(Eval(Imported(softmax, 13), feeds), "[[[0.5, 0.5], [0.5, 0.5]]]"));

  const std::string clip =
      "g (float[1, 2, 2] x) => (float[1, 2, 2] y) { y = Clip <min = 1.0> (x) }";
  EXPECT_TRUE(IsClose(Eval(Imported(clip, 6), feeds), "[[[1, 1], [1, 1]]]"));
  EXPECT_REFUSED(Imported(clip, 11), kCorruptData, "min");
  EXPECT_REFUSED(Imported(clip, 5), kUnsupported, "Clip of opset 5 (1)");
  EXPECT_EQ(Imported(softmax, 1).Get("y").rank(), 3);
  EXPECT_REFUSED(Imported(softmax, 99), kUnsupported, "opset 99");
}

TEST(OnnxImportTest, LocalFunctionsNestAndTakeAttributes) {
  const Graph graph = Imported(R"(
      g (float[2] x) => (float[2] y) {
        h = local.twice <slope = 0.5> (x)
        y = local.leaky(h)
      }
      <domain: "local", opset_import: ["": 20, "local": 1]>
      twice <slope> (a) => (c) {
        b = local.leaky <slope: float = @slope> (a)
        c = local.leaky <slope: float = @slope> (b)
      }
      <domain: "local", opset_import: ["": 20]>
      leaky <slope: float = 0.1> (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) })");
  const Feeds feeds = {{"x", Array("[-8, 3]")}};
  EXPECT_TRUE(IsClose(Eval(graph, feeds), "[-0.2, 3]"));
  EXPECT_TRUE(IsClose(Slope(graph, feeds, "x"), "[0.025, 1]"));
}

TEST(OnnxImportTest, AFunctionThatCallsItselfIsRefused) {
  EXPECT_REFUSED(Imported(R"(
      g (float[2] x) => (float[2] y) { y = local.again(x) }
      <domain: "local", opset_import: ["": 20, "local": 1]>
      again (a) => (b) { b = local.again(a) })"),
                 kLimitExceeded, "nest more than");
}

TEST(OnnxImportTest, FunctionsThatDoubleAtEachLevelAreRefused) {
  std::string text = "g (float[2] x) => (float[2] y) { y = local.f0(x) }";
  for (int level = 0; level < 30; ++level) {
    const std::string next = level < 29 ? "local.f" + std::to_string(level + 1) : "Neg";
    text += R"( <domain: "local", opset_import: ["": 20, "local": 1]> f)" + std::to_string(level) +
            " (a) => (b) { t = " + next + "(a)\n b = " + next + "(t) }";
  }
  EXPECT_REFUSED(Imported(text), kLimitExceeded, "unfold to more than");
}

TEST(OnnxImportTest, BranchesSeeOuterValuesAndHoldWeights) {
  const Graph graph = Imported(R"(
      g (bool c, float[2] x) => (float[2] y) {
        y = If(c) <
          then_branch = t () => (float[2] a) <float[2] w = {3, 4}> { a = Mul(x, w) },
          else_branch = e () => (float[2] b) { b = Neg(x) }>
      })");
  Feeds feeds = {{"c", NDArray::Scalar(true)}, {"x", Array("[1, 2]")}};
  EXPECT_THAT(Trainable(graph), ElementsAre("w"));
  EXPECT_TRUE(IsClose(Slope(graph, feeds, "w"), "[1, 2]"));
  feeds["c"] = NDArray::Scalar(false);
  EXPECT_TRUE(IsClose(Slope(graph, feeds, "x"), "[-1, -1]"));
}

TEST(OnnxImportTest, ALoopStopsAtItsConditionOrItsLimit) {
  const Graph graph = Imported(R"(
      g (int64 limit, bool start, float x, float w) => (float y, float[?] all) {
        y, all = Loop(limit, start, x) <
          body = b (int64 i, bool go, float s) => (bool more, float next, float each) {
            next = Mul(s, w)
            each = Identity(next)
            ten = Constant <value = float {10}> ()
            more = Less(next, ten)
          }>
      })");
  Feeds feeds = {{"limit", NDArray::Scalar<int64_t>(100)},
                 {"start", NDArray::Scalar(true)},
                 {"x", Array("1")},
                 {"w", Array("3")}};
  EXPECT_TRUE(IsClose(Eval(graph, feeds, "all"), "[3, 9, 27]"));
  EXPECT_TRUE(IsClose(Slope(graph, feeds, "w"), "27"));
  feeds["limit"] = NDArray::Scalar<int64_t>(2);
  EXPECT_TRUE(IsClose(Slope(graph, feeds, "w"), "6"));
  feeds["start"] = NDArray::Scalar(false);
  EXPECT_TRUE(IsClose(Eval(graph, feeds), "1"));
  EXPECT_EQ(Eval(graph, feeds, "all").size(), 0);
}

TEST(OnnxImportTest, ALoopMayGrowItsState) {
  const Graph graph = Imported(R"(
      g (float[1] x) => (float[?] y) <int64 steps = {2}> {
        y = Loop(steps, "", x) <
          body = b (int64 i, bool go, float[?] s) => (bool more, float[?] next) {
            more = Identity(go)
            next = Concat <axis = 0> (s, s)
          }>
      })");
  EXPECT_TRUE(IsClose(Eval(graph, {{"x", Array("[5]")}}), "[5, 5, 5, 5]"));
}

TEST(OnnxImportTest, OneErrorCountsEveryUnsupportedOp) {
  EXPECT_REFUSED(Imported(R"(
      g (bool c, float[2] x) => (float[2] y) {
        a = com.example.Fused(x)
        b = Imagined(a)
        y = If(c) <
          then_branch = t () => (float[2] p) { p = com.example.Fused(b) },
          else_branch = e () => (float[2] q) { q = StringNormalizer(b) }>
      })"),
                 kUnsupported,
                 "Imagined of opset 20 (1), StringNormalizer (1), com.example.Fused (2).");
}

TEST(OnnxImportTest, AFaultyModelIsRefusedWithItsNodeAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"g (float[2] x) => (float[2] y) { y = Add(x, z) }",
       R"(Add "y": nothing before it gives "z")"},
      {"g (float[2] x) => (float[2] y) { z = Neg(y) y = Neg(z) }", "the nodes form a cycle"},
      {"g (float[2] x) => (float[2] y) { y = Neg(x) y = Abs(x) }", R"("y" is defined twice)"},
      {"g (float[2] x, float[3] z) => (float[2] y) { y = MatMul(x, z) }", "the inner sizes differ"},
      {"g (float[2] x) => (float[2] y) { y = Add(x) }", R"(Add "y")"},
      {"g (complex64[2] x) => (complex64[2] y) { y = Identity(x) }", "complex64 is not supported"},
      {"g (float[2] x) => (float[2] y) <float[3] w = {1}> { y = Neg(x) }",
       R"(the initializer "w")"},
  };
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(Refusal([&] { Imported(text); }), HasSubstr(cause)) << text;
  }
}

TEST(OnnxImportTest, ADamagedModelLoadsOrIsRefused) {
  const std::string bytes = OnnxBytes(R"(
      g (float[n, 1, 4, 4] x) => (float[n, 4] y) <float[1, 1, 1, 2] w = {1, 2}, int64[2] s = {0, -1}> {
        a = Conv <pads = [0, 1, 0, 0]> (x, w)
        b = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (a)
        y = Reshape(b, s)
      })");
  int refused = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    for (const int flip : {1, 4, 128}) {
      std::string damaged = bytes;
      damaged[i] = static_cast<char>(damaged[i] ^ flip);
      refused += !Refusal([&] { Deserialize(damaged); }).empty();
    }
    EXPECT_NE(Refusal([&] { Deserialize(bytes.substr(0, std::min(i, bytes.size() / 2))); }), "");
  }
  EXPECT_GT(refused, bytes.size());
}

TEST(OnnxImportTest, ASparseTensorIsMadeDenseUpToALimit) {
  EXPECT_TRUE(IsClose(Eval(Deserialize(SparseModelBytes(3)), {}), "[0, 5, 0]"));
  EXPECT_REFUSED(Deserialize(SparseModelBytes(int64_t{1} << 31)), kLimitExceeded, "2^28 elements");
}

TEST(OnnxImportTest, ALongSkipOfTfIdfIsBoundedByTheRowOrRefused) {
  const auto over = [](const std::string& size) {
    return Imported("g (int64[" + size + R"(] x) => (float[1] y) {
        y = TfIdfVectorizer<mode = "TF", min_gram_length = 2, max_gram_length = 2,
                            max_skip_count = 5000, ngram_counts = [0, 0], ngram_indexes = [0],
                            pool_int64s = [1, 2]>(x)
      })");
  };
  EXPECT_TRUE(IsClose(Eval(over("4"), {{"x", Array("[1, 2, 7, 2]", DataType::kInt64)}}), "[2]"));
  EXPECT_REFUSED(over("n"), kLimitExceeded, "max_skip_count");
}

TEST(OnnxImportTest, TfIdfOfSingleItemsTakesAnySkip) {
  const Graph graph = Imported(R"(g (int64[n] x) => (float[1] y) {
      y = TfIdfVectorizer<mode = "TF", min_gram_length = 1, max_gram_length = 1,
                          max_skip_count = 5000, ngram_counts = [0], ngram_indexes = [0],
                          pool_int64s = [2]>(x)
    })");
  EXPECT_TRUE(IsClose(Eval(graph, {{"x", Array("[1, 2, 7, 2]", DataType::kInt64)}}), "[2]"));
}

using OnnxExternalDataTest = FileFixture;

TEST_F(OnnxExternalDataTest, IsNeededFrom2GiBOn) {
  const auto path = Write("model.onnx", OnnxBytes("g (float x) => (float y) { y = Neg(x) }"));
  resize_file(path, uint64_t{1} << 31);
  EXPECT_REFUSED(Load(path), kLimitExceeded, "cannot reach 2 GiB");
}

TEST_F(OnnxExternalDataTest, IsReadFromTheModelsFolderAlone) {
  const auto model = [&](const std::string& location, const std::string& offset) {
    return Write("in/model.onnx", OnnxBytes(R"(
        g () => (uint8[2] y) <uint8[2] w = ["location": ")" +
                                            location + R"(", "offset": ")" + offset + R"("]> {
          y = Identity(w)
        })"));
  };
  create_directory(Path("in"));
  Write("in/data", "\1\2\3");
  Write("outside", "\1\2\3");
  create_symlink(Path("outside"), Path("in/link"));
  EXPECT_TRUE(IsClose(Eval(Load(model("data", "1")), {}), "[2, 3]"));
  EXPECT_REFUSED(Deserialize(Read(model("data", "1"))), kUnsupported, "loaded from a path");
  EXPECT_REFUSED(Load(model("data", "2")), kCorruptData, R"(the initializer "w")");
  EXPECT_REFUSED(Load(model("absent", "0")), kNotFound, "absent");
  for (const std::string& location :
       std::vector<std::string>{"../outside", "link", Path("outside")}) {
    EXPECT_REFUSED(Load(model(location, "0")), kCorruptData, "out of the model's folder");
  }
}

}  // namespace
}  // namespace cotangent
