#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/nn/pooling.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

// Both poolings, which take the same settings.
std::vector<SDVariable> Pools(const SDVariable& x, const Dims& window,
                              const PoolOptions& options = {}) {
  return {MaxPool(x, window, options), AveragePool(x, window, options)};
}

void AddPoolingCases(CaseTable& table) {
  using enum ErrorCode;

  const auto halves = [](In x) { return Pools(x[0], {2}); };
  table.Add("max_pool", "two channels", {Counting({1, 2, 4, 4})}, halves,
            {"[[[[6, 8], [14, 16]], [[22, 24], [30, 32]]]]",
             "[[[[3.5, 5.5], [11.5, 13.5]], [[19.5, 21.5], [27.5, 29.5]]]]"});
  table.Add("max_pool", "settings that differ by axis", {Pattern({1, 1, 4, 5})},
            [](In x) { return MaxPool(x[0], {2, 3}, {.strides = {1, 2}, .pads = {0, 1}}); },
            {"[[[[1, 1.25, 1.25], [1, 1, 1.25], [0.25, 1, 1.25]]]]"});
  table.Add("max_pool", "dilations", {Pattern({1, 1, 4, 5})},
            [](In x) { return MaxPool(x[0], {2}, {.strides = {1}, .dilations = {2, 3}}); },
            {"[[[[1.25, 1.25], [0.25, 1]]]]"});
  table.Add("max_pool", "a volume", {Pattern({1, 1, 2, 2, 3})},
            [](In x) { return Pools(x[0], {2, 1, 2}, {.strides = {1}}); },
            {"[[[[[1, 0.5], [1.25, 0.25]]]]]", "[[[[[0.0625, -0.25], [0.5, -0.5]]]]]"});
  table.Add("max_pool", "padding never wins", {"[[[-3, -1, -2]]]"},
            [](In x) { return Pools(x[0], {2}, {.padding = Padding::kSameLower}); },
            {"[[[-3, -1]]]", "[[[-3, -1.5]]]"});
  table.Add("max_pool", "ties", {"[[[2, 2, 0, 0]]]"}, halves, {"[[[2, 0]]]", "[[[2, 0]]]"});
  table.AddForward("max_pool", "NaN and infinity", {"[[[nan, 1, 1, nan, -inf, -inf]]]"}, halves,
                   {"[[[nan, nan, -inf]]]", "[[[nan, nan, -inf]]]"});
  table.Add("max_pool", "no examples", {Counting({0, 2, 4})}, halves,
            {Counting({0, 2, 2}), Counting({0, 2, 2})});
  table.Add("max_pool", "a fed window in ceil mode", {Counting({1, 1, 5}), Setting("[3]")},
            [](In x) { return Pools(x[0], AsDims(x[1]), {.ceil_mode = true}); },
            {"[[[3, 5]]]", "[[[2, 4.5]]]"});
  table.AddLarge("max_pool", "17 channels", {Random({3, 17, 13, 19})}, halves);
  table.AddLarge("max_pool", "overlapping, with channels last", {Random({2, 9, 7, 70})}, [](In x) {
    return Pools(Transpose(x[0], {0, 3, 1, 2}), {3}, {.strides = {2}, .pads = {1}});
  });
  table.Refuse("max_pool", "a window too long", {"[[[1]]]"}, halves, kShapeMismatch,
               "does not fit");
  table.Refuse("max_pool", "no spatial axis", {"[[1, 2]]"}, halves, kShapeMismatch, "spatial axes");

  table.Add(
      "average_pool", "padding counted or not", {Pattern({1, 1, 4, 5})},
      [](In x) {
        return std::vector{
            AveragePool(x[0], {2, 3}, {.strides = {2}, .pads = {0, 1}}),
            AveragePool(x[0], {2, 3}, {.strides = {2}, .pads = {0, 1}, .count_padding = true})};
      },
      {"[[[[-0.125, 0.2083333, 0.3125], [-0.5, -0.1666667, -0.0625]]]]",
       "[[[[-0.08333333, 0.2083333, 0.2083333], [-0.3333333, -0.1666667, -0.04166667]]]]"});
  table.Add("average_pool", "an overhang never counts", {Counting({1, 1, 6})},
            [](In x) {
              return AveragePool(
                  x[0], {3},
                  {.strides = {2}, .pads = {1}, .ceil_mode = true, .count_padding = true});
            },
            {"[[[1, 3, 5, 3]]]"});
  table.AddLarge("average_pool", "the whole image", {Random({3, 70, 7, 5})},
                 [](In x) { return AveragePool(x[0], {7, 5}); });
  table.AddLarge("average_pool", "a dilated volume in ceil mode", {Random({2, 5, 6, 7, 9})},
                 [](In x) {
                   return Pools(x[0], {2, 3, 2},
                                {.dilations = {1, 1, 2}, .pads = {0, 1, 1}, .ceil_mode = true});
                 });
  table.Refuse(
      "average_pool", "a window of 0", {"[[[1]]]"}, [](In x) { return AveragePool(x[0], {0}); },
      kInvalidArgument, "must be 1 or more");
}

const CaseFamily kCases(AddPoolingCases);

}  // namespace
}  // namespace cotangent
