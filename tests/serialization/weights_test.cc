#include "cotangent/serialization/weights.h"

#include "cotangent/core/compare.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/random/dropout.h"
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "gmock/gmock.h"

namespace cotangent {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

class WeightsTest : public FileFixture {
 protected:
  WeightsTest() {
    const SDVariable a = graph.Variable("a", NDArray::Zeros({2}));
    const SDVariable b = graph.Variable("b", NDArray::Zeros({}), {.trainable = false});
    Dropout((a + b + graph.Constant("c", NDArray::Ones({}))).Rename("y"), 0.5);
  }

  Graph graph;
  const NDArray pair = NDArray::From<double>({2}, {1, 2});
  const NDArray ten = NDArray::Scalar(10);
};

TEST_F(WeightsTest, AreConvertedAndReachASessionThatHasRun) {
  const Session session(graph);
  EXPECT_THAT(session.Run({}, {"y"}).at("y").ToVector<float>(), ElementsAre(1, 1));
  SaveArrays({{"a", pair}, {"b", ten}, {"c", NDArray::Scalar(1.0)}}, Path("w.safetensors"));
  EXPECT_THAT(LoadWeights(graph, Path("w.safetensors")).loaded, ElementsAre("a", "b"));
  EXPECT_THAT(session.Run({}, {"y"}).at("y").ToVector<float>(), ElementsAre(12, 13));

  const NamedArrays weights = GetWeights(graph);
  ASSERT_THAT(weights, ElementsAre(Key("a"), Key("b")));
  EXPECT_TRUE(Identical(weights.at("a"), pair.Cast(DataType::kFloat32)));
  weights.at("b").Fill(0);
  EXPECT_EQ(graph.Get("b").value().Item(), 10);
}

TEST_F(WeightsTest, APartialLoadReportsWhatItLeft) {
  SaveArrays({{"a", pair}, {"c", ten}, {"z", ten}}, Path("w.npz"));
  const WeightsReport report = LoadWeights(graph, Path("w.npz"), {.partial = true});
  EXPECT_THAT(report.loaded, ElementsAre("a"));
  EXPECT_THAT(report.missing, ElementsAre("b"));
  EXPECT_THAT(report.unexpected, ElementsAre("c", "z"));
  EXPECT_THAT(graph.Get("a").value().ToVector<float>(), ElementsAre(1, 2));
}

TEST_F(WeightsTest, AreAllSetOrNone) {
  const std::vector<std::tuple<NamedArrays, bool, std::string_view>> cases = {
      {{{"a", pair}}, false, "1 missing: b\nA partial load sets the 1 that match."},
      {{{"a", pair}, {"b", ten}, {"c", ten}, {"y", ten}}, false, "2 unexpected: c, y"},
      {{{"a", pair}, {"b", pair}}, true, "1 of another shape: b is [] but its array [2]"},
      {{{"a", pair}, {"b", NDArray::Scalar(1e39)}}, true, "\"b\": float32 cannot hold element 0"},
      {{{"model.a", pair}}, true, "2 missing: a, b\n  1 unexpected: model.a"},
  };
  for (const auto& [arrays, partial, cause] : cases) {
    EXPECT_THAT(Refusal([&] { SetWeights(graph, arrays, {.partial = partial}); }),
                HasSubstr(cause));
    EXPECT_THAT(graph.Get("a").value().ToVector<float>(), ElementsAre(0, 0));
  }
}

}  // namespace
}  // namespace cotangent
