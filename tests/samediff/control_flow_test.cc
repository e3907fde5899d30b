// Switches, merges and frames, and the tensor arrays that go with them.

#include <gtest/gtest.h>

#include <algorithm>

#include "cotangent/autodiff/gradients.h"
#include "cotangent/tests/samediff/graph_file.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/validation/op_validation.h"

namespace cotangent::samediff {
namespace {

constexpr DataType kInt = DataType::kInt32;

class FlowTest : public testing::Test {
 protected:
  std::string Real(const char* text) { return file.Constant(Numbers(text)); }
  std::string Int(const char* text) { return file.Constant(Numbers(text, kInt)); }
  std::string Op(const std::string& op, const Names& inputs) { return file.Add({op, inputs}); }
  std::string Less(const std::string& a, const std::string& b) {
    return file.Add({.op = "less", .inputs = {a, b}, .types = {DataType::kBool}});
  }

  // Runs `body` for i = 0, 1, ... up to `count`, and returns the last state.
  std::string Repeat(int64_t frame, const std::string& count, const std::string& initial,
                     const std::function<std::string(std::string i, std::string state)>& body) {
    return file.While(
        frame, {Int("0"), initial},
        [&](const Names& state) { return Less(state[0], file.Enter(count, frame)); },
        [&](const Names& state) {
          return Names{Op("add", {state[0], Int("1")}), body(state[0], state[1])};
        })[1];
  }

  // The handle and the flow.
  Names NewList(const Names& size) {
    const std::string name = "list" + std::to_string(file.nodes.size());
    file.Add({"tensorarrayv3", size, {name, name + ":1"}, {DataType::kBool, DataType::kFloat32}});
    return file.nodes.back().outputs;
  }
  std::string OnList(const std::string& op, const Names& inputs,
                     DataType dtype = DataType::kFloat64) {
    return file.Add({.op = "tensorarray" + op + "v3", .inputs = inputs, .types = {dtype}});
  }

  // The value, and the gradient of its sum for "x": on each executor, and after a save.
  void Expect(const std::string& y, const Feeds& feeds, const char* value,
              const char* gradient = nullptr) {
    const Graph graph = file.Load();
    TestCase test(graph);
    test.Feed(feeds).Expect(graph.Get(y), Numbers(value, graph.Get(y).dtype()));
    if (gradient) test.Expect(Gradient(graph.Get(y), graph.Get("x")), Numbers(gradient));
    const ValidationReport report = OpValidation::Validate(test);
    EXPECT_TRUE(report.ok()) << report;
  }

  static Feeds X(const char* x, const char* n = "0") {
    return {{"x", Numbers(x)}, {"n", Numbers(n, kInt)}};
  }

  void Inputs(const Shape& shape) {
    file.Placeholder("x", shape);
    file.Placeholder("n", Shape{}, kInt);
  }

  GraphFile file;
};

TEST_F(FlowTest, AMergeTakesTheSideThatItsSwitchChose) {
  Inputs({-1});
  const Names x = file.Switch("x", Less("n", Int("5")));
  const std::string if_true = Op("multiply", {x[1], x[1]});
  const std::string if_false = Op("TransformSame:3", {x[0]});
  // SameDiff lists the true side first, and TensorFlow the false one.
  const std::string first = Op("merge", {if_true, if_false});
  const std::string second = Op("merge", {if_false, if_true});
  for (const std::string& y : {first, second}) {
    Expect(y, X("[2, 3]", "4"), "[4, 9]", "[4, 6]");
    Expect(y, X("[2, 3]", "5"), "[-2, -3]", "[-1, -1]");
  }
}

TEST_F(FlowTest, TheOtherBranchDoesNotRun) {
  Inputs({2});
  const Names n = file.Switch("n", Less("n", Int("2")));
  const std::string y = Op("merge", {Op("gather", {"x", n[1]}), Real("-1")});
  Expect(y, X("[7, 8]", "1"), "8", "[0, 1]");
  Expect(y, X("[7, 8]", "9"), "-1", "[0, 0]");
}

TEST_F(FlowTest, ControlInputsTieConstantsToTheirBranches) {
  Inputs({});
  const std::string small = Less("n", Int("2"));
  const Names sides = file.Switch(small, small);
  const Names values = {Real("10"), Real("20")};
  file.Find(values[0]).control_inputs = {Op("identity", {sides[1]})};
  file.Find(values[1]).control_inputs = {Op("identity", {sides[0]})};
  const std::string y = Op("merge", values);
  Expect(y, X("0", "1"), "10");
  Expect(y, X("0", "2"), "20");
}

TEST_F(FlowTest, BranchesNest) {
  Inputs({});
  const std::string negative = Less("x", Real("0"));
  const Names outer = file.Switch("x", negative);
  const Names inner = file.Switch(outer[0], Less(outer[0], Real("1")));
  const std::string rest = Op("merge", {Op("square", {inner[1]}), Op("cube", {inner[0]})});
  const std::string y = Op("merge", {Op("multiply", {outer[1], Real("5")}), rest});
  Expect(y, X("-2"), "-10", "5");
  Expect(y, X("0.5"), "0.25", "1");
  Expect(y, X("2"), "8", "12");
}

TEST_F(FlowTest, AFrameBecomesALoopInAnyOrderOfNodes) {
  Inputs({-1});
  const std::string y = Repeat(1, "n", "x", [&](auto /*i*/, auto power) {
    return Op("multiply", {power, file.Enter("x", 1)});
  });
  Expect(y, X("[2, 3]", "0"), "[2, 3]", "[1, 1]");
  Expect(y, X("[2, 3]", "3"), "[16, 81]", "[32, 108]");
  std::ranges::reverse(file.nodes);
  std::ranges::reverse(file.variables);
  Expect(y, X("[2, 3]", "3"), "[16, 81]", "[32, 108]");
}

TEST_F(FlowTest, LoopsNestAndFollowEachOther) {
  Inputs({});
  // The inner loop runs i times, so 0 + 1 + 2 + 3 in all.
  const std::string nested = Repeat(1, "n", Real("1"), [&](auto i, auto outer) {
    return Repeat(2, i, outer, [&](auto /*j*/, auto inner) {
      return Op("multiply", {inner, file.Enter(file.Enter("x", 1), 2)});
    });
  });
  const std::string doubled =
      Repeat(3, "n", nested, [&](auto /*i*/, auto y) { return Op("add", {y, y}); });
  Expect(nested, X("2", "4"), "64", "192");
  Expect(doubled, X("2", "4"), "1024", "3072");
}

TEST_F(FlowTest, ALoopMayHoldABranch) {
  Inputs({});
  const std::string y = Repeat(1, "n", "x", [&](auto i, auto state) {
    const Names sides = file.Switch(state, Less(i, Int("2")));
    return Op("merge", {Op("square", {sides[1]}), Op("add", {sides[0], Real("1")})});
  });
  Expect(y, X("3", "5"), "84", "108");
}

TEST_F(FlowTest, ABranchMayHoldALoop) {
  Inputs({});
  const std::string few = Less("n", Int("4"));
  const Names x = file.Switch("x", few);
  const std::string looped = Repeat(1, file.Switch("n", few)[1], x[1], [&](auto /*i*/, auto state) {
    return Op("add", {state, state});
  });
  const std::string y = Op("merge", {looped, x[0]});
  Expect(y, X("3", "3"), "24", "8");
  Expect(y, X("3", "4"), "3", "1");
}

TEST_F(FlowTest, WhatIsNeitherABranchNorALoopIsRefused) {
  Inputs({});
  const GraphFile start = file;
  Op("merge", {"x", Real("1")});
  EXPECT_REFUSED(file.Load(), kUnsupported, "no switch decides between its inputs");
  file = start;
  Op("exit", {"x"});
  EXPECT_REFUSED(file.Load(), kUnsupported, "not the false side of a switch");
  file = start;
  file.Add({"add", {"x", "y"}, {"y"}});
  EXPECT_REFUSED(file.Load(), kCorruptData, "a cycle that is not a loop");
}

TEST_F(FlowTest, BranchesNestUpTo32Deep) {
  Inputs({});
  const std::function<std::string(const std::string&, int)> nest = [&](const std::string& x,
                                                                       int left) {
    if (left == 0) return Op("square", {x});
    const Names sides = file.Switch(x, Less(Real("0"), x));
    return Op("merge", {nest(sides[1], left - 1), sides[0]});
  };
  const std::string y = nest("x", 32);
  EXPECT_EQ(Session(file.Load()).Run(X("3"), {y}).at(y).Item(), 9);
  nest("x", 33);
  EXPECT_REFUSED(file.Load(), kLimitExceeded, "more than 32 branches");
}

TEST_F(FlowTest, ATensorArrayGrowsAsItIsWritten) {
  Inputs({2});
  const Names list = NewList({});
  std::string flow = OnList("write", {list[0], Int("0"), "x", list[1]});
  flow = OnList("write", {list[0], Int("1"), Op("square", {"x"}), flow});
  flow = OnList("scatter", {list[0], Int("[3, 2]"), Real("[[7, 8], [5, 6]]"), flow});
  const Feeds feeds = X("[2, 3]", "1");
  Expect(OnList("size", {list[0], flow}, kInt), feeds, "4");
  Expect(OnList("read", {list[0], "n", flow}), feeds, "[4, 9]", "[4, 6]");
  Expect(OnList("gather", {list[0], Int("[2, 0]"), flow}), feeds, "[[5, 6], [2, 3]]", "[1, 1]");
  // These are how SameDiff's own API stacks, and reads and joins with no flow.
  Expect(OnList("gather", {list[0], Int("[-1]"), flow}), feeds, "[[2, 3], [4, 9], [5, 6], [7, 8]]");
  Expect(OnList("read", {list[0], Int("[3]")}), feeds, "[7, 8]");
  Expect(OnList("concat", {list[0]}), feeds, "[2, 3, 4, 9, 5, 6, 7, 8]", "[5, 7]");
}

TEST_F(FlowTest, AReadSeesOnlyTheWritesThatItsFlowFollows) {
  Inputs({});
  const Names list = NewList({Int("1")});
  const std::string early = OnList("write", {list[0], Int("0"), "x", list[1]});
  const std::string late = OnList("write", {list[0], Int("0"), Real("9"), early});
  Expect(OnList("read", {list[0], Int("0"), early}), X("2"), "2");
  Expect(OnList("read", {list[0], Int("0"), late}), X("2"), "9");
}

TEST_F(FlowTest, ATensorArrayIsSplitIntoPartsOfOneLength) {
  Inputs({4});
  const Names list = NewList({Int("2")});
  const std::string flow =
      OnList("split", {list[0], "x", file.Placeholder("lengths", Shape{2}, kInt), list[1]});
  const std::string y = OnList("read", {list[0], Int("1"), flow});
  Feeds feeds = {{"x", Numbers("[1, 2, 3, 4]")}, {"lengths", Numbers("[2, 2]", kInt)}};
  Expect(y, feeds, "[3, 4]", "[0, 0, 1, 1]");
  feeds["lengths"] = Numbers("[1, 3]", kInt);
  EXPECT_REFUSED(Session(file.Load()).Run(feeds, {y}), kOutOfRange, "must have one shape");
}

// As TensorFlow's map_fn has it.
TEST_F(FlowTest, ALoopReadsOneTensorArrayAndFillsAnother) {
  Inputs({-1, 2});
  const std::string count = file.Add({"size_at", {"x"}, {}, {kInt}, {0}});
  const Names source = NewList({count});
  const Names target = NewList({count});
  const std::string filled = OnList("scatter", {source[0], Int("[-1]"), "x", source[1]});
  const std::string flow = Repeat(1, count, target[1], [&](auto i, auto earlier) {
    const std::string row = OnList("read", {file.Enter(source[0], 1), i, file.Enter(filled, 1)});
    return OnList("write", {file.Enter(target[0], 1), i, Op("square", {row}), earlier});
  });
  const std::string y = OnList("gather", {target[0], Op("range", {count}), flow});
  Expect(y, X("[[1, 2], [3, 4], [5, 6]]"), "[[1, 4], [9, 16], [25, 36]]",
         "[[2, 4], [6, 8], [10, 12]]");
}

TEST_F(FlowTest, ATensorArrayMayBeFirstWrittenInABranch) {
  Inputs({2});
  const Names list = NewList({Int("1")});
  const Names flows = file.Switch(list[1], Less("n", Int("1")));
  const std::string flow =
      Op("merge", {flows[0], OnList("write", {list[0], Int("0"), "x", flows[1]})});
  const std::string y = OnList("read", {list[0], Int("0"), flow});
  Expect(y, X("[2, 3]", "0"), "[2, 3]", "[1, 1]");
  Expect(y, X("[2, 3]", "1"), "[0, 0]", "[0, 0]");
}

TEST_F(FlowTest, AWriteInALoopMustPassItsFlowOn) {
  Inputs({});
  const Names list = NewList({"n"});
  Repeat(1, "n", "x", [&](auto i, auto state) {
    OnList("write", {file.Enter(list[0], 1), i, state});
    return state;
  });
  EXPECT_REFUSED(file.Load(), kUnsupported, "must be one of the loop's variables");
}

}  // namespace
}  // namespace cotangent::samediff
