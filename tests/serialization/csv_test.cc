#include "cotangent/serialization/arrays/csv/csv.h"

#include <limits>
#include <string>

#include "cotangent/core/compare.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/array_file.h"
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
      "\n,\n1.5,-2\n\n  \n30,0.25\n,\n\n",
      "a,b\r\r\n1.5,-2\r\r\n30,0.25\r\r\n",
      "a|b\n1.5|-2\n30|0.25\n",
      "1.5,\t-2\n30,\t0.25\n",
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
      ",a,b\n7,1.5,-2\n2,30,0.25\n",
      ",,a,b\nx,2024-01-01,1.5,-2\nx,2024-01-02,30,0.25\n",
      ",Unnamed: 0,a,b\n0,7,1.5,-2\n1,2,30,0.25\n",
      ",A,A\n,x,y\n0,1.5,-2\n1,30,0.25\n",
      "\"a\" \"b\"\n\"1\" 1.5 -2\n\"2\" 30 0.25\n",
      "\"a\",\"b\"\n\"Mazda RX4\",1.5,-2\n\"Fiat 128\",30,0.25\n",
      "a\tb\n1\t1.5\t-2\n2\t30\t0.25\n",
      "\"\";\"a\";\"b\"\n\"1\";1,5;-2\n\"2\";30;0,25\n",
      "\"2021\",\"2022\"\n1.5,-2\n30,0.25\n",
      "\"7\",\"3\"\n1.5,-2\n30,0.25\n",
      "\"2021\" \"2022\"\n\"1\" 1.5 -2\n\"2\" 30 0.25\n",
      "\"Title\"\n\"1.5\",\"-2\"\n\"30\",\"0.25\"\n",
      "true,Na\n1.5,-2\n30,0.25\n",
      "Report,,\nRows,2,\n,,\nlength,mass,\n[cm],(kg),\n1.5,-2,\n30,0.25,\n,,\n",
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
      {"0,1\n1,0\n", {2, 2}, {0, 1, 1, 0}},
      {"0,1,2\n3,4,5\n", {2, 3}, {0, 1, 2, 3, 4, 5}},
      {"1,2,3\n7,8,9\n", {2, 3}, {1, 2, 3, 7, 8, 9}},
      {"1,2,3\n4.5,5.5,6.5\n", {2, 3}, {1, 2, 3, 4.5, 5.5, 6.5}},
      {"0,0,1\n0.1,0.2,0.9\n", {2, 3}, {0, 0, 1, 0.1, 0.2, 0.9}},
      {"2021,2022\n2019,2023\n", {2, 2}, {2021, 2022, 2019, 2023}},
      {"price\n\"1,250,000\"\n\"980,000\"\n", {2, 1}, {1250000, 980000}},
      {"\"1,234.5\",\"2,000\"\n", {1, 2}, {1234.5, 2000}},
      {"0,5;1.250\n1\u00A0234,5;980\n", {2, 2}, {0.5, 1250, 1234.5, 980}},
      {"1'250;2\n", {1, 2}, {1250, 2}},
      {"1.250,120\n980,95\n", {2, 2}, {1.25, 120, 980, 95}},
      {"1.125\t2.375\n", {1, 2}, {1.125, 2.375}},
      {"1,250;3\n", {1, 2}, {1.25, 3}},
      {"1,250\t0,5\n", {1, 2}, {1.25, 0.5}},
      {"1.250;2.500\n", {1, 2}, {1.25, 2.5}},
      {"TRUE,false,-Inf,1e-400\n", {1, 4}, {1, 0, -kInfinity, 0}},
  };
  for (const auto& [text, shape, values] : cases) {
    EXPECT_TRUE(Identical(Table(text), NDArray::From(shape, values))) << text;
  }
}

TEST_F(CsvTest, AMissingCellIsNanAndKeepsItsRow) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  const std::vector<std::tuple<std::string_view, Shape, std::vector<double>>> cases = {
      {"a,b\n1.5,2\n,\n4,5\n", {3, 2}, {1.5, 2, kNan, kNan, 4, 5}},
      {"a,b\n,\n4,5\n", {2, 2}, {kNan, kNan, 4, 5}},
      {"a,b\nNA,NA\n4,\n", {2, 2}, {kNan, kNan, 4, kNan}},
      {"a,b\n1,\n", {1, 2}, {1, kNan}},
      {",2\n4,5\n", {2, 2}, {kNan, 2, 4, 5}},
      {"1\t\n#N/A\t5\n", {2, 2}, {1, kNan, kNan, 5}},
      {"\"a\" \"b\"\n\"x\" NA NA\n\"y\" 1 ?\n", {2, 2}, {kNan, kNan, 1, kNan}},
      {"NA\n1\n", {2, 1}, {kNan, 1}},
      {"a\n1\n\"\"\n", {2, 1}, {1, kNan}},
      {"a\n1\n\n3\n\n", {3, 1}, {1, kNan, 3}},
  };
  for (const auto& [text, shape, values] : cases) {
    EXPECT_TRUE(Identical(Table(text), NDArray::From(shape, values))) << text;
  }
  EXPECT_THAT(Refusal([&] { Table("a,b\n1,\n", DataType::kInt64); }),
              HasSubstr(R"(line 2: column 2 ("b") is empty, and int64 has no NaN)"));
}

TEST_F(CsvTest, ADoubtfulFirstRowIsLeftToTheUser) {
  for (const std::string_view text :
       {"0,1,2,3\n0,255,17,3\n12,0,9,4\n", "0,1\n5,7\n3,9\n", "0,1,2\n0,1,2\n3,4,5\n",
        "0\n0.5\n1.5\n", "0,1,2\n1,0,0\n0,1,0\n", "2021,2022,2023\n1.5,2.5,3.5\n4,5,6\n",
        "2023;2022\n10;20\n30;40\n", "400,410,425\n0.1,0.2,0.3\n0.4,0.5,1\n",
        "Title\n\n0 1 2\n7 7 7\n8 8 8\n"}) {
    const auto path = Write("a.csv", text);
    EXPECT_THAT(Refusal([&] { LoadArray(path); }), HasSubstr("--header or --no-header")) << text;
    const NDArray all = LoadTable(path, {.header = false});
    ASSERT_EQ(all.dim(0), 3) << text;
    EXPECT_TRUE(Identical(LoadTable(path, {.header = true}), all.Slice(0, {1}))) << text;
  }
}

TEST_F(CsvTest, ColumnsGoByNameOrNumberAndTheOthersMayHoldAnything) {
  const std::string sales =
      "day,\"size, net\",a..b,Cost,note\n2024-01-31,1,2,3,cheap; used\n31.01.2024,4,5,6,\"a\nb\"\n";
  const std::vector<std::tuple<std::string, std::string, std::vector<float>>> cases = {
      {sales, "size, net..Cost", {1, 2, 3, 4, 5, 6}},
      {sales, "cost,size, net", {3, 1, 6, 4}},
      {sales, "a..b", {2, 5}},
      {sales, "4,2..3", {3, 1, 2, 6, 4, 5}},
      {"5.1,3.5,setosa\n7,3.2,Iris virginica\n", "1..2", {5.1F, 3.5, 7, 3.2F}},
      {"bob,1,\nal,2,3\n", "2", {1, 2}},
      {"country,2021,2022\nPeru,1,2\n", "2021..2022", {1, 2}},
      {"0,1,label\n5,7,cat\n", "1,0", {7, 5}},
      {"size,note\n1,\x1B[1mbig\n", "size", {1}},
      {"# a b\n1 2\n3 4\n", "b", {2, 4}},
  };
  for (const auto& [text, columns, values] : cases) {
    EXPECT_EQ(LoadTable(Write("a.csv", text), {.columns = columns}).ToVector<float>(), values)
        << columns;
  }
  EXPECT_EQ(LoadTable(Write("a.csv", "NA,NA,cat\n1,2,dog\n3,4,dog\n"), {.columns = "1..2"}).dim(0),
            3);

  const auto path = Write("a.csv", "age,mass,x,x\n1,2,3,4\n");
  for (const auto& [columns, cause] :
       {std::pair{"age,mas", R"(no column named "mas". Did you mean "mass"?)"},
        {"age..size", R"(no column named "size")"},
        {"age,", R"(no column named "")"},
        {"0", R"(Its columns are ["age", "mass", "x", "x"])"},
        {"mass..age", "runs backwards"},
        {"x", R"(columns 3 and 4 are both named "x")"}}) {
    EXPECT_THAT(Refusal([&] { LoadTable(path, {.columns = columns}); }), HasSubstr(cause));
  }
}

TEST_F(CsvTest, ATableOfWordsHasAHeaderOnlyIfItShowsOne) {
  const auto words = [&](std::string_view text) {
    return Table(text, DataType::kString).ToStrings();
  };
  const std::vector<std::string> labels = {"big cat", "dog", "big cat"};
  EXPECT_EQ(words("kind\nbig cat\ndog\nbig cat\n"), labels);
  EXPECT_EQ(words("big cat\ndog\nbig cat\n"), labels);
  EXPECT_EQ(words(",kind\n2,big cat\n0,dog\n1,big cat\n"), labels);
  EXPECT_THAT(Refusal([&] { words("cat\ndog\n"); }), HasSubstr("--header or --no-header"));
}

TEST_F(CsvTest, TextThatIsWrittenStaysTextAndComesBack) {
  const std::vector<std::string> texts = {"=1+1", "-x", "'@a", "a,\"b\"\nc", "007", "# x", "", "é"};
  std::string written;
  csv::Write({{{"+name"}, NDArray::FromStrings({8, 1}, texts)},
              {{"n"}, NDArray::Arange(8).Reshape({8, 1})}},
             ',', [&](std::string_view part) { written += part; });
  EXPECT_EQ(written,
            "\"'+name\",n\n\"'=1+1\",0\n\"'-x\",1\n\"''@a\",2\n\"a,\"\"b\"\"\nc\",3\n\"007\",4\n"
            "\"# x\",5\n\"\",6\né,7\n");
  EXPECT_EQ(LoadTable(Write("a.csv", written), {.columns = "+name", .dtype = DataType::kString})
                .ToStrings(),
            texts);
}

TEST_F(CsvTest, ALongTableComesBackWhole) {
  const NDArray table = NDArray::RandomNormal({50'000, 3}, /*seed=*/1);
  SaveArray(table, Path("a.csv"));
  EXPECT_TRUE(Identical(LoadArray(Path("a.csv")), table));
}

TEST_F(CsvTest, RefusesWithTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string_view>> files = {
      {"1,2\r\n\r\n3\r\n", "line 3: this row has 1 column, but line 1 has 2"},
      {"\"a\nb\",c\n1,2\n3,4\n3,4,5\n", "line 5: this row has 3 columns, but the header has 2"},
      {"#DIV/0!,2\n3,4\n", "line 1: column 1 has \"#DIV/0!\""},
      {"\uFF15\n1\n", "line 1: the row that starts with"},
      {"5 kg\n1\n", "line 1: the row that starts with \"5 kg\""},
      {"x\nabout 5\n1\n", R"(line 2: column 1 ("x") has "about 5")"},
      {"conc\nND\n0.3\n0.5\n", R"(line 2: column 1 ("conc") has "ND", which is not a number)"},
      {"a,b\nND,BDL\n0.3,1\n", R"(line 2: column 1 ("a") has "ND")"},
      {"a,b,c\nND,,\n0.3,1,2\n", R"(line 2: column 1 ("a") has "ND")"},
      {"about 1,2\n3,4\n", "line 1: column 1 has \"about 1\", which is not a number"},
      {"x,kind\n1,cat\n2,dog\n", "Choose the columns of numbers with FILE:a,b"},
      {"1,2\n3,4\nTotal,6\n", "line 3: column 1 has \"Total\""},
      {"1;2\n3,4.5\n", "line 2: this row has 2 columns, but line 1 has 1"},
      {"1,2\n3,\"4\n", "line 2: a quote is never closed"},
      {"\"a,b\n1,2\n\"3\",4\n", "line 1: a quote is not closed"},
      {"1;2\n1 234,5;2\n", "without thousands separators"},
      {"0,5;2\n1.25;2\n", "line 2: column 1 has \"1.25\", but other numbers have a decimal comma"},
      {"950\t2\n1,234\t2\n",
       "line 2: column 1 has \"1,234\", whose mark may start decimals or group"},
      {"950;2\n1.234;2\n", "line 2: column 1 has \"1.234\", whose mark"},
      {"preis\tqm\n1.250\t120\n980\t95\n", R"(line 2: column 1 ("preis") has "1.250", whose mark)"},
      {"preis\n1.250\n980\n", R"(has "1.250", whose mark)"},
      {"a,b\n1,5,2,5\n", "line 2: this row has 4 columns, but the header above it has 2"},
      {",0\n0.5,1\n,0\n", "line 1: the row that starts with \"\" may be the header"},
      {"a b\n7 1.5 2.5\n2 3 4\n", "If the rows have labels, give --header"},
      {"a,b\n1,5,2\n", "If the rows have labels, give --header"},
      {"value\n1,5\n2,25\n",
       "line 2: this may be several columns, or one whose numbers have commas"},
      {"price\n1,250,000\n2,980,000\n", "line 2: this may be several columns"},
      {"1,5\n2,05\n", "line 1: this may be several columns"},
      {"a,b\n", "line 1: no rows follow this header"},
      {"\n\n", "it has no rows"},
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
      {NDArray::From<int>({2, 2}, {0, 1, 7, 7}), "a.csv", "+0,1\n7,7\n"},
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
