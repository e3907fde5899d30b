#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cotangent/core/compare.h"
#include "cotangent/executors/session.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/tests/serialization/file_fixture.h"

namespace cotangent {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using StringsTest = FileFixture;

NDArray Words() { return NDArray::FromStrings({2, 2}, {"één", "", "日本🙂", "één"}); }

TEST_F(StringsTest, AGraphKeepsItsStrings) {
  Graph graph;
  const SDVariable names =
      graph.Constant("names", NDArray::FromStrings({3}, {"cat", std::string("a\0\xff", 3), "cat"}));
  Gather(names, graph.Placeholder("class", DataType::kInt64, {2})).Rename("name");
  const Graph loaded = Deserialize(Serialize(graph));
  const NamedArrays results = Session(loaded).Run({{"class", NDArray::From<int64_t>({2}, {2, 1})}});
  EXPECT_THAT(results.at("name").ToStrings(), ElementsAre("cat", std::string("a\0\xff", 3)));
}

TEST_F(StringsTest, ViewsOfStringsGoThroughNumPysFormats) {
  for (const NDArray& words :
       {Words(), Words().Transpose(), Words().At(0).At(1), Words().Slice(0, {.stop = 0})}) {
    SaveNpy(words, Path("words.npy"));
    SaveNpz({{"words", words}}, Path("words.npz"));
    EXPECT_TRUE(Identical(LoadNpy(Path("words.npy")), words));
    EXPECT_TRUE(Identical(LoadNpz(Path("words.npz")).at("words"), words));
  }
}

TEST_F(StringsTest, ReadsWhatNumPyWrote) {
  for (const auto& [name, words] : LoadNpz("tests/serialization/data/strings.npz"))
    EXPECT_TRUE(Identical(words, Words())) << name;
}

TEST_F(StringsTest, RefusesWhatNumPyWouldChange) {
  for (const std::string& text : {std::string("\xff"), std::string("a\0", 2)}) {
    EXPECT_THAT(Refusal([&] { SaveNpy(NDArray::FromStrings({}, {text}), Path("words.npy")); }),
                HasSubstr("NumPy cannot hold string 0"));
  }
}

TEST_F(StringsTest, AFileKeepsItsTypesWhateverTheDefault) {
  Graph graph;
  OneHot(graph.Constant(NDArray::Arange(2)), 2).Rename("y");
  SaveNpy(NDArray::Ones({1}), Path("ones.npy"));
  const ScopedDefaultFloatType wide(DataType::kFloat64);
  EXPECT_EQ(Session(Deserialize(Serialize(graph))).Run({}).at("y").dtype(), DataType::kFloat32);
  EXPECT_EQ(LoadNpy(Path("ones.npy")).dtype(), DataType::kFloat32);
}

}  // namespace

}  // namespace cotangent
