// Writes the programs that source_test.cc runs, once Bazel has compiled them.

#include <fstream>
#include <limits>
#include <optional>
#include <string>

#include "cotangent/cotangent.h"
#include "cotangent/tests/validation/awkward_names.h"

namespace cotangent {
namespace {

// A failed validation with each awkward name as that of a scope, a variable and a symbol, as an
// attribute and an element, and in a comment. Its findings quote the names.
std::string ProgramWithAwkwardNames() {
  Graph graph;
  TestCase test(graph);
  for (const std::string& name : AwkwardNames()) {
    const SDVariable x = graph.Placeholder(name, DataType::kString, {Dim::Symbol(name)});
    const Graph::NameScope scope(graph, name);
    const SDVariable y = Check(x, Equal(x, x), name).Rename(name);
    test.Feed({{name, NDArray::FromStrings({1}, {name})}})
        .Expect(y, NDArray::FromStrings({1}, {"another"}))
        .Expect(x, [](const NDArray&) { return std::nullopt; });
  }
  return OpValidation::Validate(test).reproducer;
}

}  // namespace
}  // namespace cotangent

int main(int /*argc*/, char** paths) {
  using namespace cotangent;
  using State = std::vector<SDVariable>;
  Graph graph;
  std::string awkward;
  for (const std::string& name : AwkwardNames()) awkward += name;
  const SDVariable x = graph.Placeholder(awkward, DataType::kFloat32, {Dim::Symbol(awkward), 2});
  const Feeds feeds = {{x.name(), NDArray::From<float>({2, 2}, {0.5, -1, 0.25, 2})}};

  const SDVariable squared = ApplyOp(graph, "wrong_square", {Tanh(x)})[0].Rename("culprit");
  std::ofstream(paths[1]) << OpValidation::Validate(
                                 TestCase(graph).Feed(feeds).CheckGradientsOf(Mean(squared)))
                                 .reproducer;

  const auto twice = [](const State& s, const State&) { return ScanResult{{2 * s[0]}}; };
  const SDVariable looped = Scan({Sum(x)}, {}, twice, {.length = 3}).state[0].Rename("looped");
  std::ofstream(paths[2]) << OpValidation::Validate(
                                 TestCase(graph).Feed(feeds).Expect(looped, NDArray::Scalar(15.0F)))
                                 .reproducer;

  // Attributes and arrays of each kind.
  const SDVariable words = graph.Constant("words", NDArray::FromStrings({2}, {"a", "b"}));
  const SDVariable huge = graph.Constant(NDArray::Scalar(std::numeric_limits<uint64_t>::max()));
  const SDVariable padded = Pad(Sum(x, -1), {1}, {0}, -std::numeric_limits<double>::infinity());
  const SDVariable positions = Check(Arange(graph, x.dim(0)), huge > 0, "never");
  std::ofstream(paths[3]) << SourceOfRun(
      graph, feeds,
      {Cast(Flatten(padded, 0), DataType::kBFloat16).Rename("sums"),
       Gather(words, 1 - positions).Rename("swapped"), (huge - 1).Rename("huge")});

  std::ofstream(paths[4]) << ProgramWithAwkwardNames();
}
