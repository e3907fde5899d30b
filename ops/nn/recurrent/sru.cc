#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/recurrent/recurrence.h"

namespace cotangent {
namespace {

// The candidate, the two gates, and x itself. A step has no weights.
constexpr int kShares = 4;

Variables Step(const NodeView&, const SDVariable& share, const Variables& states,
               const Variables&) {
  const Variables z = Split(share, kShares, -1);
  const SDVariable forget = Sigmoid(z[1]);
  const SDVariable reset = Sigmoid(z[2]);
  const SDVariable cell = forget * states[0] + (1 - forget) * z[0];
  return {cell, reset * Tanh(cell) + (1 - reset) * z[3]};
}

const RecurrentOps kSru = RegisterRecurrence({
    .name = "sru",
    .title = "a simple recurrent unit",
    .shares = kShares,
    .weights = {0},
    .step = Step,
    .output = 1,
});

Variables BuildPass(const Pass& pass) {
  const Dim features = pass.x.dim(-1);
  const SDVariable input = pass.Matrix(0, "[features, 3 * features]");
  SDVariable bias = pass.weights[1];
  BeforeNode(*pass.op, pass.location, [&] {
    RequireShape(input, {features, 3 * features}, "the weights");
    if (bias.valid()) RequireShape(bias, {2 * features}, "the bias");
  });
  if (bias.valid()) bias = Pad(bias, {features}, {0});
  return pass.Apply(Concat({Projected(pass.x, input, bias), pass.x}, -1), features, {});
}

}  // namespace

RecurrentResult Sru(const Input& x, const SruWeights& weights, const SDVariable& initial,
                    const SequenceOptions& sequence) {
  const Variables out =
      BuildLayer(kSru, x, {weights.input, weights.bias}, {initial}, sequence, BuildPass);
  return {out[0], out[1]};
}

SruCellResult SruCell(const Input& x, const SruWeights& weights, const SDVariable& cell) {
  const Variables out = BuildCell(kSru, x, {weights.input, weights.bias}, {cell}, BuildPass);
  return {out[1], out[0]};
}

}  // namespace cotangent
