// The attention kernels against the reference executor, on sizes that reach their blocks, tiles and
// threads.

#include <gmock/gmock.h>

#include <limits>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/kernels.h"
#include "tests/cpu/each_instruction_set.h"

namespace cotangent {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsSupersetOf;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Sizes {
  int64_t heads;
  int64_t key_heads;
  int64_t queries;
  int64_t keys;
  int64_t width = 5;
  int64_t value_width = 3;
};

class AttentionTest : public ::testing::TestWithParam<DataType> {
 protected:
  SDVariable Random(const Shape& shape) {
    ++seed;
    return graph.Variable("x" + std::to_string(seed),
                          NDArray::RandomNormal(shape, seed, {0, 1}, GetParam()));
  }

  // The heads are transposed views, as they are in a model.
  std::vector<SDVariable> Inputs(const Sizes& s, int64_t batch = 1) {
    return {SwapAxes(Random({batch, s.queries, s.heads, s.width}), 1, 2),
            SwapAxes(Random({batch, s.keys, s.key_heads, s.width}), 1, 2),
            SwapAxes(Random({batch, s.keys, s.key_heads, s.value_width}), 1, 2)};
  }

  // The result, and its gradients for `wrt`.
  std::vector<SDVariable> WithGradients(const SDVariable& y, const std::vector<SDVariable>& wrt) {
    std::vector<SDVariable> outputs = Gradients(Sum(y * Random(ToShape(y.shape()))), wrt);
    outputs.push_back(y);
    return outputs;
  }

  void ExpectTheReferencesResults(const std::vector<SDVariable>& outputs) {
    const double tolerance = GetParam() == DataType::kFloat32 ? 2e-5 : 1e-12;
    const std::vector<NDArray> expected =
        Session(graph, {.device = Device::kReference, .training = true}).Eval({}, outputs);
    const auto expect = [&](int threads) {
      const Session session(graph, {.threads = threads, .training = true});
      std::vector<NDArray> actual;
      EXPECT_THAT(KernelsOf([&] { actual = session.Eval({}, outputs); }),
                  IsSupersetOf({"attention", "attention_grad"}));
      for (size_t i = 0; i < outputs.size(); ++i) {
        EXPECT_EQ(DescribeDifference(actual[i], expected[i], {tolerance, tolerance}), std::nullopt)
            << "output " << i << " on " << threads << " threads: " << outputs[i];
      }
    };
    expect(1);
    for (const int64_t target : InstructionSets()) {
      SCOPED_TRACE(hwy::TargetName(target));
      hwy::SetSupportedTargetsForTest(target);
      expect(3);
    }
    hwy::SetSupportedTargetsForTest(0);
  }

  void Expect(const Sizes& sizes, const AttentionOptions& options, int64_t batch = 1) {
    std::vector<SDVariable> in = Inputs(sizes, batch);
    const SDVariable y = Attention(in[0], in[1], in[2], options);
    if (options.mask.valid() && IsFloat(options.mask.dtype())) in.push_back(options.mask);
    ExpectTheReferencesResults(WithGradients(y, in));
  }

  // [queries, keys]: how far each key lies past its query.
  SDVariable Lead(int64_t queries, int64_t keys) {
    return Arange(graph, keys) - ExpandDims(Arange(graph, queries), {1});
  }
  SDVariable Bias(const SDVariable& visible, double hidden) {
    return Select(visible, Full(graph, {}, 0, GetParam()), hidden);
  }

  Graph graph;
  uint64_t seed = 0;
};

INSTANTIATE_TEST_SUITE_P(Types, AttentionTest,
                         ::testing::Values(DataType::kFloat32, DataType::kFloat64),
                         [](const auto& type) { return std::string(NameOf(type.param)); });

TEST_P(AttentionTest, BlocksTilesAndTheirTails) {
  for (const Sizes& sizes : {Sizes{1, 1, 1, 1}, Sizes{2, 2, 7, 17, 19, 83}, Sizes{1, 1, 101, 401},
                             Sizes{2, 2, 49, 65, 64, 32}}) {
    Expect(sizes, {});
    Expect(sizes, {.causal = true, .scale = 0.3});
  }
}

TEST_P(AttentionTest, AFewQueriesAgainstALongCacheAreSplitAlongTheKeys) {
  Expect({1, 1, 1, 2003, 35, 70}, {});
  Expect({4, 2, 2, 1100, 16, 64}, {.causal = true, .causal_offset = 1098});
  Expect({1, 1, 9, 1300, 32, 32}, {.mask = Lead(9, 1300) > 900});
}

TEST_P(AttentionTest, GroupsOfHeadsShareKeys) {
  Expect({6, 2, 37, 50}, {.causal = true, .mask = Random({6, 1, 50})}, 2);
  Expect({5, 1, 23, 20}, {.mask = Random({2, 5, 23, 20}) > 0}, 2);
}

TEST_P(AttentionTest, CausalOffsetsOfAnySize) {
  for (const int64_t offset : {-100, -55, -1, 3, 340, 1000})
    Expect({1, 1, 60, 400}, {.causal = true, .causal_offset = offset});
}

TEST_P(AttentionTest, MasksOfEveryBroadcastShapeAndTheirGradients) {
  const Shape full = {2, 2, 100, 35};
  for (int kept = 0; kept < 16; ++kept) {
    Shape shape = full;
    for (int axis = 0; axis < 4; ++axis) shape[axis] = (kept >> axis) % 2 == 1 ? full[axis] : 1;
    SCOPED_TRACE(::testing::PrintToString(shape));
    Expect({2, 2, 100, 35, 3, 2}, {.mask = Random(shape)}, 2);
    Expect({2, 1, 100, 35, 3, 2}, {.mask = Random(shape) > -0.5}, 2);
  }
}

TEST_P(AttentionTest, MasksWithOtherStrides) {
  Expect({2, 2, 20, 35}, {.mask = Transpose(Random({35, 20}))});
  Expect({2, 2, 20, 35}, {.mask = Reverse(Random({20, 35}) > 0, 1)});
}

TEST_P(AttentionTest, HiddenTilesAreSkipped) {
  const Sizes sizes = {1, 1, 100, 800};
  const SDVariable lead = Lead(100, 800);
  // In the last two, some rows see nothing. Under a finite mask those weigh all keys alike.
  for (const SDVariable& visible : {And(lead > 400, lead < 430), lead < -70, lead > 750}) {
    Expect(sizes, {.mask = visible});
    Expect(sizes, {.mask = Bias(visible, -kInfinity)});
    Expect(sizes, {.mask = Bias(visible, std::numeric_limits<float>::lowest())});
  }
}

TEST_P(AttentionTest, DropoutDrawsAsItsDecompositionDoes) {
  Expect({4, 2, 51, 403}, {.causal = true, .causal_offset = 352, .dropout = 0.3});
  Expect({2, 2, 1, 70}, {.mask = Random({70}), .dropout = 0.9}, 3);
  Expect({2, 2, 9, 9}, {.dropout = 0.5, .training = Random({}) > 100});
}

TEST_P(AttentionTest, EachGradientByItself) {
  std::vector<SDVariable> in = Inputs({2, 1, 100, 70});
  in.push_back(Random({100, 70}));
  const SDVariable y = Attention(in[0], in[1], in[2], {.mask = in[3]});
  for (const SDVariable& x : in) ExpectTheReferencesResults(WithGradients(y, {x}));
}

TEST_P(AttentionTest, ANanQueryOrAnInfiniteScoreSpoilsItsOwnRow) {
  std::vector<SDVariable> in = Inputs({1, 1, 60, 400});
  const SDVariable lead = Lead(60, 400);
  const SDVariable is_spoilt = Equal(ExpandDims(Arange(graph, 60), {1}), 7);
  const SDVariable query = in[0] + Bias(Not(is_spoilt), std::numeric_limits<double>::quiet_NaN());
  ExpectTheReferencesResults(
      WithGradients(Attention(query, in[1], in[2], {.mask = lead < 20}), in));
  const SDVariable bias = Bias(Not(And(is_spoilt, Equal(lead, 0))), kInfinity);
  ExpectTheReferencesResults(
      WithGradients(Attention(in[0], in[1], in[2], {.causal = true, .mask = bias}), in));
}

TEST_P(AttentionTest, ASymbolicOffsetFollowsTheCache) {
  const SDVariable query = Random({2, 3, 8});
  const SDVariable cache = graph.Placeholder("cache", GetParam(), {1, "length", 8});
  const SDVariable y =
      Attention(query, cache, cache, {.causal = true, .causal_offset = cache.dim(1) - 3});
  for (const int64_t length : {2, 3, 40}) {
    const Feeds feeds = {{"cache", NDArray::RandomNormal({1, length, 8}, 1, {0, 1}, GetParam())}};
    NDArray actual;
    EXPECT_THAT(KernelsOf([&] { actual = Session(graph).Eval(feeds, y); }),
                ElementsAre("attention"));
    const NDArray expected = Session(graph, {.device = Device::kReference}).Eval(feeds, y);
    EXPECT_EQ(DescribeDifference(actual, expected, {1e-5, 1e-6}), std::nullopt);
  }
}

TEST_P(AttentionTest, MemoryIsLinearInTheLength) {
  const auto arena_bytes = [&](int64_t length) {
    const std::vector<SDVariable> in = Inputs({2, 1, length, length, 4, 4});
    const SDVariable y =
        Attention(in[0], in[1], in[2], {.causal = true, .mask = Random({length}), .dropout = 0.1});
    const Session session(graph, {.threads = 2, .training = true});
    EXPECT_THAT(KernelsOf([&] { session.Eval({}, WithGradients(y, in)); }),
                Contains("attention_grad"));
    return session.arena_bytes();
  };
  EXPECT_LT(arena_bytes(2048), 2.2 * arena_bytes(1024));
}

TEST_P(AttentionTest, MultiHeadAttentionReturnsTheWeightsThatItHasUsed) {
  const SDVariable x = Random({2, 9, 4});
  const AttentionProjections p = {Random({4, 8}), Random({4, 2}), Random({4, 3}), Random({12, 5})};
  const auto [output, weights] = MultiHeadAttention(
      x, x, x, p, 4,
      {.mask = Random({9, 9}), .key_mask = Random({2, 9}) > -1, .dropout = 0.5, .key_heads = 1});
  const SDVariable attended = MatMul(weights, ExpandDims(MatMul(x, p.value), {1}));
  const SDVariable expected = MatMul(Reshape(SwapAxes(attended, 1, 2), {2, 9, 12}), p.output);
  const std::vector<NDArray> results =
      Session(graph, {.training = true}).Eval({}, {output, expected});
  EXPECT_EQ(DescribeDifference(results[0], results[1], {1e-4, 1e-4}), std::nullopt);
  EXPECT_FALSE(AllClose(Session(graph).Eval({}, output), results[0], {0.1, 0.1}));
}

}  // namespace
}  // namespace cotangent
