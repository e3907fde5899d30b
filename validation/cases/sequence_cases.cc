#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/attention.h"
#include "cotangent/ops/nn/recurrent.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void AddAttention(CaseTable& table) {
  using enum ErrorCode;

  const Sample query = Pattern({2, 2});
  const Sample key = Pattern({3, 2});
  const Sample value = Counting({3, 2});
  const auto plain = [](In x) { return Attention(x[0], x[1], x[2]); };
  const auto causal = [](In x) {
    return Attention(x[0], x[1], x[2], {.causal = true, .scale = 0.5});
  };
  const auto masked = [](In x) { return Attention(x[0], x[1], x[2], {.mask = x[3]}); };
  table.Add("attention", "more keys than queries", {query, key, value}, plain,
            {"[[2.099847, 3.099847], [2.399949, 3.399949]]"});
  table.Add("attention", "causal, with a scale", {query, key, value}, causal,
            {"[[1, 2], [2.139705, 3.139705]]"});
  table.Add("attention", "a mask of keys", {query, key, value, Bools("[1, 0, 1]")}, masked,
            {"[[1.583281, 2.583281], [1.652486, 2.652486]]"});
  table.Add("attention", "a float mask", {query, key, value, Pattern({2, 3})}, masked,
            {"[[2.755678, 3.755678], [1.762836, 2.762836]]"});
  table.Add("attention", "a query that sees nothing",
            {query, key, value, Bools("[[0, 0, 0], [0, 1, 0]]")}, masked, {"[[0, 0], [3, 4]]"});
  table.Add("attention", "a float mask that hides all",
            {query, key, value, "[[-inf, -inf, -inf], [-inf, 0, -inf]]"}, masked,
            {"[[0, 0], [3, 4]]"});
  table.Add("attention", "batches and narrow values",
            {Pattern({2, 1, 2, 2}), Pattern({2, 1, 3, 2}), Counting({2, 1, 3, 1})}, plain,
            {"[[[[1.549924], [1.699975]]], [[[5.18356], [4.6457]]]]"});
  table.Add("attention", "no queries", {Counting({0, 2}), key, value}, plain, {Counting({0, 2})});
  table.AddLarge("attention", "70 causal tokens",
                 {Random({2, 70, 17}), Random({2, 70, 17}), Random({2, 70, 17})}, causal);
  table.AddLarge("attention", "more queries than keys",
                 {Random({70, 9}), Random({37, 9}), Random({37, 19})}, causal);
  table.AddLarge("attention", "a mask for each example",
                 {Random({2, 2, 17, 9}), Random({2, 2, 70, 9}), Random({2, 2, 70, 19}),
                  Bools(Random({2, 1, 1, 70}, {0, 2}))},
                 masked);
  table.AddLarge("attention", "heads split from one array", {Random({2, 37, 3, 27})}, [](In x) {
    const std::vector<SDVariable> parts = Split(SwapAxes(x[0], 1, 2), 3, -1);
    return SwapAxes(Attention(parts[0], parts[1], parts[2]), 1, 2);
  });
  table.Refuse("attention", "widths that differ", {query, Counting({3, 1}), value}, plain,
               kShapeMismatch, "the key must have");
  table.Refuse("attention", "a mask too long", {query, key, value, Bools("[1, 1, 1, 1]")}, masked,
               kShapeMismatch, "the mask must broadcast");
}

std::vector<SDVariable> WithState(const LstmResult& result) {
  return {result.outputs, result.state.hidden, result.state.cell};
}

void AddLstm(CaseTable& table) {
  using enum ErrorCode;

  const auto full = [](In x) { return WithState(Lstm(x[0], {x[1], x[2], x[3]}, {x[4], x[5]})); };
  const auto bare = [](In x) { return Lstm(x[0], {x[1], x[2]}).outputs; };
  const Sample weights = Pattern({2, 8});
  table.Add("lstm", "a bias and a state",
            {Pattern({2, 2, 3}), Pattern({3, 8}), weights, Pattern({8}), Pattern({2, 2}),
             Counting({2, 2})},
            full,
            {"[[[0.2412518, 0.1791299], [0.5927221, 0.4885945]], [[0.09054575, -0.05676487], "
             "[0.1313219, 0.339133]]]",
             "[[0.09054575, -0.05676487], [0.1313219, 0.339133]]",
             "[[0.09301802, -0.1473121], [0.1340821, 1.704986]]"});
  table.Add(
      "lstm", "from zeros", {Pattern({3, 1, 2}), weights, weights}, bare,
      {"[[[-0.01616123, 0.1356337]], [[0.109377, -0.1049988]], [[-0.04024283, -0.03924504]]]"});
  table.Add("lstm", "no steps",
            {Counting({0, 1, 2}), weights, weights, Pattern({8}), "[[1, 2]]", "[[3, 4]]"}, full,
            {Counting({0, 1, 2}), "[[1, 2]]", "[[3, 4]]"});
  table.Add("lstm", "no examples", {Counting({2, 0, 2}), weights, weights}, bare,
            {Counting({2, 0, 2})});
  table.AddLarge("lstm", "17 units",
                 {Random({5, 7, 9}), Random({9, 68}, {-0.5, 0.5}), Random({17, 68}, {-0.5, 0.5}),
                  Random({68}), Random({7, 17}), Random({7, 17})},
                 full);
  table.AddLarge(
      "lstm", "70 units, batch first",
      {Random({13, 3, 5}), Random({5, 280}, {-0.5, 0.5}), Random({70, 280}, {-0.2, 0.2})},
      [](In x) { return Lstm(SwapAxes(x[0], 0, 1), {x[1], x[2]}).state.hidden; });
  table.Refuse("lstm", "three gates", {Pattern({1, 1, 2}), weights, Pattern({2, 6})}, bare,
               kShapeMismatch, "the recurrent weights");
}

void AddSequenceCases(CaseTable& table) {
  AddAttention(table);
  AddLstm(table);
}

const CaseFamily kCases(AddSequenceCases);

}  // namespace
}  // namespace cotangent
