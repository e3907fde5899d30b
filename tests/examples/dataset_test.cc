#include "cotangent/examples/dataset.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cotangent/core/compare.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "gmock/gmock.h"

namespace examples {
namespace {

using cotangent::NDArray;
using cotangent::Refusal;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kDigits = "examples/data/digits.csv.gz";

TEST(ExamplesTest, SelectionsKeepImagesWithTheirLabels) {
  const Examples ordered = {NDArray::Arange(50).Reshape({50, 1, 1, 1}), NDArray::Arange(50)};
  const Examples some = ordered.Select({7, 3});
  EXPECT_THAT(some.images.ToVector<int>(), ElementsAre(7, 3));
  EXPECT_THAT(some.labels.ToVector<int>(), ElementsAre(7, 3));
  EXPECT_THAT(ordered.Slice(48, 8).labels.ToVector<int>(), ElementsAre(48, 49));
}

class DigitsCsvTest : public cotangent::FileFixture {
 protected:
  // In row r the digit is r, the first pixel is 16, and the others are 4.
  static std::string Rows() {
    std::string text;
    for (int row = 0; row < 5; ++row) {
      text += "16,";
      for (int i = 1; i < 64; ++i) text += "4,";
      absl::StrAppend(&text, row, "\n");
    }
    return text;
  }
  static std::string RowsWith(std::string_view from, std::string_view to) {
    return absl::StrReplaceAll(Rows(), {{from, to}});
  }
};

TEST_F(DigitsCsvTest, ReadsTheBundledFile) {
  const Dataset data = ReadDigitsCsv(kDigits);
  EXPECT_THAT(data.train.images.shape(), ElementsAre(1438, 1, 8, 8));
  EXPECT_THAT(data.test.Slice(0, 3).labels.ToVector<int>(), ElementsAre(4, 9, 4));
  EXPECT_EQ(data.test.size(), 359);
  EXPECT_EQ(data.train.images.Get({0, 0, 0, 3}), 13.0 / 16);
}

TEST_F(DigitsCsvTest, ReadsFilesAsPeopleSaveThem) {
  const NDArray image = NDArray::Full({1, 1, 8, 8}, 0.25);
  image.Set({0, 0, 0, 0}, 1);
  for (const std::string& text :
       {Rows(), "\xEF\xBB\xBF" + Rows(), "Digits 1998\npixel0,pixel1,digit\n" + Rows(),
        RowsWith("\n", "\r\n"), RowsWith("\n", "\r"), RowsWith("\n", ",\n\n,,\n# writer 2\n"),
        RowsWith(",", "; "), RowsWith(",", "\t"), RowsWith("16", "\"1.6e1\"")}) {
    const Dataset data = ReadDigitsCsv(Write("digits.csv", text));
    EXPECT_THAT(data.train.labels.ToVector<int>(), ElementsAre(0, 1, 2, 3)) << text;
    EXPECT_TRUE(Identical(data.test.images, image)) << text;
  }
}

TEST_F(DigitsCsvTest, NamesTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string_view>> files = {
      {RowsWith("4,2\n", ",2\n"), "line 3: a row is 64 pixels and a digit, but this has 64"},
      {RowsWith(",3\n", ",10\n"), "line 4: value 65 is \"10\""},
      {RowsWith("16", "17"), "line 1: value 1 is \"17\""},
      {RowsWith("16", "nan"), "line 1: value 1 is \"nan\""},
      {RowsWith("16", "0.5"), "line 1: value 1 is \"0.5\""},
      {RowsWith("16", "#N/A"), "line 1: value 1 is \"#N/A\""},
      {Rows() + "the end\n", "line 6: a row is"},
      {"", "it has 0 rows"},
      {Read(kDigits).substr(0, 1000), "unexpected end of file"},
      {Read(kDigits).substr(0, Read(kDigits).size() - 1), "unexpected end of file"},
  };
  for (const auto& [text, cause] : files) {
    EXPECT_THAT(Refusal([&] { ReadDigitsCsv(Write("digits.csv", text)); }),
                HasSubstr(absl::StrCat("digits.csv: ", cause)));
  }
}

class IdxTest : public cotangent::FileFixture {
 protected:
  IdxTest() {
    WriteIdx("train-images-idx3-ubyte", {2, 1, 2}, "\xff\x33\x66\x99");
    WriteIdx("train-labels-idx1-ubyte", {2}, "\2\1");
    WriteIdx("t10k-images.idx3-ubyte", {1, 1, 2}, "\1\1");
    WriteIdx("t10k-labels.idx1-ubyte", {1}, "\3");
  }

  void WriteIdx(std::string_view name, const std::vector<uint32_t>& shape, std::string_view data) {
    std::string bytes = {0, 0, 8, static_cast<char>(shape.size())};
    for (const uint32_t size : shape) {
      for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(size >> shift);
    }
    Write(name, bytes.append(data));
  }

  std::string Verdict() const {
    return Refusal([&] { ReadIdx(folder()); });
  }
};

TEST_F(IdxTest, ReadsAndScalesBothParts) {
  const Dataset data = ReadIdx(folder());
  EXPECT_TRUE(AllClose(data.train.images, NDArray::From<double>({2, 1, 1, 2}, {1, 0.2, 0.4, 0.6})));
  EXPECT_THAT(data.train.labels.ToVector<int>(), ElementsAre(2, 1));
  EXPECT_THAT(data.test.labels.ToVector<int>(), ElementsAre(3));
  EXPECT_EQ(data.classes, 4);
}

TEST_F(IdxTest, NamesWhatIsWrong) {
  constexpr std::string_view kImages = "train-images-idx3-ubyte";
  WriteIdx(kImages, {2, 1, 2}, "123");
  EXPECT_THAT(Verdict(),
              HasSubstr("idx3-ubyte: its header gives the shape [2, 1, 2], and 3 bytes"));
  WriteIdx(kImages, {~0U, ~0U, ~0U}, "123");
  EXPECT_THAT(Verdict(), HasSubstr("cut off"));
  WriteIdx(kImages, {0, 1, 2}, "");
  EXPECT_THAT(Verdict(), HasSubstr("empty"));
  WriteIdx(kImages, {12}, "labels again");
  EXPECT_THAT(Verdict(), HasSubstr("with rank 3"));
  WriteIdx(kImages, {1, 1, 2}, "12");
  EXPECT_THAT(Verdict(), HasSubstr("1 images but 2 labels"));
  WriteIdx(kImages, {2, 2, 1}, "1234");
  EXPECT_THAT(Verdict(), HasSubstr("differ in size"));
  remove(Path(kImages));
  EXPECT_THAT(Verdict(), HasSubstr("neither train-images-idx3-ubyte.gz nor"));
}

}  // namespace
}  // namespace examples
