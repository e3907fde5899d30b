// Names stay text in reports, comments and the names of files. source_test.cc runs a program too.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "cotangent/cotangent.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "cotangent/tests/validation/awkward_names.h"

namespace cotangent {
namespace {

using testing::HasSubstr;
using NamesTest = FileFixture;

// The report of a wrong value, with `name` for the test case, the variable and its size.
std::string XmlAbout(const std::string& name) {
  Graph graph;
  const SDVariable x = graph.Placeholder(name, DataType::kFloat32, {Dim::Symbol(name)});
  const TestCase test =
      TestCase(graph).Feed({{name, NDArray::Ones({1})}}).Expect(x, NDArray::Zeros({1}));
  return ToJUnitXml(OpValidation::Validate(test), name);
}

std::string MarkupOf(std::string xml) {
  std::erase_if(xml, [](char c) { return c != '<' && c != '>' && c != '"'; });
  return xml;
}

TEST_F(NamesTest, NoNameAddsMarkupOrBytesThatXmlForbids) {
  const std::string markup = MarkupOf(XmlAbout("plain"));
  for (const std::string& name : AwkwardNames()) {
    const std::string xml = XmlAbout(name);
    EXPECT_EQ(MarkupOf(xml), markup) << xml;
    EXPECT_TRUE(std::ranges::all_of(xml, [](char c) {
      return c == '\n' || (c >= ' ' && c <= '~');
    })) << xml;
    for (size_t at = xml.find('&'); at != xml.npos; at = xml.find('&', at + 1)) {
      EXPECT_THAT(xml.substr(at, xml.find(';', at) - at),
                  testing::AnyOf("&#34", "&#38", "&#60", "&#62", "&#xFFFD"));
    }
  }
}

TEST_F(NamesTest, XmlKeepsWhatItCanHold) {
  const std::vector<std::pair<std::string, std::string>> spellings = {
      {"]]><x/>", "]]&#62;&#60;x/&#62;"},
      {"\"'&<>", "&#34;'&#38;&#60;&#62;"},
      {"é€😀", "é€😀"},
      {std::string("a\0z", 3), "a&#xFFFD;z"},
      {"a\xe2\x82z", "a&#xFFFD;&#xFFFD;z"}};
  for (const auto& [name, spelling] : spellings) {
    EXPECT_THAT(XmlAbout(name), HasSubstr(" name=\"" + spelling + "\" "));
  }
}

TEST_F(NamesTest, ACustomOpsNameStaysInItsComment) {
  static const CustomOp kAwkward(
      {.name = "two\nlines?\?/\\", .decompose = [](const OpNode& node) { return node.inputs; }});
  Graph graph;
  const SDVariable y = kAwkward(graph.Variable("x", NDArray::Ones({1})));
  EXPECT_THAT(SourceOfRun(graph, {}, {y}), HasSubstr(R"(registers "two\nlines\?\?/\\".)"
                                                     "\n#include"));
}

TEST_F(NamesTest, AnIntermediateStaysInItsFolderAndKeepsItsName) {
  namespace fs = std::filesystem;
  const fs::path inner = Path("outer/inner");
  std::vector<std::string> names = AwkwardNames();
  names.insert(names.end(), {"/../../outside", Path("absolute").string()});
  for (const std::string& name : names) {
    Graph graph;
    const SDVariable y = Exp(graph.Variable("x", NDArray::Ones({1}))).Rename(name);
    Session(graph, {.listener = SaveIntermediates(inner)}).Eval({}, y);

    // The two folders, and one file in the second.
    EXPECT_EQ(std::distance(fs::recursive_directory_iterator(folder()), {}), 3);
    const std::vector<ArrayComparison> saved = CompareArrayFiles(inner, inner);
    ASSERT_EQ(saved.size(), 1);
    const size_t kept = 64;  // A name that is too long for a file is cut short.
    EXPECT_EQ(saved[0].name.substr(0, kept), name.substr(0, kept));
    fs::remove_all(inner);
  }
}

}  // namespace
}  // namespace cotangent
