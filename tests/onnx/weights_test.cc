// Which of a model's arrays train, and which of them are one weight.

#include <gmock/gmock.h>

#include "cotangent/cotangent.h"
#include "cotangent/graph/ir.h"
#include "cotangent/tests/onnx/onnx_tools.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "cotangent/tests/support/arrays.h"

namespace cotangent {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

Graph Imported(const std::string& text, const std::string& producer = "test") {
  return Deserialize(OnnxBytes(text, 20, producer));
}

std::vector<std::string> Trainable(const Graph& graph) {
  return NamesOf(graph.TrainableVariables());
}

std::vector<std::string> Doubtful(const Graph& graph) {
  std::vector<SDVariable> weights = graph.Variables(VariableKind::kVariable);
  std::erase_if(weights, [](const SDVariable& x) {
    return !x.ir().value(x.id()).annotations.contains("training/doubtful");
  });
  return NamesOf(weights);
}

std::string Reason(const Graph& graph, const char* name) {
  return std::get<std::string>(graph.ir().annotations(graph.Get(name).id()).at("training/reason"));
}

NDArray Slope(const Graph& graph, const Feeds& feeds, const char* wrt) {
  return Session(graph).Eval(feeds, Gradient(graph.Get("y"), graph.Get(wrt)));
}

TEST(OnnxWeightsTest, LayersTrainButNotStatisticsScalesOrMasks) {
  const Graph graph = Imported(R"(
      g (float[n, 2] x) => (float[n, 2] y)
      <float[2] gamma = {1, 1}, float[2] beta = {0, 0}, float[2] mean = {0, 0},
       float[2] variance = {1, 1}, float epsilon = {1e-5}, float[1] scale = {8},
       float[2] mask = {0, -3e38}, float[2] gain = {2, 3}, float[2] unused = {1, 2},
       float[2, 1] w = {1, 1}, float[1] bias = {0}, int64[2] sizes = {-1, 1}> {
        a = BatchNormalization(x, gamma, beta, mean, variance)
        b = Add(a, epsilon)
        c = Div(b, scale)
        d = Mul(c, gain)
        e = MatMul(d, w)
        f = Add(e, bias)
        h = Reshape(f, sizes)
        y = Add(h, mask)
      })");
  EXPECT_THAT(Trainable(graph), UnorderedElementsAre("gamma", "beta", "gain", "w", "bias"));
  EXPECT_THAT(Reason(graph, "mean"), HasSubstr("running statistic"));
  EXPECT_TRUE(IsClose(Slope(graph, {{"x", Array("[[1, 2]]")}}, "epsilon"), "1.25"));
  for (const SDVariable& x : graph.Match("sca*")) x.Unfreeze();
  EXPECT_TRUE(graph.Get("scale").trainable());
}

constexpr const char* kScaled = R"(
    g (float[n, 2] x) => (float[n, 2] y)
    <float[2] c1 = {4, 5}, float[2] c2 = {2, 3}, float[2] c3 = {6, 7}, float[2] c4 = {0.1, 0.1},
     float[2, 2] c5 = {1, 2, 3, 4}, int64[1] first = {0}> {
      row = Unsqueeze(c1, first)
      a = Sub(x, row)
      b = Div(a, c2)
      c = Mul(b, c3)
      d = MatMul(c, c5)
      y = Mul(d, c4)
    })";

TEST(OnnxWeightsTest, WhatScalesAnInputIsFrozenAndALayerScaleTrains) {
  const Graph graph = Imported(kScaled);
  EXPECT_THAT(Trainable(graph), ElementsAre("c4", "c5"));
  EXPECT_THAT(Doubtful(graph), ElementsAre("c3", "c4"));
}

TEST(OnnxWeightsTest, FreezingOrUnfreezingSettlesADoubt) {
  Graph graph = Imported(kScaled);
  graph.Get("c4").Unfreeze();
  EXPECT_THAT(Doubtful(graph), ElementsAre("c3"));
  EXPECT_THAT(Reason(graph, "c4"), HasSubstr("on request"));
  graph.Freeze();
  EXPECT_THAT(Doubtful(graph), IsEmpty());
}

TEST(OnnxWeightsTest, ANormThatIsSpeltOutTrainsEvenOnAnInput) {
  const Graph graph = Imported(R"(
      g (float[n, 2] x) => (float[n, 1] y)
      <float[2] c1 = {1, 1}, float[2] c2 = {0, 0}, float[2, 1] c3 = {1, 2}, float c4 = {1e-5}> {
        squares = Mul(x, x)
        variance = ReduceMean(squares)
        padded = Add(variance, c4)
        deviation = Sqrt(padded)
        unit = Div(x, deviation)
        scaled = Mul(unit, c1)
        shifted = Add(scaled, c2)
        y = MatMul(shifted, c3)
      })");
  EXPECT_THAT(Trainable(graph), ElementsAre("c1", "c2", "c3"));
  EXPECT_THAT(Doubtful(graph), IsEmpty());
}

TEST(OnnxWeightsTest, MasksAndRotaryTablesAreKnownByTheirElementsOrTheirUse) {
  const Graph graph = Imported(R"(
      g (int64[3] ids, int64[3] positions) => (float[3, 2] y)
      <float[3, 2] table = {1, 2, 3, 4, 5, 6},
       float[3, 2] c1 = {1, 1, 0.540302, 0.995004, -0.416147, 0.980067},
       float[3, 2] c2 = {0, 0, 0.841471, 0.099833, 0.909297, 0.198669},
       float[1, 2] c3 = {1, 0.1}, float[3, 2] c4 = {1, 0, 1, 1, 1, 1},
       float[3, 2] c5 = {0, -10000, 0, 0, 0, 0}, int64[1] last = {1}> {
        a = Gather(table, ids)
        cosines = Gather(c1, positions)
        b = Mul(a, cosines)
        c = Add(b, c2)
        real = Cast <to = 1> (positions)
        column = Unsqueeze(real, last)
        angles = MatMul(column, c3)
        sines = Sin(angles)
        d = Mul(c, sines)
        e = Mul(d, c4)
        y = Add(e, c5)
      })");
  EXPECT_THAT(Trainable(graph), ElementsAre("table"));
  EXPECT_THAT(Doubtful(graph), IsEmpty());
}

TEST(OnnxWeightsTest, ALayerBeforeASineOrInAFunctionTrains) {
  const Graph graph = Imported(R"(
      g (float[n, 2] x) => (float[n, 1] y) <float[2, 1] c1 = {1, 2}, float[1, 1] c2 = {3}> {
        a = MatMul(x, c1)
        b = Sin(a)
        y = local.dense(b, c2)
      }
      <domain: "local", opset_import: ["": 20]>
      dense (p, q) => (r) { r = MatMul(p, q) })");
  EXPECT_THAT(Trainable(graph), ElementsAre("c1", "c2"));
}

TEST(OnnxWeightsTest, WeightsInConstantNodesTrainUnlessPyTorchMeantThem) {
  const std::string text = R"(
      g (float[n, 2] x) => (float[n, 1] y) INITIALIZERS {
        w = Constant <value = float[2, 1] {1, 2}> ()
        b = Constant <value = float[1] {3}> ()
        shape = Constant <value = int64[2] {1, 1}> ()
        half = Constant <value = float {0.5}> ()
        product = MatMul(x, w)
        row = Reshape(b, shape)
        sum = Add(product, row)
        y = LAST
      })";
  const auto with = [&](const std::string& initializers, const std::string& last) {
    std::string model = text;
    model.replace(model.find("LAST"), 4, last);
    return model.replace(model.find("INITIALIZERS"), 12, initializers);
  };
  const Graph graph = Imported(with("", "Mul(sum, half)"), "PaddlePaddle");
  EXPECT_THAT(Trainable(graph), ElementsAre("w", "b"));
  EXPECT_EQ(graph.Get("half").kind(), VariableKind::kConstant);
  EXPECT_TRUE(IsClose(Slope(graph, {{"x", Array("[[2, 4]]")}}, "w"), "[[1], [2]]"));
  EXPECT_THAT(Trainable(Imported(with("<float[1, 1] head = {2}>", "MatMul(sum, head)"), "pytorch")),
              ElementsAre("head"));
}

TEST(OnnxWeightsTest, OneNumberTrainsIfItHasAWeightsName) {
  const Graph graph = Imported(R"(
      g (float[n] x) => (float[n] y)
      <float[1] "affine_0.w_1" = {2}, float "block.gamma" = {3}, float alpha = {4}> {
        a = Mul(x, "affine_0.w_1")
        b = Mul(a, "block.gamma")
        y = Mul(b, alpha)
      })");
  EXPECT_THAT(Trainable(graph), ElementsAre("affine_0.w_1", "block.gamma"));
  EXPECT_THAT(Doubtful(graph), ElementsAre("block.gamma"));
}

TEST(OnnxWeightsTest, OneNumberIsABiasOnlyOfOneFeature) {
  const Graph graph = Imported(R"(
      g (float[n, 1] x) => (float[n, 1] y)
      <float[1, 2] c1 = {1, 2}, float[1] c2 = {3}, float[2, 1] c3 = {4, 5}, float[1] c4 = {6}> {
        a = MatMul(x, c1)
        b = Add(a, c2)
        c = MatMul(b, c3)
        y = Add(c, c4)
      })");
  EXPECT_THAT(Trainable(graph), ElementsAre("c1", "c3", "c4"));
}

TEST(OnnxWeightsTest, AStatisticThatASimplifierMergedWithAWeightStaysFrozen) {
  const Graph graph = Imported(R"(
      g (float[n, 1] x) => (float[n, 1] y) <float[1] ones = {1}, float[1] zeros = {0}> {
        y = BatchNormalization <epsilon = 0.0> (x, ones, zeros, zeros, ones)
      })");
  const Feeds feeds = {{"x", Array("[[4]]")}};
  EXPECT_THAT(Trainable(graph), ElementsAre("ones", "zeros"));
  EXPECT_TRUE(IsClose(Slope(graph, feeds, "ones"), "[4]"));
  EXPECT_TRUE(IsClose(Slope(graph, feeds, "zeros"), "[1]"));
}

TEST(OnnxWeightsTest, AConstantNodeInALoopIsOneWeight) {
  const Graph graph = Imported(R"(
      g (int64 limit, float[1, 1] x) => (float[1, 1] y) {
        y = Loop(limit, "", x) <
          body = b (int64 i, bool go, float[1, 1] s) => (bool more, float[1, 1] next) {
            w = Constant <value = float[1, 1] {3}> ()
            next = MatMul(s, w)
            more = Less(i, limit)
          }>
      })");
  ASSERT_EQ(graph.TrainableVariables().size(), 1);
  const Feeds feeds = {{"limit", NDArray::Scalar<int64_t>(2)}, {"x", Array("[[1]]")}};
  EXPECT_TRUE(IsClose(Slope(graph, feeds, Trainable(graph).front().c_str()), "[[6]]"));
}

TEST(OnnxWeightsTest, ATransposedCopyOfAnEmbeddingStaysTied) {
  const std::string text = R"(
      g (int64[1] x) => (float[1, 3] y)
      <float[2, 3] head = {1, 3, 5, 2, 4, 6}, float[3, 2] table = {1, 2, 3, 4, 5, 6}> {
        a = Gather(table, x)
        y = MatMul(a, head)
      })";
  const Graph graph = Imported(text);
  EXPECT_THAT(Trainable(graph), ElementsAre("table"));
  EXPECT_TRUE(IsClose(Slope(graph, {{"x", Array("[0]", DataType::kInt64)}}, "table"),
                      "[[10, 14], [1, 2], [1, 2]]"));
  // PyTorch would not give one parameter two names.
  EXPECT_THAT(Trainable(Imported(text, "pytorch")), ElementsAre("head", "table"));
}

TEST(OnnxWeightsTest, EqualParametersThatTorchScriptMergedTrainApart) {
  const std::string text = R"(
      g (float[2] x) => (float[2] y) <float[2] first = {1, 1}> {
        second = Identity(first)
        h = Mul(x, first)
        y = Add(h, second)
      })";
  EXPECT_THAT(Trainable(Imported(text, "pytorch")), ElementsAre("first", "second"));
  EXPECT_THAT(Trainable(Imported(text)), ElementsAre("first"));
}

TEST(OnnxWeightsTest, TorchScriptsNodeNamesTellASecondCallFromADeepCopy) {
  const auto weights = [](const std::string& first, const std::string& second) {
    return Trainable(Imported(R"(
        g (float[1, 2] x) => (float[1, 2] y) <float[2, 2] "onnx::MatMul_1" = {1, 2, 3, 4}> {
          "onnx::MatMul_2" = Identity("onnx::MatMul_1")
          [")" + first + R"(/MatMul"] h = MatMul(x, "onnx::MatMul_1")
          [")" + second + R"(/MatMul"] y = MatMul(h, "onnx::MatMul_2")
        })",
                              "pytorch"))
        .size();
  };
  EXPECT_EQ(weights("/fc", "/fc_1"), 1);
  EXPECT_EQ(weights("/fc_1", "/fc_2"), 2);
  EXPECT_EQ(weights("/layers.0/fc", "/layers.1/fc"), 2);
}

TEST(OnnxWeightsTest, BiasesTellTiedLayersFromDeepCopies) {
  const auto with_second_bias = [](const std::string& initializer, const std::string& node) {
    return Imported(R"(
        g (float[1, 2] x) => (float[1, 2] y)
        <float[2, 2] "onnx::MatMul_1" = {1, 2, 3, 4}, float[2] "a.bias" = {5, 6})" +
                        initializer + R"(> {
          )" + node + R"(
          "onnx::MatMul_2" = Identity("onnx::MatMul_1")
          ["/a/MatMul"] p = MatMul(x, "onnx::MatMul_1")
          ["/a/Add"] h = Add("a.bias", p)
          ["/b/MatMul"] q = MatMul(h, "onnx::MatMul_2")
          ["/b/Add"] y = Add("b.bias", q)
        })",
                    "pytorch");
  };
  EXPECT_THAT(Trainable(with_second_bias(R"(, float[2] "b.bias" = {7, 8})", "")),
              UnorderedElementsAre("onnx::MatMul_1", "a.bias", "b.bias"));
  EXPECT_THAT(Trainable(with_second_bias("", R"("b.bias" = Identity("a.bias"))")),
              UnorderedElementsAre("onnx::MatMul_1", "onnx::MatMul_2", "a.bias", "b.bias"));
}

TEST(OnnxWeightsTest, PyTorchsMarksOutrankUse) {
  const Graph graph = Deserialize(MarkedOnnxBytes(
      R"(g (float[1, 2] x) => (float[1, 2] y)
         <float t = {0.7}, float[2, 2] fixed = {1, 2, 3, 4}, float[2, 2] val_0 = {5, 6, 7, 8},
          float[2, 2] val_1 = {4, 3, 2, 1}, float root = {2}> {
           a = Mul(x, t)
           b = MatMul(a, fixed)
           c = MatMul(b, val_0)
           d = MatMul(c, val_1)
           y = Mul(d, root)
         })",
      {.kinds = {{"t", "PARAMETER"},
                 {"fixed", "BUFFER"},
                 {"f.weight", "PARAMETER"},
                 {"basis", "BUFFER"},
                 {"s", "PARAMETER"}},
       .folded_from = {{"val_0", "['f.weight']"}, {"val_1", "['basis']"}, {"root", "['s']"}},
       .calls = {{"a", {"", "%x, %t"}},
                 {"b", {"", "%a, %fixed"}},
                 {"c", {"f", "%b, %f_weight"}},
                 {"d", {"", "%c, %basis"}},
                 {"y", {"", "%d, %root"}}}}));
  EXPECT_THAT(Trainable(graph), ElementsAre("t", "val_0", "root"));
  EXPECT_THAT(Doubtful(graph), ElementsAre("root"));
  EXPECT_THAT(Reason(graph, "fixed"), HasSubstr("BUFFER"));
  EXPECT_THAT(Reason(graph, "val_0"), HasSubstr("f.weight"));
}

TEST(OnnxWeightsTest, FreshNormsThatPyTorchMergedAreSeparatedAgain) {
  const Graph graph = Deserialize(MarkedOnnxBytes(
      R"(g (float[n, 2] x) => (float[n, 2] y) <float[2] "a.weight" = {1, 1}, float[2] "a.bias" = {0, 0}> {
           p = LayerNormalization(x, "a.weight", "a.bias")
           q = BatchNormalization(p, "a.weight", "a.bias", "a.bias", "a.weight")
           r = LayerNormalization(q, "a.weight")
           y = LayerNormalization(r, "a.weight", "a.bias")
         })",
      {.kinds = {{"a.weight", "PARAMETER"},
                 {"a.bias", "PARAMETER"},
                 {"b.weight", "PARAMETER"},
                 {"b.bias", "PARAMETER"},
                 {"b.running_mean", "BUFFER"},
                 {"b.running_var", "BUFFER"}},
       .calls = {{"p", {"a", "%x, %a_weight, %a_bias"}},
                 {"q", {"b", "%p, %b_weight, %b_bias, %b_running_mean, %b_running_var"}},
                 {"r", {"plain", "%q, None"}},
                 {"y", {"a", "%r, %a_weight, %a_bias"}}}}));
  EXPECT_THAT(Trainable(graph), UnorderedElementsAre("a.weight", "a.bias", "b.weight", "b.bias"));
  EXPECT_TRUE(IsClose(graph.Get("b.running_var").value(), "[1, 1]"));
  EXPECT_EQ(graph.Consumers(graph.Get("a.bias")).size(),
            graph.Consumers(graph.Get("a.weight")).size());
}

TEST(OnnxWeightsTest, WhatPyTorchFoldedOrDroppedIsOneParameterAgain) {
  const Graph graph = Deserialize(MarkedOnnxBytes(
      R"(g (int64[2] x) => (float[2, 1] y)
         <float[3, 2] "e.weight" = {1, 2, 3, 4, 5, 6}, float[2, 3] val_0 = {1, 3, 5, 2, 4, 6},
          float[2, 2] expand = {7, 8, 7, 8}, float[1, 3] "h.weight" = {1, 0, 0}> {
           a = Gather("e.weight", x)
           b = Add(a, expand)
           c = MatMul(b, val_0)
           y = Gemm <transB = 1> (c, "h.weight")
         })",
      {.kinds = {{"e.weight", "PARAMETER"},
                 {"token", "PARAMETER"},
                 {"h.weight", "PARAMETER"},
                 {"h.bias", "PARAMETER"}},
       .folded_from = {{"val_0", "['e.weight']"}, {"expand", "['token', 'val_1']"}},
       .calls = {{"a", {"e", "%e_weight, %x"}},
                 {"b", {"", "%a, %expand"}},
                 {"c", {"", "%b, %e_weight"}},
                 {"y", {"h", "%c, %h_weight, %h_bias"}}}}));
  EXPECT_THAT(Trainable(graph), UnorderedElementsAre("e.weight", "token", "h.weight", "h.bias"));
  const Feeds feeds = {{"x", Array("[1, 2]", DataType::kInt64)}};
  EXPECT_TRUE(IsClose(Slope(graph, feeds, "token"), "[[2, 4]]"));
  EXPECT_TRUE(IsClose(Slope(graph, feeds, "h.bias"), "[2]"));
  EXPECT_TRUE(IsClose(Slope(graph, feeds, "e.weight"), "[[22, 26], [1, 2], [1, 2]]"));
}

TEST(OnnxWeightsTest, AFoldedLookUpOrExponentialIsPutBack) {
  const Graph graph = Deserialize(MarkedOnnxBytes(
      R"(g (float[3, 2] x) => (float[3, 2] y)
         <float[3, 2] embedding = {1, 2, 3, 4, 1, 2}, float exp = {2}> {
           a = Add(x, embedding)
           y = Mul(a, exp)
         })",
      {.kinds = {{"types.weight", "PARAMETER"}, {"ids", "BUFFER"}, {"scale", "PARAMETER"}},
       .folded_from = {{"embedding", "['ids', 'types.weight']"}, {"exp", "['scale']"}},
       .calls = {{"a", {"", "%x, %embedding"}}, {"y", {"", "%a, %exp"}}}}));
  const Feeds feeds = {{"x", NDArray::Zeros({3, 2})}};
  EXPECT_THAT(Trainable(graph), ElementsAre("types.weight/rows", "scale"));
  EXPECT_TRUE(IsClose(Slope(graph, feeds, "types.weight/rows"), "[[4, 4], [2, 2]]"));
  EXPECT_TRUE(IsClose(Slope(graph, feeds, "scale"), "26"));
}

using OnnxWeightsFileTest = FileFixture;

TEST_F(OnnxWeightsFileTest, TheChoicesOutliveASaveAndAnExport) {
  const Graph graph = Imported(kScaled);
  graph.Get("c1").Unfreeze();
  graph.Get("c5").Freeze();
  SaveOnnx(graph, Path("again.onnx"));
  EXPECT_EQ(OnnxObjection(Path("again.onnx")), "");
  Save(graph, Path("again.ctg"));
  for (const char* file : {"again.onnx", "again.ctg"}) {
    const Graph again = Load(Path(file));
    EXPECT_THAT(Trainable(again), ElementsAre("c1", "c4")) << file;
    EXPECT_THAT(Doubtful(again), ElementsAre("c3", "c4")) << file;
    EXPECT_EQ(Reason(again, "c2"), Reason(graph, "c2")) << file;
  }
}

TEST_F(OnnxWeightsFileTest, AGraphThatWasBuiltInCodeComesBackWithItsOwnKinds) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {1, 200});
  const SDVariable basis = graph.Constant("basis", NDArray::Ones({200, 200}));
  const SDVariable small = graph.Constant("small", NDArray::Ones({200, 1}));
  const SDVariable y = MatMul(MatMul(x, basis), small) * graph.Variable("t", Array("2"));
  SaveOnnx(graph, Path("model.onnx"), {.outputs = {y}});
  const Graph again = Load(Path("model.onnx"));
  EXPECT_THAT(Trainable(again), ElementsAre("t"));
  EXPECT_EQ(again.Get("basis").kind(), VariableKind::kConstant);
}

}  // namespace
}  // namespace cotangent
