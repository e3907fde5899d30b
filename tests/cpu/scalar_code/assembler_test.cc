// Random code with nested branches and loops, and more live values than there are registers: the
// machine code against the interpreter.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include "cotangent/core/ndarray.h"
#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"
#include "cotangent/kernels/cpu/scalar_code/scalar_kernel.h"
#include "cotangent/kernels/scalar_code/builder.h"
#include "tests/cpu/each_instruction_set.h"

namespace cotangent {
namespace {

using enum ScalarOp;
using Value = ScalarCode::Value;
using Values = ScalarCodeBuilder::Values;

constexpr int kNumbers = 48;  // Of the input, and of the output.

class RandomCode {
 public:
  explicit RandomCode(uint32_t seed) : random_(seed), width_(2 + Below(kNumbers)) {}

  ScalarCode Build() && {
    const int input = code_.AddBuffer(0, /*is_written=*/false);
    const int output = code_.AddBuffer(0, /*is_written=*/true);
    Values pool;
    for (int i = 0; i < kNumbers; ++i) pool.push_back(code_.Load({input, i}, DataType::kFloat64));
    const Values results = Block(pool, kNumbers, 3);
    for (int i = 0; i < kNumbers; ++i) code_.Store({output, i}, results[i]);
    return std::move(code_).Finish();
  }

 private:
  size_t Below(size_t limit) { return random_() % limit; }
  // Recent values come up more often.
  Value AnyOf(const Values& pool) { return pool.rbegin()[Below(1 + Below(pool.size()))]; }

  Values Some(const Values& pool, size_t count) {
    Values values(count);
    for (Value& value : values) value = AnyOf(pool);
    return values;
  }

  // The numbers stay finite, so that their bits can be compared.
  Value Arithmetic(const Values& pool) {
    constexpr std::array kOps = {kAdd, kSub, kMul, kChainMul, kMaximum};
    const Values x = Some(pool, 3);
    if (Below(20) == 0) return code_.Compute(Below(2) == 0 ? kSin : kCos, x[0]);
    if (Below(8) == 0) return code_.Select(code_.Compute(kLess, x[0], x[1]), x[1], x[2]);
    const Value y = code_.Compute(kOps[Below(kOps.size())], x[0], x[1]);
    const Value size =
        code_.Compute(kAdd, code_.Compute(kAbs, y), code_.Number(0.5, code_.TypeOf(y)));
    return code_.Compute(kDiv, y, size);
  }

  Values Branches(const Values& pool, int depth) {
    const size_t count = 1 + Below(width_);
    const Values x = Some(pool, 2);
    const auto branch = [&] { return Block(pool, count, depth - 1); };
    return code_.If(code_.Compute(kLess, x[0], x[1]), branch, branch);
  }

  // Sometimes the state only changes places, which takes moves in a cycle.
  Values Loop(const Values& pool, int depth) {
    Values initial = Some(pool, 1 + Below(width_));
    initial.push_back(code_.Integer(static_cast<int64_t>(Below(4))));
    const auto goes_on = [&](const Values& state) {
      return code_.Compute(kLess, code_.Integer(0), state.back());
    };
    Values last = code_.Loop(initial, goes_on, [&](const Values& state) {
      Values next(state.begin(), state.end() - 1);
      Values visible = pool;
      visible.insert(visible.end(), next.begin(), next.end());
      std::ranges::shuffle(next, random_);
      if (Below(4) != 0) next = Block(visible, next.size(), depth - 1);
      next.push_back(code_.Compute(kSub, state.back(), code_.Integer(1)));
      return next;
    });
    last.pop_back();
    return last;
  }

  Values Block(Values pool, size_t count, int depth) {
    for (size_t steps = Below(30); steps > 0; --steps) {
      const size_t kind = depth > 0 ? Below(12) : 2;
      const Values more = kind == 0   ? Branches(pool, depth)
                          : kind == 1 ? Loop(pool, depth)
                                      : Values{Arithmetic(pool)};
      pool.insert(pool.end(), more.begin(), more.end());
    }
    return Some(pool, count);
  }

  std::mt19937 random_;
  size_t width_;
  ScalarCodeBuilder code_;
};

int iterations = 0;

// It overwrites the vector registers, as any function may.
void CountIteration() { iterations += NDArray::Ones({4}).ToVector<double>()[3] > 0.5; }

using AssemblerTest = OnEachInstructionSet;

TEST_P(AssemblerTest, AgreesWithTheInterpreter) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    const ScalarCode code = RandomCode(seed).Build();
    const NDArray input = NDArray::RandomNormal({kNumbers}, seed, {0, 1}, DataType::kFloat64);
    const IterationHook hook = seed % 2 == 0 ? CountIteration : nullptr;

    const ScalarInterpreter interpreter(code);
    std::vector<double> expected(kNumbers);
    std::vector<std::byte> frame(interpreter.frame_bytes());
    iterations = 0;
    interpreter.Run(std::array<void*, 2>{input.raw_data(), expected.data()}, 0, frame.data(), hook);
    const int expected_iterations = std::exchange(iterations, 0);

    const cpu::ScalarKernel kernel(code);
    EXPECT_EQ(kernel.is_assembled(), cpu::LoopInstructionSet() != cpu::InstructionSet::kBaseline);
    std::vector<double> actual(kNumbers);
    const NDArray scratch = NDArray::Full({kernel.scratch_bytes()}, 255, DataType::kUInt8);
    kernel.Run(std::array<void*, 2>{input.raw_data(), actual.data()},
               static_cast<std::byte*>(scratch.raw_data()), hook);
    ASSERT_EQ(actual, expected) << "seed " << seed;
    ASSERT_EQ(iterations, expected_iterations) << "seed " << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(On, AssemblerTest, InstructionSets(), InstructionSetName);

}  // namespace
}  // namespace cotangent
