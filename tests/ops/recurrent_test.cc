#include "cotangent/ops/nn/recurrent.h"

#include <gtest/gtest.h>

#include <string>

#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

class RecurrentTest : public EverywhereTest {
 protected:
  SDVariable Weights(const Shape& shape) {
    return graph.Constant(NDArray::RandomUniform(shape, ++seed_, {-1, 1}));
  }

  int CountOf(std::string_view op) const {
    int count = 0;
    for (NodeId id = 0; id < graph.ir().node_count(); ++id)
      count += graph.ir().node(id).op->name == op;
    return count;
  }

  testing::AssertionResult Agree(const SDVariable& a, const SDVariable& b) const {
    const auto difference = DescribeDifference(Eval(a), Eval(b), {1e-5, 1e-6});
    return testing::AssertionResult(!difference) << difference.value_or("");
  }

 private:
  uint64_t seed_ = 0;
};

COTANGENT_ON_EACH_DEVICE(RecurrentTest);

TEST_P(RecurrentTest, DirectionsLayoutsAndAForgetBiasKeepTheFusedOp) {
  const SDVariable x = Weights({2, 3, 1});
  const LstmWeights weights = {Weights({2, 1, 8}), Weights({2, 2, 8})};
  const SequenceOptions both = {Direction::kBothConcatenated, SequenceLayout::kBatchFirst};
  const LstmOptions options = {.gate_order = LstmGateOrder::kIgfo, .forget_bias = 1};
  const SDVariable fused = Lstm(x, weights, {}, both, options).outputs;
  EXPECT_EQ(CountOf("lstm"), 2);
  EXPECT_EQ(CountOf("lstm_layer"), 0);

  const SDVariable general =
      Lstm(x, weights, {}, {both.direction, both.layout, Ints("[3, 3]")}, options).outputs;
  EXPECT_EQ(CountOf("lstm_layer"), 2);
  EXPECT_TRUE(Agree(fused, general));
}

TEST_P(RecurrentTest, PaddingStaysOutOfTheResultsAndTheGradients) {
  const SDVariable padded = Fed("[[[1]], [[-2]], [[nan]], [[inf]]]");
  const SDVariable input = Fed("[[0.5, -1, 0.25]]");
  const GruWeights weights = {input, Weights({1, 3}), Weights({3})};
  for (const Direction direction : {Direction::kForward, Direction::kBackward}) {
    const SDVariable cut = Gru(Slice(padded, 0, {.stop = 2}), weights, {}, {direction}).state;
    const SDVariable masked =
        Gru(padded, weights, {}, {.direction = direction, .lengths = Ints("[2]")}).state;
    EXPECT_TRUE(Agree(masked, cut));
    EXPECT_TRUE(Agree(Gradient(masked, input), Gradient(cut, input)));
    EXPECT_TRUE(Agree(Gradient(masked, padded), Gradient(cut, padded)));
  }
}

TEST_P(RecurrentTest, ANodeWithOddInputsOrAttributesIsRefused) {
  const SDVariable x = Weights({1, 1, 1});
  const SDVariable one = Weights({1, 1});
  const Node& node = graph.ir().node(graph.ir().value(Rnn(x, {one, one}).outputs.id()).producer);
  const SDVariable bools = Fed("[[1]]", DataType::kBool);
  EXPECT_REFUSED(Apply(*node.op, {x, one, bools}, node.attributes), kInvalidArgument,
                 "weights, not 0");
  EXPECT_REFUSED(Apply(*node.op, {x, one, one, one}, node.attributes), kInvalidArgument,
                 "weights, not 2");
  Attributes odd = node.attributes;
  odd["hidden_function"] = std::string("cosine");
  EXPECT_REFUSED(Apply(*node.op, {x, one, one}, odd), kInvalidArgument, "must be one of [sigmoid,");
}

}  // namespace
}  // namespace cotangent
