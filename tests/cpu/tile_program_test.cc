// Tile programs against the reference executor, on each instruction set that this processor has.

#include "cotangent/kernels/cpu/elementwise/tile_program.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "cotangent/core/compare.h"
#include "cotangent/core/parallel.h"
#include "cotangent/executors/session.h"
#include "cotangent/graph/graph.h"
#include "cotangent/graph/op_descriptor.h"
#include "tests/cpu/each_instruction_set.h"
#include "tests/cpu/edge_values.h"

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
    arguments.reserve(operands.size());
    for (const int operand : operands) arguments.emplace_back(values[operand]);
    Attributes attributes;
    if (op == kCast) attributes = {{"dtype", dtype}};
    values.push_back(ApplyAll(FindOp(NameOf(op)), arguments, attributes).front());
  }
  std::vector<SDVariable> outputs;
  outputs.reserve(program.outputs.size());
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

using TileProgramTest = OnEachInstructionSet;
INSTANTIATE_TEST_SUITE_P(Targets, TileProgramTest, InstructionSets(), InstructionSetName);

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

// Many of these quotients round to a whole number without being one.
TEST_P(TileProgramTest, FlooredDivisionOfFloatsIsExact) {
  for (const DataType dtype : {kFloat32, kFloat64}) {
    const Shape shape = {401, 41};
    const NDArrays inputs = {
        NDArray::Linspace(-20, 20, 401, dtype).ExpandDims(1).BroadcastTo(shape),
        NDArray::Linspace(-2, 2, 41, dtype).BroadcastTo(shape)};
    const ScalarProgram division = {
        {dtype, dtype}, {{kMod, dtype, {0, 1}}, {kFloorDiv, dtype, {0, 1}}}, {2, 3}};
    ExpectSame(Results(division, inputs), ReferenceResults(division, inputs));
  }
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
