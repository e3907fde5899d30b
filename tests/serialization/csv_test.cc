#include "cotangent/serialization/csv/csv.h"

#include <limits>
#include <string>

#include "cotangent/core/compare.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/array_file.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "gmock/gmock.h"

namespace cotangent {
namespace {

using testing::HasSubstr;

class CsvTest : public FileFixture {
 protected:
  NDArray Table(std::string_view text, DataType dtype = DataType::kFloat64) const {
    return LoadArray(Write("table.csv", text), dtype);
  }

  static std::string Utf16(std::u16string_view text, bool big_endian) {
    std::string bytes;
    for (const char16_t unit : text) {
      bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
      bytes += static_cast<char>(big_endian ? unit : unit >> 8);
    }
    return bytes;
  }
};

TEST_F(CsvTest, ReadsATableHoweverItWasSaved) {
  const std::vector<std::string> files = {
      "1.5,-2\n30,0.25\n",
      "1.5,-2\n30,0.25",
      "\uFEFF1.5,-2\r\n30,0.25\r\n",
      "1.5,-2\r30,0.25\r",
      "\n1.5,-2\n\n  \n,\n30,0.25\n,\n\n",
      "+1.5 , \u22122\n 3E1,\t.25 \n",
      "1.5,-2,\n30,0.25,\n",
      "\"1.5\",\"-2\"\n\"30\", \"0.25\"\n",
      "\"1,5\",-2\n30,\"0,25\"\n",
      "1.5;-2\n30;0.25\n",
      "1,5;-2\n30;0,25\n",
      "1,5\t-2\t\n30\t0,25\t\n",
      "# a b\n  1.5   -2\n30 0.25  \n",
      "sep=|\n1.5|-2\n30|0.25\n",
      "a,b\n1.5,-2\n30,0.25\n",
      "\"a; \"\"first\"\"\",\"b,\nsecond\"\n1.5,-2\n30,0.25\n",
      "L\344nge, cm;Gr\366\337e\n1,5;-2\n30;0,25\n",
      "Results; second run\n1.5,-2\n30,0.25\n",
      "2024 report,\n,\nExported,12,March\nx1,x2\nkg,-\n1.5,-2\n30,0.25\n",
      "# from 1, 2\n1.5,-2\n# \"halfway\n30,0.25\n",
      ",0,1\n0,1.5,-2\n1,30,0.25\n",
      "\"\",\"a\",\"b\"\n\"1\",1.5,-2\n\"2\",30,0.25\n",
      Utf16(u"\uFEFF\u9577\U0001F600\tb\r\n1,5\t-2\r\n30\t0,25\r\n", /*big_endian=*/false),
      Utf16(u"\uFEFF1.5,-2\n30,0.25\n", /*big_endian=*/true),
  };
  const NDArray expected = NDArray::From<double>({2, 2}, {1.5, -2, 30, 0.25});
  for (const std::string& text : files) {
    EXPECT_EQ(Refusal([&] { EXPECT_TRUE(Identical(Table(text), expected)) << text; }), "") << text;
  }
}

TEST_F(CsvTest, ReadsWhatOnlyLooksAmbiguous) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::vector<std::tuple<std::string_view, Shape, std::vector<double>>> cases = {
      {"7", {1, 1}, {7}},
      {"loss\n1.5\n2\n", {2, 1}, {1.5, 2}},
      {"1,5\n2,25\n", {2, 2}, {1, 5, 2, 25}},
      {"a,b\n1,05\n", {1, 2}, {1, 5}},
      {"sep=,\ncounts\n1,5\n", {1, 2}, {1, 5}},
      {"sep=;\nvalue\n1,5\n", {1, 1}, {1.5}},
      {"0,1\n1,0.5\n", {2, 2}, {0, 1, 1, 0.5}},
      {"1,250;3\n", {1, 2}, {1.25, 3}},
      {"1,250\t0,5\n", {1, 2}, {1.25, 0.5}},
      {"1.250;2.500\n", {1, 2}, {1.25, 2.5}},
      {"TRUE,false,-Inf,1e-400\n", {1, 4}, {1, 0, -kInfinity, 0}},
  };
  for (const auto& [text, shape, values] : cases) {
    EXPECT_TRUE(Identical(Table(text), NDArray::From(shape, values))) << text;
  }
}

TEST_F(CsvTest, RefusesWithTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string_view>> files = {
      {"1,2\r\n\r\n3\r\n", "line 3: this row has 1 column, but line 1 has 2"},
      {"\"a\nb\",c\n1,2\n3,4,5\n", "line 4: this row has 3 columns"},
      {"1,2,3\n4,,6\n", "line 2: column 2 is empty"},
      {",2,3\n4,5,6\n", "line 1: column 1 is empty"},
      {"a,b\n1,n/a\n3,4\n", "line 2: column 2 has \"n/a\". Give it a number"},
      {"#DIV/0!,2\n3,4\n", "line 1: column 1 has \"#DIV/0!\""},
      {"1,2\n#N/A,4\n", "line 2: column 1 has \"#N/A\""},
      {"NA\n1\n", "line 1: column 1 has \"NA\""},
      {"1\n\"\"\n2\n", "line 2: its cell is empty"},
      {"\uFF15\n1\n", "line 1: column 1 has"},
      {"5 kg\n1\n", "line 1: column 1 has \"5 kg\""},
      {"x\nabout 5\n1\n", "line 2: column 1 has \"about 5\""},
      {"about 1,2\n3,4\n", "line 1: column 1 has \"about 1\", which is not a number"},
      {"x,kind\n1,cat\n2,dog\n", "line 2: column 2 has \"cat\""},
      {"1,2\n3,4\nTotal,6\n", "line 3: column 1 has \"Total\""},
      {"1;2\n3,4.5\n", "line 1: column 1 has \"1;2\""},
      {"1,2\n3,\"4\n", "line 2: a quote is never closed"},
      {"\"a,b\n1,2\n\"3\",4\n", "line 1: a quote is not closed"},
      {"\"1,234.5\",2\n", "without thousands separators"},
      {"1;2\n1\u00A0234,5;2\n", "without thousands separators"},
      {"0,5;2\n1.234;2\n", "line 2: \"1.234\" has another decimal mark than \"0,5\" on line 1"},
      {"950\t2\n1,234\t2\n", "line 2: the mark in \"1,234\" may start decimals or group"},
      {"950;2\n1.234;2\n", "line 2: the mark in \"1.234\""},
      {"a,b\n1,5,2,5\n", "line 2: this row has 4 columns, but the header above it has 2"},
      {"a,b,c\n1,2,\n", "but the header above it has 3"},
      {"value\n1,5\n2,25\n", "line 2: this may be two columns, or one with decimal commas"},
      {"1,5\n2,05\n", "line 1: this may be two columns"},
      {"0,1,2\n0.5,1.0,1.5\n", "line 1: 0, 1, ... may be numbers, or the header"},
      {",a\n0,1.5\n7,2.5\n", "line 3: the first column has no name"},
      {"a,b\n", "line 1: no row of numbers follows"},
      {"\n\n", "no row of numbers"},
      {"1\n1e999\n", "line 2: column 1 has \"1e999\", which float64 cannot hold"},
      {Utf16(u"\uFEFF1,2", /*big_endian=*/false) + '3', "starts as UTF-16 does"},
  };
  for (const auto& [text, cause] : files) {
    EXPECT_THAT(Refusal([&] { Table(text); }), HasSubstr(cause)) << text;
  }
}

TEST_F(CsvTest, TakesTheDefaultTypeOrOneThatHoldsItsValues) {
  EXPECT_TRUE(Identical(LoadArray(Write("a", "0.1")), NDArray::From<float>({1, 1}, {0.1F})));
  EXPECT_EQ(Table("9007199254740993.0", DataType::kInt64).Item<int64_t>(), 9007199254740993);
  for (const auto& [text, dtype] : {std::pair{"2.5", DataType::kInt32},
                                    {"-1", DataType::kUInt8},
                                    {"9223372036854775808", DataType::kInt64},
                                    {"nan", DataType::kInt64},
                                    {"2", DataType::kBool},
                                    {"70000", DataType::kFloat16}}) {
    EXPECT_THAT(Refusal([&] { Table(text, dtype); }), HasSubstr(Text(dtype, " cannot hold")));
  }
}

TEST_F(CsvTest, WritesALineForEachPositionOfTheFirstAxis) {
  const std::vector<std::tuple<NDArray, std::string_view, std::string_view>> cases = {
      {NDArray::From<float>({2, 2}, {0, 1, 0.1F, -1e30F}), "a.csv", "0.0,1.0\n0.1,-1e+30\n"},
      {NDArray::Arange(4).Reshape({2, 1, 2}).Transpose(), "a.tsv", "0\t2\n1\t3\n"},
      {NDArray::Arange(2, DataType::kBool), "a.csv", "0\n1\n"},
      {NDArray::Scalar(~uint64_t{0}), "a.csv", "18446744073709551615\n"},
  };
  for (const auto& [array, name, text] : cases) {
    SaveArray(array, Path(name));
    EXPECT_EQ(Read(Path(name)), text);
  }
  EXPECT_THAT(Refusal([&] { SaveArray(NDArray(), Path("a.csv")); }), HasSubstr("an empty array"));
}

TEST_F(CsvTest, EveryTypeComesBackExactly) {
  for (const DataType dtype : kArithmeticDataTypes) {
    const NDArray table =
        NDArray::RandomNormal({50, 3}, /*seed=*/1, {0, 1e3}, DataType::kFloat64).Cast(dtype);
    SaveArray(table, Path("a.csv"));
    EXPECT_TRUE(Identical(LoadArray(Path("a.csv"), dtype), table)) << dtype;
  }
}

TEST(CsvFitTest, GivesATableARankOnlyIfThereIsOneWay) {
  const std::vector<std::tuple<Shape, Dims, Shape>> cases = {
      {{1, 1}, {}, {}},
      {{5, 1}, {"n"}, {5}},
      {{1, 5}, {"n"}, {5}},
      {{5, 1}, {"n", 1}, {5, 1}},
      {{6, 1}, {2, 3}, {2, 3}},
      {{5, 6}, {"n", 1, 2, 3}, {5, 1, 2, 3}},
      {{5, 4}, {1, "t", 4}, {1, 5, 4}},
      {{3, 3}, {"n", 3, 3}, {1, 3, 3}},
      // These stay as they are.
      {{2, 3}, {"n"}, {2, 3}},
      {{3, 2}, {2, 3}, {3, 2}},
      {{4, 1}, {"n", 2}, {4, 1}},
      {{5, 4}, {"n", "t", 4}, {5, 4}},
      {{5, 6}, {"n", "h", "w"}, {5, 6}},
      {{5, 6}, {"n", 0, 6}, {5, 6}},
  };
  for (const auto& [table, dims, fitted] : cases) {
    EXPECT_EQ(csv::Fit(NDArray::Zeros(table), dims).shape(), fitted) << Bracketed(dims);
  }
}

}  // namespace
}  // namespace cotangent
