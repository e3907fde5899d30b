// Stacks of recurrent layers, with the equations and the gate order of PyTorch.
//
// Layer i has "layer<i>/input/weights" [features, gates * units], "layer<i>/recurrent/weights"
// [units, gates * units], and a "bias" beside each. Those of its other direction are in
// "layer<i>_backward".

#ifndef COTANGENT_LAYERS_RECURRENT_H_
#define COTANGENT_LAYERS_RECURRENT_H_

#include <cstdint>
#include <string>

#include "cotangent/layers/layer.h"
#include "cotangent/ops/nn/recurrent.h"

namespace cotangent::nn {

struct RecurrentOptions {
  std::string name;
  int64_t layers = 1;
  // Each layer also reads the sequence backwards, and gives 2 * units features.
  bool bidirectional = false;
  // The rate at which training drops what one layer passes to the next.
  double dropout = 0;
  // The batch comes first by default, as it does in a `DataSource`.
  SequenceLayout layout = SequenceLayout::kBatchFirst;
  // The layer's output is `RecurrentOutputs::last`, and not the whole sequence.
  bool last_only = false;
  bool bias = true;
  // All three are by default uniform within 1 / sqrt(units).
  Initializer initializer;
  Initializer recurrent_initializer;
  Initializer bias_initializer;
};

// What an application may be given beside the sequence.
struct RecurrentInputs {
  // Integers [batch]: how many steps each example has. Beyond them its outputs are zeros.
  SDVariable lengths;
  // The first state, [layers * directions, batch, units]. By default zeros.
  SDVariable hidden;
  // The same for the cells of an `Lstm`.
  SDVariable cell;
};

struct RecurrentOutputs {
  // The top layer's hidden state at each step, in the input's layout.
  SDVariable sequence;
  // The top layer's final hidden state, [batch, directions * units].
  SDVariable last;
  // The final state of all layers, as `RecurrentInputs` takes it. Only an `Lstm` has a cell.
  SDVariable hidden;
  SDVariable cell;
};

namespace internal {

enum class Cell : uint8_t { kLstm, kGru, kRnn };

struct RecurrentStack {
  Cell cell;
  int64_t units;
  RecurrentOptions options;
  GateFunction activation = GateFunction::kTanh;
};

}  // namespace internal

// What `Lstm`, `Gru` and `Rnn` have in common.
class Recurrent : public Layer {
 public:
  // The sequence of hidden states or, with `last_only`, the last one.
  SDVariable operator()(const Input& x, const RecurrentInputs& inputs = {}) const;
  // An application that also gives the final states.
  RecurrentOutputs Run(const Input& x, const RecurrentInputs& inputs = {}) const;

 protected:
  // For the library's own use.
  explicit Recurrent(const internal::RecurrentStack& stack);

 private:
  internal::RecurrentStack stack_;
};

// Long short-term memory. Its gates are input, forget, candidate and output.
class Lstm : public Recurrent {
 public:
  explicit Lstm(int64_t units, const RecurrentOptions& options = {})
      : Recurrent({internal::Cell::kLstm, units, options}) {}
};

// Gated recurrent units. Its gates are reset, update and candidate.
class Gru : public Recurrent {
 public:
  explicit Gru(int64_t units, const RecurrentOptions& options = {})
      : Recurrent({internal::Cell::kGru, units, options}) {}
};

// hidden = activation(x input + hidden recurrent + bias), by default with tanh.
class Rnn : public Recurrent {
 public:
  explicit Rnn(int64_t units, const RecurrentOptions& options = {})
      : Recurrent({internal::Cell::kRnn, units, options}) {}
  Rnn(int64_t units, GateFunction activation, const RecurrentOptions& options = {})
      : Recurrent({internal::Cell::kRnn, units, options, activation}) {}
};

}  // namespace cotangent::nn

#endif  // COTANGENT_LAYERS_RECURRENT_H_
