// Writing slices in place: that it costs the slice, and that no reader sees a write too early.

#include <gtest/gtest.h>

#include <random>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/arrays.h"

namespace cotangent {
namespace {

using Values = std::vector<SDVariable>;
using Step = std::function<Values(const SDVariable& i, const Values& state)>;

Values Looped(const SDVariable& count, Values state, const Step& step) {
  state.push_back(ZerosLike(count));
  const auto body = [&](const Values& s) {
    Values next = step(s.back(), {s.begin(), s.end() - 1});
    next.push_back(s.back() + 1);
    return next;
  };
  state = While(state, [&](const Values& s) { return s.back() < count; }, body);
  state.pop_back();
  return state;
}

// Random code on two tables and a row, either with loops and branches or unrolled into selects.
class RandomProgram {
 public:
  static constexpr int64_t kRows = 70;

  RandomProgram(Graph& graph, SDVariable captured, bool unrolled)
      : graph_(graph), captured_(std::move(captured)), unrolled_(unrolled) {}

  Values Block(uint32_t seed, const SDVariable& i, Values s, int depth) const {
    std::mt19937 random(seed);
    // Old versions of the tables stay in use, and must not be overwritten.
    Values tables = {s[0], s[1], captured_};
    const auto any_table = [&] { return tables[random() % tables.size()]; };
    for (uint32_t left = 2 + random() % 4; left > 0; --left) {
      const SDVariable at = Mod(i * (random() % 3) + random() % 4, kRows);
      const size_t which = random() % 2;
      const uint32_t inner = random();
      switch (random() % (depth > 0 ? 10 : 7)) {
        case 0:
        case 1:
          s[which] = Put(s[which], {at}, s[2]);
          break;
        case 2:
          s[2] = Sin(s[2] * Get(any_table(), {at}));
          break;
        case 3:
          s[which] = Scatter(any_table(), Stack({at, at, i}), Stack({s[2], -s[2], s[2] * s[2]}),
                             inner % 2 ? ScatterMode::kAdd : ScatterMode::kUpdate);
          break;
        case 4:
          s[2] = s[2] + At(any_table(), 1) * Get(s[which], {at, 2});
          break;
        case 5:
          s[2] = s[2] + Mean(any_table(), 0);
          break;
        case 6:
          std::swap(s[0], s[1]);
          break;
        case 7:
          s = Loop(inner, s, depth - 1);
          break;
        default:
          s = Branch(inner, i, s, depth - 1);
      }
      tables.push_back(s[which]);
    }
    return s;
  }

  Values Loop(uint32_t seed, Values s, int depth) const {
    constexpr int64_t kSteps = 3;
    const auto number = [&](int64_t i) { return Full(graph_, {}, i, DataType::kInt64); };
    const Step step = [&](const SDVariable& i, const Values& state) {
      return Block(seed, i, state, depth);
    };
    for (int64_t i = 0; unrolled_ && i < kSteps; ++i) s = step(number(i), s);
    if (unrolled_) return s;
    if (seed % 2 == 0) return Looped(number(kSteps), s, step);
    const auto body = [&](const Values& state, const Values& i) {
      return ScanResult{step(i[0], state)};
    };
    return Scan(s, {Arange(graph_, kSteps, DataType::kInt64)}, body).state;
  }

 private:
  Values Branch(uint32_t seed, const SDVariable& i, const Values& s, int depth) const {
    const SDVariable condition = Equal(Mod(i, 2), seed % 2);
    const auto if_true = [&] { return Block(seed, i, s, depth); };
    const auto if_false = [&] { return seed % 3 == 0 ? s : Block(seed + 1, i, s, depth); };
    if (!unrolled_) return Cond(condition, if_true, if_false);
    Values chosen = if_true();
    const Values other = if_false();
    for (size_t k = 0; k < s.size(); ++k) chosen[k] = Select(condition, chosen[k], other[k]);
    return chosen;
  }

  Graph& graph_;
  SDVariable captured_;
  bool unrolled_;
};

std::vector<NDArray> ResultsOfProgram(uint32_t seed, bool unrolled, const SessionOptions& options) {
  Graph graph;
  Feeds feeds;
  Values inputs;
  for (const std::string name : {"a", "b", "captured"}) {
    feeds[name] =
        NDArray::RandomNormal({RandomProgram::kRows, 4}, inputs.size(), {}, DataType::kFloat64);
    inputs.push_back(graph.Placeholder(name, DataType::kFloat64, {RandomProgram::kRows, 4}));
  }
  Values outputs = RandomProgram(graph, inputs[2], unrolled)
                       .Loop(seed, {inputs[0], inputs[1], At(inputs[2], 0)}, 2);
  const SDVariable loss = Sum(Sin(outputs[0]) * outputs[1]) + Sum(outputs[2]);
  for (const SDVariable& gradient : Gradients(loss, inputs)) outputs.push_back(gradient);
  std::vector<NDArray> results = Session(graph, options).Eval(feeds, outputs);
  for (const auto& [name, feed] : feeds) results.push_back(feed);
  return results;
}

class InPlaceTest : public DeviceTest {};

TEST_P(InPlaceTest, RandomLoopsEqualTheirUnrolledForms) {
  const uint32_t programs = GetParam() == Device::kCpu ? 60 : 4;
  for (uint32_t seed = 0; seed < programs; ++seed) {
    const std::vector<NDArray> expected =
        ResultsOfProgram(seed, true, {.device = Device::kReference});
    const std::vector<NDArray> actual = ResultsOfProgram(seed, false, options());
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_EQ(DescribeDifference(actual[i], expected[i], {1e-8, 1e-8}), std::nullopt)
          << seed << ", " << i;
  }
}

COTANGENT_ON_EACH_DEVICE(InPlaceTest);

// The steps that run once for each iteration, and that copy or compute an array as large as a
// table.
std::string PassesOverTables(const Graph& graph, const Values& outputs, int64_t rows) {
  const Feeds feeds = {{"x", NDArray::Ones({rows, 8})}, {"n", NDArray::Scalar(rows)}};
  const Session session(graph);
  const ScopedRunLimits linear({.memory_bytes = 64 * feeds.at("x").bytes()});
  std::string passes;
  for (const Profile::Step& step : Profile::Of([&] { session.Eval(feeds, outputs); }).steps) {
    const bool touches_a_slice = step.op == "gather" || step.op == "scatter" || step.op == "cond" ||
                                 step.op == "while" || step.op == "scan" ||
                                 step.op == "scalar_code";
    if (step.calls >= rows / 2 && step.bytes >= rows * 8 * 4 && !touches_a_slice)
      passes += step.op + ": " + step.types + "\n";
  }
  return passes;
}

TEST(SliceCostTest, ReadsAndWritesInALoopCostTheSlice) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"rows", 8});
  const SDVariable n = graph.Placeholder("n", DataType::kInt64, {});
  const Step recurrence = [&](const SDVariable& i, const Values& s) {
    return Values{Put(s[0], {i}, Sin(Get(s[0], {i - 1}) * Get(x, {i})) + At(x, 0))};
  };
  const std::vector<Step> steps = {
      recurrence,
      [&](const SDVariable& i, const Values& s) {
        const TensorArray list(s[0]);
        return Values{list.Write(i, Tanh(list.Read(i)) * TensorArray(x).Read(i)).Stack()};
      },
      [&](const SDVariable& i, const Values& s) {
        const SDVariable window = i - Arange(graph, 3, DataType::kInt64);
        return Values{Put(s[0], {window, 1}, Sin(Get(x, {window, 2})))};
      },
      [&](const SDVariable& i, const Values& s) {
        return Cond(i > 0, [&] { return recurrence(i, s); }, [&] { return s; });
      },
      [&](const SDVariable& i, const Values& s) {
        return Looped(Full(graph, {}, 2, DataType::kInt64), s,
                      [&](const SDVariable&, const Values& inner) { return recurrence(i, inner); });
      },
  };
  for (const Step& step : steps) {
    const SDVariable y = Looped(n, {x}, step)[0];
    EXPECT_EQ(PassesOverTables(graph, {y, Gradient(Square(y), x)}, 400), "")
        << &step - steps.data();
  }
}

}  // namespace
}  // namespace cotangent
