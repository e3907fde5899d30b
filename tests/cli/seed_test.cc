// `--seed` chooses what a model's random ops draw.

#include "cotangent/cotangent.h"
#include "cotangent/tests/cli/command_fixture.h"

namespace cotangent {
namespace {

using SeedTest = CommandFixture;

TEST_F(SeedTest, RunAndGradDrawAsTheLibraryDoesWithThatSeed) {
  Graph graph;
  const SDVariable y =
      (graph.Variable("w", NDArray::Ones({8})) * RandomUniform(graph, {8})).Rename("y");
  SetRandomSeed(graph, 5);
  Save(graph, Path("m.ctg"));
  const NDArray own = Session(graph).Eval({}, y);
  SetRandomSeed(graph, 0);
  const NDArray other = Session(graph).Eval({}, y);
  ASSERT_FALSE(Identical(own, other));

  EXPECT_TRUE(Identical(Written("run m.ctg").at("y"), own));
  EXPECT_TRUE(Identical(Written("run m.ctg --seed 0").at("y"), other));
  EXPECT_TRUE(Identical(Written("grad m.ctg --seed 0").at("w"), other));
}

}  // namespace
}  // namespace cotangent
