#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/linalg/einsum.h"
#include "cotangent/ops/linalg/products.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using enum ErrorCode;

void AddEinsum(CaseTable& table) {
  table.AddGolden("einsum", "bij,bkj->kbi", [](In x) { return Einsum("bij,bkj->kbi", x); });
  table.AddGolden("einsum", "ibi,cb", [](In x) { return Einsum("ibi,cb", x); });
  table.AddGolden("einsum", "iii->i", [](In x) { return Einsum("iii->i", x); });
  table.AddGolden("einsum", "...i,ij,...j", [](In x) { return Einsum("...i,ij,...j", x); });
  table.AddGolden("einsum", "i...j, j... -> ...i",
                  [](In x) { return Einsum("i...j, j... -> ...i", x); });
  table.AddGolden("einsum", "ab,cd,bc,b->ad", [](In x) { return Einsum("ab,cd,bc,b->ad", x); });
  table.AddGolden("einsum", "ijk,,l->lj", [](In x) { return Einsum("ijk,,l->lj", x); });
  table.AddGolden("einsum", "aB,aB->B", [](In x) { return Einsum("aB,aB->B", x); });
  table.AddGolden("einsum", "aB", [](In x) { return Einsum("aB", x); });

  const auto product = [](In x) { return Einsum("ij,j", x); };
  table.Add("einsum", "integers", {Counting({2, 2}), "[3, 1]"}, product, {"[5, 13]"}, kIntegers);
  table.Add("einsum", "an empty sum", {Counting({2, 0}), Counting({0})}, product, {"[0, 0]"});
  table.Refuse("einsum", "sizes that clash", {"[[1, 2]]", "[1, 2, 3]"}, product, kShapeMismatch,
               "\"j\" has the size");
  table.Refuse("einsum", "too few axes", {"[1]", "[1]"}, product, kShapeMismatch, "labels 2 axes");
  table.Refuse("einsum", "too few operands", {"[[1]]"}, product, kInvalidArgument, "lists 2");
  table.Refuse(
      "einsum", "a diagonal that is not square", {"[[1, 2]]"}, [](In x) { return Einsum("ii", x); },
      kShapeMismatch, "must be equal");
  table.Refuse(
      "einsum", "a new letter", {"[1]"}, [](In x) { return Einsum("i->j", x); }, kInvalidArgument,
      "the output has \"j\"");
  table.Refuse(
      "einsum", "a letter twice", {"[1]"}, [](In x) { return Einsum("i->ii", x); },
      kInvalidArgument, "the output repeats");
  table.Refuse(
      "einsum", "two ellipses", {"[1]"}, [](In x) { return Einsum("...i...", x); },
      kInvalidArgument, "only letters");
}

void AddProductCases(CaseTable& table) {
  table.AddGolden("matmul", "transposes", [](In x) {
    return std::vector{MatMul(x[0], x[1], {.transpose_a = true, .transpose_b = true}),
                       MatMul(x[1], x[0], {.transpose_result = true})};
  });

  table.Add(
      "dot", "all, and rows", {Counting({2, 2}), "[3, 1]"},
      [](In x) { return std::vector{Dot(x[0], x[1]), Dot(x[0], x[1], 1, {.keep_dims = true})}; },
      {"18", "[[5], [13]]"}, kNumbers);

  const auto fed = [](In x) { return TensorDot(x[0], x[1], AsDims(x[2]), AsDims(x[3])); };
  table.AddGolden("tensor_dot", "two pairs of axes",
                  [](In x) { return TensorDot(x[0], x[1], {-1, 1}, {0, 2}); });
  table.Add(
      "tensor_dot", "no pairs", {"[1, 2]", "[3, 4, 5]"},
      [](In x) { return TensorDot(x[0], x[1], {}, {}); }, {"[[3, 4, 5], [6, 8, 10]]"}, kNumbers);
  table.Add("tensor_dot", "fed axes", {Counting({2, 3}), "[[2, 1]]", Setting("0"), Setting("-1")},
            fed, {"[[6], [9], [12]]"});
  table.Refuse("tensor_dot", "sizes that differ", {"[1, 2]", "[1]", Setting("0"), Setting("0")},
               fed, kShapeMismatch, "must pair up");

  const auto cross = [](In x) { return Cross(x[0], x[1]); };
  table.AddGolden("cross", "columns", [](In x) { return Cross(x[0], x[1], 0); });
  table.Add("cross", "two vectors", {"[1, 2, 3]", "[4, 5, 6]"}, cross, {"[-3, 6, -3]"},
            kSignedIntegers, kFloats);
  table.Refuse("cross", "one element", {"[1, 2, 3]", "[1]"}, cross, kShapeMismatch, "size 3");

  const auto trace = [](In x) { return MatrixTrace(x[0]); };
  table.Add("trace", "a batch of wide matrices", {Counting({2, 2, 3})}, trace, {"[6, 18]"},
            kNumbers);
  table.Add("trace", "an empty matrix", {Counting({0, 0})}, trace, {"0"});
  AddEinsum(table);
}

const CaseFamily kCases(AddProductCases);

}  // namespace
}  // namespace cotangent
