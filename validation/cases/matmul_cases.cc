#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void AddMatMulCases(CaseTable& table) {
  using enum ErrorCode;

  const auto product = [](In x) { return MatMul(x[0], x[1]); };
  table.Add("matmul", "matrices", {Counting({2, 3}), Counting({3, 2})}, product,
            {"[[22, 28], [49, 64]]"}, kNumbers);
  table.Add("matmul", "a vector on the left", {"[1, 2]", Counting({2, 3})}, product,
            {"[9, 12, 15]"});
  table.Add("matmul", "a vector on the right", {Counting({2, 3}), "[1, 0, -1]"}, product,
            {"[-2, -2]"});
  table.Add("matmul", "two vectors", {"[1, 2]", "[3, 4]"}, product, {"11"});
  table.Add("matmul", "a batch times one matrix", {Pattern({2, 2, 3}), Pattern({3, 2})}, product,
            {"[[[1.1875, 0.375], [-1.875, 1.5]], [[-1.5, 1.25], [-1.125, 1]]]"});
  table.Add("matmul", "batches that broadcast", {Pattern({2, 1, 2, 3}), Pattern({2, 3, 1})},
            product,
            {"[[[[2.0625], [-1.0625]], [[-1.0625], [2.1875]]], [[[-0.75], [-0.4375]], [[2], "
             "[1.8125]]]]"});
  table.Add("matmul", "an empty inner axis", {Counting({2, 0}), Counting({0, 1})}, product,
            {"[[0], [0]]"});
  table.Add("matmul", "no rows", {Counting({0, 2}), Counting({2, 3})}, product, {Counting({0, 3})});
  table.AddForward("matmul", "zero times infinity", {"[[0, 1]]", "[[inf], [1]]"}, product,
                   {"[[nan]]"});
  table.AddLarge("matmul", "odd sizes", {Random({37, 131}), Random({131, 70})}, product);
  table.AddLarge("matmul", "a deep inner axis", {Random({13, 1031}), Random({1031, 35})}, product);
  table.AddLarge("matmul", "one row", {Random({1, 131}), Random({131, 70})}, product);
  table.AddLarge("matmul", "one column", {Random({263, 70}), Random({70, 1})}, product);
  table.AddLarge("matmul", "an outer product", {Random({131, 1}), Random({1, 37})}, product);
  table.AddLarge("matmul", "batches", {Random({2, 3, 17, 37}), Random({3, 37, 19})}, product);
  table.AddLarge("matmul", "both operands transposed", {Random({131, 37}), Random({70, 131})},
                 [](In x) { return MatMul(Transpose(x[0]), Transpose(x[1])); });
  table.AddLarge("matmul", "sliced and reversed operands", {Random({75, 70}), Random({37, 41})},
                 [](In x) {
                   return MatMul(Slice(Slice(x[0], 0, {.step = 2}), 1, {3, 40}), Reverse(x[1], 1));
                 });
  table.AddLarge("matmul", "a broadcast operand", {Random({70}), Random({70, 17})},
                 [](In x) { return MatMul(BroadcastTo(x[0], {37, 70}), x[1]); });
  table.AddLarge("matmul", "a matrix and its transpose", {Random({37, 70})},
                 [](In x) { return MatMul(x[0], Transpose(x[0])); });
  table.Refuse("matmul", "inner sizes that differ", {Counting({2, 3}), Counting({2, 3})}, product,
               kShapeMismatch, "the inner sizes differ");
  table.Refuse("matmul", "batches that clash", {Counting({2, 1, 1}), Counting({3, 1, 1})}, product,
               kShapeMismatch, "do not broadcast");
  table.Refuse("matmul", "a scalar", {"1", "[[1]]"}, product, kShapeMismatch, "needs the axes");

  const auto linear = [](In x) { return Linear(x[0], x[1], x[2]); };
  table.Add("linear", "a batch", {Counting({2, 3}), Counting({3, 2}), "[1, -1]"}, linear,
            {"[[23, 27], [50, 63]]"});
  table.Add("linear", "one vector", {"[1, 2]", Counting({2, 2}), "[1, -1]"}, linear, {"[8, 9]"});
  table.AddLarge("linear", "tokens", {Random({3, 17, 37}), Random({37, 70}), Random({70})}, linear);
  table.AddLarge("linear", "an activation and a residual",
                 {Random({37, 70}), Random({70, 70}, {-0.2, 0.2}), Random({70})}, [](In x) {
                   return Relu(Linear(Tanh(Linear(x[0], x[1], x[2])), x[1], x[2])) + x[0];
                 });
  table.Refuse("linear", "a bias that would broadcast", {Counting({2, 2}), Counting({2, 2}), "[1]"},
               linear, kShapeMismatch, "the bias must have");
}

const CaseFamily kCases(AddMatMulCases);

}  // namespace
}  // namespace cotangent
