// Recurrent layers, and the single steps that they repeat. A layer takes a sequence, by default
// [steps, batch, features], and a cell takes [batch, features]. A state is [batch, units], and one
// that is not given is zeros. Biases are optional.

#ifndef COTANGENT_OPS_NN_RECURRENT_H_
#define COTANGENT_OPS_NN_RECURRENT_H_

#include <cstdint>
#include <optional>

#include "cotangent/graph/variable.h"

namespace cotangent {

// With both directions, every weight and state has a first axis of 2: forward, then backward.
enum class Direction : uint8_t {
  kForward,
  kBackward,  // From the last step to the first. Outputs stay aligned with their steps.
  kBothSummed,
  kBothConcatenated,  // The outputs have 2 * units features.
  kBothStacked,       // The outputs have an axis of 2 after that of the steps.
};

// Of the input and of the outputs.
enum class SequenceLayout : uint8_t {
  kStepsFirst,  // [steps, batch, features]
  kBatchFirst,  // [batch, steps, features]
  kStepsLast,   // [batch, features, steps]
};

// How a layer goes through its sequence.
struct SequenceOptions {
  Direction direction = Direction::kForward;
  SequenceLayout layout = SequenceLayout::kStepsFirst;
  // If given, integers [batch]: how many steps each example has. Beyond them x may hold anything,
  // the outputs are zeros, and the state stays as it is.
  SDVariable lengths;
};

// The defaults of alpha and beta are in brackets.
enum class GateFunction : uint8_t {
  kSigmoid,
  kTanh,
  kRelu,
  kAffine,           // alpha x + beta (1, 0).
  kLeakyRelu,        // With the slope alpha (0.01).
  kThresholdedRelu,  // With the threshold alpha (1).
  kScaledTanh,       // alpha tanh(beta x) (1, 1).
  kHardSigmoid,      // With the slope alpha and the offset beta (0.2, 0.5).
  kElu,              // With alpha (1).
  kSoftsign,
  kSoftplus,
};

// The function that a gate applies.
struct GateActivation {
  GateFunction function = GateFunction::kSigmoid;
  std::optional<double> alpha = std::nullopt;
  std::optional<double> beta = std::nullopt;
  // If given, the argument is first held within [-clip, clip].
  std::optional<double> clip = std::nullopt;
};

// The last axis of the first three holds four gates side by side.
struct LstmWeights {
  SDVariable input;      // [features, 4 * units]
  SDVariable recurrent;  // [units, 4 * units]
  SDVariable bias;       // [4 * units]
  SDVariable peepholes;  // [3 * units], for the input, forget and output gates; optional.
};

// Of the input gate i, the forget gate f, the candidate g and the output gate o.
enum class LstmGateOrder : uint8_t {
  kIfgo,  // PyTorch's, and that of SameDiff's lstmLayer.
  kIgfo,  // That of SameDiff's lstmCell and lstmblock.
  kIofg,  // ONNX's.
};

struct LstmOptions {
  LstmGateOrder gate_order = LstmGateOrder::kIfgo;
  // Added to the argument of the forget gate.
  double forget_bias = 0;
  // If given, each new cell is held within [-cell_clip, cell_clip].
  std::optional<double> cell_clip;
  // Whether f is 1 - i, whatever its weights.
  bool coupled_gates = false;
  // In the place of the sigmoids, of the first tanh and of the second.
  GateActivation gate_activation = {GateFunction::kSigmoid};
  GateActivation candidate_activation = {GateFunction::kTanh};
  GateActivation output_activation = {GateFunction::kTanh};
};

struct LstmState {
  SDVariable hidden;
  SDVariable cell;
};

struct LstmResult {
  SDVariable outputs;  // The hidden state after each step.
  LstmState state;     // After the last step.
};

//   i, f, g, o = x[t] input + hidden recurrent + bias
//   cell       = sigmoid(f) cell + sigmoid(i) tanh(g)
//   hidden     = sigmoid(o) tanh(cell)
//
// Peepholes add their products with the old cell to i and f, and with the new cell to o. The fused
// kernel serves a layer without lengths, peepholes, clipping, coupling or other activations.
LstmResult Lstm(const Input& x, const LstmWeights& weights, const LstmState& initial = {},
                const SequenceOptions& sequence = {}, const LstmOptions& options = {});

// The gates are given after their activations.
struct LstmCellResult {
  LstmState state;
  SDVariable input_gate;
  SDVariable forget_gate;
  SDVariable candidate;
  SDVariable output_gate;
};

// One step of `Lstm`.
LstmCellResult LstmCell(const Input& x, const LstmWeights& weights, const LstmState& state = {},
                        const LstmOptions& options = {});

// Of the layers that have one state.
struct RecurrentResult {
  SDVariable outputs;
  SDVariable state;  // After the last step.
};

// The last axis of each holds three gates side by side: reset r, update u and candidate c.
struct GruWeights {
  SDVariable input;           // [features, 3 * units]
  SDVariable recurrent;       // [units, 3 * units]
  SDVariable bias;            // [3 * units]
  SDVariable recurrent_bias;  // [3 * units]
};

struct GruOptions {
  // Whether r scales the result of the recurrent product, as in PyTorch, and not the hidden state
  // that goes into it.
  bool linear_before_reset = false;
  GateActivation gate_activation = {GateFunction::kSigmoid};
  GateActivation candidate_activation = {GateFunction::kTanh};
};

// With a = x[t] input + bias, and b(h) = h recurrent + recurrent_bias:
//
//   r, u   = sigmoid(a + b(hidden))
//   c      = tanh(a + b(r hidden)), or tanh(a + r b(hidden))
//   hidden = u hidden + (1 - u) c
RecurrentResult Gru(const Input& x, const GruWeights& weights, const SDVariable& initial = {},
                    const SequenceOptions& sequence = {}, const GruOptions& options = {});

struct GruCellResult {
  SDVariable hidden;
  SDVariable reset_gate;
  SDVariable update_gate;
  SDVariable candidate;
};

// One step of `Gru`.
GruCellResult GruCell(const Input& x, const GruWeights& weights, const SDVariable& hidden = {},
                      const GruOptions& options = {});

struct RnnWeights {
  SDVariable input;      // [features, units]
  SDVariable recurrent;  // [units, units]
  SDVariable bias;       // [units]
};

struct RnnOptions {
  GateActivation activation = {GateFunction::kTanh};
};

//   hidden = tanh(x[t] input + hidden recurrent + bias)
RecurrentResult Rnn(const Input& x, const RnnWeights& weights, const SDVariable& initial = {},
                    const SequenceOptions& sequence = {}, const RnnOptions& options = {});
// One step of `Rnn`.
SDVariable RnnCell(const Input& x, const RnnWeights& weights, const SDVariable& hidden = {},
                   const RnnOptions& options = {});

// There are as many units as features.
struct SruWeights {
  SDVariable input;  // [features, 3 * features]: candidate z, forget gate f, reset gate r.
  SDVariable bias;   // [2 * features], for f and r.
};

// The simple recurrent unit of Lei et al. (2017), whose state is the cell:
//
//   z, f, r = x[t] input + bias
//   cell    = sigmoid(f) cell + (1 - sigmoid(f)) z
//   output  = sigmoid(r) tanh(cell) + (1 - sigmoid(r)) x[t]
RecurrentResult Sru(const Input& x, const SruWeights& weights, const SDVariable& initial = {},
                    const SequenceOptions& sequence = {});

struct SruCellResult {
  SDVariable output;
  SDVariable cell;
};

// One step of `Sru`.
SruCellResult SruCell(const Input& x, const SruWeights& weights, const SDVariable& cell = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_RECURRENT_H_
