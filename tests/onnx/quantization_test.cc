// ONNX's own quantising ops and storage types: their values, gradients, weights and exports.

#include "cotangent/tests/onnx/domain_fixture.h"

namespace cotangent {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;
using testing::UnorderedElementsAre;

class OnnxQuantizationTest : public DomainFixture {
 protected:
  // The types of the exported nodes, apart from those that only give constants a shape.
  std::vector<std::string> ExportedOps(const Graph& graph) const {
    SaveOnnx(graph, Path("model.onnx"));
    EXPECT_EQ(OnnxObjection(Path("model.onnx")), "");
    std::vector<std::string> ops = OnnxOpsOf(Path("model.onnx"));
    std::erase(ops, "Constant");
    std::erase(ops, "Expand");
    return ops;
  }

  // The gradient of the sum of y by the array x.
  static NDArray Slope(const Graph& graph) {
    return Session(graph).Eval({}, Gradient(Sum(graph.Get("y")), graph.Get("x")));
  }
};

TEST_F(OnnxQuantizationTest, ScalesServeATensorAnAxisOrABlock) {
  const std::string x = "float[2, 3] x = {1, 2.5, -3, 7, 300, -300}, ";
  Expect(Model(x + "float[1] s = {1}", "y = QuantizeLinear(x, s)"), "[[1, 2, 0], [7, 255, 0]]");
  Expect(Model(x + "float[2] s = {0.5, 2}, int8[2] z = {1, -1}",
               "y = QuantizeLinear<axis = 0>(x, s, z)"),
         "[[3, 6, -5], [3, 127, -128]]");
  Expect(Model(x + "float[2, 2] s = {1, 2, 4, 100}",
               "q = QuantizeLinear<block_size = 2, output_dtype = 5>(x, s) "
               "y = DequantizeLinear<block_size = 2>(q, s)",
               21),
         "[[1, 2, -4], [8, 300, -300]]");
}

TEST_F(OnnxQuantizationTest, IntegerProductsTakeVectorsAndZeroPointsForEachLine) {
  const std::string arrays =
      "uint8[2, 2] a = {1, 2, 3, 5}, uint8[2] v = {1, 2}, uint8[1, 1, 3] x = {1, 2, 3}, "
      "uint8[2, 1, 2] w = {1, 2, 3, 5}, uint8 one = {1}";
  Expect(Model(arrays, "y = MatMulInteger(a, a, v, v)"), "[[2, 3], [6, 9]]");
  Expect(Model(arrays, "y = MatMulInteger(v, a)"), "[7, 12]");
  Expect(Model(arrays, "y = MatMulInteger(a, v, one)"), "[2, 10]");
  Expect(Model(arrays, "y = ConvInteger<pads = [1, 0]>(x, w, one, v)"), "[[[0, 1, 2], [0, 3, 7]]]");
}

TEST_F(OnnxQuantizationTest, ConvolutionOfCodesHasAGradientAndIsExportedBetweenItsQuantisers) {
  const Graph graph = Model(
      "float[1, 1, 4] x = {1, 2, 200, 0.5}, float s = {0.5}, uint8 z = {10}, float ys = {2}, "
      "int8[2, 1, 1] w = {2, 4}, float[2] ws = {0.5, 0.25}, int8[2] wz = {0, 0}, "
      "int32[2] b = {8, 16}",
      "q = QuantizeLinear(x, s, z) c = QLinearConv(q, s, z, w, ws, wz, ys, z, b) "
      "p = MaxPool<kernel_shape = [2], strides = [2]>(c) t = Transpose<perm = [0, 2, 1]>(p) "
      "y = DequantizeLinear(t, ys, z)");
  Expect(graph, "[[[4, 4], [124, 124]]]");
  EXPECT_THAT(Trained(graph), ElementsAre("x"));
  EXPECT_THAT(ExportedOps(graph),
              ElementsAre("QuantizeLinear", "DequantizeLinear", "DequantizeLinear", "Mul",
                          "DequantizeLinear", "Conv", "QuantizeLinear", "MaxPool", "Transpose",
                          "DequantizeLinear"));
  // The first two codes of each channel tie, and the third element is clamped.
  EXPECT_TRUE(IsClose(Slope(graph), "[[[2, 0, 0, 0]]]"));
}

TEST_F(OnnxQuantizationTest, GradientsPassThroughOpsThatPickAmongCodes) {
  const auto check = [&](const std::string& node, std::string_view y, std::string_view slope) {
    const Graph graph = Model(
        "float[1, 4, 1, 1] x = {-2, 1, 3, 5}, float s = {0.5}, int8 z = {0}, int8 top = {8}, "
        "float[4] twice = {1, 1, 1, 2}, int64[8] pads = {0, 1, 0, 0, 0, 0, 0, 0}, "
        "int64[1] flat = {-1}",
        "q = QuantizeLinear(x, s, z) p = " + node +
            " r = Reshape(p, flat) y = DequantizeLinear(r, s, z)");
    Expect(graph, y);
    EXPECT_TRUE(IsClose(Slope(graph).Reshape({4}), slope)) << node;
  };
  check("Relu(q)", "[0, 1, 3, 5]", "[0, 1, 1, 1]");
  check("Clip(q, z, top)", "[0, 1, 3, 4]", "[0, 1, 1, 0]");
  check("ReduceMax(q)", "[5]", "[0, 0, 0, 1]");
  check("DepthToSpace<blocksize = 2>(q)", "[-2, 1, 3, 5]", "[1, 1, 1, 1]");
  check("Pad(q, pads, top)", "[4, -2, 1, 3, 5]", "[1, 1, 1, 1]");
  check(R"(Resize(q, "", twice))", "[-2, -2, 1, 1, 3, 3, 5, 5]", "[2, 2, 2, 2]");
}

TEST_F(OnnxQuantizationTest, DynamicFormHasAGradientAndTrainsOnlyItsBias) {
  const Graph graph = Deserialize(OnnxBytes(R"(
      g (float[1, 2] x) => (float[1, 2] y)
      <int8[2, 2] w = {1, 2, 3, -4}, float[2] ws = {0.5, 2}, float[2] shift = {1, 2}> {
        q, s, z = DynamicQuantizeLinear(x)
        sums = MatMulInteger(q, w, z)
        floats = Cast<to = 1>(sums)
        scales = Mul(s, ws)
        product = Mul(floats, scales)
        y = Add(product, shift)
      })"));
  EXPECT_THAT(Trained(graph), ElementsAre("shift"));
  EXPECT_THAT(ExportedOps(graph),
              ElementsAre("DynamicQuantizeLinear", "MatMulInteger", "Cast", "Mul", "Mul", "Add"));
  const Feeds feeds = {{"x", Array("[[-10, 500]]")}};
  const SDVariable slope = Gradient(Sum(graph.Get("y")), graph.Get("x"));
  EXPECT_TRUE(IsClose(Session(graph).Eval(feeds, graph.Get("y")), "[[746, -4038]]"));
  EXPECT_TRUE(IsClose(Session(graph).Eval(feeds, slope), "[[4.5, -6.5]]"));
}

TEST_F(OnnxQuantizationTest, WeightsBehindQuantisersTrainAndTheirScalesDoNot) {
  Graph graph = Deserialize(OnnxBytes(R"(
      g (float[2, 2] x) => (float[2, 2] y)
      <float[2, 2] a = {0, 0, 0, 0}, float[2] s = {0.125, 0.25}, int8[2] z = {0, 0},
       float[2] c = {0, 0}> {
        q = QuantizeLinear<axis = 0>(a, s, z)
        w = DequantizeLinear<axis = 0>(q, s, z)
        y = Gemm<transB = 1>(x, w, c)
      })"));
  EXPECT_THAT(Trained(graph), UnorderedElementsAre("a", "c"));
  EXPECT_THAT(ExportedOps(graph), ElementsAre("QuantizeLinear", "DequantizeLinear", "Gemm"));
  const SDVariable target = graph.Constant(Array("[[1, 2], [-1, -2]]"));
  Trainer trainer(graph, Sum(Square(graph.Get("y") - target)), Sgd{.learning_rate = 0.1});
  const Feeds feeds = {{"x", Array("[[1, 0], [-1, 0]]")}};
  for (int step = 0; step < 12; ++step) trainer.Step(feeds);
  EXPECT_TRUE(IsClose(Session(graph).Eval(feeds, graph.Get("y")), "[[1, 2], [-1, -2]]"));
  EXPECT_TRUE(IsClose(graph.Get("s").value(), "[0.125, 0.25]"));
}

// In ONNX's text, each number of a packed tensor is a byte. 0x8F is -1 and then -8.
TEST_F(OnnxQuantizationTest, FourBitWeightsStayPacked) {
  const Graph graph = Model(
      "int4[3, 3] w = {143, 33, 67, 101, 7}, float[2, 3] s = {1, 1, 1, 2, 2, 2}, "
      "int4[2, 3] z = {0, 16, 241}",
      "y = DequantizeLinear<axis = 0, block_size = 2>(w, s, z)", 21);
  Expect(graph, "[[-1, -8, 1], [2, 3, 4], [8, 10, 16]]");
  EXPECT_THAT(ExportedOps(graph), ElementsAre("DequantizeLinear"));
  EXPECT_EQ(graph.Get("w").value().bytes(), 5);
  EXPECT_EQ(Load(Path("model.onnx")).Get("w/int4").value().bytes(), 5);
  Expect(Model("uint4[3] w = {143, 1}", "y = Cast<to = 1>(w)", 21), "[15, 8, 1]");
  Expect(Model("int2[5] w = {228, 1}", "y = Cast<to = 1>(w)", 25), "[0, 1, -2, -1, 1]");
}

TEST_F(OnnxQuantizationTest, FourBitWeightsGoToTheFileOfData) {
  const NDArray codes = NDArray::Full({2049}, -3, DataType::kInt8);
  Graph graph;
  const SDVariable w = UnpackBits(graph.Constant(PackBits(codes, 4)), 4, {2049}, DataType::kInt8);
  SaveOnnx(graph, Path("model.onnx"),
           {.outputs = {Sum(Cast(w, DataType::kFloat32)).Rename("y")}, .max_inline_bytes = 0});
  EXPECT_TRUE(std::filesystem::exists(Path("model.onnx.data")));
  EXPECT_TRUE(IsClose(Eval(Load(Path("model.onnx"))), "-6147"));
}

TEST_F(OnnxQuantizationTest, AValueKeepsItsStorageTypeUntilItIsCast) {
  const auto through = [](const std::string& nodes) {
    return Model("float[3] x = {-20, 3, 9}, float s = {1}, int4[1] z = {0}, bool c = {1}", nodes,
                 21);
  };
  Expect(through("t = Transpose(z) y = QuantizeLinear(x, s, t)"), "[-8, 3, 7]");
  Expect(through("t = Cast<to = 3>(z) y = QuantizeLinear(x, s, t)"), "[-20, 3, 9]");
  Expect(through("y = CastLike(x, z)"), "[-4, 3, -7]");
  Expect(through("t = Constant<value = uint4[1] {1}>() y = QuantizeLinear(x, s, t)"), "[0, 4, 10]");
  Expect(through("y = QuantizeLinear<output_dtype = 21>(x, s)"), "[0, 3, 9]");
  const Graph branching = Deserialize(OnnxBytes(R"(
      g (bool c, int4 z) => (y) <float[2] x = {-20, 9}, float s = {1}> {
        t = If(c) <then_branch = a () => (int4 u) { u = Identity(z) },
                   else_branch = b () => (int4 v) <int4 w = {1}> { v = Identity(w) }>
        y = QuantizeLinear(x, s, t)
      })",
                                                21));
  const Feeds feeds = {{"c", NDArray::Scalar(true)}, {"z", Array("0", DataType::kInt8)}};
  EXPECT_TRUE(IsClose(Session(branching).Run(feeds).at("y"), "[-8, 7]"));
  const Graph failing = Deserialize(OnnxBytes(R"(
      g (bool c, int4 z) => (y) <float[2] x = {-20, 9}, float s = {1}, int64[1] two = {2}> {
        t = If(c) <then_branch = a () => (int4 u) { u = Reshape(z, two) },
                   else_branch = b () => (int4 v) { v = Identity(z) }>
        y = QuantizeLinear(x, s, t)
      })",
                                              21));
  const Feeds other = {{"c", NDArray::Scalar(false)}, {"z", feeds.at("z")}};
  EXPECT_TRUE(IsClose(Session(failing).Run(other).at("y"), "[-8, 7]"));
  const Graph looping =
      Model("float[2] x = {-20, 9}, float s = {1}, int4 z = {0}, int64 n = {2}", R"(
      t, all = Loop(n, "", z) <body = b (int64 i, bool c, int4 u) => (bool d, int4 v, int4[2] q) {
        d = Identity(c)
        v = Identity(u)
        q = QuantizeLinear(x, s, u)
      }>
      y = QuantizeLinear(x, s, t))",
            21);
  Expect(looping, "[-8, 7]");
  Expect(looping, "[[-8, 7], [-8, 7]]", "all");
}

TEST_F(OnnxQuantizationTest, SmallFloatsRoundToEvenAndSaturate) {
  const auto cast = [](const std::string& attributes) {
    return Model("float[5] x = {0.001, -17, 19, 500, 100000}", "y = Cast<" + attributes + ">(x)",
                 24);
  };
  Expect(cast("to = 17"), "[0.001953125, -16, 20, 448, 448]");
  Expect(cast("to = 18"), "[0.0009765625, -16, 20, 240, 240]");
  Expect(cast("to = 20"), "[0.0009765625, -16, 20, 512, 57344]");
  Expect(cast("to = 17, saturate = 0"), "[0.001953125, -16, 20, nan, nan]");
  Expect(cast("to = 19, saturate = 0"), "[0.0009765625, -16, 20, 512, inf]");
  Expect(cast("to = 23"), "[0, -6, 6, 6, 6]");
  Expect(cast("to = 24"), "[0.001953125, 32, 32, 512, 131072]");
  Expect(cast(R"(to = 24, round_mode = "down")"), "[0.0009765625, 16, 16, 256, 65536]");
  Expect(cast(R"(to = 24, round_mode = "nearest")"), "[0.0009765625, 16, 16, 512, 131072]");
}

TEST_F(OnnxQuantizationTest, EightBitFloatsAreCodesWithAGradient) {
  const std::string arrays =
      "float[3] x = {34, 38, 1000}, float s = {2}, float8e4m3fn z = {0}, "
      "float8e4m3fn[3] w = {1, 184, 126}";
  const Graph graph = Model(arrays, "q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)");
  Expect(graph, "[32, 40, 896]");
  EXPECT_TRUE(IsClose(Slope(graph), "[1, 1, 0]"));
  const Graph stored = Model(arrays, "y = DequantizeLinear(w, s)");
  Expect(stored, "[0.00390625, -2, 896]");
  EXPECT_EQ(stored.Get("w").dtype(), DataType::kFloat16);
  EXPECT_EQ(stored.Get("w").kind(), VariableKind::kConstant);
}

TEST_F(OnnxQuantizationTest, OpsWithoutAFormInOnnxAreExportedAsArithmetic) {
  Graph graph;
  const SDVariable x = graph.Constant(Array("[0.3, 7]", DataType::kFloat64));
  const SDVariable scale = graph.Constant(Array("0.25", DataType::kFloat64));
  graph.SetOutputs(
      {FakeQuantize(x, scale, graph.Constant(Array("0", DataType::kInt8))).Rename("y")});
  Expect(graph, "[0.25, 7]");
  EXPECT_THAT(ExportedOps(graph), Not(Contains("QuantizeLinear")));
}

TEST_F(OnnxQuantizationTest, PoolingAndClippingOfDequantisedValuesStaySingleOps) {
  const Graph graph = Deserialize(OnnxBytes(R"(
      g (uint8[1, 1, n] x) => (float[1, 1, 1] y)
      <float s = {1}, int8[1, 1, 1] q = {2}, float low = {0}, float high = {6}> {
        a = DequantizeLinear(x, s)
        w = DequantizeLinear(q, s)
        mean = GlobalAveragePool(a)
        c = Conv(mean, w)
        y = Clip(c, low, high)
      })"));
  EXPECT_THAT(ExportedOps(graph), IsSupersetOf({"GlobalAveragePool", "Clip"}));
  const Feeds feeds = {{"x", Array("[[[1, 4]]]", DataType::kUInt8)}};
  EXPECT_TRUE(IsClose(Session(Load(Path("model.onnx"))).Run(feeds).at("y"), "[[[5]]]"));
}

TEST_F(OnnxQuantizationTest, AnExportDequantisesOnlyTheRowsThatItLooksUp) {
  const std::string table = "int8[3, 2] q = {1, 2, 3, 4, 5, 6}, int64[1, 2] i = {-1, 1}, ";
  for (const auto& [scale, layout] :
       {std::pair("[3]", "axis = 0"), std::pair("[3, 1]", "axis = 1, block_size = 2")}) {
    const Graph graph =
        Model(table + "float" + scale + " s = {1, 2, 3}",
              std::string("w = DequantizeLinear<") + layout + ">(q, s) y = Gather(w, i)", 21);
    Expect(graph, "[[[15, 18], [6, 8]]]");
    EXPECT_THAT(ExportedOps(graph), ElementsAre("Cast", "Reshape", "Gather", "Gather", "Gather",
                                                "DequantizeLinear", "Reshape"));
  }
}

TEST_F(OnnxQuantizationTest, ConvIntegerPadsWithItsZeroPointAtAnySize) {
  const Graph graph = Deserialize(OnnxBytes(R"(
      g (uint8[1, 1, n] x) => (int32[1, 1, m] y) <uint8[1, 1, 3] w = {1, 1, 1}, uint8 z = {1}> {
        y = ConvInteger<auto_pad = "SAME_UPPER", strides = [2]>(x, w, z)
      })"));
  EXPECT_THAT(ExportedOps(graph), Contains("ConvInteger"));
  const Feeds feeds = {{"x", Array("[[[2, 3, 5]]]", DataType::kUInt8)}};
  EXPECT_TRUE(IsClose(Session(Load(Path("model.onnx"))).Run(feeds).at("y"), "[[[3, 6]]]"));
}

TEST_F(OnnxQuantizationTest, WhatMakesNoSenseIsRefusedWithItsCause) {
  const auto refusal = [](const std::string& arrays, const std::string& node) {
    return Refusal([&] { Model("float[2, 2] x = {1, 2, 3, 4}, " + arrays, "y = " + node, 21); });
  };
  EXPECT_THAT(refusal("int4[5] w = {1, 2}", "Identity(w)"), HasSubstr("its 5 elements"));
  EXPECT_THAT(refusal("float[3] s = {1, 2, 3}", "QuantizeLinear(x, s)"), HasSubstr("the scale"));
  EXPECT_THAT(refusal("float[2] s = {1, 2}", "QuantizeLinear<axis = 2>(x, s)"), HasSubstr("axis"));
  EXPECT_THAT(refusal("float[2, 2] s = {1, 2, 3, 4}", "QuantizeLinear<block_size = -1>(x, s)"),
              HasSubstr("block size"));
  EXPECT_THAT(refusal("float s = {1}", "QuantizeLinear(x, s, s)"), HasSubstr("zero point"));
  EXPECT_THAT(refusal("uint8 z = {1}", "MatMulInteger(z, z)"), HasSubstr("rows, columns"));
  EXPECT_THAT(refusal("float s = {1}", "EyeLike<dtype = 22>(x)"), HasSubstr("int4"));
}

}  // namespace
}  // namespace cotangent
