// Gradients that pass straight through. validation/cases has the values of these ops.

#include <gmock/gmock.h>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

class QuantizationTest : public EverywhereTest {
 protected:
  // Both modes must give exactly these slopes, for a y whose Jacobian in x is diagonal.
  void ExpectSlopes(const SDVariable& y, const SDVariable& x, const char* slopes) {
    EXPECT_TRUE(IsClose(Eval(Gradient(Sum(y), x)), slopes, {0, 0}));
    EXPECT_TRUE(IsClose(Eval(Jvp({y}, {x}, {OnesLike(x)})[0]), slopes, {0, 0}));
  }

  // The codes stand for -1 to 126.5.
  SDVariable scale = Fed("0.5");
  SDVariable zero = Fed("2", DataType::kUInt8);
};
COTANGENT_ON_EACH_DEVICE(QuantizationTest);

TEST_P(QuantizationTest, TheSlopeIsOneInsideTheRangeAndZeroOutside) {
  const SDVariable x = Fed("[-1.3, -1.2, 0, 0.25, 126.7, 126.8, inf]");
  ExpectSlopes(FakeQuantize(x, scale, zero), x, "[0, 1, 1, 1, 1, 0, 0]");
  ExpectSlopes(FakeQuantize(x, scale, zero, {.bits = 4}), x, "[0, 1, 1, 1, 0, 0, 0]");
  const SDVariable finite = Fed("[-3, 0.1, 7]");
  const Quantized y = QuantizeDynamically(finite);
  EXPECT_TRUE(
      Gives(Gradient(Sum(Dequantize(y.codes, y.scale, y.zero_point)), finite), "[1, 1, 1]"));
}

TEST_P(QuantizationTest, AnEmptyBatchHasARangeAndAGradient) {
  Graph model;
  const SDVariable x = model.Placeholder("x", DataType::kFloat32, {"batch", 3});
  const Quantized y = QuantizeDynamically(x);
  const SDVariable slopes = Gradient(Sum(Dequantize(y.codes, y.scale, y.zero_point)), x);
  const std::vector<NDArray> results =
      Session(model, options()).Eval({{"x", NDArray::Zeros({0, 3})}}, {y.scale, slopes});
  EXPECT_EQ(results[0].Item(), 1);
  EXPECT_EQ(results[1].shape(), Shape({0, 3}));
}

TEST_P(QuantizationTest, TheGradientFollowsCodesThatAreMoved) {
  const SDVariable x = Fed("[[-2, 0.3], [1, 200], [3, 4]]");
  const SDVariable moved = Transpose(Reshape(Quantize(x, scale, zero), {2, 3}));
  const SDVariable joined = Concat({Fed("[[7, 9]]", DataType::kUInt8), moved}, 0);
  ASSERT_EQ(joined.dtype(), DataType::kUInt8);
  const SDVariable y = Dequantize(joined, scale, zero);
  EXPECT_TRUE(Gives(y, "[[2.5, 3.5], [-1, 126.5], [0.5, 3], [1, 4]]"));
  EXPECT_TRUE(IsClose(Eval(Pullback(y, "[[9, 9], [1, 2], [3, 4], [5, 6]]", x)),
                      "[[0, 3], [5, 0], [4, 6]]", {0, 0}));
  EXPECT_TRUE(IsClose(Eval(Jvp({y}, {x}, {Fed("[[1, 2], [3, 4], [5, 6]]")})[0]),
                      "[[0, 0], [0, 0], [2, 5], [3, 6]]", {0, 0}));
}

// The weights' codes stand for 1.5 and -2.
TEST_P(QuantizationTest, TheGradientPassesThroughIntegerProducts) {
  const SDVariable no_offset = Fed("0", DataType::kInt8);
  const auto as_floats = [&](const SDVariable& sums) {
    return Dequantize(sums, scale * scale, Fed("0", DataType::kInt32));
  };
  const SDVariable x = Fed("[[0.3, 1], [-5, 2]]");
  const SDVariable codes = Quantize(x, scale, zero);
  const SDVariable w = Fed("[[1.4], [-2.1]]");
  const SDVariable weights = Quantize(w, scale, no_offset);
  for (const SDVariable& y :
       {as_floats(IntegerMatMul(codes, weights, zero, no_offset)),
        as_floats(IntegerConv(Reshape(codes, {2, 1, 2}), Reshape(weights, {1, 1, 2}), zero,
                              no_offset))}) {
    EXPECT_TRUE(Gives(Reshape(y, {2}), "[-1.25, -5.5]"));
    EXPECT_TRUE(IsClose(Eval(Gradient(Sum(y), x)), "[[1.5, -2], [0, -2]]", {0, 0}));
    EXPECT_TRUE(IsClose(Eval(Gradient(Sum(y), w)), "[[-0.5], [3]]", {0, 0}));
    EXPECT_TRUE(IsClose(Eval(Reshape(Jvp({y}, {x}, {OnesLike(x)})[0], {2})), "[-0.5, -2]", {0, 0}));
  }
}

TEST_P(QuantizationTest, TheScaleLearnsFromTheRoundingErrorAndFromWhatWasClamped) {
  const SDVariable y = FakeQuantize(Fed("[0.625, -7]"), scale, zero);
  EXPECT_TRUE(Gives(Pullback(y, "[1, 0]", scale), "-0.25"));
  EXPECT_TRUE(Gives(Pullback(y, "[0, 1]", scale), "-2"));
}

TEST_P(QuantizationTest, FakeQuantizeLeavesNoFurtherOutput) {
  FakeQuantize(Fed("[1]"), scale, zero);
  EXPECT_EQ(graph.Outputs().size(), 1);
}

TEST_P(QuantizationTest, FitTrainsAFakeQuantisedModel) {
  Graph model;
  const SDVariable step = model.Constant(Array("0.25"));
  const SDVariable offset = model.Constant(Array("0", DataType::kInt8));
  const SDVariable x = model.Placeholder("x", DataType::kFloat32, {"batch", 3});
  const SDVariable w =
      FakeQuantize(model.Variable("w", NDArray::Zeros({3})), step, offset, {.bits = 4});
  const SDVariable y = model.Placeholder("y", DataType::kFloat32, {"batch"});
  Trainer trainer(model, MeanSquaredError(MatMul(x, w), y), {.updater = Sgd{0.05}}, options());
  const NDArray rows = NDArray::RandomNormal({32, 3}, 1);
  Fit(trainer, ArrayData({{"x", rows}, {"y", MatMul(rows, Array("[1.25, -0.5, -2]"))}}),
      {.epochs = 20, .batch_size = 8, .show_progress = false});
  EXPECT_TRUE(IsClose(Session(model).Eval({}, w), "[1.25, -0.5, -2]", {0, 0}));
}

TEST(PackBitsTest, PutsTheFirstCodeLowestAndRefusesOneThatDoesNotFit) {
  EXPECT_TRUE(IsClose(PackBits(Array("[1, -8, -1]", DataType::kInt8), 4), "[129, 15]"));
  EXPECT_REFUSED(PackBits(Array("[16]", DataType::kUInt8), 4), kInvalidArgument, "does not fit");
}

}  // namespace
}  // namespace cotangent
