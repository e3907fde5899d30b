// ONNX Runtime's quantised ops.

#include <algorithm>

#include "cotangent/tests/onnx/domain_fixture.h"

namespace cotangent {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

// ONNX's text for `count` elements, which start with `first` and go on with `rest`.
std::string Filled(const std::string& first, int rest, int count) {
  std::string text = "{" + first;
  for (auto given = std::ranges::count(first, ',') + 1; given < count; ++given)
    text += ", " + std::to_string(rest);
  return text + "}";
}

class OnnxMicrosoftQuantizedTest : public DomainFixture {
 protected:
  // The codes x stand for -1, 0, 2 and 5 with the scale s and the zero point z.
  static Graph OnCodes(const std::string& node, const std::string& shape = "[2, 2]") {
    return Model("uint8" + shape +
                     " x = {8, 10, 14, 20}, float s = {0.5}, uint8 z = {10}, float t = {0.25}, "
                     "uint8 o = {100}, int8[2, 2] w = {1, 2, 3, -4}, float[2] ws = {1, 0.5}, "
                     "int8[2] wz = {0, 0}, int8[2, 2, 1] f = {1, 2, 3, -4}, int32[2] b = {2, 4}, "
                     "bool[2] c = {1, 0}, float[1, 2] a = {-10, 500}",
                 "y = com.microsoft." + node);
  }

  // Also that the export has that op.
  void ExpectKept(const Graph& graph, const char* op, std::string_view expected) const {
    Expect(graph, expected);
    EXPECT_THAT(OnnxOpsOf(Path("exported.onnx")), Contains(op));
  }
};

TEST_F(OnnxMicrosoftQuantizedTest, ElementwiseOps) {
  Expect(OnCodes("DequantizeLinear(x, s, z)"), "[[-1, 0], [2, 5]]");
  Expect(OnCodes("QuantizeLinear(a, s, o)"), "[[80, 255]]");
  Expect(OnCodes("QLinearAdd(x, s, z, x, t, z, t, o)"), "[[94, 100], [112, 130]]");
  Expect(OnCodes("QLinearMul(x, s, z, x, s, z, t)"), "[[4, 0], [16, 100]]");
  Expect(OnCodes("QLinearLeakyRelu<alpha = 0.5>(x, s, z, t, o)"), "[[98, 100], [108, 120]]");
  Expect(OnCodes("QLinearSigmoid(x, s, z, t, o)"), "[[101, 102], [104, 104]]");
  Expect(OnCodes("QLinearWhere(c, x, s, z, x, t, z, t, o)"), "[[96, 100], [108, 110]]");
  Expect(OnCodes("QLinearConcat<axis = 1>(t, o, x, s, z, x, t, z)"),
         "[[96, 100, 98, 100], [108, 120, 104, 110]]");
  Expect(OnCodes("QLinearSoftmax<axis = 0, opset = 13>(x, s, z, t, o)"),
         "[[100, 100], [104, 104]]");
  Expect(OnCodes("QLinearSoftmax<axis = 0, opset = 11>(x, s, z, t, o)"),
         "[[100, 100], [100, 104]]");
}

TEST_F(OnnxMicrosoftQuantizedTest, WindowsTakeEitherLayout) {
  const auto image = [](const std::string& node) { return OnCodes(node, "[1, 2, 2]"); };
  Expect(image("QLinearGlobalAveragePool(x, s, z, t, o)"), "[[[98], [114]]]");
  Expect(image("QLinearGlobalAveragePool<channels_last = 1>(x, s, z, t, o)"), "[[[102, 110]]]");
  Expect(image("QLinearAveragePool<kernel_shape = [2], channels_last = 1>(x, s, z, t, o)"),
         "[[[102, 110]]]");
  Expect(image("NhwcMaxPool<kernel_shape = [2]>(x)"), "[[[14, 20]]]");
  Expect(image("QLinearConv<channels_last = 1>(x, s, z, f, ws, wz, t, o, b)"),
         "[[[100, 98], [152, 76]]]");
}

TEST_F(OnnxMicrosoftQuantizedTest, Products) {
  Expect(OnCodes("QGemm<transB = 1>(x, s, z, w, ws, wz, b, t, o)"), "[[100, 98], [152, 76]]");
  EXPECT_THAT(OnnxOpsOf(Path("exported.onnx")), Contains("Gemm"));
  Expect(OnCodes("QGemm<transA = 1, alpha = 2.0>(x, s, z, w, ws, wz, b)"), "[[12, -8], [32, -18]]");
  Expect(OnCodes("MatMulIntegerToFloat(x, w, s, ws, z, wz, ws)"), "[[0, -0.5], [18, -7.5]]");
  const Graph dynamic = OnCodes("DynamicQuantizeMatMul(a, w, ws)");
  ExpectKept(dynamic, "MatMulInteger", "[[1490, -1010]]");
  const SDVariable slope = Gradient(Sum(dynamic.Get("y")), dynamic.Get("a"));
  EXPECT_TRUE(IsClose(Session(dynamic).Eval({}, slope), "[[2, 1]]"));
}

TEST_F(OnnxMicrosoftQuantizedTest, LayersEqualTheirFloatFormsOnExactCodes) {
  const std::string arrays =
      "uint8[1, 2, 1] q = {8, 14}, float[1, 2, 1] x = {-1, 2}, float s = {0.5}, uint8 z = {10}, "
      "int8[1, 3] wq = {1, 2, -3}, float[1, 3] w = {0.5, 1, -1.5}, float[3] b = {0, 1, 2}, "
      "int8[1, 1, 4] rq = {1, 2, 3, 4}, float[1, 4, 1] r = {0.5, 1, 1.5, 2}, "
      "float[1, 4] each = {0.5, 0.5, 0.5, 0.5}, int8[1] rz = {0}, float[2, 1, 1] steps = {-1, 2}";
  const auto same = [&](const std::string& quantized, const std::string& plain) {
    const Graph graph = Model(arrays, "y = com.microsoft." + quantized);
    const NDArray expected = Eval(Model(arrays, "y = " + plain));
    SaveOnnx(Deserialize(Serialize(graph)), Path("layer.onnx"));
    for (const NDArray& y : {Eval(graph), Eval(Load(Path("layer.onnx")))})
      EXPECT_EQ(DescribeDifference(y, expected, {1e-5, 1e-6}), std::nullopt);
  };
  same(R"(QAttention<num_heads = 1>(q, wq, b, s, s, "", z))",
       "com.microsoft.Attention<num_heads = 1>(x, w, b)");
  same(R"(DynamicQuantizeLSTM(steps, rq, rq, "", "", "", "", "", each, rz, s, rz))",
       "LSTM(steps, r, r)");
  EXPECT_THAT(OnnxOpsOf(Path("layer.onnx")), Contains("DynamicQuantizeLSTM"));
}

// The depth is 17, so the second block is padded. Its first code is the only one that counts.
TEST_F(OnnxMicrosoftQuantizedTest, MatMulNBitsTakesEveryFormOfZeroPoints) {
  const auto product = [](int bits, const std::string& zeros) {
    const std::string width = std::to_string(bits);
    return Model(
        "float[1, 17] x = " + Filled("2", 1, 17) + ", uint8[1, 2, " + std::to_string(2 * bits) +
            "] w = " + Filled("3", 1, 4 * bits) + ", float[2] s = {1, 10}, float[1] b = {0.5}" +
            (zeros.empty() ? "" : ", " + zeros),
        "y = com.microsoft.MatMulNBits<K = 17, N = 1, block_size = 16, accuracy_level = 4, "
        "bits = " +
            width + ">(x, w, s, " + (zeros.empty() ? R"("")" : "z") + R"(, "", b))");
  };
  ExpectKept(product(4, ""), "MatMulNBits", "[[-192.5]]");
  ExpectKept(product(4, "uint8[1] z = {33}"), "MatMulNBits", "[[-13.5]]");
  ExpectKept(product(4, "float[2] z = {1, 2.5}"), "MatMulNBits", "[[-18.5]]");
  ExpectKept(product(2, "uint8[1] z = {9}"), "MatMulNBits", "[[-17.5]]");
  ExpectKept(product(8, "uint8[2] z = {1, 2}"), "MatMulNBits", "[[-5.5]]");
  EXPECT_THAT(Read(Path("exported.onnx")), HasSubstr("accuracy_level"));
}

TEST_F(OnnxMicrosoftQuantizedTest, MatMulNBitsHasAGradientAndTrainsOnlyItsBias) {
  const Graph graph = Deserialize(OnnxBytes(
      "g (float[2] x, uint8[1] z) => (y) <uint8[1, 1, 8] w = " + Filled("195", 0, 8) +
      ", float[1, 1] s = {2}, float[1] b = {1}> { "
      R"(y = com.microsoft.MatMulNBits<K = 2, N = 1, block_size = 16>(x, w, s, z, "", b) })"));
  EXPECT_THAT(Trained(graph), ElementsAre("b"));
  const Feeds feeds = {{"x", Array("[1, 1]")}, {"z", Array("[5]", DataType::kUInt8)}};
  const SDVariable slope = Gradient(Sum(graph.Get("y")), graph.Get("x"));
  EXPECT_TRUE(IsClose(Session(graph).Eval(feeds, slope), "[-4, 14]"));
}

TEST_F(OnnxMicrosoftQuantizedTest, GatherBlockQuantizedTakesBytesAndFourBitTypes) {
  const auto gathered = [](const std::string& table, const std::string& zeros) {
    return Model(table + " = {33, 248}, float[2, 1] s = {1, 2}, int32[1] i = {-1}" + zeros,
                 std::string("y = com.microsoft.GatherBlockQuantized<block_size = 16>(w, i, s") +
                     (zeros.empty() ? ")" : ", z)"),
                 21);
  };
  const char* const op = "GatherBlockQuantized";
  ExpectKept(gathered("uint8[2, 1] w", ""), op, "[[0, 14]]");
  ExpectKept(gathered("uint8[2, 1] w", ", uint8[2, 1] z = {0, 3}"), op, "[[10, 24]]");
  ExpectKept(gathered("uint4[2, 2] w", ""), op, "[[16, 30]]");
  ExpectKept(gathered("int4[2, 2] w", ", int4[2, 1] z = {240}"), op, "[[-14, 0]]");
}

TEST_F(OnnxMicrosoftQuantizedTest, WhatIsNotSupportedOrMakesNoSenseIsRefusedByName) {
  const std::string sizes = "MatMulNBits<K = 2, N = 1, block_size = ";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {sizes + R"(8>(a, x, s, "", b))", "input g_idx"},
      {sizes + "8, bits = 3>(a, x, s)", "bits must be 2, 4 or 8"},
      {sizes + "0>(a, x, s)", "block_size must be from 1"},
      {sizes + "16>(a, x, s)", "take 8 elements"},
      {sizes + "8>(a, x, ws)", "the scales must have"},
      {sizes + "8>(a, w, s)", "the weights must be uint8"},
      {sizes + "8>(a, x, s, x)", "take 1 elements"},
      {"GatherBlockQuantized(z, b, s)", "axes of fixed sizes"},
      {"QLinearConcat<axis = 0>(s, z, x, s)", "three inputs for each"},
      {"QLinearSoftmax(x, s, z, t, o)", R"(lacks the attribute "opset")"},
      {"QGemm(x, s, z)", "lacks input 3"},
      {"NhwcMaxPool<kernel_shape = [2]>(x)", "channels"},
  };
  for (const auto& [node, cause] : cases) {
    EXPECT_THAT(Refusal([&] { OnCodes(node); }), HasSubstr(cause)) << node;
  }
}

}  // namespace
}  // namespace cotangent
