#include <gtest/gtest.h>

#include <fstream>
#include <regex>

#include "cotangent/graph/op_descriptor.h"

namespace cotangent {
namespace {

TEST(OpHandlesTest, EachStandsForTheOpThatItIsNamedAfter) {
  const std::regex declaration(R"re(inline constexpr OpHandle k(\w+)\{"(\w+)"\};)re");
  std::ifstream header("graph/op_handles.h");
  int count = 0;
  for (std::string line; std::getline(header, line);) {
    if (!line.starts_with("inline")) continue;
    std::smatch parts;
    ASSERT_TRUE(std::regex_match(line, parts, declaration)) << line;
    const std::string name = std::regex_replace(FindOp(parts.str(2)).name, std::regex("_"), "");
    EXPECT_STRCASEEQ(name.c_str(), parts.str(1).c_str());
    ++count;
  }
  EXPECT_GT(count, 100);
}

}  // namespace
}  // namespace cotangent
