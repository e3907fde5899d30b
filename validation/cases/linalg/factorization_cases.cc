#include "cotangent/ops/linalg/eigen.h"
#include "cotangent/ops/linalg/factorizations.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using enum ErrorCode;
using Outputs = std::vector<SDVariable>;

constexpr const char* kNotFinite = "[[1, inf], [nan, 2]]";
constexpr const char* kAllNan = "[[nan, nan], [nan, nan]]";

Outputs Listed(const LuResult& lu) { return {lu.l, lu.u, lu.permutation}; }
Outputs Listed(const QrResult& qr) { return {qr.q, qr.r}; }
Outputs Listed(const SvdResult& svd) { return {svd.u, svd.s, svd.v}; }
Outputs Listed(const EigResult& eig) { return {eig.values, eig.vectors}; }

void AddTriangular(CaseTable& table) {
  const auto cholesky = [](In x) { return Cholesky(x[0]); };
  table.AddGolden("cholesky", "a batch, with one that is not symmetric", cholesky);
  table.Add("cholesky", "no matrices", {Counting({0, 2, 2})}, cholesky, {Counting({0, 2, 2})});
  table.AddForward("cholesky", "one that is not finite", {"[[[inf]], [[4]]]"}, cholesky,
                   {"[[[nan]], [[2]]]"});
  table.Refuse("cholesky", "an indefinite matrix", {"[[1, 2], [2, 1]]"}, cholesky, kNumerical,
               "not positive definite");
  table.Refuse("cholesky", "a wide matrix", {"[[1, 2]]"}, cholesky, kShapeMismatch, "square");
  table.Refuse("cholesky", "integers", {Int64s("[[1]]")}, cholesky, kTypeMismatch, "needs floats");

  const auto lu = [](In x) { return Listed(Lu(x[0])); };
  for (const char* shape : {"tall", "wide", "a square batch"}) table.AddGolden("lu", shape, lu);
  table.Add("lu", "a last pivot of 0", {"[[1, 3], [2, 6]]"}, lu,
            {"[[1, 0], [0.5, 1]]", "[[2, 6], [0, 0]]", Int64s("[1, 0]")});
  table.Add("lu", "no columns", {Counting({2, 0})}, lu,
            {Counting({2, 0}), Counting({0, 0}), Int64s("[0, 1]")});
  table.AddForward("lu", "not finite", {kNotFinite}, lu, {kAllNan, kAllNan, Int64s("[0, 1]")});
  table.Refuse("lu", "a vector", {"[1, 2]"}, lu, kShapeMismatch, "rows, columns");
}

void AddOrthogonal(CaseTable& table) {
  const auto qr = [](In x) { return Listed(Qr(x[0])); };
  const auto full_qr = [](In x) { return Listed(Qr(x[0], {.full = true})); };
  for (const char* shape : {"tall", "wide", "a square batch"}) table.AddGolden("qr", shape, qr);
  table.AddGolden("qr", "in full", full_qr);
  table.Add("qr", "a triangular matrix, in full", {"[[2, 1], [0, -3], [0, 0]]"}, full_qr,
            {"[[1, 0, 0], [0, -1, 0], [0, 0, 1]]", "[[2, 1], [0, 3], [0, 0]]"});
  table.Add("qr", "no columns, in full", {Counting({2, 0})}, full_qr,
            {"[[1, 0], [0, 1]]", Counting({2, 0})});
  table.AddForward("qr", "not finite", {kNotFinite}, qr, {kAllNan, kAllNan});

  const auto svd = [](In x) { return Listed(Svd(x[0])); };
  const auto full_svd = [](In x) { return Listed(Svd(x[0], {.full = true})); };
  for (const char* shape : {"tall", "wide", "a square batch"}) table.AddGolden("svd", shape, svd);
  table.AddGolden("svd", "tall, in full", full_svd);
  table.AddGolden("svd", "wide, in full", full_svd);
  table.AddGolden("svd", "values alone", [](In x) { return SingularValues(x[0]); });
  table.Add("svd", "no rows", {Counting({0, 2})}, svd,
            {Counting({0, 0}), Counting({0}), Counting({2, 0})});
  table.AddForward("svd", "not finite", {kNotFinite}, svd, {kAllNan, "[nan, nan]", kAllNan});
}

void AddEigenproblems(CaseTable& table) {
  const auto symmetric = [](In x) { return Listed(SymmetricEig(x[0])); };
  table.AddGolden("symmetric_eig", "a batch", symmetric);
  table.Add("symmetric_eig", "elements of equal size", {"[[2, 1], [1, 2]]"}, symmetric,
            {"[1, 3]", "[[0.7071068, 0.7071068], [-0.7071068, 0.7071068]]"});
  table.AddForward("symmetric_eig", "not finite", {kNotFinite}, symmetric, {"[nan, nan]", kAllNan});

  const auto general = [](In x) { return Listed(Eig(x[0])); };
  table.AddGolden("eig", "a conjugate pair", general);
  table.AddGolden("eig", "a real and a complex matrix", general);
  table.Add("eig", "a rotation", {"[[0, -1], [1, 0]]"}, general,
            {"[[0, -1], [0, 1]]",
             "[[[0.7071068, 0], [0.7071068, 0]], [[0, 0.7071068], [0, -0.7071068]]]"});
  table.Add("eig", "an empty matrix", {Counting({0, 0})}, general,
            {Counting({0, 2}), Counting({0, 0, 2})});
  table.AddForward("eig", "not finite", {"[[inf]]"}, general, {"[[nan, nan]]", "[[[nan, nan]]]"});
  table.Refuse("eig", "a tall matrix", {"[[1], [2]]"}, general, kShapeMismatch, "square");
}

void AddFactorizationCases(CaseTable& table) {
  AddTriangular(table);
  AddOrthogonal(table);
  AddEigenproblems(table);
}

const CaseFamily kCases(AddFactorizationCases);

}  // namespace
}  // namespace cotangent
