// Every op of scalar code on the edge values of every type, by itself and in the lanes of a batch.

#include "cotangent/kernels/scalar_code/arithmetic.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <random>

#include "cotangent/core/integer_overflow.h"
#include "cotangent/kernels/scalar_code/code.h"
#include "tests/cpu/each_instruction_set.h"
#include "tests/cpu/edge_values.h"
#include "tests/cpu/scalar_code/against_reference.h"

namespace cotangent {
namespace {

using enum ScalarOp;
using ::testing::Contains;
using Function = std::function<Variables(const Variables&)>;

class ScalarArithmeticTest : public OnEachInstructionSet {
 protected:
  // Runs `function` on each pair of edge values: in a loop, in a batch of dense columns, and in a
  // batch whose rows are pairs.
  static void ExpectOnAllPairs(DataType dtype, const Function& function, double tolerance = 0) {
    const NDArray edges = EdgeValues(dtype);
    const int64_t count = edges.size();
    AgainstReference test;
    const Variables columns = {
        test.Fed(edges.Reshape({count, 1}).BroadcastTo({count, count}).Dup().Reshape({-1})),
        test.Fed(edges.BroadcastTo({count, count}).Dup().Reshape({-1}))};
    const SDVariable pairs = test.Fed(Session(test.graph).Eval(test.feeds, Stack(columns, 1)));
    const Variables whole = function(columns);
    const std::vector<NDArray> expected =
        Session(test.graph, {.device = Device::kReference}).Eval(test.feeds, whole);
    const auto step = [&](const Variables&, const Variables& x) {
      return ScanResult{{}, function(x)};
    };
    Variables strided = function({At(pairs, 0, 1), At(pairs, 1, 1)});
    for (SDVariable& y : strided) y = Stack({y, y}, 1);

    for (const auto& [kernel, outputs] :
         {std::pair("scalar_code", Scan({}, columns, step).outputs),
          std::pair("scalar_rows", whole), std::pair("scalar_rows", strided)}) {
      std::vector<NDArray> actual;
      EXPECT_THAT(KernelsOf([&] { actual = Session(test.graph).Eval(test.feeds, outputs); }),
                  Contains(kernel));
      for (size_t i = 0; i < outputs.size(); ++i) {
        const NDArray y = actual[i].rank() == 2 ? actual[i].At(1, 1).Dup() : actual[i];
        EXPECT_TRUE(SameNumbers(y, expected[i], tolerance)) << kernel << ", " << whole[i];
      }
    }
  }

 private:
  const ScopedIntegerWrapping wrapping_;
  const ScopedUnrolling unrolling_{Unrolling::kAlways};
};

SDVariable ApplyScalarOp(ScalarOp op, const Variables& x) {
  const OpDescriptor& descriptor = FindOp(NameOf(op));
  if (op == kSelect) return Apply(descriptor, {Cast(x[0], DataType::kBool), x[1], x[0]});
  return descriptor.operands.least == 1 ? Apply(descriptor, {x[0]})
                                        : Apply(descriptor, {x[0], x[1]});
}

bool Takes(ScalarOp op, DataType dtype) try {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", dtype, {});
  ApplyScalarOp(op, {x, x});
  return true;
} catch (const Error&) {
  return false;
}

TEST_P(ScalarArithmeticTest, EachOpGivesWhatTheReferenceGives) {
  for (const DataType dtype : kArithmeticDataTypes) {
    if (!IsScalarCodeType(dtype)) continue;
    for (const bool rounds : {false, true}) {
      const auto all = [&](const Variables& x) {
        Variables results;
        for (int i = 1; i < kScalarOpCount; ++i) {
          const auto op = static_cast<ScalarOp>(i);
          const bool is_exact =
              op == kMod || op == kFloorDiv || (op != kRsqrt && !LibraryFunctionOf(op));
          if (is_exact != rounds && Takes(op, dtype)) results.push_back(ApplyScalarOp(op, x));
        }
        return results;
      };
      const double tolerance = dtype == DataType::kFloat32 ? 0x3p-23 : 0x5p-52;
      if (!rounds || IsFloat(dtype)) ExpectOnAllPairs(dtype, all, rounds ? tolerance : 0);
    }
  }
}

TEST_P(ScalarArithmeticTest, EachCastGivesWhatTheReferenceGives) {
  for (const DataType from : kArithmeticDataTypes) {
    if (!IsScalarCodeType(from)) continue;
    ExpectOnAllPairs(from, [&](const Variables& x) {
      Variables results;
      for (const DataType to : kArithmeticDataTypes) {
        if (to != from && IsScalarCodeType(to)) results.push_back(Cast(x[1], to));
      }
      return results;
    });
  }
}

// Many operands are the constants that the builder has identities for.
TEST_P(ScalarArithmeticTest, NoIdentityChangesANanOrTheSignOfAZero) {
  constexpr std::array kOps = {kAdd, kAdd,      kAdd,          kSub, kSub,    kMul,  kDiv,
                               kNeg, kChainMul, kCotangentMul, kAbs, kSquare, kSqrt, kMaximum};
  constexpr std::array kConstants = {0.0, 0.0, -0.0, 1.0, -1.0, 0.25, 3.0};
  for (uint32_t seed = 0; seed < 8; ++seed) {
    const DataType dtype = seed % 2 == 0 ? DataType::kFloat64 : DataType::kFloat32;
    ExpectOnAllPairs(dtype, [&](Variables pool) {
      std::mt19937 random(seed);
      Graph graph(pool[0].ir().shared_from_this());
      pool.push_back(Cast(pool[0] < pool[1], dtype));
      const auto any = [&] { return pool[random() % pool.size()]; };
      while (pool.size() < 60) {
        const double constant = kConstants[random() % kConstants.size()];
        Variables x = {any(), any()};
        const ScalarOp op = kOps[random() % kOps.size()];
        if (const size_t i = random() % 3; i < 2 && FindOp(NameOf(op)).operands.least == 2)
          x[i] = graph.Constant(NDArray::Scalar(constant).Cast(dtype));
        pool.push_back(ApplyScalarOp(op, x));
      }
      return pool;
    });
  }
}

INSTANTIATE_TEST_SUITE_P(On, ScalarArithmeticTest, InstructionSets(), InstructionSetName);

}  // namespace
}  // namespace cotangent
