#include <string>

#include "cotangent/core/compare.h"
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "gmock/gmock.h"

namespace cotangent {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;
using SafetensorsTest = FileFixture;

std::string File(const std::string& header, const std::string& data) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + header + data;
}

std::string Entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"data_offsets":)" + offsets + R"(,"dtype":")" + dtype +
         R"(","shape":)" + shape + '}';
}

TEST_F(SafetensorsTest, WritesTheWidestTypesFirstAfterAnAlignedHeader) {
  SaveArrays({{"a", NDArray::From<uint8_t>({1}, {'x'})},
              {"b", NDArray::From<int16_t>({2, 1}, {0x4241, 0x4443})}},
             Path("a.safetensors"));
  std::string header =
      '{' + Entry("a", "U8", "[1]", "[4,5]") + ',' + Entry("b", "I16", "[2,1]", "[0,4]") + '}';
  header.resize((header.size() + 7) / 8 * 8, ' ');
  EXPECT_EQ(Read(Path("a.safetensors")), File(header, "ABCDx"));
}

TEST_F(SafetensorsTest, PassesOverMetadataAndWhatIsNotSelected) {
  const auto path =
      Write("a", File(R"({"__metadata__":{"format":"pt"},)" + Entry("w", "BF16", "[]", "[1,3]") +
                          ',' + Entry("none", "F32", "[0]", "[1,1]") + ',' +
                          Entry("tiny", "F8_E4M3", "[1]", "[0,1]") + '}',
                      "x\xC0\x3F"));
  EXPECT_THAT(Refusal([&] { LoadArrays(path); }),
              HasSubstr("\"tiny\": its elements have the type"));
  const NamedArrays arrays =
      LoadArrays(path, {.select = [](std::string_view name) { return name != "tiny"; }});
  ASSERT_THAT(arrays, ElementsAre(Key("none"), Key("w")));
  EXPECT_TRUE(Identical(arrays.at("w"), NDArray::Full({}, 1.5, DataType::kBFloat16)));
}

TEST_F(SafetensorsTest, RoundTripsNoArraysAndRefusesNamesThatItCannotHold) {
  SaveArrays({}, Path("a.safetensors"));
  EXPECT_THAT(LoadArrays(Path("a.safetensors")), ElementsAre());
  for (const char* name : {"__metadata__", "\xFF"}) {
    EXPECT_THAT(Refusal([&] { SaveArrays({{name, NDArray()}}, Path("a.safetensors")); }),
                HasSubstr("safetensors cannot hold"));
  }
}

TEST_F(SafetensorsTest, NamesWhatIsWrong) {
  const auto one = [](const std::string& shape, const std::string& offsets,
                      const std::string& data) {
    return File('{' + Entry("w", "U8", shape, offsets) + '}', data);
  };
  const std::string first = Entry("v", "U8", "[2]", "[0,2]");
  const std::vector<std::pair<std::string, std::string_view>> files = {
      {one("[2]", "[0,2]", "a"), "cut off"},
      {one("[2]", "[0,2]", "abc"), "1 bytes after the arrays"},
      {one("[3]", "[0,2]", "ab"), "uint8[3] cannot have 2 bytes"},
      {one("[1000000000000]", "[0,1000000000000]", "ab"), "cut off"},
      {one("[4294967296,4294967296]", "[0,0]", ""), "too large"},
      {one("[-2]", "[0,2]", "ab"), "whole numbers as its shape"},
      {one("[2.0]", "[0,2]", "ab"), "whole numbers as its shape"},
      {one("[2]", "[0,18446744073709551615]", "ab"), "whole numbers as its data_offsets"},
      {one("[2]", "[2,0]", "ab"), "data_offsets [2, 0]"},
      {one("[2]", "[1,3]", "abc"), "overlap or leave a gap"},
      {File('{' + first + ',' + Entry("w", "U8", "[2]", "[0,2]") + '}', "ab"), "overlap"},
      {File(R"({"w":3})", ""), "\"w\" has no dtype"},
      {File(R"({"w":)" + std::string(100'000, '[') + std::string(100'000, ']') + '}', ""), "dtype"},
      {File("{w}", ""), "not a JSON object"},
      {File("{}", "").replace(3, 1, "\x7F"), "it claims"},
  };
  for (const auto& [bytes, cause] : files) {
    EXPECT_THAT(Refusal([&] { LoadArrays(Write("bad", bytes)); }),
                AllOf(HasSubstr("bad: "), HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace cotangent
