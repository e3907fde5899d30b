// The ops of ai.onnx.ml. The values are ONNX Runtime's.

#include "cotangent/tests/onnx/domain_fixture.h"

namespace cotangent {
namespace {

using testing::HasSubstr;
using testing::UnorderedElementsAre;
using OnnxMlTest = DomainFixture;

TEST_F(OnnxMlTest, Features) {
  const std::string arrays = "float[2, 2] x = {-4, 2, 0, 0.5}, int64[1] second = {1}";
  Expect(Model(arrays, "y = ai.onnx.ml.Scaler<offset = [1.0, 2.0], scale = [2.0, 0.5]>(x)"),
         "[[-10, 0], [-2, -0.75]]");
  Expect(Model(arrays, "y = ai.onnx.ml.Normalizer(x)"), "[[-2, 1], [0, 1]]");
  Expect(Model(arrays, R"(y = ai.onnx.ml.Normalizer<norm = "L1">(x))"),
         "[[-0.6666667, 0.3333333], [0, 1]]");
  Expect(Model(arrays, R"(y = ai.onnx.ml.Normalizer<norm = "L2">(x))"),
         "[[-0.8944272, 0.4472136], [0, 1]]");
  Expect(Model(arrays, "y = ai.onnx.ml.Binarizer<threshold = 0.5>(x)"), "[[0, 1], [0, 0]]");
  Expect(Model(arrays, "y = ai.onnx.ml.Imputer<imputed_value_floats = [7.0, 8.0]>(x)"),
         "[[-4, 2], [7, 0.5]]");
  Expect(Model(arrays, "y = ai.onnx.ml.ArrayFeatureExtractor(x, second)"), "[[2], [0.5]]");
  Expect(Model(arrays, "y = ai.onnx.ml.FeatureVectorizer<inputdimensions = [1, 3]>(x, x)"),
         "[[-4, -4, 2, 0], [0, 0, 0.5, 0]]");
}

TEST_F(OnnxMlTest, Categories) {
  const std::string arrays = R"(string[3] x = {"b", "?", "a"}, int64[2] n = {7, 3})";
  Expect(Model(arrays, R"(y = ai.onnx.ml.OneHotEncoder<cats_strings = ["a", "b"]>(x))"),
         "[[0, 1], [0, 0], [1, 0]]");
  Expect(Model(arrays, "y = ai.onnx.ml.OneHotEncoder<cats_int64s = [3, 5, 7], zeros = 0>(n)"),
         "[[0, 0, 1], [1, 0, 0]]");
  Expect(
      Model(
          arrays,
          R"(y = ai.onnx.ml.LabelEncoder<keys_strings = ["a", "b"], values_floats = [0.5, 2.0], default_float = 9.0>(x))"),
      "[2, 9, 0.5]");
  Expect(
      Model(arrays,
            R"(y = ai.onnx.ml.CategoryMapper<cats_strings = ["a", "b"], cats_int64s = [4, 5]>(x))"),
      "[5, -1, 4]");
  const Graph strict =
      Model(arrays, "y = ai.onnx.ml.OneHotEncoder<cats_int64s = [3], zeros = 0>(n)");
  EXPECT_THAT(Refusal([&] { Eval(strict); }), HasSubstr("unknown category"));
}

TEST_F(OnnxMlTest, LinearModels) {
  const std::string arrays = "float[2, 2] x = {-4, 2, 0, 0.5}";
  Expect(
      Model(
          arrays,
          R"(y = ai.onnx.ml.LinearRegressor<targets = 3, coefficients = [0.1, 0.3, 0.0, 0.0, 0.0, 0.4], post_transform = "NONE">(x))"),
      "[[0.2, 0, 0.8], [0.15, 0, 0.2]]");
  Expect(
      Model(
          arrays,
          R"(y = ai.onnx.ml.LinearRegressor<targets = 3, coefficients = [0.1, 0.3, 0.0, 0.0, 0.0, 0.4], post_transform = "LOGISTIC">(x))"),
      "[[0.549834, 0.5, 0.6899744], [0.5374299, 0.5, 0.549834]]");
  Expect(
      Model(
          arrays,
          R"(y = ai.onnx.ml.LinearRegressor<targets = 3, coefficients = [0.1, 0.3, 0.0, 0.0, 0.0, 0.4], post_transform = "SOFTMAX">(x))"),
      "[[0.2746612, 0.2248735, 0.5004653], [0.3434091, 0.2955749, 0.361016]]");
  Expect(
      Model(
          arrays,
          R"(y = ai.onnx.ml.LinearRegressor<targets = 3, coefficients = [0.1, 0.3, 0.0, 0.0, 0.0, 0.4], post_transform = "SOFTMAX_ZERO">(x))"),
      "[[0.3543437, 0, 0.6456563], [0.4875026, 0, 0.5124974]]");
  Expect(
      Model(
          arrays,
          R"(y = ai.onnx.ml.LinearRegressor<coefficients = [0.1, 0.3], intercepts = [0.7], post_transform = "PROBIT">(x))"),
      "[[1.281713], [1.036614]]");
  const Graph graph = Model(
      arrays,
      R"(y, scores = ai.onnx.ml.LinearClassifier<coefficients = [1.0, 1.0], intercepts = [0.5], classlabels_ints = [4, 9], post_transform = "LOGISTIC">(x))");
  Expect(graph, "[4, 9]");
  Expect(graph, "[[0.8175744, 0.1824256], [0.2689414, 0.7310586]]", "scores");
}

TEST_F(OnnxMlTest, SupportVectorMachines) {
  const std::string arrays = "float[2, 2] x = {-4, 2, 0, 0.5}";
  Expect(
      Model(
          arrays,
          R"(y = ai.onnx.ml.SVMRegressor<kernel_type = "POLY", support_vectors = [-3.0, 1.0, 0.0, 1.0, 1.0, 0.0], kernel_params = [0.25, 1.0, 2.0],
 n_supports = 3, coefficients = [1.0, -1.0, 0.5], rho = [0.5]>(x))"),
      "[[18.5], [1]]");
  const Graph graph = Model(
      arrays,
      R"(y, scores = ai.onnx.ml.SVMClassifier<kernel_type = "RBF", support_vectors = [-3.0, 1.0, 0.0, 1.0, 1.0, 0.0], kernel_params = [0.25, 1.0, 2.0],
 vectors_per_class = [1, 1, 1], classlabels_ints = [4, 5, 9],
 coefficients = [1.0, -1.0, -0.5, 0.5, 2.0, -2.0], rho = [0.1, 0.2, -0.1]>(x))");
  Expect(graph, "[4, 5]");
  Expect(graph, "[[0.6922664, 0.5029103, -0.07289188], [-0.7403997, -0.1163011, 0.3155949]]",
         "scores");
  const Graph second = Model(
      arrays,
      R"(y, scores = ai.onnx.ml.SVMClassifier<kernel_type = "RBF", support_vectors = [-3.0, 1.0, 0.0, 1.0, 1.0, 0.0], kernel_params = [0.25, 1.0, 2.0],
 vectors_per_class = [1, 1, 1], classlabels_ints = [4, 5, 9],
 coefficients = [1.0, -1.0, -0.5, 0.5, 2.0, -2.0], rho = [0.1, 0.2, -0.1],
 prob_a = [-2.0, -1.0, -3.0], prob_b = [0.0, 0.1, 0.2]>(x))");
  Expect(second, "[4, 5]");
  Expect(second, "[[0.5198389, 0.1607304, 0.3194307], [0.157445, 0.5872441, 0.2553109]]", "scores");
}

TEST_F(OnnxMlTest, APipelineTrainsItsCoefficientsAndNotItsStatistics) {
  Graph graph = Deserialize(OnnxBytes(R"(
      g (float[n, 2] x) => (string[n] label, seq(map(string, float)) y) {
        [scaler] scaled = ai.onnx.ml.Scaler<offset = [1.0, 2.0], scale = [2.0, 0.5]>(x)
        [model] label, scores = ai.onnx.ml.LinearClassifier<coefficients = [1.0, 0.0, 0.0, 1.0],
            intercepts = [0.0, 0.5], classlabels_strings = ["cat", "dog"]>(scaled)
        maps = ai.onnx.ml.ZipMap<classlabels_strings = ["cat", "dog"]>(scores)
        y = Identity(maps)
      })"));
  EXPECT_THAT(Trained(graph), UnorderedElementsAre("model.coefficients", "model.intercepts"));
  const Feeds feeds = {{"x", Array("[[2, 4], [0, 2]]")}};
  const NamedArrays results = Session(graph).Run(feeds);
  EXPECT_THAT(results.at("label").ToStrings(), testing::ElementsAre("cat", "dog"));
  EXPECT_TRUE(IsClose(results.at("y"), "[[2, 1.5], [-2, 0.5]]"));

  Trainer(graph, Sum(graph.Get("y")), Sgd{.learning_rate = 0.5}).Step(feeds);
  EXPECT_TRUE(IsClose(graph.Get("model.coefficients").value(), "[[1, -0.5], [0, 0.5]]"));
  EXPECT_TRUE(IsClose(graph.Get("model.intercepts").value(), "[-1, -0.5]"));
  EXPECT_TRUE(IsClose(graph.Get("scaler.offset").value(), "[1, 2]"));
}

TEST_F(OnnxMlTest, TreesAndAttributesThatMakeNoSenseAreRefusedByName) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"TreeEnsembleRegressor(x)", "ai.onnx.ml.TreeEnsembleRegressor (1).\nDecision trees"},
      {"Scaler<offset = [1.0]>(x)", "lacks the attribute scale"},
      {"Scaler<offset = [1.0, 2.0, 3.0], scale = [1.0]>(x)", "offset must have 1 entry or"},
      {"Scaler(x, x, x)", "must have 1 input"},
      {R"(Normalizer<norm = "L3">(x))", R"(norm cannot be "L3")"},
      {"FeatureVectorizer<inputdimensions = [-1]>(x)", "inputdimensions"},
      {"LabelEncoder<keys_floats = [1.0, 2.0], values_int64s = [1]>(x)", "2 keys, but 1 values"},
      {R"(OneHotEncoder<cats_strings = ["a"]>(x))", "keys are of type string"},
      {"LinearRegressor<targets = 0, coefficients = [1.0]>(x)", "targets must be from 1"},
      {"LinearRegressor<targets = 2, coefficients = [1.0]>(x)", "do not make 2 rows"},
      {"LinearClassifier<coefficients = [1.0], intercepts = [0.0, 0.0], classlabels_ints = [1]>(x)",
       "1 class labels, but 2 intercepts"},
      {"SVMClassifier<classlabels_ints = [1, 2, 3], vectors_per_class = [1, 1, 1], rho = [0.0]>(x)",
       "rho must have 3 entries"},
      {"ZipMap<classlabels_int64s = [1, 2, 3]>(x)", "the scores"},
  };
  for (const auto& [node, cause] : cases) {
    EXPECT_THAT(Refusal([&] { Model("float[1, 2] x = {1, 2}", "y = ai.onnx.ml." + node); }),
                HasSubstr(cause))
        << node;
  }
}

}  // namespace
}  // namespace cotangent
