// For tests that run the `cotangent` command.

#ifndef COTANGENT_TESTS_CLI_COMMAND_FIXTURE_H_
#define COTANGENT_TESTS_CLI_COMMAND_FIXTURE_H_

#include <string>
#include <string_view>

#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/tests/cli/program_fixture.h"
#include "gmock/gmock.h"

namespace cotangent {

class CommandFixture : public ProgramFixture {
 protected:
  Outcome Command(std::string_view arguments) const { return Execute("cli/cotangent", arguments); }

  std::string Printed(std::string_view arguments) const {
    const Outcome outcome = Command(arguments);
    EXPECT_EQ(outcome.status, 0) << arguments << '\n' << outcome.out;
    EXPECT_EQ(outcome.err, "");
    return outcome.out;
  }

  NamedArrays Written(const std::string& arguments) const {
    Printed(arguments + " --out out.npz");
    return LoadNpz(Path("out.npz"));
  }

  void ExpectRefused(std::string_view arguments, std::string_view cause) const {
    const Outcome outcome = Command(arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_EQ(outcome.out, "") << arguments;
    EXPECT_EQ(outcome.err.rfind("cotangent: "), 0) << outcome.err;
    EXPECT_THAT(outcome.err, testing::HasSubstr(cause));
  }
};

}  // namespace cotangent

#endif  // COTANGENT_TESTS_CLI_COMMAND_FIXTURE_H_
