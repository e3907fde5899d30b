// What `LoadArray`, `SaveArray` and their plurals do for every format.

#include <cmath>
#include <string>

#include "cotangent/core/compare.h"
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/arrays/checked_cast.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "cotangent/tests/support/errors.h"
#include "gmock/gmock.h"

namespace cotangent {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

class ArrayFormatsTest : public FileFixture {
 protected:
  // Under a name that says nothing about the format.
  std::filesystem::path Saved(const NDArray& array, const std::string& extension) const {
    SaveArray(array, Path("x" + extension));
    rename(Path("x" + extension), Path("file"));
    return Path("file");
  }
};

TEST_F(ArrayFormatsTest, ViewsOfEveryTypeComeBack) {
  for (const DataType dtype : kArithmeticDataTypes) {
    const NDArray x = NDArray::Arange(260).Cast(dtype).Reshape({130, 1, 2});
    for (const NDArray& view : {x, x.Transpose(), x.View({Interval{.step = -2}, 0}),
                                x.View({1, 0, 1}), x.Slice(0, {.stop = 0})}) {
      for (const char* extension : {".bin", ".pb", ".safetensors", ".BIN"}) {
        EXPECT_TRUE(Identical(LoadArray(Saved(view, extension)), view)) << extension << dtype;
      }
      for (const char* extension : {".npy", ".npz", ".txt"}) {
        EXPECT_TRUE(Identical(LoadArray(Saved(view, extension), dtype), view))
            << extension << dtype;
      }
    }
  }
}

TEST_F(ArrayFormatsTest, StringsComeBackOrAreRefused) {
  const NDArray words = NDArray::FromStrings({2}, {"cat", "\u00E9"});
  for (const char* extension : {".npy", ".npz", ".pb"}) {
    EXPECT_TRUE(Identical(LoadArray(Saved(words, extension)), words)) << extension;
  }
  for (const char* extension : {".bin", ".txt", ".csv", ".safetensors"}) {
    EXPECT_THAT(Refusal([&] { Saved(words, extension); }), HasSubstr("strings")) << extension;
  }
}

TEST_F(ArrayFormatsTest, ABinaryFileThatIsCutOffIsRefused) {
  for (const char* extension : {".npy", ".npz", ".bin", ".safetensors", ".pb"}) {
    const std::string whole = Read(Saved(NDArray::Ones({2, 3}), extension));
    for (size_t size = 0; size < whole.size(); ++size) {
      ASSERT_THAT(Refusal([&] { LoadArray(Write("cut", whole.substr(0, size))); }),
                  HasSubstr("cut: "))
          << extension << ' ' << size;
    }
  }
}

TEST_F(ArrayFormatsTest, ADamagedByteGivesAnErrorOrASmallArray) {
  for (const char* extension : {".npy", ".bin", ".safetensors", ".pb", ".txt", ".csv"}) {
    const std::string whole = Read(Saved(NDArray::Ones({2, 3}), extension));
    for (size_t at = 0; at < whole.size(); ++at) {
      for (const char byte : {'\0', '"', '9', '\xFF'}) {
        const auto path = Write("bad", std::string(whole).replace(at, 1, 1, byte));
        EXPECT_NO_THROW(Refusal([&] { EXPECT_LE(LoadArray(path).size(), std::ssize(whole)); }))
            << extension << ' ' << at;
      }
    }
  }
}

TEST_F(ArrayFormatsTest, AnArrayInAFileHasUpTo64Axes) {
  for (const char* name : {"a.npy", "a.npz", "a.safetensors", "a.pb", "a.txt"}) {
    SaveArray(NDArray::Ones(Shape(64, 1)), Path(name));
    EXPECT_REFUSED(SaveArray(NDArray::Ones(Shape(65, 1)), Path(name)), kLimitExceeded,
                   "64 axes, and not 65")
        << name;
    EXPECT_EQ(LoadArray(Path(name)).rank(), 64) << name;
  }
}

TEST_F(ArrayFormatsTest, AFileThatClaimsMoreAxesIsRefused) {
  // One size becomes two, which keeps the length of a header. With no elements, all else agrees.
  Shape shape(64, 1);
  shape.front() = 100;
  shape.back() = 0;
  for (const char* extension : {".npy", ".safetensors", ".txt"}) {
    std::string bytes = Read(Saved(NDArray::Ones(shape), extension));
    bytes.replace(bytes.find("100,"), 3, "1,1");
    EXPECT_REFUSED(LoadArray(Write("bad", bytes)), kLimitExceeded, "64 axes, and not 65")
        << extension;
  }
  const std::string tensor = "\x08\x01" + Read(Saved(NDArray::Ones(shape), ".pb"));
  EXPECT_REFUSED(LoadArray(Write("bad", tensor)), kLimitExceeded, "64 axes, and not 65");
}

TEST_F(ArrayFormatsTest, AnArrayGoesByItsOwnNameOrByTheFiles) {
  const NamedArrays one = {{"w", NDArray::Ones({2})}};
  for (const auto& [file, name] : {std::pair{"a.pb", "w"},
                                   {"a.safetensors", "w"},
                                   {"a.npy", "a"},
                                   {"a.bin", "a"},
                                   {"a.csv", "a"}}) {
    SaveArrays(one, Path(file));
    EXPECT_THAT(LoadArrays(Path(file)), ElementsAre(Key(name)));
    EXPECT_THAT(LoadArrays(Path(file), {.select = [](std::string_view) { return false; }}),
                ElementsAre());
  }
}

TEST_F(ArrayFormatsTest, NamesStayText) {
  const auto expect_kept = [&](const std::string& name, const char* file) {
    SaveArrays({{name, NDArray::Ones({})}}, Path(file));
    EXPECT_THAT(LoadArrays(Path(file)), ElementsAre(Key(name))) << file;
  };
  for (const char* name : {"</script><script>x()</script>", "\"'&<>", "=1+1", "a,b\nc\u2028",
                           "/layer/out", "..", "a../b\\c", R"(":{},"b)"}) {
    expect_kept(name, "a.npz");
    expect_kept(name, "a.safetensors");
    // A table has no heading that could take the name.
    SaveArrays({{name, NDArray::Ones({})}}, Path("a.csv"));
    EXPECT_EQ(Read(Path("a.csv")), "1.0\n");
  }
  // Each of these is refused by the other format.
  expect_kept("\xFF", "a.npz");
  expect_kept("../x", "a.safetensors");
  expect_kept({"a\0b", 3}, "a.safetensors");
}

TEST_F(ArrayFormatsTest, NamesWhatDoesNotSuitTheCall) {
  const NamedArrays two = {{"a", NDArray::Scalar(2.5)}, {"b", NDArray()}};
  SaveArrays(two, Path("two.npz"));
  const auto zip_with = [&](const std::string& member) {
    SaveNpz({{member.substr(0, member.size() - 4), NDArray()}}, Path("other.zip"));
    std::string bytes = Read(Path("other.zip"));
    for (size_t at = 0; (at = bytes.find(".npy")) != std::string::npos;) {
      bytes.replace(at, 4, member.substr(member.size() - 4));
    }
    return Write("other.zip", bytes);
  };
  const std::vector<std::pair<std::function<void()>, std::string_view>> calls = {
      {[&] { LoadArray(Path("two.npz")); }, "two.npz: it holds 2 arrays"},
      {[&] { SaveArrays(two, Path("two.npy")); }, "must end in .npz or .safetensors"},
      {[&] { SaveArray(NDArray(), Path("a.xlsx")); }, "its extension must name a format"},
      {[&] { LoadArray(Saved(two.at("a"), ".bin"), DataType::kInt8); }, "int8 cannot hold"},
      {[&] { LoadArray(Saved(NDArray::Scalar(1e39), ".txt")); }, "cannot be float32"},
      {[&] { LoadArray(Write("a", "\211HDF\r\n")); }, "an HDF5 file, but an array file"},
      {[&] { LoadArray(Write("a", "\1\2\3")); }, "it is not an array file"},
      {[&] { LoadArrays(zip_with("xl/workbook.xml")); }, "an Excel workbook"},
      {[&] { LoadArrays(zip_with("model/data.pkl")); }, "a PyTorch checkpoint"},
  };
  for (const auto& [call, cause] : calls) EXPECT_THAT(Refusal(call), HasSubstr(cause));
}

TEST(CheckedCastTest, AFloatTypeHoldsJustWhatDoesNotRoundToInfinity) {
  for (const auto& [dtype, limit] : {std::pair{DataType::kFloat16, 65520.0},
                                     {DataType::kBFloat16, 0x1.ffp127},
                                     {DataType::kFloat32, 0x1.ffffffp127}}) {
    EXPECT_TRUE(std::isinf(NDArray::Scalar(limit).Cast(dtype).Item()));
    EXPECT_FALSE(Holds(dtype, -limit));
    const NDArray below = NDArray::Scalar(std::nextafter(limit, 0));
    EXPECT_TRUE(std::isfinite(CheckedCast(below, dtype).Item())) << dtype;
  }
}

}  // namespace
}  // namespace cotangent
