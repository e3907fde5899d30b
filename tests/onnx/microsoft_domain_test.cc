// The values are ONNX Runtime's, or PyTorch's for the ops that it runs only on a GPU.

#include "cotangent/tests/onnx/domain_fixture.h"

namespace cotangent {
namespace {

using testing::HasSubstr;
using testing::UnorderedElementsAre;
using OnnxMicrosoftTest = DomainFixture;

TEST_F(OnnxMicrosoftTest, Activations) {
  const std::string arrays =
      "float[1, 2, 2] x = {1, -2, 0.5, 3}, float[2] b = {0.5, 1}, float[2, 2] w = {1, 2, 0, -1}";
  Expect(Model(arrays, "y = com.microsoft.Gelu(x)"),
         "[[[0.8413447, -0.04550028], [0.3457312, 2.99595]]]");
  Expect(Model(arrays, "y = com.microsoft.BiasGelu(x, b)"),
         "[[[1.399789, -0.1586553], [0.8413447, 3.999873]]]");
  Expect(Model(arrays, "y = com.microsoft.FastGelu(x, b)"),
         "[[[1.399572, -0.158808], [0.841192, 3.99993]]]");
  Expect(Model(arrays, "y = com.microsoft.QuickGelu(x)"),
         "[[[0.8457958, -0.06434137], [0.3503884, 2.981929]]]");
  Expect(Model(arrays, "y = com.microsoft.GemmFastGelu(x, w, b)"),
         "[[[1.399572, 5], [0.841192, -0.158808]]]");
  Expect(Model(arrays, "y = com.microsoft.BiasSplitGelu(x, b)"), "[[[-0.2379829], [3.999873]]]");
  Expect(Model(arrays, "y = com.microsoft.BiasAdd(x, b, x)"), "[[[2.5, -3], [1.5, 7]]]");
  Expect(Model(arrays, "y = com.microsoft.BiasDropout(x, b, x)"), "[[[2.5, -3], [1.5, 7]]]");
}

TEST_F(OnnxMicrosoftTest, BiasSoftmaxRepeatsItsBiasEitherWay) {
  const std::string arrays =
      "float[2, 2, 2] x = {0, 0, 0, 1, 0, 0, 2, 0}, float[2, 2] b = {0, 1, 3, 0}";
  Expect(Model(arrays, "y = com.microsoft.BiasSoftmax<axis = 2, is_inner_broadcast = 1>(x, b)"),
         "[[[0.2689414, 0.7310586], [0.1192029, 0.880797]], [[0.9525741, 0.04742587], [0.9933072, "
         "0.006692851]]]");
  Expect(Model(arrays, "y = com.microsoft.BiasSoftmax<axis = 2, is_inner_broadcast = 0>(x, b)"),
         "[[[0.2689414, 0.7310586], [0.880797, 0.1192029]], [[0.2689414, 0.7310586], [0.9933072, "
         "0.006692851]]]");
}

TEST_F(OnnxMicrosoftTest, Products) {
  const std::string arrays =
      "float[2, 2] a = {1, -2, 0.5, 3}, float[2] b = {0.5, 1}, float[2, 1, 2] c = {1, 2, 3, 4}";
  Expect(
      Model(
          arrays,
          R"(y = com.microsoft.FusedGemm<transB = 1, activation = "LeakyRelu", activation_alpha = 0.5>(a, a, b))"),
      "[[5.5, -2.25], [-2.5, 10.25]]");
  Expect(Model(arrays,
               "y = com.microsoft.FusedMatMul<alpha = 2.0, transBatchA = 1, transBatchB = 1, "
               "transB = 1>(c, c)"),
         "[[[10, 22], [22, 50]]]");
  Expect(Model(arrays, "y = com.microsoft.TransposeMatMul<transA = 1>(a, a)"),
         "[[1.25, -0.5], [-0.5, 13]]");
}

TEST_F(OnnxMicrosoftTest, Convolutions) {
  const std::string arrays =
      "float[1, 2, 1, 2] x = {1, -2, 0.5, 3}, float[2, 2, 1, 1] w = {1, 2, 0, -1}, float[2] b = "
      "{0.5, 1}, float[1, 2, 1, 2] filter = {1, 2, 3, 4}";
  Expect(
      Model(
          arrays,
          R"(y = com.microsoft.FusedConv<activation = "Clip", activation_params = [0.0, 3.0]>(x, w, b, x))"),
      "[[[[3, 2.5]], [[1, 1]]]]");
  Expect(Model(arrays, "y = com.microsoft.NhwcConv(x, filter)"), "[[[[10.5]]]]");
}

TEST_F(OnnxMicrosoftTest, LayerNorms) {
  const std::string arrays =
      "float[1, 1, 3] x = {1, -2, 0.5}, float[3] g = {1, 2, 3}, float[3] b = {0.5, 1, 0}";
  const Graph graph =
      Model(arrays, "y, mean, inverse, sum = com.microsoft.SkipLayerNormalization(x, x, g, b, g)");
  Expect(graph, "[[[1.008, -1.794003, 2.667003]]]");
  Expect(graph, "[[[1.666667]]]", "mean");
  Expect(graph, "[[[0.3810004]]]", "inverse");
  Expect(graph, "[[[3, -2, 4]]]", "sum");
  Expect(Model(arrays, "y = com.microsoft.SkipSimplifiedLayerNormalization(x, x, g, b)"),
         "[[[1.074172, -2.578014, 1.289007]]]");
  const Graph second = Model(arrays, "y, inverse = SimplifiedLayerNormalization(x, g)");
  Expect(second, "[[[0.7559268, -3.023707, 1.13389]]]");
  Expect(second, "[[[0.7559268]]]", "inverse");
  Expect(Model(arrays, "y = LayerNormalization(x, g)", 12), "[[[0.8889983, -2.793995, 1.523997]]]");
}

TEST_F(OnnxMicrosoftTest, GroupNorms) {
  const std::string arrays =
      "float[1, 1, 2, 2] x = {1, -2, 0.5, 3}, float[2] g = {1, 2}, float[2] b = {0.5, 1}, float[1, "
      "2] s = {4, 0}";
  Expect(Model(arrays, "y = com.microsoft.GroupNorm<groups = 1, activation = 1>(x, g, b)"),
         "[[[[0.4764469, -0.2430711], [0.2603938, 3.575709]]]]");
  Expect(
      Model(arrays, "y = com.microsoft.SkipGroupNorm<groups = 1, activation = 0>(x, g, b, s, g)"),
      "[[[[1.278761, -2.426546], [1.071091, 1.726843]]]]");
}

TEST_F(OnnxMicrosoftTest, Embeddings) {
  const std::string arrays =
      "int32[1, 2] ids = {1, 0}, float[2, 3] words = {1, 2, 4, 0, -1, 3}, float[2, 3] places = {0, "
      "1, 0, 2, 0, 0}, float[3] g = {1, 2, 3}";
  const Graph graph = Model(arrays,
                            "y, lengths, sum = com.microsoft.EmbedLayerNormalization(ids, ids, "
                            "words, places, places, g, g, ids)");
  Expect(graph, "[[[1.267261, -0.6726122, 6.207135], [0.2928934, 0.5857867, 7.242641]]]");
  Expect(graph, "[1]", "lengths");
  Expect(graph, "[[[2, 0, 3], [3, 3, 4]]]", "sum");
}

// A row of padding is attended to evenly, and includes the future if that scores no lower.
TEST_F(OnnxMicrosoftTest, AttentionTakesEachFormOfMask) {
  const std::string arrays =
      "float[1, 3, 2] x = {1, 0, 0.5, -1, 0, 2}, float[2, 6] w = {1, 0, 0, 1, 1, 2, 0, 1, 1, 0, "
      "-1, 1}, float[6] b = {0, 0.5, 0, 0, 1, 0}, int32[1] end = {2}, int32[2] bounds = {3, 1}, "
      "int32[1, 3] keys = {0, 1, 1}, int32[1, 3] none = {0, 0, 0}, int32[1, 3, 3] pairs = {1, 0, "
      "0, 0, 0, 1, 1, 1, 0}";
  Expect(Model(arrays, "y = com.microsoft.Attention<num_heads = 2>(x, w, b, end)"),
         "[[[2.134471, 1.124353], [2.18877, 0.8756471], [2.25, 1.5546]]]");
  Expect(Model(arrays, "y = com.microsoft.Attention<num_heads = 1, scale = 0.5>(x, w, b, bounds)"),
         "[[[-0.2936537, 1.596374], [0.02975237, 1.41157], [1.279742, 0.6972904]]]");
  Expect(
      Model(arrays,
            "y = com.microsoft.Attention<num_heads = 1, mask_filter_value = -1.0>(x, w, b, keys)"),
      "[[[-0.3051182, 1.774795], [-0.01406914, 1.590649], [1.678962, 1.131774]]]");
  Expect(Model(arrays, "y = com.microsoft.Attention<num_heads = 1>(x, w, b, pairs)"),
         "[[[2, 2], [-1, 2], [2.146187, 1.415253]]]");
  Expect(Model(arrays,
               "y = com.microsoft.Attention<num_heads = 1, unidirectional = 1, mask_filter_value = "
               "-1e30>(x, w, b, none)"),
         "[[[2, 2], [2.25, 1], [1.166667, 1.333333]]]");
  Expect(Model(arrays,
               "y = com.microsoft.Attention<num_heads = 1, unidirectional = 1, mask_filter_value = "
               "-3.4028234e38>(x, w, b, none)"),
         "[[[1.166667, 1.333333], [1.166667, 1.333333], [1.166667, 1.333333]]]");
}

TEST_F(OnnxMicrosoftTest, AttentionWithACacheABiasOrRotation) {
  const std::string arrays =
      "float[1, 3, 2] x = {1, 0, 0.5, -1, 0, 2}, float[2, 6] w = {1, 0, 0, 1, 1, 2, 0, 1, 1, 0, "
      "-1, 1}, float[6] b = {0, 0.5, 0, 0, 1, 0}, float[2, 1, 1, 1, 2] past = {1, 1, 3, -3}, "
      "float[1, 1, 3, 3] bias = {0, 1, 2, 0, 0, -1, 3, 0, 0}";
  const Graph graph = Model(
      arrays,
      R"(y, present = com.microsoft.Attention<num_heads = 1, unidirectional = 1>(x, w, b, "", past))");
  Expect(graph, "[[[2.669761, -1.348808], [2.565007, -0.6965963], [2.26876, -0.2548764]]]");
  Expect(graph,
         "[[[[[1, 1], [0, 1], [-1, 0.5], [2, 0]]]], [[[[3, -3], [2, 2], [2.5, 0], [-1, 2]]]]]",
         "present");
  Expect(
      Model(
          arrays,
          R"(y = com.microsoft.Attention<num_heads = 1, qkv_hidden_sizes = [1, 1, 4]>(x, w, b, "", "", bias))"),
      "[[[1.911658, 0.02650264, -0.8851553, 1.964663], [0.5346069, 0.5, 0.9653931, 1.534607], "
      "[0.0452785, 0.9320823, 1.886804, 1.909443]]]");
  Expect(Model(arrays, "y = com.microsoft.Attention<num_heads = 1, do_rotary = 1>(x, w, b)"),
         "[[[0.9769927, 1.713815], [1.150896, 1.530951], [2.065907, 0.34341]]]");
}

TEST_F(OnnxMicrosoftTest, MultiHeadAttention) {
  const std::string arrays =
      "float[1, 2, 2] x = {1, 0, 0.5, -1}, float[6] b = {0, 0.5, 1, 0, 1, 0}, float[1, 1, 1, 2] "
      "past = {3, -3}, float[1, 2, 1, 3, 2] packed = {1, 0, 0, 1, 1, 2, 0, 1, 1, 0, -1, 1}";
  const Graph graph = Model(
      arrays,
      R"(y, keys, values = com.microsoft.MultiHeadAttention<num_heads = 1, unidirectional = 1>(x, x, x, b, "", "", past, past))");
  Expect(graph, "[[[2.412521, -1.237563], [2.5576, -2.14586]]]");
  Expect(graph, "[[[[3, -3], [2, 0], [1.5, -1]]]]", "keys");
  Expect(graph, "[[[[3, -3], [2, 0], [1.5, -1]]]]", "values");
  Expect(Model(arrays, "y = com.microsoft.MultiHeadAttention<num_heads = 1>(x, past, past, b)"),
         "[[[3, -3], [3, -3]]]");
  Expect(Model(arrays, "y = com.microsoft.MultiHeadAttention<num_heads = 1>(packed)"),
         "[[[-0.3395231, 1.330238], [0.3395231, 1.669762]]]");
}

TEST_F(OnnxMicrosoftTest, GroupQueryAttentionHasALengthForEachExample) {
  const std::string arrays =
      "float[2, 1, 4] q = {1, 0, 0.5, -1, 0, 1, 2, 0}, float[2, 1, 2] kv = {1, 2, -1, 0.5}, "
      "float[2, 1, 2, 2] past = {0, 1, 1, 1, 2, 0, 9, 9}, int32[2] last = {2, 1}, int32 total = "
      "{3}, float[2] sinks = {0, 1}";
  Expect(Model(arrays,
               "y = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>(q, kv, kv, "
               "past, past, last, total)"),
         "[[[0.8022242, 1.401112, 0.6801338, 1.224606]], [[0.237563, 0.2937395, 1.957502, "
         "0.007083019]]]");
  Expect(Model(arrays,
               "y = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1, "
               "local_window_size = 2>(q, kv, kv, past, past, last, total)"),
         "[[[1, 1.5, 1, 1.330238]], [[0.237563, 0.2937395, 1.957502, 0.007083019]]]");
  Expect(
      Model(
          arrays,
          R"(y = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1, softcap = 0.5>(q, kv, kv, past, past, last, total, "", "", "", "", sinks))"),
      "[[[0.6092576, 1.109258, 0.2870601, 0.5537052]], [[0.1919479, 0.202013, 0.5403852, "
      "0.06116271]]]");
  Expect(Model(arrays,
               "z, y = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>(q, kv, "
               "kv, past, past, last, total)"),
         "[[[[0, 1], [1, 1], [1, 2]]], [[[2, 0], [-1, 0.5], [0, 0]]]]");
}

// Each is set beside the same attention in a form that the tests above have values for.
TEST_F(OnnxMicrosoftTest, SquareMasksPackedKeysAndNormsOfHeads) {
  const std::string arrays =
      "float[1, 2, 2] x = {1, 0, 0.5, -1}, float[2, 6] w = {1, 0, 0, 1, 1, 2, 0, 1, 1, 0, -1, 1}, "
      "int32[1, 2, 2] pairs = {0, 1, 1, 1}, int32[1, 1, 3, 3] square = {0, 1, 1, 1, 1, 0, 1, 0, "
      "0}, float[1, 2, 2] k = {1, 2, -1, 3}, float[1, 2, 2] v = {5, 6, 7, 9}, float[1, 2, 1, 2, 2] "
      "packed = {1, 2, 5, 6, -1, 3, 7, 9}, int32[1] last = {1}, int32 total = {2}, float[2] g = "
      "{1, 2}, float[2] h = {0.5, -1}";
  const auto expect_same = [&](const std::string& nodes, const std::string& plain) {
    EXPECT_TRUE(AllClose(Eval(Model(arrays, nodes)), Eval(Model(arrays, plain)), {1e-5, 1e-6}))
        << nodes;
  };
  expect_same(R"(y = com.microsoft.Attention<num_heads = 1>(x, w, "", square))",
              R"(y = com.microsoft.Attention<num_heads = 1>(x, w, "", pairs))");
  expect_same("y = com.microsoft.MultiHeadAttention<num_heads = 1>(x, packed)",
              "y = com.microsoft.MultiHeadAttention<num_heads = 1>(x, k, v)");
  expect_same(
      R"(y = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1, qk_norm_epsilon = 0.5>
             (x, k, v, "", "", last, total, "", "", "", "", "", "", "", g, h))",
      R"(query = SimplifiedLayerNormalization<epsilon = 0.5>(x, g)
         key = SimplifiedLayerNormalization<epsilon = 0.5>(k, h)
         y = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1>
             (query, key, v, "", "", last, total))");
}

TEST_F(OnnxMicrosoftTest, RotaryEmbedding) {
  const std::string arrays =
      "float[1, 2, 4] x = {1, 2, 3, 4, 5, 6, 7, 8}, int64[1] first = {0}, int64[1, 2] ids = {1, "
      "0}, float[2, 2] cos = {1, 0.5, 0, 2}, float[2, 2] sin = {0, 1, 1, -1}, float[2, 1] one = "
      "{1, 2}";
  Expect(Model(arrays, "y = com.microsoft.RotaryEmbedding(x, first, cos, sin)"),
         "[[[1, -3, 3, 4], [-7, 20, 5, 10]]]");
  Expect(Model(arrays, "y = com.microsoft.RotaryEmbedding<interleaved = 1>(x, ids, cos, sin)"),
         "[[[-2, 1, 10, 5], [5, 6, -4.5, 11]]]");
  Expect(Model(arrays,
               "y = com.microsoft.RotaryEmbedding<num_heads = 1, rotary_embedding_dim = 2>(x, ids, "
               "one, one)"),
         "[[[-2, 6, 3, 4], [-1, 11, 7, 8]]]");
}

TEST_F(OnnxMicrosoftTest, RelativePositionBias) {
  const std::string arrays =
      "float[8, 1] table = {0, 1, 2, 3, 4, 5, 6, 7}, int64 two = {2}, int64 ten = {10}";
  Expect(Model(arrays,
               "y = com.microsoft.RelativePositionBias<max_distance = 9, is_bidirectional = "
               "1>(table, two, ten)"),
         "[[[[0, 5, 6, 6, 6, 7, 7, 7, 7, 7], [1, 0, 5, 6, 6, 6, 7, 7, 7, 7]]]]");
  Expect(Model(arrays, "y = com.microsoft.RelativePositionBias<max_distance = 9>(table, ten, two)"),
         "[[[[0, 0], [1, 0], [2, 1], [3, 2], [4, 3], [5, 4], [6, 5], [6, 6], [7, 6], [7, 7]]]]");
}

TEST_F(OnnxMicrosoftTest, TheWeightsOfFusedLayersTrainAndTheirTablesDoNot) {
  const Graph graph = Deserialize(OnnxBytes(R"(
      g (int32[n, s] ids) => (y)
      <float[2, 2] a = {1, 2, 4, 3}, float[2, 2] b = {3, 1, 5, 2}, float[2] c = {1, 1},
       float[2] d = {0, 0}, float[2, 6] e = {1, 0, 0, 1, 1, 2, 0, 1, 1, 0, -1, 1},
       float[2] f = {0, 0}, float[2] h = {1, 1}, float[2, 1] u = {0.3, 0.4},
       float[2, 1] v = {0.5, 0.6}, int64[1] first = {0}> {
        embedded = com.microsoft.EmbedLayerNormalization(ids, "", a, b, "", c, d)
        turned = com.microsoft.RotaryEmbedding(embedded, first, u, v)
        attended = com.microsoft.Attention<num_heads = 1>(turned, e)
        gated = com.microsoft.BiasGelu(attended, f)
        y = com.microsoft.SkipSimplifiedLayerNormalization(gated, embedded, h)
      })"));
  EXPECT_THAT(Trained(graph), UnorderedElementsAre("a", "b", "c", "d", "e", "f", "h"));
}

TEST_F(OnnxMicrosoftTest, AWeightThatWasMergedInAModelWithPyTorchsMarksTrains) {
  const Graph graph = Deserialize(MarkedOnnxBytes(
      R"(g (float[n, s, 1] x) => (y) <float[1, 3] qkv = {1, 2, 3}, float[1] bias = {4}> {
           attended = com.microsoft.Attention<num_heads = 1>(x, qkv)
           y = com.microsoft.BiasGelu(attended, bias)
         })",
      {.kinds = {{"query", "PARAMETER"}, {"bias", "PARAMETER"}},
       .calls = {{"attended", {}}, {"y", {}}}}));
  EXPECT_THAT(Trained(graph), UnorderedElementsAre("qkv", "bias"));
}

// float16 would round 2,049 to 2,048.
TEST_F(OnnxMicrosoftTest, OnlyTheConvertersFloat16InteriorIsComputedInFloat32) {
  const auto through = [](const std::string& name) {
    return Model("float[1] x = {2049}, float16[1] one = {15360}",
                 name + " = Cast<to = 10>(x) z = Mul(" + name + ", one) y = Cast<to = 1>(z)");
  };
  Expect(through("graph_input_cast_0"), "[2049]");
  Expect(through("rounded"), "[2048]");
  Expect(Model("float[1] x = {2049}, float16[1] graph_input_cast_0",
               "graph_input_cast_0 = Cast<to = 10>(x) z = Transpose(graph_input_cast_0) "
               "y = Cast<to = 1>(z)"),
         "[2048]");
}

TEST_F(OnnxMicrosoftTest, TheConvertersFloat16MatricesStayInFloat16) {
  const Graph graph = Deserialize(OnnxBytes(R"(
      g (float[1, 1] x) => (float[1, 1] y) <float16[1, 1] w = {15360}, float16[1] b = {15360}> {
        graph_input_cast_0 = Cast<to = 10>(x)
        z = Gemm(graph_input_cast_0, w, b)
        y = Cast<to = 1>(z)
      })"));
  EXPECT_EQ(graph.Get("w").dtype(), DataType::kFloat16);
  EXPECT_THAT(Trained(graph), UnorderedElementsAre("w", "b"));
  EXPECT_TRUE(IsClose(Session(graph).Run({{"x", Array("[[2050]]")}}).at("y"), "[[2051]]"));
}

TEST_F(OnnxMicrosoftTest, WhatIsNotSupportedOrMakesNoSenseIsRefusedByName) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"Gelu<approximate = 1>(x)", R"(attribute "approximate" is not supported)"},
      {"Gelu(x, x)", "input 1 is not supported"},
      {"Gelu()", "lacks input 0"},
      {"QOrderedGelu(x)", "com.microsoft.QOrderedGelu (1).\nNot all of ONNX Runtime's quantised"},
      {"nchwc.ReorderInput(x)", "ORT_ENABLE_EXTENDED"},
      {R"(FusedConv<activation = "Cos">(x, x))", R"(activation cannot be "Cos")"},
      {R"(FusedConv<activation = "Clip">(x, x))", "activation_params must have 2"},
      {"Attention<num_heads = 0>(x, w)", "num_heads must be from 1"},
      {"Attention<num_heads = 3>(x, w)", "heads must divide"},
      {"Attention<num_heads = 1, qkv_hidden_sizes = [6]>(x, w)", "qkv_hidden_sizes"},
      {"Attention<num_heads = 1, past_present_share_buffer = 1>(x, w)", "share_buffer must be 0"},
      {R"(MultiHeadAttention<num_heads = 1>(x, x, x, "", "", "", "", "", n))",
       "input past_sequence_length"},
      {"GroupQueryAttention<num_heads = 2, kv_num_heads = 3>(x)", "must divide"},
      {R"(GroupQueryAttention<k_quant_type = "PER_TENSOR">(x))", "k_quant_type cannot be"},
      {"RelativePositionBias<max_distance = 99999999999>(w, n, n)", "max_distance"},
      {"RotaryEmbedding<scale = 2.0>(x, n, w, w)", "scale must be 1"},
  };
  for (const auto& [node, cause] : cases) {
    const auto load = [&] {
      Model("float[1, 1, 2] x = {1, 2}, float[2, 3] w = {1, 2, 3, 4, 5, 6}, int64 n = {1}",
            "y = com.microsoft." + node);
    };
    EXPECT_THAT(Refusal(load), HasSubstr(cause)) << node;
  }
}

}  // namespace
}  // namespace cotangent
