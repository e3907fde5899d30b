#include <limits>

#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/reductions/distances.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using enum ErrorCode;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::vector<SDVariable> EveryOrder(In x) {
  std::vector<SDVariable> norms;
  for (const double p : {2.0, 1.0, kInfinity, -kInfinity, 0.0, 3.0, 0.5, -1.5}) {
    norms.push_back(Norm(x[0], -1, {.p = p}));
  }
  return norms;
}

void AddNorms(CaseTable& table) {
  const auto whole = [](In x) { return Norm(x[0]); };
  const auto rows = [](In x) { return Norm(x[0], 1); };
  table.AddGolden("norm", "every order", EveryOrder);
  table.Add("norm", "fed axes", {"[[[1, 2], [1, 1]], [[2, -4], [3, 5]]]", Setting("[-1, 0]")},
            [](In x) { return Norm(x[0], AsDims(x[1]), {.keep_dims = true}); }, {"[[[5], [6]]]"});
  table.Add("norm", "rows", {Counting({2, 4})}, rows, {"[5.477226, 13.190906]"});
  table.Add("norm", "a scalar", {"-3"}, whole, {"3"});
  table.Add("norm", "a high order", {"[30, -40]"}, [](In x) { return Norm(x[0], {}, {.p = 40}); },
            {"40.00001"});
  table.AddForward("norm", "a zero", {"[0, -2]"}, EveryOrder,
                   {"2", "2", "2", "0", "1", "2", "2", "0"});
  table.AddForward("norm", "no elements", {Counting({0})}, EveryOrder,
                   {"0", "0", "0", "inf", "0", "0", "0", "inf"});
  table.AddForward("norm", "NaN and infinity", {"[[1, nan], [-inf, 1]]"}, rows, {"[nan, inf]"});
  table.AddForward("norm", "squares that overflow", {"[3e30, 4e30]"}, whole, {"5e30"}, kWideFloats);
  table.Refuse("norm", "integers", {Int64s("[1]")}, whole, kTypeMismatch, "needs floats");
  table.Refuse(
      "norm", "no order", {"[1]"},
      [](In x) { return Norm(x[0], {}, {.p = std::numeric_limits<double>::quiet_NaN()}); },
      kInvalidArgument, "not NaN");

  table.Add(
      "squared_norm", "rows", {"[[1, 2], [0, 3]]"},
      [](In x) { return SquaredNorm(x[0], -1, {.keep_dims = true}); }, {"[[5], [9]]"}, kNumbers);

  table.AddGolden("normalize", "rows and columns", [](In x) {
    return std::vector{Normalize(x[0], -1), Normalize(x[0], 0, {.p = 1})};
  });
  table.AddForward("normalize", "a row of zeros", {"[[0, 0], [3, -4]]"},
                   [](In x) { return Normalize(x[0], 1); }, {"[[0, 0], [0.6, -0.8]]"});

  table.AddGolden("clip_by_norm", "rows, columns and all", [](In x) {
    return std::vector{ClipByNorm(x[0], 2, 1), ClipByNorm(x[0], 0.75, 0, {.average = true}),
                       ClipByNorm(x[0], 1)};
  });
  table.Add("clip_by_norm", "a row of zeros", {"[[0, 0], [3, -4]]"},
            [](In x) { return ClipByNorm(x[0], 2.5, 1); }, {"[[0, 0], [1.5, -2]]"});
  table.Refuse(
      "clip_by_norm", "a negative limit", {"[1]"}, [](In x) { return ClipByNorm(x[0], -1); },
      kInvalidArgument, "0 or more");
}

void AddDistances(CaseTable& table) {
  const auto euclidean = [](In x) { return EuclideanDistance(x[0], x[1], -1); };
  table.AddGolden("euclidean_distance", "all pairs of rows", euclidean);
  table.Add("euclidean_distance", "two vectors", {"[55, 55]", "[60, 60]"},
            [](In x) { return EuclideanDistance(x[0], x[1]); }, {"7.0710678"});
  table.Refuse("euclidean_distance", "shapes that clash", {"[1, 2]", "[1, 2, 3]"}, euclidean,
               kShapeMismatch, "do not broadcast");
  table.AddGolden("manhattan_distance", "all pairs of rows",
                  [](In x) { return ManhattanDistance(x[0], x[1], -1); });
  table.Add(
      "hamming_distance", "rows", {"[[1, 0, 1], [0, 0, 0]]", "[1, 1, 1]"},
      [](In x) { return HammingDistance(x[0], x[1], 1); }, {Int64s("[1, 3]")}, kAnyType);

  const auto jaccard = [](In x) { return JaccardDistance(x[0], x[1], -1); };
  table.Add("jaccard_distance", "rows", {"[[1, 4, 2], [3, 0.5, 6]]", "[2, 1, 4]"}, jaccard,
            {"[0.6, 0.35]"});
  table.AddForward("jaccard_distance", "sets", {"[[1, 1, 0], [0, 0, 0]]", "[[0, 1, 1], [0, 0, 0]]"},
                   jaccard, {"[0.6666667, 0]"});

  const auto similarity = [](In x) { return CosineSimilarity(x[0], x[1], 0, {.keep_dims = true}); };
  table.AddGolden("cosine_similarity", "columns", similarity);
  table.AddForward("cosine_similarity", "zeros", {"[0, 0]", "[1, 2]"}, similarity, {"[0]"});
  table.AddGolden("cosine_distance", "all pairs of rows",
                  [](In x) { return CosineDistance(x[0], x[1], -1); });
}

void AddNormCases(CaseTable& table) {
  AddNorms(table);
  AddDistances(table);
}

const CaseFamily kCases(AddNormCases);

}  // namespace
}  // namespace cotangent
