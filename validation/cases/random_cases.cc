#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/random/dropout.h"
#include "cotangent/ops/random/keys.h"
#include "cotangent/ops/random/random.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using enum ErrorCode;

const auto& kShape = *new Dims{2, 3};

// A handle that lasts for the expression that it is made in.
struct GraphOf {
  explicit GraphOf(In x) : graph(x[0].ir().shared_from_this()) {}
  operator Graph&() { return graph; }
  Graph graph;
};

void AddDistributionCases(CaseTable& table) {
  table.AddGolden("random_bits", "more than one block",
                  [](In x) { return RandomBits(NewRandomKey(x[0].ir()), kShape); });
  table.Add(
      "random_bits", "the known answer for a key of zeros",
      {Sample("[0, 0]").As(DataType::kUInt64)}, [](In x) { return RandomBits(x[0], {4}); },
      {Sample("[1713891541, 3781805453, 3159862348, 2600524760]").As(DataType::kUInt32)}, kBools);
  table.AddGolden("random_uniform", "bounds that broadcast",
                  [](In x) { return RandomUniform(GraphOf(x), kShape, x[0], x[1], x[0].dtype()); });
  table.AddGolden("random_normal", "parameters that broadcast",
                  [](In x) { return RandomNormal(GraphOf(x), kShape, x[0], x[1], x[0].dtype()); });
  table.AddGolden("random_truncated_normal", "parameters that broadcast", [](In x) {
    return RandomTruncatedNormal(GraphOf(x), kShape, x[0], x[1], x[0].dtype());
  });
  table.AddGolden("random_exponential", "a rate for each row",
                  [](In x) { return RandomExponential(GraphOf(x), kShape, x[0], x[0].dtype()); });
  table.AddGolden(
      "random_integers", "a range",
      [](In x) { return RandomIntegers(GraphOf(x), kShape, 3, 100, x[0].dtype()); }, kIntegers);
  table.AddGolden("random_binomial", "one trial",
                  [](In x) { return RandomBernoulli(GraphOf(x), kShape, x[0], x[0].dtype()); });
  table.AddGolden("random_binomial", "many trials",
                  [](In x) { return RandomBinomial(GraphOf(x), kShape, 9, x[0], x[0].dtype()); });
  table.AddForward("random_binomial", "certain outcomes", {"[0, 1]"},
                   [](In x) { return RandomBinomial(GraphOf(x), {2}, 5, x[0], x[0].dtype()); },
                   {"[0, 5]"});
  table.Add("random_normal", "no elements", {Counting({0})},
            [](In x) { return RandomNormal(GraphOf(x), x[0].shape(), x[0], 1, x[0].dtype()); },
            {Counting({0})});
  table.Add("random_normal", "no spread", {"3"},
            [](In x) { return RandomLogNormal(GraphOf(x), {}, x[0], 0, x[0].dtype()); },
            {"20.08554"});

  table.Refuse(
      "random_uniform", "an empty range", {"0"},
      [](In x) { return RandomUniform(GraphOf(x), kShape, 1, 1); }, kInvalidArgument,
      "must be above 1");
  table.Refuse(
      "random_normal", "integers", {"0"},
      [](In x) { return RandomNormal(GraphOf(x), kShape, 0, 1, DataType::kInt32); }, kTypeMismatch,
      "draws floats");
  table.Refuse(
      "random_normal", "a mean that is larger than the shape", {Counting({2, 2, 3})},
      [](In x) { return RandomNormal(GraphOf(x), kShape, x[0]); }, kShapeMismatch,
      "does not broadcast");
  table.Refuse(
      "random_exponential", "a rate of 0", {"0"},
      [](In x) { return RandomExponential(GraphOf(x), kShape, 0); }, kInvalidArgument, "the rate");
  table.Refuse(
      "random_integers", "a range beyond the type", {"0"},
      [](In x) { return RandomIntegers(GraphOf(x), kShape, 0, 300, DataType::kUInt8); },
      kTypeMismatch, "cannot hold 299");
  table.Refuse(
      "random_binomial", "a probability above 1", {"1.5"},
      [](In x) { return RandomBernoulli(GraphOf(x), kShape, x[0]); }, kOutOfRange,
      "outside [0, 1]");
  table.Refuse(
      "random_key", "a key of floats", {"[0, 0]"}, [](In x) { return DerivedKey(x[0]); },
      kTypeMismatch, "a random key must be");
}

void AddRandomCases(CaseTable& table) {
  AddDistributionCases(table);

  table.AddGolden("random_crop", "a block", [](In x) { return RandomCrop(x[0], {2, 1}); }, kFloats);
  table.Add(
      "random_crop", "all of it", {"[0, 1]"}, [](In x) { return RandomCrop(x[0], {2}); },
      {"[0, 1]"}, kAnyType);
  table.Refuse(
      "random_crop", "too large a block", {"[1, 2]"}, [](In x) { return RandomCrop(x[0], {3}); },
      kShapeMismatch, "has no block");

  const auto quarter = [](In x) { return Dropout(x[0], 0.25, {.training = x[1]}); };
  table.AddGolden("dropout", "in training", quarter);
  table.AddGolden("dropout", "whole columns, without rescaling", [](In x) {
    return Dropout(x[0], 0.5, {.training = x[1], .mask_shape = Dims{3}, .rescale = false});
  });
  table.Add("dropout", "in inference", {"[1, -2]", Bools("0")}, quarter, {"[1, -2]"});
  table.Add("dropout", "a rate of 1", {"[1, -2]", Bools("1")},
            [](In x) { return Dropout(x[0], 1, {.training = x[1]}); }, {"[0, 0]"});
  table.Add("is_training", "a plain session", {"[1, -2]"}, [](In x) { return Dropout(x[0], 0.9); },
            {"[1, -2]"});
  table.AddLarge("dropout", "a long vector", {Random({1031}), Bools("1")}, quarter);
  table.Refuse(
      "dropout", "a rate above 1", {"1"}, [](In x) { return Dropout(x[0], 1.5); }, kInvalidArgument,
      "from 0 to 1");
}

const CaseFamily kCases(AddRandomCases);

}  // namespace

}  // namespace cotangent
