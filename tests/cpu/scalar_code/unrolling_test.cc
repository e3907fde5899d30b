// Which graphs become scalar code, and that loops, indices, errors and limits work within it.

#include <chrono>
#include <stop_token>
#include <thread>

#include "cotangent/tests/support/errors.h"
#include "tests/cpu/each_instruction_set.h"
#include "tests/cpu/scalar_code/against_reference.h"

namespace cotangent {
namespace {

using enum DataType;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;
using V = const SDVariable&;

class UnrollingTest : public OnEachInstructionSet, public AgainstReference {
 protected:
  SDVariable Index(int64_t value) { return Fed(NDArray::Scalar(value)); }

  // Adds 1 until the sum reaches `end`.
  SDVariable CountTo(double end) {
    const SDVariable limit = Fed(NDArray::Scalar(end));
    return While(
        {0 * Fed(NDArray::Scalar(1.0))}, [&](const Variables& s) { return s[0] < limit; },
        [](const Variables& s) { return Variables{s[0] + 1}; })[0];
  }

 private:
  const ScopedUnrolling unrolling_{Unrolling::kAlways};
};

SDVariable Pendulum(V state, V force) {
  return state + 0.05 * Stack({At(state, 1), force - Sin(At(state, 0))});
}

SDVariable Rollout(V start, V forces, bool reverse = false) {
  const auto step = [](const Variables& state, const Variables& force) {
    const SDVariable next = Pendulum(state[0], force[0]);
    return ScanResult{{next}, {Sum(Square(next))}};
  };
  return Scan({start}, {forces}, step, {.reverse = reverse}).outputs[0];
}

TEST_P(UnrollingTest, NestedLoopsAndBranchesAreOneStep) {
  const auto collatz = [](const Variables& s) {
    const SDVariable next = Cond(
        Equal(Mod(s[0], 2), 0), [&] { return Variables{FloorDiv(s[0], 2)}; },
        [&] { return Variables{3 * s[0] + 1}; })[0];
    return Variables{next, s[1] + 1};
  };
  const auto add_length = [&](const Variables& s) {
    const Variables end = While(s, [](const Variables& t) { return t[0] > 1; }, collatz);
    return Variables{s[0] - 1, end[1]};
  };
  const Variables total =
      While({Index(12), Index(0)}, [](const Variables& s) { return s[0] > 0; }, add_length);
  EXPECT_THAT(Expect(total), ElementsAre("scalar_code"));
}

TEST_P(UnrollingTest, ScansAndTheirDerivativesMatchTheReference) {
  for (const bool reverse : {false, true}) {
    const SDVariable forces = Normal({7});
    const SDVariable costs = Rollout(Normal({2}), forces, reverse);
    const Variables outputs = {costs, Gradient(Sum(costs), forces), Hessian(Sum(costs), forces)};
    EXPECT_THAT(Expect(outputs, 1e-13, /*are_sums=*/true), ElementsAre("scalar_code"));
  }
}

TEST_P(UnrollingTest, AScanReadsALongStridedSequenceWhereItLies) {
  const SDVariable forces = Slice(Normal({2000}, kFloat32), 0, Range{.step = -2});
  EXPECT_THAT(Expect({Rollout(Normal({2}, kFloat32), forces)}, 1e-5), ElementsAre("scalar_code"));
}

TEST_P(UnrollingTest, AScanWithinALoopStacksAfreshInEachIteration) {
  const SDVariable start = Normal({2});
  const auto descend = [&](const Variables& s, const Variables&) {
    const SDVariable forces = Identity(s[0]);
    return ScanResult{{forces - 0.1 * Gradient(Sum(Rollout(start, forces)), forces)}, {}};
  };
  const SDVariable best = Scan({Normal({6})}, {}, descend, {.length = 3}).state[0];
  EXPECT_THAT(Expect({best}, 1e-13, /*are_sums=*/true), ElementsAre("scalar_code"));
}

TEST_P(UnrollingTest, ALoopIndexesLargeTablesAndItsOwnState) {
  const SDVariable table = Normal({1000, 3});
  const SDVariable known = graph.Constant(NDArray::Arange(700, kFloat64));
  const auto step = [&](const Variables& s, const Variables& i) {
    const SDVariable own =
        Gather(s[0], Mod(i[0], 6)) * Gather(Slice(s[0], 0, Range{0, 3}), Mod(i[0], 3));
    const SDVariable term = Gather(table, i[0]) + Gather(known, i[0]) + Tanh(own);
    return ScanResult{{Concat({Slice(s[0], 0, Range{3}), term}, 0)}, {}};
  };
  const SDVariable indices = Fed(NDArray::From<int32_t>({5}, {0, 699, -1, -700, 17}));
  EXPECT_THAT(Expect({Scan({Normal({6})}, {indices}, step).state[0]}, 1e-14),
              ElementsAre("scalar_code"));
}

TEST_P(UnrollingTest, ErrorsHaveTheWordsOfTheReference) {
  const SDVariable x = Normal({3});
  const auto in_loop = [&](const std::function<SDVariable(V, V)>& body) {
    const auto step = [&](const Variables& s, const Variables& i) {
      return ScanResult{{s[0] + body(s[0], i[0])}, {}};
    };
    return Scan({x}, {Fed(NDArray::From<int64_t>({3}, {1, -4, 5}))}, step).state[0];
  };
  ExpectSameError(Gather(x, Index(3)));
  ExpectSameError(Gather(x, Fed(NDArray::Scalar(~uint64_t{0}))));
  ExpectSameError(Gradient(Gather(x, Index(-4)), x));
  ExpectSameError(Check(x, x < At(x, 1), "it is too large."));
  ExpectSameError(in_loop([](V s, V i) { return Gather(s, i); }));
  ExpectSameError(in_loop([](V s, V i) { return Check(s, i > 0, "it is negative."); }));
  ExpectSameError(in_loop([](V s, V) { return Solve(Diag(s * (s - At(s, 1))), s); }));
}

TEST_P(UnrollingTest, ABranchThatIsNotTakenChecksNothing) {
  const SDVariable table = Normal({1000});
  const SDVariable i = Index(int64_t{1} << 40);
  const auto step = [&](const Variables& s, const Variables&) {
    const auto add = [&] { return Variables{s[0] + Gather(table, i)}; };
    return ScanResult{Cond(i < 1000, add, [&] { return Variables{2 * s[0]}; }), {}};
  };
  EXPECT_THAT(Expect(Scan({Normal({})}, {}, step, {.length = 3}).state),
              ElementsAre("scalar_code"));
}

TEST_P(UnrollingTest, IterationsCountAgainstTheLimit) {
  const SDVariable count = CountTo(100);
  const Session session(graph);
  {
    const ScopedRunLimits limits({.loop_iterations = 100});
    EXPECT_THAT(KernelsOf([&] { session.Eval(feeds, count); }), ElementsAre("scalar_code"));
  }
  const ScopedRunLimits limits({.loop_iterations = 99});
  EXPECT_REFUSED(session.Eval(feeds, count), kLimitExceeded, "limit of 99 iterations");
}

TEST_P(UnrollingTest, AnEndlessLoopCanBeCancelled) {
  const SDVariable count = CountTo(1e300);
  std::stop_source source;
  const std::jthread canceller([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    source.request_stop();
  });
  const ScopedRunLimits limits({.stop = source.get_token()});
  EXPECT_REFUSED(Session(graph).Eval(feeds, count), kCancelled, "cancelled");
}

TEST_P(UnrollingTest, ABatchOfAnyLengthRunsInLanes) {
  for (const DataType dtype : {kFloat32, kFloat64}) {
    for (const int64_t rows : {20, 24, 4099}) {
      const SDVariable shared = Normal({3, 3}, dtype);
      const Variables outputs = Vectorize({Normal({rows, 3}, dtype)}, [&](const Variables& x) {
        const SDVariable y = Cross(Sin(x[0]), MatMul(shared, x[0])) * Max(x[0]);
        return Variables{y, Jacobian(y, x[0])};
      });
      EXPECT_THAT(Expect(outputs, dtype == kFloat32 ? 1e-4 : 1e-13, /*are_sums=*/true),
                  Contains("scalar_rows"));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, UnrollingTest, InstructionSets(), InstructionSetName);

TEST(UnrollingCostTest, ASmallLoopIsUnrolledAndAWideLayerIsNot) {
  AgainstReference test;
  EXPECT_THAT(test.Expect({Rollout(test.Normal({2}), test.Normal({50}))}, 1e-13),
              ElementsAre("scalar_code"));
  const SDVariable weights = test.Normal({32, 32});
  const SDVariable layers = Tanh(MatMul(Tanh(MatMul(test.Normal({64, 32}), weights)), weights) + 1);
  const std::vector<std::string> kernels = test.Expect({layers}, 1e-12, /*are_sums=*/true);
  EXPECT_THAT(kernels, Not(Contains("scalar_code")));
  EXPECT_THAT(kernels, Not(Contains("scalar_rows")));
}

}  // namespace
}  // namespace cotangent
