// The programs that the library prints must compile, and do what they are said to.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <iomanip>
#include <string>

#include "cotangent/core/message.h"
#include "cotangent/tests/cli/program_fixture.h"
#include "cotangent/tests/validation/awkward_names.h"

namespace cotangent {
namespace {

using testing::HasSubstr;
using SourceTest = ProgramFixture;

TEST_F(SourceTest, AReproducerShowsTheWrongGradientWithTheNodeAlone) {
  const Outcome outcome = Execute("tests/validation/wrong_gradient", "");
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("wrong gradient: the gradient for \"tanh\""));
  EXPECT_THAT(outcome.out, HasSubstr("wrong_square \"culprit\""));
}

TEST_F(SourceTest, AGraphWithALoopIsEmbedded) {
  const Outcome outcome = Execute("tests/validation/wrong_value", "");
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  EXPECT_THAT(outcome.out,
              HasSubstr("\"looped\" is 14 on the reference executor, but 15 is expected"));
}

TEST_F(SourceTest, ARunPrintsItsResults) {
  EXPECT_EQ(
      Execute("tests/validation/plain_run", "").out,
      "huge =\n18446744073709551614\nsums =\n[[-inf, -0.5, 2.25]]\nswapped =\n[\"b\", \"a\"]\n");
}

TEST_F(SourceTest, AnyNameComesThroughAsItIs) {
  const Outcome outcome = Execute("tests/validation/awkward_run", "");
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  for (const std::string& name : AwkwardNames()) {
    EXPECT_THAT(outcome.out, HasSubstr(Text("wrong value: ", Quoted(name + '/' + name),
                                            " at [0] is ", std::quoted(name))));
  }
}

}  // namespace
}  // namespace cotangent
