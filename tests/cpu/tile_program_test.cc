// Tile programs against the reference executor, on each instruction set that this processor has.

#include "cotangent/kernels/cpu/elementwise/tile_program.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "cotangent/core/compare.h"
#include "cotangent/core/parallel.h"
#include "cotangent/executors/session.h"
#include "cotangent/graph/graph.h"
#include "cotangent/graph/op_descriptor.h"
#include "hwy/targets.h"

namespace cotangent {
namespace {

using enum DataType;
using enum ScalarOp;
using NDArrays = std::vector<NDArray>;

NDArrays ReferenceResults(const ScalarProgram& program, const NDArrays& inputs) {
  Graph graph;
  std::vector<SDVariable> values;
  for (const NDArray& input : inputs) values.push_back(graph.Constant(input));
  for (const auto& [op, dtype, operands] : program.instructions) {
    std::vector<Input> arguments;
    for (const int operand : operands) arguments.emplace_back(values[operand]);
    Attributes attributes;
    if (op == kCast) attributes = {{"dtype", dtype}};
    values.push_back(ApplyAll(FindOp(NameOf(op)), arguments, attributes).front());
  }
  std::vector<SDVariable> outputs;
  for (const int output : program.outputs) outputs.push_back(values[output]);
  return Session(graph, {.device = Device::kReference}).Eval({}, outputs);
}

cpu::TileSource SourceOf(const ScalarProgram& program, const NDArrays& inputs) {
  cpu::TileSource source = {program, {}, std::vector<bool>(program.outputs.size())};
  for (const NDArray& input : inputs) source.layouts.push_back({input.shape(), input.strides()});
  return source;
}

// A program with its arrays. The inputs have one shape.
struct Job {
  Job(const cpu::TileSource& source, const NDArrays& inputs)
      : program(source), scratch(NDArray::Full({program.scratch_bytes()}, 255, kUInt8)) {
    for (const int output : source.program.outputs)
      outputs.push_back(NDArray::Ones(inputs[0].shape(), source.program.TypeOf(output)));
    for (const NDArray& input : inputs) arrays.push_back(input.raw_data());
    for (const NDArray& output : outputs) arrays.push_back(output.raw_data());
  }

  std::byte* bytes() const { return static_cast<std::byte*>(scratch.raw_data()); }

  cpu::TileProgram program;
  NDArray scratch;
  NDArrays outputs;
  std::vector<void*> arrays;
};

NDArrays Results(const ScalarProgram& program, const NDArrays& inputs) {
  const Job job(SourceOf(program, inputs), inputs);
  job.program.Run(job.arrays, job.bytes());
  return job.outputs;
}

// The signs of zeros count, and those of NaNs do not.
void ExpectSame(const NDArrays& actual, const NDArrays& expected, Tolerance tolerance = {0, 0}) {
  for (size_t i = 0; i < expected.size(); ++i) {
    ASSERT_EQ(DescribeDifference(actual[i], expected[i], tolerance), std::nullopt)
        << "output " << i;
    if (!IsFloat(expected[i].dtype()) || Identical(actual[i], expected[i])) continue;
    const std::vector<double> a = actual[i].ToVector<double>();
    const std::vector<double> b = expected[i].ToVector<double>();
    for (size_t k = 0; k < b.size(); ++k) {
      if (b[k] == 0 && std::signbit(a[k]) != std::signbit(b[k])) FAIL() << "the zero at " << k;
    }
  }
}

class TileProgramTest : public ::testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

std::vector<int64_t> Targets() {
  std::vector<int64_t> targets = {HWY_STATIC_TARGET};
  for (const int64_t target : {HWY_AVX2, HWY_AVX3}) {
    if (hwy::SupportedTargets() & target) targets.push_back(target);
  }
  return targets;
}

INSTANTIATE_TEST_SUITE_P(Targets, TileProgramTest, ::testing::ValuesIn(Targets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

// An odd number of values at and around the limits of every type, and the ties of the narrow
// floats.
NDArray EdgeValues(DataType dtype) {
  if (!IsFloat(dtype)) {
    std::vector<uint64_t> values = {
        0, 3, 100, 0x40400001, 0 - 0x40400001ULL, 0x40BFFFFF, 0x10100000001};
    for (const int bit : {0, 3, 4, 5, 6, 7, 8, 15, 16, 24, 31, 32, 53, 63}) {
      const uint64_t power = uint64_t{1} << bit;
      values.insert(values.end(), {power, power - 1, power + 1, 0 - power});
    }
    return NDArray::From<uint64_t>({std::ssize(values)}, values).Cast(dtype);
  }
  std::vector<double> values = {std::numeric_limits<double>::quiet_NaN()};
  for (const double x : {0.0,
                         0.1,
                         0.5,
                         1.0,
                         1.5,
                         2.5,
                         3.0,
                         7.0,
                         127.5,
                         255.9,
                         32768.0,
                         65519.0,
                         65520.0,
                         0x1p31,
                         0x1p32,
                         0x1p63,
                         0x1p64,
                         3e9,
                         1e19,
                         1e30,
                         1e300,
                         1e-40,
                         1e-310,
                         0x1p-25,
                         0x1.8p-24,
                         0x1.01p-25,
                         1 + 0x1p-11,
                         1 + 0x3p-11,
                         1 + 0x1p-11 + 0x1p-40,
                         1 + 0x1p-8,
                         1 + 0x3p-8,
                         1 + 0x3p-8 - 0x1p-40,
                         std::numeric_limits<double>::infinity()}) {
    values.insert(values.end(), {x, -x});
  }
  return NDArray::From<double>({std::ssize(values)}, values).Cast(dtype);
}

// Applies each op to every pair of edge values, with the operands both dense and broadcast.
void ExpectRightOnEdges(std::initializer_list<ScalarOp> ops, std::vector<int> operands,
                        DataType dtype, DataType result, Tolerance tolerance = {0, 0}) {
  const NDArray values = EdgeValues(dtype);
  const Shape shape = {values.size(), values.size()};
  const NDArrays inputs = {values.ExpandDims(1).BroadcastTo(shape), values.BroadcastTo(shape),
                           NDArray::RandomUniform(shape, 1, {0, 2}, kInt32).Cast(kBool)};
  for (const ScalarOp op : ops) {
    SCOPED_TRACE(::testing::Message() << NameOf(op) << " of " << dtype);
    const ScalarProgram program = {{dtype, dtype, kBool}, {{op, result, operands}}, {3}};
    const NDArrays expected = ReferenceResults(program, inputs);
    ExpectSame(Results(program, inputs), expected, tolerance);
    ExpectSame(Results(program, {inputs[0].Dup(), inputs[1].Dup(), inputs[2]}), expected,
               tolerance);
  }
}

TEST_P(TileProgramTest, ExactOpsAreRightInEveryType) {
  for (const DataType dtype : kArithmeticDataTypes) {
    ExpectRightOnEdges({kEqual, kNotEqual}, {0, 1}, dtype, kBool);
    ExpectRightOnEdges({kSelect}, {2, 0, 1}, dtype, dtype);
    if (dtype == kBool) continue;
    ExpectRightOnEdges({kAdd, kSub, kMul, kDiv, kMod, kMaximum, kMinimum}, {0, 1}, dtype, dtype);
    ExpectRightOnEdges({kNeg, kAbs, kSign, kSquare}, {1}, dtype, dtype);
    ExpectRightOnEdges({kLess, kLessEqual, kGreater, kGreaterEqual}, {0, 1}, dtype, kBool);
    ExpectRightOnEdges({kFloorDiv}, {0, 1}, dtype, dtype);
    if (IsFloat(dtype)) {
      ExpectRightOnEdges({kChainMul, kCotangentMul}, {0, 1}, dtype, dtype);
      ExpectRightOnEdges({kSqrt, kFloor, kCeil, kRound}, {1}, dtype, dtype);
      ExpectRightOnEdges({kRsqrt}, {1}, dtype, dtype, {SizeOf(dtype) == 4 ? 2e-7 : 0, 0});
    } else {
      ExpectRightOnEdges({kBitwiseAnd, kBitwiseOr, kBitwiseXor, kShiftLeft, kShiftRight}, {0, 1},
                         dtype, dtype);
      ExpectRightOnEdges({kBitCount}, {1}, dtype, dtype);
    }
  }
  ExpectRightOnEdges({kAnd, kOr}, {0, 2}, kBool, kBool);
  ExpectRightOnEdges({kNot}, {2}, kBool, kBool);
}

TEST_P(TileProgramTest, CastsBetweenAllTypesAreExact) {
  for (const DataType from : kArithmeticDataTypes) {
    for (const DataType to : kArithmeticDataTypes) {
      SCOPED_TRACE(::testing::Message() << from << " to " << to);
      const NDArray x = EdgeValues(from);
      ExpectSame(Results({{from}, {{kCast, to, {0}}}, {1}}, {x}), {x.Cast(to)});
    }
  }
}

TEST_P(TileProgramTest, ShortFloatsRoundOnlyAtStoresCastsAndJumps) {
  for (const DataType dtype : {kFloat16, kBFloat16}) {
    const NDArrays inputs = {NDArray::Ones({19}, dtype), NDArray::Full({19}, 0x1p-13, dtype)};
    const ScalarProgram program = {{dtype, dtype},
                                   {{kAdd, dtype, {0, 1}},
                                    {kSub, dtype, {2, 0}},
                                    {kCast, kFloat32, {2}},
                                    {kEqual, kBool, {2, 0}}},
                                   {2, 3, 4, 5}};
    ExpectSame(Results(program, inputs),
               {inputs[0], inputs[1], inputs[0], NDArray::Ones({19}, kBool)});
  }
}

// The special values, a dense sample of those that are neither tiny nor huge, and floats of both
// signs spread evenly over their bit patterns.
template <typename T>
std::vector<T> SampleOfAllFloats() {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr int kCount = 3000;
  std::vector<T> sample = EdgeValues(DataTypeOf<T>()).template ToVector<T>();
  const T largest = std::numeric_limits<T>::max();
  sample.insert(sample.end(), {largest, std::numeric_limits<T>::denorm_min(), std::log(largest)});
  std::mt19937_64 random(1);
  for (int i = 1; i < kCount; ++i) {
    const T unit = std::uniform_real_distribution<T>(0, 1)(random);
    const T spread = std::bit_cast<T>(std::bit_cast<Bits>(largest) / kCount * i);
    const auto quarter_turns = static_cast<T>(i * i * std::numbers::pi / 2);
    for (const T x : {spread, unit, 1 + unit, 1 + unit / 64, 30 * unit,
                      T{1.1} * std::log(largest) * unit, quarter_turns})
      sample.insert(sample.end(), {x, -x});
  }
  return sample;
}

template <typename T>
double UlpsApart(T actual, long double exact) {
  using Limits = std::numeric_limits<T>;
  const auto rounded = static_cast<T>(exact);
  if (std::isnan(rounded)) return std::isnan(actual) ? 0 : HUGE_VAL;
  if (actual == rounded) return std::signbit(actual) == std::signbit(rounded) ? 0 : HUGE_VAL;
  if (!std::isfinite(actual) || std::isinf(rounded)) return HUGE_VAL;
  const int exponent = std::ilogb(std::max(std::abs(rounded), Limits::min()));
  return static_cast<double>(std::ldexp(std::abs(actual - exact), Limits::digits - 1 - exponent));
}

// `exact` takes two long doubles, and an op of one operand gets only `a`.
template <typename T, typename Exact>
void ExpectWithin(double ulps, ScalarOp op, const std::vector<T>& a, const std::vector<T>& b,
                  const Exact& exact) {
  std::vector<T> y(a.size());
  cpu::FindElementwiseLoop(op, DataTypeOf<T>())(a.data(), b.data(), nullptr, y.data(),
                                                std::ssize(y));
  std::vector<double> errors(y.size());
  for (size_t i = 0; i < y.size(); ++i) errors[i] = UlpsApart(y[i], exact(a[i], b[i]));
  const size_t worst = std::ranges::max_element(errors) - errors.begin();
  EXPECT_LE(errors[worst], ulps) << NameOf(op) << " of the " << DataTypeOf<T>() << ' ' << a[worst]
                                 << " (and " << b[worst] << ") is " << y[worst];
}

template <typename T>
void ExpectAccurateFunctions() {
  struct Row {
    ScalarOp op;
    double ulps;
    long double (*exact)(long double);
  };
  const std::vector<T> x = SampleOfAllFloats<T>();
  for (const Row& row : std::initializer_list<Row>{
           {kExp, 3, std::exp},
           {kExpm1, 3, std::expm1},
           {kLog, 3, std::log},
           {kLog1p, 3, std::log1p},
           {kTanh, 3, std::tanh},
           {kErf, 3, std::erf},
           {kErfc, 5, std::erfc},
           {kSin, 3, std::sin},
           {kCos, 3, std::cos},
           {kAsin, 3, std::asin},
           {kAcos, 3, std::acos},
           {kSinh, 3, std::sinh},
           {kCosh, 3, std::cosh},
           {kAsinh, 3, std::asinh},
           {kAcosh, 3, std::acosh},
           {kSigmoid, 3, [](long double a) { return 1 / (1 + std::exp(-a)); }}}) {
    ExpectWithin(row.ulps, row.op, x, x, [&](long double a, long double) { return row.exact(a); });
  }
}

TEST_P(TileProgramTest, FunctionsAreWithinAFewUlpOverTheWholeRange) {
  ExpectAccurateFunctions<float>();
  ExpectAccurateFunctions<double>();
}

template <typename T>
void ExpectAccurateFunctionsOfTwo() {
  std::vector<T> a = SampleOfAllFloats<T>();
  std::vector<T> b = a;
  std::ranges::shuffle(b, std::mt19937(1));
  // Every other power is made to lie anywhere in the range of the type.
  for (size_t i = 0; i < a.size(); i += 2)
    b[i] = T{1.1} * std::log(std::numeric_limits<T>::max()) * std::sin(b[i]) /
           std::log(std::abs(a[i]));
  const std::vector<T> edges = EdgeValues(DataTypeOf<T>()).template ToVector<T>();
  for (const T edge : edges) {
    a.insert(a.end(), edges.size(), edge);
    b.insert(b.end(), edges.begin(), edges.end());
  }
  // Old versions of glibc's powl take -2^63 for an odd number when the base is infinite.
  ExpectWithin(1, kPow, a, b,
               [](T x, T y) -> long double { return std::isinf(x) ? std::pow(x, y) : powl(x, y); });
  ExpectWithin(3, kAtan2, a, b, [](long double y, long double x) { return std::atan2(y, x); });

  const DataType dtype = DataTypeOf<T>();
  const NDArrays inputs = {NDArray::From<T>({std::ssize(a)}, a),
                           NDArray::From<T>({std::ssize(b)}, b)};
  const ScalarProgram division = {
      {dtype, dtype}, {{kMod, dtype, {0, 1}}, {kFloorDiv, dtype, {0, 1}}}, {2, 3}};
  ExpectSame(Results(division, inputs), ReferenceResults(division, inputs));
}

TEST_P(TileProgramTest, FunctionsOfTwoAreAccurateAndHaveTheirSpecialCases) {
  ExpectAccurateFunctionsOfTwo<float>();
  ExpectAccurateFunctionsOfTwo<double>();
}

TEST_P(TileProgramTest, WholePowersThatFitAreExact) {
  for (const auto& [dtype, end] : {std::pair(kFloat32, 8), std::pair(kFloat64, 17)}) {
    const Shape shape = {21, end};
    const NDArrays inputs = {NDArray::Linspace(-10, 10, 21, dtype).ExpandDims(1).BroadcastTo(shape),
                             NDArray::Arange(end, dtype).BroadcastTo(shape)};
    const ScalarProgram power = {{dtype, dtype}, {{kPow, dtype, {0, 1}}}, {2}};
    ExpectSame(Results(power, inputs), ReferenceResults(power, inputs));
  }
}

// Random programs of exact ops, over inputs in random layouts.
class RandomCase {
 public:
  RandomCase(const Shape& shape, int seed) : random_(seed) {
    const DataType main = seed % 2 == 0 ? kFloat32 : kFloat64;
    const std::vector<DataType> types = {main, main, kBool, main, seed % 3 == 0 ? kInt16 : main};
    for (int i = 0, count = 3 + Below(9); i < count; ++i) {
      program.inputs.push_back(types[i % types.size()]);
      inputs.push_back(Input(shape, program.inputs.back()));
    }
    for (int i = 0, count = 1 + Below(seed % 4 == 0 ? 120 : 8); i < count; ++i) {
      const int value = AddInstruction(types);
      if (i + 1 == count || Below(6) == 0) program.outputs.push_back(value);
    }
  }

  ScalarProgram program;
  NDArrays inputs;

 private:
  int Below(size_t end) { return static_cast<int>(random_() % end); }

  NDArray Input(const Shape& shape, DataType dtype) {
    Shape stored = shape;
    const bool is_dense = Below(3) == 0;
    for (int64_t& size : stored) size = is_dense ? size : Below(3) == 0 ? 1 : size;
    const int axis = Below(shape.size());
    const int64_t step = is_dense ? 1 : std::array{1, 1, 2, -1, 3}[Below(5)];
    stored[axis] *= std::abs(step);
    const NDArray values = NDArray::RandomUniform(stored, random_(), {-2, 3}, kInt32).Cast(dtype);
    return values.Slice(axis, {.step = step}).BroadcastTo(shape);
  }

  int ValueOf(DataType dtype) {
    for (;;) {
      if (const int value = Below(program.value_count()); program.TypeOf(value) == dtype)
        return value;
    }
  }

  int AddInstruction(const std::vector<DataType>& types) {
    const int a = Below(program.value_count());
    const DataType dtype = program.TypeOf(a);
    const int b = ValueOf(dtype);
    const int choice = Below(12);
    if (choice == 0) return program.Add({kCast, types[Below(types.size())], {a}});
    if (choice == 1) return program.Add({kSelect, dtype, {ValueOf(kBool), a, b}});
    if (dtype == kBool)
      return program.Add({std::array{kAnd, kOr, kEqual, kNotEqual}[Below(4)], kBool, {a, b}});
    if (choice == 2) return program.Add({kGreater, kBool, {a, b}});
    return program.Add({std::array{kAdd, kSub, kMul, kMaximum, kMinimum}[Below(5)], dtype, {a, b}});
  }

  std::mt19937 random_;
};

// Calls `check` with a job that has not been run, and the results that it should give.
template <typename Check>
void ForRandomCases(const Check& check) {
  const ScopedThreadCount threads(3);
  int seed = 0;
  for (const Shape& shape : std::vector<Shape>{{1},
                                               {5, 3},
                                               {2, 1500},
                                               {700, 3},
                                               {3, 19, 16},
                                               {2, 5, 67},
                                               {20, 2, 32},
                                               {4, 3, 40, 5},
                                               {23, 200}}) {
    for (int trial = 0; trial < 6; ++trial) {
      SCOPED_TRACE(::testing::Message() << "seed " << ++seed);
      const RandomCase c(shape, seed);
      const Job job(SourceOf(c.program, c.inputs), c.inputs);
      check(job);
      ExpectSame(job.outputs, ReferenceResults(c.program, c.inputs));
    }
  }
}

TEST_P(TileProgramTest, RandomProgramsAreRightInAnyLayout) {
  ForRandomCases([](const Job& job) { job.program.Run(job.arrays, job.bytes()); });
}

TEST_P(TileProgramTest, BlocksMakeUpTheWhole) {
  int trial = 0;
  ForRandomCases([&](const Job& job) {
    const int64_t size = job.outputs[0].size();
    const int64_t length = job.outputs[0].shape().back();
    const int64_t stride = std::array{length, 2 * length, length + 1}[trial++ % 3];
    for (int64_t column = 0; column < stride; column += 37) {
      const int64_t columns = std::min<int64_t>(37, stride - column);
      job.program.RunBlock(job.arrays, job.bytes(), {column, size / stride, columns, stride}, 0);
    }
    job.program.RunBlock(job.arrays, job.bytes(), {size - size % stride, 1, size % stride, 0}, 0);
  });
}

TEST_P(TileProgramTest, RangesGoIntoTheirTiles) {
  ForRandomCases([](const Job& job) {
    const NDArray& whole = job.outputs[0];
    std::vector<void*> arrays = job.arrays;
    arrays[arrays.size() - job.outputs.size()] = nullptr;
    for (int64_t first = 0, count = 1; first < whole.size();
         first += count, count = 3 * count + 2) {
      count = std::min(count, whole.size() - first);
      const NDArray tile = NDArray::Empty({count}, whole.dtype());
      job.program.RunInto(arrays, job.bytes(), first, count, ThreadCount() - 1, tile.raw_data());
      whole.Reshape({-1}).Slice(0, {first, first + count}).Assign(tile);
    }
  });
}

TEST_P(TileProgramTest, OutputsMayOverwriteInputsOnAllThreads) {
  const ScopedThreadCount threads(3);
  for (const DataType dtype : {kFloat32, kFloat16, kInt32}) {
    const Shape shape = {301, 257};
    const NDArrays inputs = {NDArray::RandomUniform(shape, 1, {-9, 9}, kInt32).Cast(dtype),
                             NDArray::RandomUniform(shape, 2, {-9, 9}, kInt32).Cast(dtype),
                             NDArray::Arange(257, dtype).BroadcastTo(shape)};
    const ScalarProgram program = {
        {dtype, dtype, dtype},
        {{kAdd, dtype, {0, 2}}, {kSub, dtype, {0, 1}}, {kMul, dtype, {0, 1}}},
        {3, 4, 5}};
    const NDArrays expected = ReferenceResults(program, inputs);
    cpu::TileSource source = SourceOf(program, inputs);
    source.overwrites_input = {true, false, true};
    Job job(source, inputs);
    job.arrays[3] = job.arrays[0];
    job.arrays[5] = job.arrays[1];
    job.program.Run(job.arrays, job.bytes());
    ExpectSame({inputs[0], job.outputs[1], inputs[1]}, expected);
  }
}

}  // namespace
}  // namespace cotangent
