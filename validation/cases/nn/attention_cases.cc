#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/attention.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void AddAttentionCases(CaseTable& table) {
  using enum ErrorCode;

  table.Add(
      "attention", "no keys", {Pattern({2, 2}), Counting({0, 2}), Counting({0, 1})},
      [](In x) { return std::vector{Attention(x[0], x[1], x[2]), AttentionWeights(x[0], x[1])}; },
      {"[[0], [0]]", Counting({2, 0})});
  table.Add("attention", "no width", {Counting({1, 0}), Counting({2, 0}), "[[1], [3]]"},
            [](In x) { return Attention(x[0], x[1], x[2]); }, {"[[2]]"});
  table.Add("attention_scores", "two queries and three keys",
            {"[[1, 2], [0, -1]]", "[[1, 0], [3, 1], [-2, 2]]"},
            [](In x) { return Apply(ops::kAttentionScores, {x[0], x[1]}); },
            {"[[1, 5, 2], [0, -1, -2]]"});
  table.AddGolden("attention_weights", "causal, with a float mask", [](In x) {
    return AttentionWeights(x[0], x[1], {.causal = true, .scale = 0.5, .mask = x[2]});
  });

  table.AddGolden("attention", "two heads, biases and padded keys", [](In x) {
    const std::vector<SDVariable> biases = Split(x[7], 3, 0);
    const auto [output, weights] = MultiHeadAttention(
        x[0], x[1], x[2], {x[3], x[4], x[5], x[6], biases[0], biases[1], biases[2], x[8]}, 2,
        {.key_mask = x[9]});
    return std::vector{output, weights};
  });

  // The masks leave the first query the second key, and the second query none.
  const auto both_masks = [](In x) {
    return MultiHeadAttention(x[0], x[1], x[1], {x[2], x[2], x[2], x[2]}, 1,
                              {.mask = x[3], .key_mask = x[4]})
        .output;
  };
  const Sample queries = "[[1], [2]]";
  const Sample keys = "[[3], [5]]";
  table.Add("attention", "a key mask and a bool mask",
            {queries, keys, "[[2]]", Bools("[[1, 1], [1, 0]]"), Int64s("[0, 1]")}, both_masks,
            {"[[20], [0]]"});
  table.Add("attention", "a key mask and a float mask",
            {queries, keys, "[[2]]", "[[1, 2], [3, -inf]]", Bools("[0, 1]")}, both_masks,
            {"[[20], [0]]"});
  table.Add("attention", "two heads that share their keys",
            {"[[1, 2]]", "[[1], [3]]", "[[0, 0], [0, 0]]", "[[1]]", "[[1], [10]]"},
            [](In x) {
              return MultiHeadAttention(x[0], x[1], x[1], {x[2], x[3], x[3], x[4]}, 2,
                                        {.key_heads = 1})
                  .output;
            },
            {"[[22]]"});
  table.Refuse(
      "attention", "a width that the heads do not divide", {"[[1]]", Pattern({1, 3})},
      [](In x) { return MultiHeadAttention(x[0], x[0], x[0], {x[1], x[1], x[1], x[1]}, 2).output; },
      kShapeMismatch, "does not divide into 2 heads");
}

// Keys of zeros make each result the mean of the values that its query sees.
void AddCacheAndGroupCases(CaseTable& table) {
  using enum ErrorCode;

  const auto plain = [](In x) { return Attention(x[0], x[1], x[2]); };
  table.Add("attention", "four heads in two groups",
            {Pattern({4, 1, 1}), "[[[0], [0]], [[0], [0]]]", "[[[1], [3]], [[5], [9]]]"}, plain,
            {"[[[2]], [[2]], [[7]], [[7]]]"});
  table.Refuse("attention", "key heads that do not divide the query's",
               {Pattern({3, 1, 1}), Pattern({2, 1, 1}), Pattern({2, 1, 1})}, plain, kShapeMismatch,
               "the key's heads must divide the query's");

  const auto cached = [](In x) {
    return Attention(x[0], x[1], x[2],
                     {.causal = true, .causal_offset = x[1].dim(-2) - x[0].dim(-2)});
  };
  table.Add("attention", "two queries after one cached key",
            {"[[1], [2]]", "[[0], [0], [0]]", "[[1], [3], [8]]"}, cached, {"[[2], [4]]"});
  table.Add("attention", "a negative causal offset",
            {"[[1], [2], [3]]", "[[0], [0]]", "[[1], [3]]"}, cached, {"[[0], [1], [2]]"});
  table.AddLarge("attention", "one query for each of a group, against a cache",
                 {Random({3, 1, 67}), Random({1, 401, 67}), Random({1, 401, 67})}, cached);
  table.Refuse(
      "attention", "an offset that is not causal", {"[[1]]"},
      [](In x) { return Attention(x[0], x[0], x[0], {.causal_offset = 1}); }, kInvalidArgument,
      "a causal offset needs");
}

void AddDropoutCases(CaseTable& table) {
  const auto dropping = [](In x) {
    return Attention(x[0], x[1], x[2], {.mask = x[3], .dropout = 0.25, .training = x[4]});
  };
  table.Add("attention", "dropout outside training",
            {"[[1]]", "[[0], [0]]", "[[1], [3]]", "[0]", Bools("0")}, dropping, {"[[2]]"});
  table.AddLarge(
      "attention", "dropout and a float mask",
      {Random({2, 19, 9}), Random({2, 37, 9}), Random({2, 37, 5}), Random({19, 37}), Bools("1")},
      dropping);
  table.Refuse(
      "attention", "a rate of 1", {"[[1]]"},
      [](In x) { return Attention(x[0], x[0], x[0], {.dropout = 1}); }, ErrorCode::kInvalidArgument,
      "must be at least 0 and below 1");
}

const CaseFamily kCases(AddAttentionCases);
const CaseFamily kCacheAndGroupCases(AddCacheAndGroupCases);
const CaseFamily kDropoutCases(AddDropoutCases);

}  // namespace
}  // namespace cotangent
