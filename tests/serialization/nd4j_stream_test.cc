// ND4J's binary streams. The files are put together here byte by byte, from the format's rules.

#include <bit>
#include <string>
#include <vector>

#include "cotangent/core/compare.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/arrays/nd4j/shape_info.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "cotangent/tests/support/errors.h"
#include "gmock/gmock.h"

namespace cotangent {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;
using Nd4jStreamTest = FileFixture;
using Words = std::vector<int64_t>;

std::string BigEndian(const Words& words, int width) {
  std::string bytes;
  for (const int64_t word : words) {
    for (int byte = width - 1; byte >= 0; --byte) bytes += static_cast<char>(word >> 8 * byte);
  }
  return bytes;
}

struct Generation {
  std::string_view mode;
  int width;  // Of counts, and of the shapeInfo's numbers.
};
constexpr Generation kToday = {"MIXED_DATA_TYPES", 8};

std::string Buffer(std::string_view type, const Words& words, int width, Generation from = kToday) {
  return Text(BigEndian({std::ssize(from.mode)}, 2), from.mode,
              BigEndian({std::ssize(words)}, from.width), BigEndian({std::ssize(type)}, 2), type,
              BigEndian(words, width));
}

std::string ShapeInfo(const Words& words, Generation from = kToday) {
  return Buffer(from.width == 4 ? "INT" : "LONG", words, from.width, from);
}

std::string Shorts(const Words& shape_info, const Words& elements, Generation from = kToday) {
  return ShapeInfo(shape_info, from) + Buffer("SHORT", elements, 2, from);
}

NDArray Expected(const Shape& shape, const std::vector<int16_t>& values) {
  return NDArray::From(shape, values);
}

TEST_F(Nd4jStreamTest, ReadsEveryGenerationOfHeader) {
  for (const Generation from :
       {{"DIRECT", 4}, {"HEAP", 4}, {"JAVACPP", 4}, {"LONG_SHAPE", 8}, kToday}) {
    const std::string bytes = Shorts({2, 1, 2, 1, 1, 0, 1, 'c'}, {258, -3}, from);
    EXPECT_TRUE(Identical(LoadArray(Write("a", bytes)), Expected({1, 2}, {258, -3}))) << from.mode;
  }
}

TEST_F(Nd4jStreamTest, ObeysTheStrides) {
  const std::vector<std::pair<Words, NDArray>> cases = {
      {{2, 2, 3, 3, 1, 0, 1, 'c'}, Expected({2, 3}, {0, 1, 2, 3, 4, 5})},
      {{2, 2, 3, 1, 2, 0, 1, 'f'}, Expected({2, 3}, {0, 2, 4, 1, 3, 5})},
      {{2, 2, 3, 1, 2, 0, 1, 'c'}, Expected({2, 3}, {0, 2, 4, 1, 3, 5})},
      {{2, 2, 2, 4, 1, 0, 0, 'c'}, Expected({2, 2}, {0, 1, 4, 5})},
      {{2, 1, 3, -77, 2, 0, 0, 'c'}, Expected({1, 3}, {0, 2, 4})},
      {{0, 0, 1, 'c'}, Expected({}, {0})},
      {{2, 0, 3, 0, 0, 8, 1, 'c'}, Expected({0, 3}, {})},
  };
  for (const auto& [shape_info, expected] : cases) {
    EXPECT_TRUE(Identical(LoadArray(Write("a", Shorts(shape_info, {0, 1, 2, 3, 4, 5}))), expected))
        << Bracketed(shape_info);
  }
}

TEST_F(Nd4jStreamTest, AnEmptyArrayNeedsNoSecondBuffer) {
  EXPECT_TRUE(Identical(LoadArray(Write("a", ShapeInfo({0, 16384 | 8, 1, 'c'}))),
                        NDArray::Zeros({0}, DataType::kFloat64)));
}

TEST_F(Nd4jStreamTest, WritesTheBytesThatNd4jDoes) {
  SaveArray(NDArray::From<float>({2, 2}, {1, 2, 3, 4}).Dup(Order::kF), Path("a.bin"));
  EXPECT_EQ(Read(Path("a.bin")),
            ShapeInfo({2, 2, 2, 1, 2, 8192, 1, 'f'}) +
                Buffer("FLOAT", {0x3F800000, 0x40400000, 0x40000000, 0x40800000}, 4));
  SaveArray(NDArray::Scalar<uint32_t>(7), Path("a.bin"));
  EXPECT_EQ(Read(Path("a.bin")),
            ShapeInfo({0, 8388608 + 131072, 1, 'c'}) + Buffer("UINT32", {7}, 4));
}

TEST_F(Nd4jStreamTest, ReadsWhatADataSetHas) {
  const auto scalar = [](int value) { return Shorts({0, 0, 1, 'c'}, {value}); };
  const NamedArrays all =
      LoadArrays(Write("a", Text(char{1 | 2 | 8 | 16 | 64}, scalar(1), scalar(2), scalar(3),
                                 scalar(4), "\xAC\xED the names of the labels")));
  EXPECT_EQ(all.at("features").Item(), 1);
  EXPECT_EQ(all.at("labels").Item(), 2);
  EXPECT_EQ(all.at("features_mask").Item(), 3);
  EXPECT_EQ(all.at("labels_mask").Item(), 4);

  const NamedArrays same = LoadArrays(Write("a", char{1 | 4} + scalar(5)));
  ASSERT_THAT(same, ElementsAre(Key("features"), Key("labels")));
  EXPECT_EQ(same.at("labels").Item(), 5);
  EXPECT_THAT(Refusal([&] { LoadArrays(Write("a", char{1 | 2} + scalar(5))); }),
              HasSubstr("\"labels\": it is cut off"));
}

TEST_F(Nd4jStreamTest, NamesWhatIsWrong) {
  const Words pair = {1, 2, 1, 0, 1, 'c'};
  const std::vector<std::pair<std::string, std::string_view>> files = {
      {Shorts(pair, {1}), "does not lie within its 1 elements"},
      {Shorts({1, 2, 2, 0, 1, 'c'}, {1, 2}), "does not lie within"},
      {Shorts({1, 2, -1, 0, 1, 'c'}, {1, 2}), "does not lie within"},
      {Shorts({1, 3, int64_t{1} << 62, 0, 1, 'c'}, {1, 2, 3}), "does not lie within"},
      {Shorts({1, int64_t{1} << 40, 0, 0, 1, 'c'}, {1}), "does not lie within"},
      {Shorts({1, -2, 1, 0, 1, 'c'}, {1}), "the shape [-2]"},
      {Shorts({3, 2, 1, 0, 1, 'c'}, {1, 2}), "6 numbers, for the rank 3"},
      {Shorts({}, {1}), "0 numbers"},
      {Shorts({1, 2, 1, 2, 1, 'c'}, {1, 2}), "sparse"},
      {Shorts(pair, {1, 2}) + "x", "1 bytes after the array"},
      {ShapeInfo(pair) + Buffer("COMPRESSED", {}, 1), "compressed"},
      {ShapeInfo(pair) + Buffer("UTF8", {}, 1), "type is \"UTF8\""},
      {ShapeInfo(pair) + Buffer("BOOL", {1, 2}, 1), "neither 0 nor 1"},
      {Buffer("DOUBLE", pair, 8), "shape is given in float64"},
      {ShapeInfo(pair).replace(18, 8, BigEndian({int64_t{1} << 50}, 8)), "cut off"},
      {ShapeInfo(pair).replace(18, 8, BigEndian({-1}, 8)), "-1 elements"},
  };
  for (const auto& [bytes, cause] : files) {
    EXPECT_THAT(Refusal([&] { LoadArray(Write("bad.bin", bytes)); }),
                AllOf(HasSubstr("bad.bin: "), HasSubstr(cause)));
  }
}

TEST_F(Nd4jStreamTest, HoldsUpTo32Axes) {
  SaveArray(NDArray::Ones(Shape(32, 1)), Path("a.bin"));
  EXPECT_EQ(LoadArray(Path("a.bin")).rank(), 32);
  EXPECT_REFUSED(SaveArray(NDArray::Ones(Shape(33, 1)), Path("a.bin")), kLimitExceeded, "32 axes");
  Words shape_info(2 * 33 + 4, 1);
  shape_info[0] = 33;
  EXPECT_REFUSED(LoadArray(Write("a", Shorts(shape_info, {1}))), kLimitExceeded, "32 axes");
}

TEST(ShapeInfoTest, TakesBytesOfEitherOrderAndStrings) {
  const Words pair = {1, 2, 1, 0, 1, 'c'};
  const auto read = [&](const std::string& bytes, DataType dtype, std::endian order) {
    return nd4j::ToArray(pair, bytes, dtype, order);
  };
  using enum DataType;
  EXPECT_TRUE(Identical(read("\1\2\3\4", kInt16, std::endian::big), Expected({2}, {0x102, 0x304})));
  EXPECT_TRUE(
      Identical(read("\1\2\3\4", kInt16, std::endian::little), Expected({2}, {0x201, 0x403})));
  EXPECT_THAT(read(BigEndian({2, 0, 1, 3}, 8) + "abc", kString, std::endian::big).ToStrings(),
              ElementsAre("a", "bc"));
  EXPECT_THAT(Refusal([&] { read("12345", kInt16, std::endian::big); }), HasSubstr("5 bytes"));
  for (const Words& header : {Words{2, 0, 3, 1}, {2, 0, 1, 9}, {-1, 0, 1, 3}}) {
    EXPECT_NE(Refusal([&] { read(BigEndian(header, 8) + "abc", kString, std::endian::big); }), "");
  }
}

}  // namespace
}  // namespace cotangent
