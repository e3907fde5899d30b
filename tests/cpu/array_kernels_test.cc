// The kernels of reductions, scans, sorts, gathers, pads, resizes and copies, against the reference
// executor, on each instruction set. The sizes reach vector tails, blocks and threads.

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "cotangent/core/integer_overflow.h"
#include "cotangent/cotangent.h"
#include "cotangent/executors/cpu/cpu_backend.h"
#include "cotangent/executors/runtime/graph_runner.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/indexing/index_ops.h"
#include "cotangent/ops/random/keys.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/support/kernels.h"
#include "tests/cpu/each_instruction_set.h"

namespace cotangent {
namespace {

using enum DataType;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

class ArrayKernelsTest : public OnEachInstructionSet {
 protected:
  // A variable, so that nothing is folded.
  SDVariable Given(const NDArray& values) {
    return graph_.Variable("x" + std::to_string(++seed_), values,
                           {.trainable = IsFloat(values.dtype())});
  }
  NDArray Uniform(const Shape& shape, double low, double high) {
    return NDArray::RandomUniform(shape, ++seed_, {low, high}, kFloat64);
  }
  SDVariable Reals(const Shape& shape, DataType dtype = kFloat32, double low = -1) {
    return Given(Uniform(shape, low, 1).Cast(dtype));
  }
  // With many ties. Negative ones wrap around in an unsigned type.
  SDVariable Integers(const Shape& shape, DataType dtype, double low = -50, double high = 50) {
    return Given(Uniform(shape, low, high).Cast(kInt64).Cast(dtype));
  }
  // Ties, both zeros, and now and then an infinity or NaN.
  SDVariable Specials(const Shape& shape, DataType dtype = kFloat32) {
    std::vector<double> values = Uniform(shape, -3, 3).ToVector<double>();
    for (double& x : values) {
      if (x > 2.99) x = kNan;
      x = std::abs(x) > 2.97 ? x * kInfinity : std::round(x);
    }
    return Given(NDArray::From(shape, values).Cast(dtype));
  }

  // The gradient by `x` of a random weighting of `y`.
  SDVariable Pulled(const SDVariable& y, const SDVariable& x) {
    return Gradient(Sum(y * Reals(ToShape(y.shape()), y.dtype())), x);
  }

  // With no tolerance, the bits must be the same. No step may run a reference kernel.
  void ExpectTheReference(const Variables& outputs, double tolerance = 0) {
    const std::unique_ptr<Backend> backend = MakeCpuBackend({.threads = 3}, {.poisoned = true});
    std::vector<NDArray> actual;
    const auto run = [&] {
      actual = GraphRunner(*backend, graph_.ir().shared_from_this(), IdsOf(outputs)).Run({});
    };
    for (const std::string& kernel : KernelsOf(run))
      EXPECT_EQ(kernel.find("reference"), std::string::npos) << kernel;
    const std::vector<NDArray> expected =
        Session(graph_, {.device = Device::kReference}).Eval({}, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto difference = DescribeDifference(actual[i], expected[i], {tolerance, tolerance});
      EXPECT_TRUE(tolerance == 0 ? Identical(actual[i], expected[i]) : !difference)
          << "output " << i << ", " << outputs[i] << ": " << difference.value_or("the bits differ");
    }
  }

  Graph& graph() { return graph_; }

 private:
  const ScopedIntegerWrapping wrapping_;
  Graph graph_;
  uint64_t seed_ = 0;
};

INSTANTIATE_TEST_SUITE_P(Targets, ArrayKernelsTest, InstructionSets(), InstructionSetName);

// Arrays [outer, length, inner] that reach each path along their middle axis.
std::vector<Shape> LineShapes() {
  return {{67, 4, 1}, {35, 7, 1},  {19, 45, 1},   {3, 2100, 1}, {1, 33001, 1},
          {3, 5, 19}, {2, 131, 3}, {1, 35, 1030}, {1, 6700, 5}};
}

TEST_P(ArrayKernelsTest, ReducesEveryTypeAlongEveryShapeOfLine) {
  for (const Shape& shape : LineShapes()) {
    for (const DataType dtype : {kInt8, kUInt8, kInt16, kUInt32, kInt64, kUInt64, kFloat16,
                                 kBFloat16, kFloat32, kFloat64}) {
      if (ElementCount(shape) > 10000 && dtype != kUInt8 && dtype != kFloat32) continue;
      const SDVariable x = Integers(shape, dtype);
      ExpectTheReference({Sum(x, 1), Max(x, 1), Min(x, 1), ArgMax(x, 1), ArgMin(x, 1)});
    }
    const SDVariable rare = Reals(shape) > 1 - 1.0 / static_cast<double>(shape[1]);
    ExpectTheReference({Any(rare, 1), All(Not(rare), 1)});
  }
}

TEST_P(ArrayKernelsTest, ExtremesTakeTheFirstNanOrTheFirstOfEqualElements) {
  for (const Shape& shape : LineShapes()) {
    const SDVariable x = Specials(shape, shape[0] == 3 ? kFloat64 : kFloat32);
    const SDVariable half = Specials(shape, shape[0] == 3 ? kBFloat16 : kFloat16);
    ExpectTheReference({Max(half, 1), Min(half, 1), ArgMax(half, 1)});
    const SDVariable zeros = Reals(shape) * 0;
    ExpectTheReference({Max(x, 1), Min(x, 1), ArgMax(x, 1), ArgMin(x, 1), Max(zeros, 1),
                        Min(zeros, 1), Sum(zeros, 1), ArgMin(zeros, 1)});
  }
}

TEST_P(ArrayKernelsTest, ProductsAndTheirGradientsAreRightAtZeros) {
  for (const Shape& shape : {Shape{35, 7, 1}, Shape{600, 70, 1}, Shape{3, 9, 1300}}) {
    for (const DataType dtype : {kFloat32, kFloat64}) {
      const SDVariable noise = Reals(shape, dtype);
      const SDVariable x = Select(noise > 0.97, 0, 1 + noise / 4);
      ExpectTheReference({Prod(x, 1), Pulled(Prod(x, 1), x)}, 1e-5);
    }
  }
  const SDVariable x = Reals({3, 4, 5}, kFloat32, 0.8);
  const SDVariable uneven = Tile(Given(Array("[1e200, 1e-200]", kFloat64)), {40});
  ExpectTheReference({Pulled(Prod(x, {0, 2}), x), Prod(uneven), Prod(Integers({5, 19}, kInt16), 1)},
                     1e-5);
}

TEST_P(ArrayKernelsTest, EuclideanNormsNeitherOverflowNorUnderflow) {
  for (const Shape& shape : LineShapes()) {
    const SDVariable x = Reals(shape, kFloat32);
    ExpectTheReference({Norm(x, 1), Norm(x, {0, 2}), Norm(x * 1e30, 1) * 1e-30,
                        Norm(x * 1e-30, 1) * 1e30, Norm(Select(x > 2, x / 0, x), 1)},
                       2e-6);
  }
}

TEST_P(ArrayKernelsTest, MasksSelectInCOrder) {
  const SDVariable x = SwapAxes(Reals({13, 70, 9}, kFloat32), 0, 1);
  ExpectTheReference(
      {NonZero(x > 1), NonZero(Reshape(x, {-1})), NonZero(x > 99), Compress(x, x < 0)});
}

TEST_P(ArrayKernelsTest, WideIntegersDivideExactlyOnBothSidesOfTheRangeOfDoubles) {
  for (const int bits : {20, 49, 50, 51, 53, 62}) {
    std::vector<int64_t> dividends;
    std::vector<int64_t> divisors;
    const int64_t top = (int64_t{1} << bits) - 1;
    for (const int64_t divisor :
         {int64_t{0}, int64_t{1}, int64_t{3}, int64_t{1021}, top / 7, top}) {
      for (const int64_t dividend : {top, top - top % std::max<int64_t>(divisor, 1) - 1}) {
        dividends.insert(dividends.end(), {dividend, -dividend, dividend, -dividend});
        divisors.insert(divisors.end(), {divisor, divisor, -divisor, -divisor});
      }
    }
    const SDVariable a = Given(NDArray::From<int64_t>({std::ssize(dividends)}, dividends));
    const SDVariable b = Given(NDArray::From<int64_t>({std::ssize(divisors)}, divisors));
    const auto magnitude = [](const SDVariable& x) { return Cast(Abs(x), kUInt64); };
    ExpectTheReference({a / b, FloorDiv(a, b), Mod(a, b), magnitude(a) / magnitude(b)});
  }
}

TEST_P(ArrayKernelsTest, ScansRunInBothDirections) {
  for (const Shape& shape : LineShapes()) {
    if (shape[1] > 3000) continue;
    for (const CumulativeOptions options :
         {CumulativeOptions{false, false}, {true, true}, {true, false}, {false, true}}) {
      if (shape[2] > 1000 && options.exclusive != options.reverse) continue;
      const SDVariable x = Reals(shape, kFloat32, 0.9);
      const SDVariable products = CumProd(x, 1, options);
      ExpectTheReference({CumSum(x, 1, options), products, Pulled(products, x),
                          CumSum(Integers(shape, kInt8), 1, options),
                          CumProd(Integers(shape, kInt64), 1, options)},
                         1e-6);
    }
  }
}

TEST_P(ArrayKernelsTest, SortsAreStableAndPutNanLast) {
  for (const SDVariable& x :
       {Specials({5, 700}), Specials({5, 300}, kFloat64), Reals({5, 1500}),
        Reals({5, 77}, kFloat16), Integers({5, 600}, kUInt32), Integers({5, 600}, kUInt64),
        Integers({5, 9}, kInt8), BroadcastTo(Given(NDArray::Arange(500)), {5, 500})}) {
    ExpectTheReference({ArgSort(x), Sort(x, 0, {.descending = true}), TopK(x, 7).indices,
                        TopK(x, 1, {.largest = false}).indices});
  }
}

TEST_P(ArrayKernelsTest, GathersReadAnyViewWithAnyIndices) {
  for (const DataType dtype : {kUInt8, kFloat16, kFloat32, kInt64}) {
    const SDVariable x = Integers({9, 30, 37}, dtype);
    const SDVariable turned = Reverse(Transpose(x, {2, 1, 0}), 1);
    ExpectTheReference({Gather(x, Integers({4, 30}, kInt32, -30, 30), 1),
                        Gather(x, Integers({50}, kUInt8, 0, 37), 2),
                        Gather(turned, Integers({}, kUInt64, 0, 30), 1),
                        TakeAlongAxis(x, Integers({9, 30, 130}, kInt64, -37, 37), 2),
                        TakeAlongAxis(turned, Integers({1, 11, 9}, kInt16, -30, 30), 1),
                        TakeAlongAxis(Slice(x, 0, {0, 1}), Integers({5, 3, 1}, kInt64, 0, 30), 1)});
  }
}

TEST_P(ArrayKernelsTest, ScattersApplyRepeatedIndicesInOrder) {
  using enum ScatterMode;
  for (const DataType dtype : {kInt8, kFloat32, kInt64, kFloat64}) {
    const SDVariable x = Integers({3, 40, 71}, dtype);
    const SDVariable updates = Integers({3, 170, 71}, dtype);
    const SDVariable rows = Integers({170}, kInt64, -40, 40);
    const SDVariable elements = Integers({2, 170, 71}, kInt32, -40, 40);
    for (const ScatterMode mode : {kUpdate, kAdd, kMax, kMin}) {
      ExpectTheReference({Scatter(x, rows, updates, mode, 1),
                          Scatter(At(x, 0), Integers({3, 170}, kInt64, 0, 40), updates, mode),
                          ScatterAlongAxis(x, elements, Slice(updates, 0, {0, 2}), mode, 1)});
    }
  }
  const SDVariable x = Reals({1, 300, 41});
  const SDVariable ids = Integers({300}, kInt32, 0, 200);
  ExpectTheReference({Pulled(Gather(x, Integers({7, 130}, kInt64, -300, 300), 1), x),
                      Pulled(TakeAlongAxis(x, Integers({3, 300, 50}, kInt64, 0, 41)), x),
                      SegmentMax(Specials({300, 41}), ids, 210), SegmentProd(At(x, 0), ids, 210),
                      SegmentMin(Integers({300, 3}, kUInt16), ids, 210)},
                     1e-5);
}

TEST_P(ArrayKernelsTest, AnIndexOutOfRangeIsNamed) {
  const SDVariable x = Reals({4, 3});
  const Session session(graph());
  const SDVariable huge = Given(NDArray::From<uint64_t>({1}, {~uint64_t{0}}));
  EXPECT_REFUSED(session.Eval({}, Gather(x, huge)), kOutOfRange,
                 "index 18446744073709551615 is out of range for an axis of size 4");
  EXPECT_REFUSED(session.Eval({}, TakeAlongAxis(x, Given(Array("[[0, -4]]", kInt8)))), kOutOfRange,
                 "index -4 is out of range for an axis of size 3");
  EXPECT_REFUSED(session.Eval({}, SegmentMax(x, Given(Array("[0, 1, -1, 0]", kInt64)), 2)),
                 kOutOfRange, "an id is outside [0, 2): -1");
}

TEST_P(ArrayKernelsTest, PadsInEveryMode) {
  using enum PadMode;
  const SDVariable x = Reals({5, 9, 21, 35});
  const SDVariable channels_last = Transpose(Integers({2, 6, 7, 33}, kInt16), {0, 3, 1, 2});
  for (const PadMode mode : {kReflect, kSymmetric, kEdge, kWrap}) {
    const SDVariable y = Pad(x, {0, 0, 2, 3}, {0, 0, 4, 1}, mode);
    ExpectTheReference({y, Pad(x, {1, 0, 2, 0}, {4, 0, 0, 0}, mode),
                        Pad(channels_last, {0, 0, 5, 6}, {0, 0, 6, 7}, mode),
                        Pad(channels_last, {0, 0, 5, 2}, {0, 0, 1, 6}, mode)});
    ExpectTheReference({Pulled(y, x)}, 1e-5);
  }
  ExpectTheReference({Pulled(Slice(x, 3, {.step = -1}), x), Pulled(Slice(x, 2, {.step = -2}), x)},
                     1e-6);
  ExpectTheReference({Pad(x, {1, 0, 2, 3}, {0, 0, 1, 40}, 7), Pad(x, {0, 1, 0, 0}, {0, 0, 0, 0}),
                      Pad(channels_last, {0, 0, 1, 2}, {0, 0, 2, 1}, -1)});
}

TEST_P(ArrayKernelsTest, ResizesAndTheirAdjointsWorkAlongAnyAxes) {
  using enum ResizeMethod;
  for (const ResizeMethod method : {kNearest, kLinear, kCubic, kArea}) {
    for (const DataType dtype : {kFloat32, kFloat64}) {
      const SDVariable x = Reals({5, 23, 70, 3}, dtype);
      for (const Dims& sizes : {Dims{47, 101}, Dims{30, 11}}) {
        const SDVariable y = Resize(x, sizes, {.method = method});
        const SDVariable planes = Transpose(At(x, 0, 3)) + 0;
        ExpectTheReference(
            {y, Pulled(y, x), Resize(planes, sizes, {.method = method, .axes = {1, 0}})}, 1e-5);
      }
    }
  }
  const SDVariable x = Specials({9, 20, 40});
  ExpectTheReference({Resize(x, {41, 75}, {.method = kNearest, .axes = {1, 2}})});
  ExpectTheReference({Resize(x, {41, 75}, {.axes = {1, 2}})}, 1e-5);
}

TEST_P(ArrayKernelsTest, WeightedGathersHaveBothGradients) {
  for (const int64_t channels : {1, 3, 7, 39}) {
    const DataType dtype = channels == 7 ? kFloat64 : kFloat32;
    const SDVariable x = Reals({2, channels, 90}, dtype);
    // Few points are read from the planes where they lie.
    for (const Shape& taps : {Shape{4, 2, 150}, Shape{2, 2, 150}, Shape{4, 2, 7}}) {
      const SDVariable weights = Reals(taps, dtype);
      const SDVariable y = WeightedGather(x, Integers(taps, kInt64, -90, 90), weights);
      ExpectTheReference({y, Pulled(y, x), Pulled(y, weights)}, 1e-5);
    }
  }
}

TEST_P(ArrayKernelsTest, FoldsUndoTheLayoutOfUnfolds) {
  const WindowOptions strided = {.strides = {2, 1, 3}, .dilations = {1, 2, 1}, .pads = {1, 3, 0}};
  const SDVariable volume = Integers({2, 3, 5, 6, 11}, kInt16);
  const SDVariable image = Integers({3, 5, 17, 21}, kFloat32);
  ExpectTheReference({Fold(Unfold(volume, {2, 3, 2}, strided), {5, 6, 11}, {2, 3, 2}, strided),
                      Fold(Unfold(image, {3, 3}, {.pads = {4}}), {17, 21}, {3, 3}, {.pads = {4}})});
}

TEST_P(ArrayKernelsTest, FourierTransformsTakeAnyLength) {
  for (const int64_t length : {1, 2, 32, 210, 400, 97}) {
    const FftOptions options = {.scaling = FftScaling::kOrthonormal};
    ExpectTheReference({Fft(Reals({37, length, 2}), options)}, 2e-6);
    ExpectTheReference({InverseFft(Reals({3, length, 2}, kFloat64), options)}, 1e-13);
  }
}

TEST_P(ArrayKernelsTest, RandomBitsAreThoseOfTheScalarGenerator) {
  const SDVariable key = DerivedKey(Integers({2}, kUInt64), 5);
  const SDVariable mask =
      Apply(ops::kDropoutMask, {key}, {{"rate", 0.3}, {"shape", Dims{41, 1001}}});
  ExpectTheReference({key, RandomBits(key, {3}), RandomBits(key, {50001}), mask});
}

TEST_P(ArrayKernelsTest, CopiesTakeEveryWidthAndOrder) {
  for (const DataType dtype : {kInt8, kInt16, kInt32, kInt64}) {
    Variables views;
    for (const int64_t few : {2, 3, 4, 5, 11, 21}) {
      views.push_back(SwapAxes(Integers({3, few, 37}, dtype), 1, 2));
      views.push_back(SwapAxes(Integers({3, 37, few}, dtype), 1, 2));
      views.push_back(Repeat(Integers({3, 37}, dtype), few, 1));
    }
    const SDVariable x = Integers({2, 131, 197}, dtype);
    views.insert(views.end(), {Transpose(x), SwapAxes(x, 1, 2), Reverse(x, 2), SwapAxes(x, 0, 1),
                               Slice(x, 2, {.step = 2}), Slice(x, 2, {3, 20}), Concat({x, x}, 2)});
    ExpectTheReference(views);
  }
}

}  // namespace
}  // namespace cotangent
