// The kernels for softmax and its relatives, the norms and rotary embeddings, against the reference
// executor.

#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <limits>
#include <string>

#include "cotangent/autodiff/gradients.h"
#include "cotangent/core/compare.h"
#include "cotangent/executors/session.h"
#include "cotangent/graph/graph.h"
#include "cotangent/graph/ir.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/losses.h"
#include "cotangent/ops/nn/normalization.h"
#include "cotangent/ops/nn/recognized.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/support/kernels.h"
#include "hwy/targets.h"

namespace cotangent {
namespace {

using ::testing::AnyOf;
using ::testing::Contains;
using ::testing::Not;
using ::testing::StartsWith;
using enum DataType;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class LayersTest : public testing::TestWithParam<DataType> {
 protected:
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  NDArray RandomArray(const Shape& shape) {
    return NDArray::RandomNormal(shape, ++count_).Cast(GetParam());
  }
  SDVariable Variable(const NDArray& value) {
    return graph.Variable("v" + std::to_string(++count_), value);
  }
  SDVariable Random(const Shape& shape) { return Variable(RandomArray(shape)); }

  SDVariable RandomLabels(const Shape& shape, int64_t classes) {
    const NDArray real = NDArray::RandomUniform(shape, ++count_, {0, classes - 0.01}, kFloat64);
    return graph.Constant(real.Cast(kInt64));
  }

  // Holds `y` and its gradients to the reference, on each instruction set. Returns the kernels.
  std::vector<std::string> ExpectAgreement(const SDVariable& y, const Variables& wrt,
                                           SDVariable cotangent = {}) {
    if (!cotangent.valid()) cotangent = Random(ToShape(y.shape()));
    Variables outputs = Vjp({y}, {cotangent}, wrt);
    outputs.push_back(y);
    const std::vector<NDArray> expected =
        Session(graph, {.device = Device::kReference}).Eval({}, outputs);
    std::vector<std::string> kernels;
    hwy::SetSupportedTargetsForTest(0);
    const int64_t supported = hwy::SupportedTargets();
    for (const int64_t target : {HWY_STATIC_TARGET, HWY_AVX2, HWY_AVX3}) {
      if ((supported & target) == 0) continue;
      hwy::SetSupportedTargetsForTest(target);
      std::vector<NDArray> actual;
      kernels = KernelsOf([&] { actual = Session(graph, {.threads = 3}).Eval({}, outputs); });
      for (size_t i = 0; i < outputs.size(); ++i) {
        EXPECT_EQ(DescribeDifference(actual[i], expected[i], ToleranceFor(expected[i])),
                  std::nullopt)
            << "result " << i << " of " << y << " on " << hwy::TargetName(target);
      }
    }
    return kernels;
  }

  // The same, and that the op's own kernels do the work.
  void ExpectKernels(const std::string& op, const SDVariable& y, const Variables& wrt) {
    const std::vector<std::string> kernels = ExpectAgreement(y, wrt);
    EXPECT_THAT(kernels, Contains(AnyOf(op, op + "+fused"))) << y;
    EXPECT_THAT(kernels, Contains(op + "_grad")) << y;
  }

  Graph graph;

 private:
  // A few roundings, measured against the largest finite element.
  static Tolerance ToleranceFor(const NDArray& expected) {
    double largest = 0;
    for (const double x : expected.Cast(kFloat64).ToVector<double>()) {
      if (std::isfinite(x)) largest = std::max(largest, std::abs(x));
    }
    const double error = GetParam() == kFloat64 ? 1e-13 : GetParam() == kFloat32 ? 4e-6 : 1e-3;
    return {error, error * largest};
  }

  uint64_t count_ = 0;
};

INSTANTIATE_TEST_SUITE_P(In, LayersTest, testing::Values(kFloat32, kFloat64, kFloat16),
                         [](const auto& dtype) { return std::string(NameOf(dtype.param)); });

// As [outer, length, inner]: short rows, rows with tails, rows longer than a block of a sum, and
// narrow and wide columns. Some are large enough for threads.
const std::vector<Shape>& LineShapes() {
  static const auto* const kShapes = new std::vector<Shape>{
      {3, 5, 1}, {2100, 7, 1}, {190, 77, 1}, {2, 2500, 1}, {5, 37, 3}, {1, 35, 530}};
  return *kShapes;
}

TEST_P(LayersTest, SoftmaxAndItsRelativesTakeAnyAxis) {
  for (const Shape& shape : LineShapes()) {
    const SDVariable x = Random(shape);
    ExpectKernels("softmax", Softmax(x, 1), {x});
    ExpectKernels("log_softmax", LogSoftmax(x, 1), {x});
    ExpectKernels("logsumexp", LogSumExp(x, 1), {x});
    const SDVariable losses =
        SoftmaxCrossEntropy(x, RandomLabels({shape[0], shape[2]}, shape[1]),
                            {.reduction = Reduction::kNone, .ignored_label = 2, .axis = 1});
    ExpectKernels("softmax_cross_entropy", losses, {x});
  }
}

TEST_P(LayersTest, LayerAndRmsNormTakeAnyAxis) {
  for (const Shape& shape : LineShapes()) {
    const SDVariable x = Random(shape);
    const SDVariable scale = Random({shape[1]});
    const SDVariable bias = Random({shape[1]});
    ExpectKernels("layer_norm", LayerNorm(x, scale, bias, {.axes = {1}}), {x, scale, bias});
    ExpectKernels("rms_norm", RmsNorm(x, scale, {.axes = {1}}), {x, scale});
    ExpectKernels("rms_norm", RmsNorm(x, scale, {.axes = {1}}), {x});
  }
}

TEST_P(LayersTest, SeveralAxesMayLieInAnyOrder) {
  const SDVariable stored = Random({3, 4, 1, 5});
  for (const Dims& order : {Dims{0, 1, 2, 3}, Dims{3, 1, 0, 2}, Dims{1, 2, 3, 0}}) {
    const SDVariable x = Transpose(stored, order);
    for (const Dims& axes : {Dims{0, 3}, Dims{2, 1}, Dims{0, 1, 2, 3}, Dims{2}}) {
      ExpectAgreement(LogSumExp(x, axes), {stored});
      ExpectAgreement(LogSumExp(x, axes, {.keep_dims = true}), {stored});
    }
    const SDVariable scale = Random({x.dim(1).value(), x.dim(2).value(), x.dim(3).value()});
    ExpectAgreement(LayerNorm(x, scale), {stored, scale});
    ExpectAgreement(Softmax(Reverse(x, 0), 0), {stored});
    const SDVariable labels =
        RandomLabels({x.dim(0).value(), x.dim(1).value(), x.dim(2).value()}, x.dim(3).value());
    ExpectAgreement(SoftmaxCrossEntropy(x, labels, {.reduction = Reduction::kNone}), {stored});
  }
}

TEST_P(LayersTest, ChannelNormsTakeTheChannelsFirstOrLast) {
  // As [examples, channels, positions]. Threads share out the examples of some, and each pass of
  // others.
  for (const auto [examples, channels, positions] :
       {std::array<int64_t, 3>{5, 8, 3}, {3, 20, 450}, {1, 36, 950}}) {
    for (const bool last : {false, true}) {
      const SDVariable x =
          last ? Random({examples, positions, channels}) : Random({examples, channels, positions});
      const SDVariable scale = Random({channels});
      const SDVariable bias = Random({channels});
      const Variables all = {x, scale, bias};
      ExpectKernels("group_norm", GroupNorm(x, scale, bias, 4, {.channels_last = last}), all);
      ExpectKernels("instance_norm", InstanceNorm(x, scale, bias, {.channels_last = last}), all);
      const BatchNormResult batch =
          BatchNormTraining(last ? Transpose(x, {0, 2, 1}) : x, scale, bias);
      ExpectKernels("batch_norm_training", batch.output, all);
      ExpectAgreement(Stack({batch.mean, batch.variance}), {x});
    }
  }
  const SDVariable flat = Random({7, 12});
  ExpectKernels("group_norm", GroupNorm(flat, Random({12}), Random({12}), 2), {flat});
}

TEST_P(LayersTest, GroupNormTakesAnEpilogue) {
  for (const Shape& shape : {Shape{5, 8, 4}, Shape{3, 20, 1500}, Shape{1, 700, 52}}) {
    for (const bool last : {false, true}) {
      const SDVariable stored = Random(shape);
      const SDVariable x = last ? SwapAxes(stored, 1, 2) : stored;
      const SDVariable scale = Random({x.dim(1).value()});
      const SDVariable addend = Random({x.dim(2).value()});
      const SDVariable y = GroupNorm(x, scale, scale, 2) + addend;
      EXPECT_THAT(ExpectAgreement(y, {addend}), Contains("group_norm+fused"));
    }
  }
}

TEST_P(LayersTest, BatchNormTakesAnEpilogueUnlessItsStatisticsAreNeededFirst) {
  for (const Shape& shape : {Shape{5, 8, 4}, Shape{3, 20, 1500}, Shape{6, 700, 20}}) {
    for (const bool last : {false, true}) {
      const SDVariable stored = Random(shape);
      const SDVariable x = last ? SwapAxes(stored, 1, 2) : stored;
      const SDVariable scale = Random({x.dim(1).value()});
      const BatchNormResult batch = BatchNormTraining(x, scale, scale);
      EXPECT_THAT(ExpectAgreement(Softplus(batch.output), {stored}),
                  Contains("batch_norm_training+fused"));
      ExpectAgreement(batch.output + Max(batch.mean), {stored});
    }
  }
}

TEST_P(LayersTest, RotaryEmbeddingsTakeStridedRowsAndBroadcastTables) {
  for (const Pairing pairing : {Pairing::kHalves, Pairing::kInterleaved}) {
    for (const int64_t width : {6, 86}) {
      const SDVariable stored = Random({2, 67, 3, width});
      const SDVariable x = Transpose(stored, {0, 2, 1, 3});
      const SDVariable cos = Random({67, width});
      for (const SDVariable& sin : {Random({2, 1, 67, width}), Random({67, 1}), Random({})}) {
        EXPECT_THAT(ExpectAgreement(RotaryEmbedding(x, cos, sin, pairing), {stored, cos, sin}),
                    Contains("rotary_embedding").Times(2));
      }
    }
  }
}

TEST_P(LayersTest, LinesThatAreNotFiniteKeepToThemselves) {
  for (const int64_t length : {3, 41}) {
    NDArray rows = RandomArray({18, length});
    NDArray cotangents = RandomArray({18, length});
    rows.Set({1, 2}, std::nan(""));
    rows.Set({2, 0}, -kInfinity);
    rows.Set({3, 1}, kInfinity);
    rows.Set({3, 2}, kInfinity);
    rows.Set({5, 1}, std::nan(""));
    for (int64_t j = 0; j < length; ++j) {
      rows.Set({4, j}, -kInfinity);
      cotangents.Set({5, j}, 0);
    }
    for (const int64_t axis : {1, 0}) {
      const auto arranged = [&](const NDArray& array) {
        return Variable(axis == 1 ? array : array.Transpose().Contiguous());
      };
      const SDVariable x = arranged(rows);
      const SDVariable g = arranged(cotangents);
      ExpectAgreement(Softmax(x, axis), {x}, g);
      ExpectAgreement(LogSoftmax(x, axis), {x}, g);
      ExpectAgreement(LogSumExp(x, axis), {x});
      ExpectAgreement(LayerNorm(x, Random({length}), {.axes = {axis}}), {x}, g);
      const auto image = [&](const SDVariable& v) { return ExpandDims(v, {0}); };
      const SDVariable scale = Random({18});
      ExpectAgreement(InstanceNorm(image(x), scale, Random({18}), {.channels_last = axis == 0}),
                      {x, scale}, image(g));
    }
  }
}

TEST_P(LayersTest, AMiddleAxisNeedsNoCopy) {
  const SDVariable x = Random({4, 30, 50});
  const SDVariable scale = Random({30});
  const SDVariable losses =
      SoftmaxCrossEntropy(x, RandomLabels({4, 50}, 30), {.reduction = Reduction::kNone, .axis = 1});
  const Variables outputs = {Softmax(x, 1), LogSumExp(x, 1), losses,
                             LayerNorm(x, scale, scale, {.axes = {1}}),
                             BatchNormTraining(x, scale, scale).output};
  EXPECT_THAT(KernelsOf([&] { Session(graph).Eval({}, outputs); }),
              Not(Contains(StartsWith("copy"))));
}

TEST_P(LayersTest, ALabelOutOfRangeIsRefused) {
  const SDVariable labels = graph.Constant(NDArray::From<int64_t>({2, 2}, {0, 1, 3, 2}));
  const SDVariable loss = SoftmaxCrossEntropy(Random({2, 3, 2}), labels, {.axis = 1});
  EXPECT_REFUSED(Session(graph).Eval({}, loss), kOutOfRange, "See element 2, which is 3");
}

}  // namespace
}  // namespace cotangent
