#include <gtest/gtest.h>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

class StatefulSessionTest : public DeviceTest {
 protected:
  // Layers of attention over a cache, named as exporters name them.
  void BuildDecoder() {
    SDVariable h = graph.Placeholder("x", DataType::kFloat32, {"batch", 2, "new", 4});
    std::vector<SDVariable> outputs;
    for (const std::string layer : {"0", "1"}) {
      const SDVariable past = graph.Placeholder("past_key_values." + layer, DataType::kFloat32,
                                                {"batch", 2, "cached", 4});
      const SDVariable keys = Concat({past, Sin(h)}, 2).Rename("present." + layer);
      h = h + Attention(h, keys, keys, {.causal = true, .causal_offset = past.dim(2)});
      outputs.push_back(keys);
    }
    outputs.push_back(h.Rename("y"));
    graph.SetOutputs(outputs);
  }

  Graph graph;
};

TEST_P(StatefulSessionTest, StepsOverACacheEqualOneRunOverAllTokens) {
  BuildDecoder();
  const NDArray tokens = NDArray::RandomNormal({2, 2, 67, 4}, 1);
  const NDArray none = NDArray::Empty({2, 2, 0, 4});
  const NamedArrays whole =
      Session(graph, options())
          .Run({{"x", tokens}, {"past_key_values.0", none}, {"past_key_values.1", none}});
  StatefulSession session(graph, options());
  const auto expect_step = [&](int64_t begin, int64_t end) {
    const NamedArrays results = session.Run({{"x", tokens.Slice(2, {begin, end})}});
    ASSERT_EQ(results.size(), 1);
    EXPECT_EQ(
        DescribeDifference(results.at("y"), whole.at("y").Slice(2, {begin, end}), {1e-4, 1e-5}),
        std::nullopt)
        << begin;
  };
  expect_step(0, 62);
  for (int64_t i = 62; i < 67; ++i) expect_step(i, i + 1);
  EXPECT_EQ(
      DescribeDifference(session.Get("past_key_values.1"), whole.at("present.1"), {1e-4, 1e-5}),
      std::nullopt);

  session.Truncate(10);
  expect_step(10, 12);
  EXPECT_THROW(session.Run({{"x", NDArray::Ones({3, 2, 1, 4})}}), Error);
  expect_step(12, 13);
  for (const std::string layer : {"0", "1"})
    session.Set("past_key_values." + layer, whole.at("present." + layer).Slice(2, {0, 5}));
  expect_step(5, 6);
  session.Reset();
  expect_step(0, 2);
}

TEST_P(StatefulSessionTest, AStateIsChangedInPlaceOrReplaced) {
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"width"});
  const SDVariable ring = graph.Placeholder("ring", DataType::kFloat32, {300, "width"});
  const SDVariable count = graph.Placeholder("count", DataType::kInt64, {});
  const SDVariable written = Put(ring, {Mod(count, 2)}, x);
  Get(ring, {Mod(count, 2)}).Rename("evicted");
  Sum(written, 0).Rename("total");
  StatefulSession session(graph, {{"ring", written.name()}, {"count", (count + 1).name()}},
                          options());
  session.Run({{"x", Array("[1, 2]")}}, {});
  session.Run({{"x", Array("[3, 4]")}}, {"total"});
  const NamedArrays results =
      session.Run({{"x", Array("[5, 6]")}}, {"evicted", "total", written.name()});
  EXPECT_TRUE(IsClose(results.at("evicted"), "[1, 2]"));
  EXPECT_TRUE(IsClose(results.at("total"), "[8, 10]"));
  session.Run({{"x", Array("[7, 8]")}}, {});
  EXPECT_TRUE(IsClose(results.at(written.name()).At(1), "[3, 4]"));
  EXPECT_TRUE(IsClose(session.Get("ring").At(1), "[7, 8]"));
  EXPECT_EQ(session.Get("count").Item(), 4);
}

TEST_P(StatefulSessionTest, RefusesWhatCannotBeState) {
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {2});
  EXPECT_REFUSED(StatefulSession(graph, options()), kInvalidArgument, "has no state");
  const auto link = [&](const SDVariable& input, const SDVariable& output) {
    return StatefulSession(graph, {{input.name(), output.name()}}, options());
  };
  EXPECT_REFUSED(link(x, Sum(x)), kShapeMismatch, "keeps its type and rank");
  EXPECT_REFUSED(link(x + 1, x), kInvalidArgument, "read from a placeholder");
  StatefulSession session = link(x, x + 1);
  EXPECT_REFUSED(session.Get("x"), kInvalidArgument, "before a run");
  EXPECT_REFUSED(session.Set("x", Array("[1]")), kShapeMismatch, "float32[1]");
  EXPECT_REFUSED(session.Run({{"x", Array("[1, 2]")}}), kInvalidArgument, "Use Set");
}

COTANGENT_ON_EACH_DEVICE(StatefulSessionTest);

TEST(CacheCostTest, AStepCopiesNothingOfTheCache) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {1, 2, 1, 16});
  const SDVariable past = graph.Placeholder("past", DataType::kFloat32, {1, 2, "cached", 16});
  const SDVariable keys = Concat({past, x}, 2).Rename("present");
  Attention(x, keys, keys).Rename("y");
  StatefulSession session(graph, {.threads = 1});
  const NDArray cache = NDArray::Ones({1, 2, 1000, 16});
  session.Set("past", cache);
  const Feeds feeds = {{"x", NDArray::Ones({1, 2, 1, 16})}};
  session.Run(feeds, {"y"});
  for (const Profile::Step& step : Profile::Of([&] { session.Run(feeds, {"y"}); }).steps)
    EXPECT_TRUE(step.op != "copy" || 2 * step.bytes < cache.bytes()) << step.types;
}

}  // namespace
}  // namespace cotangent
