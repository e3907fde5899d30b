// ONNX Runtime's activations, with the biases and the residuals that it fuses into them.

#include "cotangent/ops/nn/activations.h"

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/nn/bias.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/domains.h"

namespace cotangent::onnx {
namespace {

// Input 0, plus input 1 along its last axis if that is given.
SDVariable Biased(const Op& op) { return op.HasInput(1) ? BiasAdd(op[0], op[1]) : op[0]; }

SDVariable GemmFastGelu(const Op& op) {
  return Gelu(op.HasInput(2) ? Linear(op[0], op[1], op[2]) : MatMul(op[0], op[1]), GeluForm::kTanh);
}

SDVariable BiasSplitGelu(const Op& op) {
  const Variables halves = Split(BiasAdd(op[0], op[1]), 2, -1);
  return halves[0] * Gelu(halves[1]);
}

// The axes from `axis` on count as one row. With is_inner_broadcast each row of the bias serves a
// run of consecutive rows, and without it the bias is repeated as a whole.
SDVariable BiasSoftmax(const Op& op) {
  const int axis = NormalizeAxis(op.Get<int64_t>("axis", 1), op[0].rank());
  const Dim width = Product(Sizes(op[0], axis));
  const Dim bias_rows = Product(op[1].shape()) / width;
  const Dim repeats = Product(Sizes(op[0], 0, axis)) / bias_rows;
  const SDVariable scores =
      op.Int("is_inner_broadcast") != 0
          ? Reshape(op[0], {bias_rows, repeats, width}) + Reshape(op[1], {bias_rows, 1, width})
          : Reshape(op[0], {repeats, bias_rows, width}) + Reshape(op[1], {bias_rows, width});
  return Reshape(Softmax(scores), op[0].shape());
}

Variables BiasDropout(const Op& op) {
  Variables results =
      AsStandard("Dropout", Restated(op, {op[0] + op[1], op.Optional(3), op.Optional(4)}));
  if (op.HasInput(2)) results[0] += op[2];
  return results;
}

}  // namespace

DomainOps FusedActivationOps() {
  return {
      {{"BiasAdd", [](const Op& op) { return BiasAdd(op[0], op[1]) + op[2]; }}, 3, {}, kWidens},
      {{"BiasDropout", BiasDropout}, 5, {"seed"}, kWidens},
      {{"BiasGelu", [](const Op& op) { return Gelu(BiasAdd(op[0], op[1])); }}, 2, {}, kWidens},
      {{"BiasSoftmax", BiasSoftmax}, 2, {"axis", "is_inner_broadcast"}, kWidens},
      {{"BiasSplitGelu", BiasSplitGelu}, 2, {}, kWidens},
      {{"FastGelu", [](const Op& op) { return Gelu(Biased(op), GeluForm::kTanh); }},
       2,
       {},
       kWidens},
      {{"Gelu", [](const Op& op) { return Gelu(op[0]); }}, 1},
      {{"GemmFastGelu", GemmFastGelu}, 3, {}, kWidens},
      {{"QuickGelu", [](const Op& op) { return Swish(op[0], op.Get("alpha", 1.702)); }},
       1,
       {"alpha"}},
  };
}

}  // namespace cotangent::onnx
