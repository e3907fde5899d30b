#include "cotangent/serialization/arrays/text_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>

#include "cotangent/core/compare.h"
#include "cotangent/tests/serialization/file_fixture.h"

namespace cotangent {
namespace {

using testing::HasSubstr;

class TextFileTest : public FileFixture {
 protected:
  static std::string With(const std::string& shape, const std::string& data) {
    return "{\n\"filefrom\": \"dl4j\",\n\"ordering\": \"c\",\n\"shape\":\t" + shape +
           ",\n\"data\":\n" + data + "\n}\n";
  }

  std::string RefusalOf(const std::string& text, DataType dtype = DataType::kFloat32) const {
    return Refusal([&] { LoadText(Write("bad.txt", text), dtype); });
  }

  void ExpectRoundTrip(const NDArray& array) const {
    SaveText(array, Path("array.txt"));
    EXPECT_TRUE(Identical(LoadText(Path("array.txt"), array.dtype()), array))
        << Read(Path("array.txt"));
  }
};

TEST_F(TextFileTest, WritesTheLinesThatNd4jReads) {
  SaveText(NDArray::From<float>({2, 2}, {0, 1, -0.25, 1024}), Path("array.txt"));
  EXPECT_EQ(Read(Path("array.txt")),
            With("[2, 2]",
                 "[[                        0,   1.000000000000000000E0], \n"
                 " [ -2.500000000000000000E-1,   1.024000000000000000E3]]"));
}

TEST_F(TextFileTest, ViewsOfEveryTypeComeBackByValue) {
  for (const DataType dtype : kArithmeticDataTypes) {
    const NDArray x = NDArray::Arange(24, dtype).Reshape({2, 3, 4});
    for (const NDArray& view : {x, x.Transpose(), x.View({kAll, 1, Interval{.step = -2}}),
                                x.View({1, 2, 3}), x.Slice(1, {.stop = 0})}) {
      ExpectRoundTrip(view);
    }
  }
}

TEST_F(TextFileTest, EveryValueIsExact) {
  using Limits = std::numeric_limits<double>;
  ExpectRoundTrip(NDArray::From<float>({2}, {10001.1234F, 100000}));
  ExpectRoundTrip(NDArray::From<double>({6}, {10001.1234, 100000, -0.0, Limits::denorm_min(),
                                              -Limits::infinity(), Limits::quiet_NaN()}));
  ExpectRoundTrip(NDArray::Scalar(std::numeric_limits<int64_t>::min()));
  ExpectRoundTrip(NDArray::Scalar(std::numeric_limits<uint64_t>::max()));
}

TEST_F(TextFileTest, ReadsTheOldFormAndWhatEditorsMakeOfIt) {
  const NDArray array = LoadText(Write(
      "old.txt",
      "\xEF\xBB\xBF{\r\n\"filefrom:\" \"dl4j\",\r\n\"ordering:\" \"f\",\r\n\"shape\": [2, 2],\r\n"
      "\"data\":\r\n[[1.00 , 2.50],\r\n\r\n [-\u221E , 4E0]]\r\n}"));
  EXPECT_TRUE(array.IsContiguous(Order::kF));
  EXPECT_TRUE(Identical(
      array, NDArray::From<float>({2, 2}, {1, 2.5, -std::numeric_limits<float>::infinity(), 4})));
}

TEST_F(TextFileTest, RefusesWithTheLineAndTheCause) {
  EXPECT_THAT(RefusalOf(With("[2, 2]", "[[1, 2],\n[3, 4, 5]]")),
              HasSubstr("bad.txt: line 7: ND4J's text form has ] here"));
  EXPECT_THAT(RefusalOf(With("[2]", "[1, x]")), HasSubstr("a number"));
  EXPECT_THAT(RefusalOf(With("[1]", "[2.5]"), DataType::kInt32), HasSubstr("2.5 cannot be int32"));
  EXPECT_THAT(RefusalOf(With("[1]", "[256]"), DataType::kUInt8), HasSubstr("256 cannot be uint8"));
  EXPECT_THAT(RefusalOf(With("[1000000000]", "[1]")), HasSubstr("too short"));
  const std::string whole = With("[2]", "[1, 23]");
  for (size_t size = 0; size + 1 < whole.size(); ++size)
    EXPECT_NE(RefusalOf(whole.substr(0, size)), "") << size;
}

}  // namespace

}  // namespace cotangent
