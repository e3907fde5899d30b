// Whatever bytes a name has, it stays text in the page and in JSON.

#include <nlohmann/json.hpp>
#include <string>

#include "cotangent/core/message.h"
#include "cotangent/cotangent.h"
#include "cotangent/tests/cli/command_fixture.h"

namespace cotangent {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

const std::string kUnicode =
    std::string("</script><script>x()</script>\"'&<>=1+1,\\\n\u2028") + '\0';
const std::string kName = kUnicode + "\xFF";
const std::string kShown = kUnicode + "\uFFFD";

// The name is that of an input, of its size and of a scope, and is the message of a check.
class NamesTest : public CommandFixture {
 protected:
  NamesTest() {
    const SDVariable x = graph.Placeholder(kName, DataType::kFloat32, {Dim::Symbol(kName)});
    const Graph::NameScope scope(graph, kName);
    y = Check(x, x > 0, kName).Rename("y");
    Save(graph, Path("<b>\"&\n\xFF.ctg"));
  }

  Graph graph;
  SDVariable y;
};

TEST_F(NamesTest, StayTextInThePage) {
  Printed("inspect *.ctg --html page.html");
  const std::string page = Read(Path("page.html"));
  for (const char* markup : {"<script>x()", "<b>", "&<"}) EXPECT_THAT(page, Not(HasSubstr(markup)));
  EXPECT_EQ(page.find('\0'), page.npos);
  // The scripts have no way to turn text into markup or code.
  for (const char* sink : {"innerHTML", "outerHTML", "insertAdjacentHTML", "document.write",
                           "setAttribute", "eval(", "Function("}) {
    EXPECT_THAT(page, Not(HasSubstr(sink)));
  }

  const size_t begin = page.find('>', page.find("application/json")) + 1;
  const json drawn = json::parse(page.substr(begin, page.find('<', begin) - begin));
  EXPECT_EQ(drawn.at("title"), "<b>\"&\n\uFFFD.ctg");
  EXPECT_EQ(drawn.at("values").at(y.id()).at("name"), kShown + "/y");
  EXPECT_EQ(drawn.at("values").at(y.id()).at("type"), "float32[" + kShown + "]");
  EXPECT_EQ(drawn.at("root").at("nodes").back().at("attributes"), "message=" + Quoted(kShown));
}

TEST_F(NamesTest, StayTextInJson) {
  const json model = json::parse(Printed("inspect *.ctg --json"));
  EXPECT_EQ(model.at("inputs").at(0).at("name"), kShown);
  EXPECT_EQ(model.at("inputs").at(0).at("shape").at(0), kShown);
  EXPECT_EQ(model.at("outputs").at(0).at("name"), kShown + "/y");

  SaveArrays({{kName, NDArray::Ones({2})}}, Path("x.pb"));
  EXPECT_EQ(json::parse(Printed("compare x.pb x.pb --json")).at("arrays").at(0).at("name"), kShown);

  Printed("bench *.ctg -i x.pb --runs 1 --trace trace.json");
  EXPECT_THAT(json::parse(Read(Path("trace.json"))).dump(), HasSubstr(json(kShown + "/y").dump()));
}

}  // namespace
}  // namespace cotangent
