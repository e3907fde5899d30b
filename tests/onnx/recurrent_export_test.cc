#include <algorithm>

#include "cotangent/tests/onnx/imported_fixture.h"

namespace cotangent {
namespace {

class OnnxRecurrentExportTest : public FileFixture {
 protected:
  SDVariable Weight(const Shape& shape) {
    ++seed;
    return graph.Variable("w" + std::to_string(seed), NDArray::RandomNormal(shape, seed, {0, 0.5}));
  }

  // The exported model has `count` nodes of that op, and gives the graph's values.
  void Expect(const std::vector<SDVariable>& outputs, const std::string& op, int count) {
    const std::filesystem::path path = Path("model.onnx");
    graph.SetOutputs(outputs);
    SaveOnnx(graph, path);
    EXPECT_EQ(OnnxObjection(path), "");
    EXPECT_EQ(std::ranges::count(OnnxOpsOf(path), op), count);
    const Graph loaded = Load(path);
    const Feeds feeds = {{"x", NDArray::RandomNormal({4, 3, 2}, 0)}};
    const NamedArrays actual = Session(loaded).Run(feeds);
    for (const auto& [name, expected] : Session(graph).Run(feeds)) {
      EXPECT_EQ(DescribeDifference(actual.at(name), expected, {1e-5, 1e-6}), std::nullopt) << name;
    }
  }

  Graph graph;
  uint64_t seed = 0;
  SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"steps", 3, 2});
  SDVariable lengths = graph.Constant("lengths", Array("[4, 0, 2]", DataType::kInt64));
};

TEST_F(OnnxRecurrentExportTest, AnLstm) {
  const auto [y, state] =
      Lstm(x, {Weight({2, 8}), Weight({2, 8}), Weight({8})}, {Weight({3, 2}), Weight({3, 2})});
  Expect({y, state.hidden, state.cell}, "LSTM", 1);
}

TEST_F(OnnxRecurrentExportTest, AnLstmWithLengthsAndPeepholesInBothDirections) {
  const auto [y, state] = Lstm(
      x, {Weight({2, 2, 8}), Weight({2, 2, 8}), {}, Weight({2, 6})}, {Weight({2, 3, 2})},
      {.direction = Direction::kBothConcatenated, .lengths = lengths}, {.coupled_gates = true});
  Expect({y, state.hidden, state.cell}, "LSTM", 2);
}

TEST_F(OnnxRecurrentExportTest, GrusOfBothForms) {
  const GruWeights weights = {Weight({2, 6}), Weight({2, 6}), Weight({6}), Weight({6})};
  const RecurrentResult first = Gru(x, weights, {}, {.lengths = lengths});
  const RecurrentResult second =
      Gru(first.outputs, weights, first.state, {}, {.linear_before_reset = true});
  Expect({second.outputs, second.state}, "GRU", 2);
}

TEST_F(OnnxRecurrentExportTest, ASimpleRnnBackwards) {
  const auto [y, state] =
      Rnn(x, {Weight({2, 2}), Weight({2, 2}), Weight({2})}, {}, {Direction::kBackward});
  Expect({y, state}, "RNN", 1);
}

TEST_F(OnnxRecurrentExportTest, WhatThoseOpsCannotExpressStaysALoop) {
  const LstmWeights weights = {Weight({2, 8}), Weight({2, 8})};
  Expect({Lstm(x, weights, {}, {}, {.cell_clip = 0.1}).outputs}, "LSTM", 0);
  const SDVariable y = Lstm(x, weights).outputs;
  graph.SetOutputs({y});
  SaveOnnx(graph.WithFloatType(DataType::kFloat64), Path("wide.onnx"));
  EXPECT_EQ(std::ranges::count(OnnxOpsOf(Path("wide.onnx")), "LSTM"), 0);
  Expect({y, Gradient(Sum(Square(y)), weights.recurrent)}, "LSTM", 0);
}

}  // namespace
}  // namespace cotangent
