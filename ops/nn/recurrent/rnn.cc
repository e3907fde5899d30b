#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/nn/recurrent/gate_activation.h"
#include "cotangent/ops/nn/recurrent/recurrence.h"

namespace cotangent {
namespace {

Variables Step(const NodeView& op, const SDVariable& share, const Variables& states,
               const Variables& weights) {
  const Dim units = states[0].dim(1);
  RequireShape(weights[0], {units, units}, "the recurrent weights");
  return {Activate(op, "hidden", share + MatMul(states[0], weights[0]))};
}

const RecurrentOps kRnn = RegisterRecurrence({
    .name = "rnn",
    .title = "a simple RNN",
    .shares = 1,
    .weights = {1},
    .attributes = WithActivationSpecs({}, {"hidden"}),
    .step = Step,
});

Variables Listed(const RnnWeights& weights) {
  return {weights.input, weights.recurrent, weights.bias};
}

PassBuilder BuilderFor(const RnnOptions& options) {
  Attributes attributes;
  StoreActivation("hidden", options.activation, attributes);
  return [attributes](const Pass& pass) {
    const SDVariable input = pass.Matrix(0, "[features, units]");
    const SDVariable recurrent = pass.Matrix(1, "[units, units]");
    return pass.Apply(Projected(pass.x, input, pass.weights[2]), recurrent.dim(0), {recurrent},
                      attributes);
  };
}

}  // namespace

RecurrentResult Rnn(const Input& x, const RnnWeights& weights, const SDVariable& initial,
                    const SequenceOptions& sequence, const RnnOptions& options) {
  const Variables out =
      BuildLayer(kRnn, x, Listed(weights), {initial}, sequence, BuilderFor(options));
  return {out[0], out[1]};
}

SDVariable RnnCell(const Input& x, const RnnWeights& weights, const SDVariable& hidden,
                   const RnnOptions& options) {
  return BuildCell(kRnn, x, Listed(weights), {hidden}, BuilderFor(options)).front();
}

}  // namespace cotangent
