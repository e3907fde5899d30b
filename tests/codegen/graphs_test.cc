// Graphs whose arrays are too large to unroll, and whose sizes leave remainders in every tile.

#include <gmock/gmock.h>

#include "cotangent/core/lists.h"
#include "cotangent/tests/codegen/toolchain.h"
#include "cotangent/tests/support/arrays.h"

namespace cotangent {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using V = const SDVariable&;
using Values = std::vector<SDVariable>;

class CGraphsTest : public testing::Test {
 protected:
  SDVariable Input(const NDArray& value) {
    const std::string name = "x" + std::to_string(feeds.size());
    feeds[name] = value;
    return graph.Placeholder(name, value.dtype(), ToDims(value.shape()));
  }
  SDVariable Normal(const Shape& shape, DataType dtype = DataType::kFloat64) {
    return Input(NDArray::RandomNormal(shape, feeds.size(), {0, 1}, dtype));
  }
  SDVariable Integer(int64_t value) { return graph.Constant(NDArray::Scalar(value)); }

  std::vector<std::string> Differences(const Values& outputs, CExportOptions options = {}) {
    options.outputs = outputs;
    return CheckC(graph, feeds, options, TestToolchain());
  }
  // With the gradients by the inputs and by the weights.
  std::vector<std::string> DifferencesWithGradients(const Values& outputs,
                                                    const CExportOptions& options = {}) {
    SDVariable loss = Sum(Sin(outputs[0]));
    for (V y : Part(outputs, 1)) loss += Sum(Sin(y));
    Values wrt = Joined(graph.Variables(VariableKind::kPlaceholder), graph.TrainableVariables());
    std::erase_if(wrt, [](V x) { return !IsFloat(x.dtype()); });
    return Differences(Joined(outputs, Gradients(loss, wrt)), options);
  }

  // Shrinks x until it is small.
  static SDVariable Shrunk(V x, V rate) {
    return While(
        {x}, [](const Values& state) { return Max(Abs(state[0])) > 0.3; },
        [&](const Values& state) { return Values{Sin(state[0] * rate)}; })[0];
  }

  Graph graph;
  Feeds feeds;
};

TEST_F(CGraphsTest, ConvolutionalLayers) {
  const nn::Sequential net{nn::Conv(6, 3, {.padding = Padding::kSameUpper}),
                           nn::BatchNorm(),
                           Tanh,
                           nn::MaxPool(2),
                           nn::Conv(10, 3, {.strides = {2}, .groups = 2}),
                           nn::Flatten(),
                           nn::Dense(7)};
  EXPECT_THAT(DifferencesWithGradients({net(Normal({2, 3, 19, 22}, DataType::kFloat32))}),
              IsEmpty());
}

TEST_F(CGraphsTest, AttentionAndRecurrentLayers) {
  const nn::Sequential net{nn::Embedding(50, 20, {.dtype = DataType::kFloat64}),
                           nn::TransformerBlock(2, 37, {.causal = true}), nn::Lstm(33),
                           nn::Gru(9, {.bidirectional = true})};
  const SDVariable tokens = Input(NDArray::RandomUniform({3, 11}, 1, {0, 50}, DataType::kInt32));
  EXPECT_THAT(DifferencesWithGradients({net(tokens)}), IsEmpty());
}

TEST_F(CGraphsTest, SolvesAndFactorisations) {
  const SDVariable a = Normal({2, 23, 23});
  const SDVariable spd = MatMul(a, Transpose(a, {0, 2, 1})) + Eye(graph, 23, {.dtype = a.dtype()});
  const SDVariable tall = Normal({30, 17});
  const Values outputs = {
      Solve(spd, Normal({23, 3})), Cholesky(spd),           Qr(tall).q, Svd(tall).u,
      Svd(Transpose(tall)).u,      SymmetricEig(spd).values};
  EXPECT_THAT(DifferencesWithGradients(outputs), IsEmpty());
}

TEST_F(CGraphsTest, SortingTransformsAndLongSums) {
  const SDVariable x = Normal({3, 330});
  const SDVariable tenths = Input(NDArray::Full({1'000'000}, 0.1, DataType::kFloat32));
  EXPECT_THAT(Differences({ArgSort(Round(x)), RealFft(x), CumSum(x, 1), ArgMax(x, 0), Sum(tenths)}),
              IsEmpty());
}

TEST_F(CGraphsTest, LoopsAndBranchesChangeTheirStateInPlace) {
  const SDVariable x = Normal({40, 30});
  const auto step = [&](const Values& state, const Values& row) {
    const auto change = [&] {
      return Values{Put(state[1], {state[0]}, Sin(row[0] * Get(state[1], {state[0] - 1})))};
    };
    const SDVariable table = Cond(At(row[0], 0) > 0, change, [&] { return Values{state[1]}; })[0];
    return ScanResult{{state[0] + 1, table, state[3], state[2]}, {Sum(state[2])}};
  };
  const ScanResult scan =
      Scan({Integer(0), x, Normal({600}), Normal({600})}, {x}, step, {.reverse = true});
  EXPECT_THAT(DifferencesWithGradients({scan.state[1], scan.state[2], scan.outputs[0]}), IsEmpty());
}

TEST_F(CGraphsTest, AWhileHasGradientsOfTheFirstAndSecondOrder) {
  const SDVariable rate = Input(NDArray::Scalar(0.8));
  const SDVariable small = Normal({3});
  const SDVariable y = Shrunk(small, rate);
  const SDVariable loss = Sum(Square(y));
  EXPECT_THAT(DifferencesWithGradients({y, Shrunk(Normal({700}), rate)}), IsEmpty());
  EXPECT_THAT(Differences({Hessian(loss, small), Gradient(Gradient(loss, rate), rate)}), IsEmpty());
}

TEST_F(CGraphsTest, AWhileHasAGradientWithinOtherRegions) {
  const SDVariable rate = Input(NDArray::Scalar(0.8));
  const SDVariable x = Normal({4, 3});
  const auto step = [&](const Values& state, const Values& row) {
    return ScanResult{{Shrunk(state[0] + row[0], rate)}};
  };
  const SDVariable scanned = Scan({At(x, 0)}, {x}, step).state[0];
  const SDVariable chosen =
      Cond(rate > 0, [&] { return Values{Shrunk(x, rate)}; }, [&] { return Values{x}; })[0];
  const SDVariable nested = While(
      {x, rate}, [](const Values& state) { return state[1] > 0.5; },
      [&](const Values& state) {
        return Values{3 * Shrunk(state[0], state[1]), 0.9 * state[1]};
      })[0];
  EXPECT_THAT(DifferencesWithGradients({scanned, chosen, nested}, {.max_iterations = 30}),
              IsEmpty());
}

TEST_F(CGraphsTest, OnlyTheGradientOfAWhileHasABound) {
  const SDVariable x = Normal({3});
  const SDVariable y = Shrunk(x + 3, Input(NDArray::Scalar(0.99)));
  EXPECT_THAT(Differences({y}, {.max_iterations = 2}), IsEmpty());
  EXPECT_THAT(Differences({Gradient(Shrunk(x, graph.Get("x1")), x)}, {.max_iterations = 2}),
              ElementsAre(HasSubstr("there is room for 2 iterations")));
}

TEST_F(CGraphsTest, SolversAndSparseDerivatives) {
  const SDVariable x = Normal({2});
  const SDVariable root = FindRoot([&](V z) { return z + 0.3 * Sin(Sum(z)) - x; }, x).x;
  const SDVariable path = SolveOde([&](V, V y) { return -Sin(y) * root; }, x,
                                   graph.Constant(Array("[0, 1]", x.dtype())))
                              .y;
  const SDVariable z = Normal({40, 3});
  const SDVariable defects =
      Sin(Slice(z, 0, Range{1})) * Sum(Slice(z, 0, Range{0, -1}), 1, {.keep_dims = true});
  EXPECT_THAT(
      Differences({path, Gradient(path, x), TryCholesky(Diag(x)).l,
                   SparseJacobian(defects, z).values, SparseHessian(Sum(defects), z).values}),
      IsEmpty());
}

TEST_F(CGraphsTest, APositionMayBeFed) {
  const SDVariable x = Normal({50, 20});
  const SDVariable y = At(x, AsDims(Input(NDArray::Scalar<int64_t>(-7)))[0]);
  EXPECT_THAT(DifferencesWithGradients({y}), IsEmpty());
  feeds["x1"] = NDArray::Scalar<int64_t>(50);
  EXPECT_TRUE(RunC({{ToC(graph, "row", {.outputs = {y}}), feeds}}, TestToolchain())[0].failure);
}

// The unguarded code meets 0 * infinity in the first row alone.
TEST_F(CGraphsTest, ABranchThatIsNotTakenAddsNothingToAGradient) {
  const NDArray values = NDArray::RandomUniform({25, 4}, 1, {0.5, 2}, DataType::kFloat64);
  values.At(0).Fill(0);
  const SDVariable x = Input(values);
  SDVariable y = x;
  for (int i = 0; i < 6; ++i) y = Select(y > 0, Log1p(1 / y) * Sin(y) * y, 2 * y);
  const Values gradient = {Gradient(y, x)};
  ASSERT_THAT(ToC(graph, "f", {.outputs = gradient}).source, HasSubstr("if_finite"));
  EXPECT_THAT(Differences(gradient), IsEmpty());
}

// The speculative code drops the products with zeros.
TEST_F(CGraphsTest, AFixedZeroTimesInfinityIsStillNan) {
  const SDVariable x = Input(
      Array("[[1, 2, 3, 4], [5, inf, 7, 8], [1, 0, 1, 0], [0, 1, 2, 3]]", DataType::kFloat64));
  const SDVariable shift =
      graph.Constant(Array("[[0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0]]", x.dtype()));
  const Values product = {MatMul(MatMul(x, shift), shift)};
  ASSERT_THAT(ToC(graph, "f", {.outputs = product}).source, HasSubstr("if_finite"));
  EXPECT_THAT(Differences(product), IsEmpty());
}

TEST_F(CGraphsTest, EveryShortFloatConvertsBothWays) {
  Values outputs;
  for (const DataType dtype : {DataType::kFloat16, DataType::kBFloat16}) {
    const NDArray bits = NDArray::Arange(1 << 16).Cast(DataType::kUInt16);
    const SDVariable wide =
        Cast(Input(NDArray::Wrap(bits.raw_data(), {1 << 16}, dtype).Dup()), DataType::kFloat64);
    // Halfway between neighbours, and just off that.
    const SDVariable halves = (Slice(wide, 0, Range{1}) + Slice(wide, 0, Range{0, -1})) / 2;
    outputs = Joined(outputs, {wide, Cast(halves, dtype), Cast(halves * (1 + 1e-12), dtype),
                               Cast(Cast(3 * wide, DataType::kFloat32), dtype)});
  }
  const std::vector<NDArray> expected =
      Session(graph, {.device = Device::kReference}).Eval(feeds, outputs);
  const CResult result = RunC({{ToC(graph, "f", {.outputs = outputs}), feeds}}, TestToolchain())[0];
  for (size_t i = 0; i < outputs.size(); ++i)
    EXPECT_EQ(DescribeDifference(result.outputs[i], expected[i], {0, 0}).value_or(""), "") << i;
}

TEST_F(CGraphsTest, ATrainingStepMovesItsStateAsTheTrainerDoes) {
  const ScopedDefaultFloatType wide(DataType::kFloat64);
  const nn::Sequential net{nn::Dense(40, {.bias = false}), nn::BatchNorm(), Relu, nn::Dropout(0.2),
                           nn::Dense(3)};
  const SDVariable x = Normal({16, 20});
  const SDVariable loss = Mean(Square(net(x) - Normal({16, 3})));
  Trainer trainer(graph, loss, {.updater = Adam{}, .clip = {.norm = 1}});
  trainer.Step(feeds);
  const CFunction step = ToC(graph, "step", {.training_step = true});
  CCall poisoned = {ToC(graph, "poisoned", {.training_step = true}), feeds};
  poisoned.feeds["x1"] = NDArray::Full({16, 3}, INFINITY);
  const NamedArrays before = GetWeights(graph);
  const std::vector<CResult> results = RunC({{step, feeds, 3}, poisoned}, TestToolchain());

  trainer.Step(feeds);
  trainer.Step(feeds);
  EXPECT_NEAR(results[0].outputs[0].Item(), trainer.Step(feeds), 1e-12);
  EXPECT_THAT(results[1].failure.value_or(""), HasSubstr("is not finite"));
  size_t compared = 0;
  for (size_t i = 0; i < step.state.size(); ++i) {
    const std::string& name = step.state[i].name;
    if (name == "steps") {
      EXPECT_EQ(results[0].state[i].Item(), 4);
    }
    if (!before.contains(name)) continue;
    EXPECT_TRUE(AllClose(results[0].state[i], graph.Get(name).value(), {1e-10, 1e-12})) << name;
    EXPECT_TRUE(Identical(results[1].state[i], before.at(name))) << name;
    ++compared;
  }
  EXPECT_EQ(compared, before.size());
}

}  // namespace
}  // namespace cotangent
