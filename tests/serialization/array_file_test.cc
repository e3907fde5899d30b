#include "cotangent/serialization/arrays/array_file.h"

#include "cotangent/core/compare.h"
#include "cotangent/core/message.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "gmock/gmock.h"

namespace cotangent {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using ArrayFileTest = FileFixture;

// Written by NumPy: see data/make_npz.py.
constexpr std::string_view kLayouts = "tests/serialization/data/layouts.npz";
constexpr std::string_view kMixed = "tests/serialization/data/mixed.npz";

NDArray Sample(DataType dtype) { return NDArray::Arange(6, dtype).Reshape({2, 3}); }

std::string Npy(std::string_view header, std::string_view elements) {
  return Text("\x93NUMPY\1", '\0', static_cast<char>(header.size()), '\0', header, elements);
}

TEST_F(ArrayFileTest, ReadsEveryTypeAndLayoutThatNumPyWrites) {
  const NamedArrays arrays = LoadNpz(kLayouts);
  EXPECT_EQ(arrays.size(), 12 * 2 * 2);
  for (const auto& [name, array] : arrays) {
    EXPECT_TRUE(Identical(array, Sample(ParseDataType(name.substr(0, name.find(' ')))))) << name;
    EXPECT_TRUE(array.IsContiguous(name.ends_with('F') ? Order::kF : Order::kC)) << name;
  }
}

TEST_F(ArrayFileTest, SkipsArraysThatAreNotSelected) {
  EXPECT_THAT(Refusal([] { LoadNpz(kMixed); }), HasSubstr("mixed.npz: \"waves\": its elements"));
  const NamedArrays arrays =
      LoadNpz(kMixed, {.select = [](std::string_view name) { return name != "waves"; }});
  EXPECT_TRUE(Identical(arrays.at("scalar"), NDArray::Scalar(2.5)));
  EXPECT_TRUE(Identical(arrays.at("empty"), NDArray::Zeros({0, 3})));
  EXPECT_TRUE(Identical(arrays.at("version 2"), Sample(DataType::kInt64)));
  EXPECT_TRUE(Identical(arrays.at("version 3"), Sample(DataType::kInt64)));
}

TEST_F(ArrayFileTest, WritesTheBytesThatNumPyDoes) {
  SaveNpy(NDArray::From<int16_t>({2}, {1, -2}), Path("a.npy"));
  std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  EXPECT_EQ(Read(Path("a.npy")), Npy(header + '\n', {"\1\0\xfe\xff", 4}));
}

TEST_F(ArrayFileTest, RoundTripsViewsOfEveryType) {
  for (const DataType dtype : kArithmeticDataTypes) {
    const DataType stored = dtype == DataType::kBFloat16 ? DataType::kFloat32 : dtype;
    const NamedArrays arrays = {
        {"dense", Sample(dtype)},
        {"layer/transposed", Sample(dtype).Transpose()},
        {"strided.npy", Sample(dtype).Slice(1, {.step = -2})},
        {"\xc3\xa9\xff", NDArray::Ones({}, dtype)},
        {"empty", NDArray::Zeros({3, 0}, dtype)},
    };
    SaveNpz(arrays, Path("plain.npz"));
    SaveNpz(arrays, Path("small.npz"), {.compress = true});
    for (const auto& [name, array] : arrays) {
      SaveNpy(array, Path("one.npy"));
      EXPECT_TRUE(Identical(LoadNpy(Path("one.npy")), array.Cast(stored))) << name;
      EXPECT_TRUE(Identical(LoadNpz(Path("plain.npz")).at(name), array.Cast(stored))) << name;
      EXPECT_TRUE(Identical(LoadNpz(Path("small.npz")).at(name), array.Cast(stored))) << name;
    }
    EXPECT_LT(file_size(Path("small.npz")), file_size(Path("plain.npz")));
  }
}

TEST_F(ArrayFileTest, RoundTripsAnEmptyArchive) {
  SaveNpz({}, Path("none.npz"));
  EXPECT_TRUE(LoadNpz(Path("none.npz")).empty());
}

TEST_F(ArrayFileTest, ReadsHeadersInOtherSpellings) {
  const std::string bytes = Npy(R"({"shape":(1L,2L),"descr":"u1","fortran_order":True})", "\7\5");
  EXPECT_TRUE(Identical(LoadNpy(Write("a.npy", bytes)), NDArray::From<uint8_t>({1, 2}, {7, 5})));
}

TEST_F(ArrayFileTest, NamesWhatIsWrongWithAnNpy) {
  const auto file = [](std::string_view descr, std::string_view shape, std::string_view elements) {
    return Npy(Text("{'descr': ", descr, ", 'fortran_order': False, 'shape': ", shape, "}"),
               elements);
  };
  const std::vector<std::pair<std::string, std::string_view>> files = {
      {file("'<f4'", "(2,)", "1234"), "float32[2] takes 8 bytes, but only 4 remain"},
      {file("'<f4'", "(1000000000000,)", ""), "cut off"},
      {file("'<f4'", "(4294967296, 4294967296)", ""), "too large"},
      {file("'<f4'", "(-1,)", ""), "expected a size"},
      {file("'|u1'", "()", "12"), "1 bytes after the array"},
      {file("'|b1'", "()", "\2"), "neither 0 nor 1"},
      {file("'|O'", "()", ""), "NumPy type \"|O\""},
      {file("'<c8'", "()", "12345678"), "NumPy type \"<c8\""},
      {file("[('a', '<f4')]", "()", "1234"), "records"},
      {Npy("{'descr': '<f4'}", ""), "malformed"},
      {Npy("{'descr", ""), "malformed"},
      {"\x93NUMPY\4\1", "version 4.1"},
      {"1,2,3\n", "looks like text"},
      {Read(kMixed), "looks like a zip archive"},
  };
  for (const auto& [bytes, cause] : files) {
    EXPECT_THAT(Refusal([&] { LoadNpy(Write("bad.npy", bytes)); }),
                AllOf(HasSubstr("bad.npy: "), HasSubstr(cause)));
  }
}

TEST_F(ArrayFileTest, NamesWhatIsWrongWithAnNpz) {
  SaveNpz({{"w", NDArray::From<char>({4}, {'d', 'a', 't', 'a'})}}, Path("good.npz"));
  const std::string good = Read(Path("good.npz"));
  const auto refusal = [&](const std::string& bytes) {
    return Refusal([&] { LoadNpz(Write("bad.npz", bytes)); });
  };
  for (size_t size = 4; size < good.size(); ++size) {
    ASSERT_THAT(refusal(good.substr(0, size)), HasSubstr("damaged or cut off")) << size;
  }
  EXPECT_THAT(refusal(std::string(good).replace(good.find("data"), 4, "date")), HasSubstr("CRC"));
  const size_t unpacked_size = good.find("PK\1\2") + 24;
  EXPECT_THAT(refusal(std::string(good).replace(unpacked_size, 4, "\x7f\x7f\x7f\x7f")),
              HasSubstr("more than the file can hold"));
}

TEST_F(ArrayFileTest, RefusesANameThatAnNpzCannotHold) {
  EXPECT_THAT(Refusal([&] { SaveNpz({{std::string("a\0b", 3), NDArray()}}, Path("a.npz")); }),
              HasSubstr("zero byte"));
  for (const char* name : {"../x", "a/../../x", "..\\x"}) {
    EXPECT_THAT(Refusal([&] { SaveNpz({{name, NDArray()}}, Path("a.npz")); }),
                HasSubstr("would lead out of the folder"));
  }
}

}  // namespace
}  // namespace cotangent
