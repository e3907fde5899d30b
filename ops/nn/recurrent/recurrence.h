// What the recurrent layers share. Internal.
//
// An op here is the recurrence alone, forwards and with the steps first. The inputs' share of the
// gates does not depend on the state, so it comes from one large product outside the loop. An op's
// inputs are that share, then the states, then the weights that a step uses.

#ifndef COTANGENT_OPS_NN_RECURRENT_RECURRENCE_H_
#define COTANGENT_OPS_NN_RECURRENT_RECURRENCE_H_

#include <functional>
#include <source_location>
#include <string>
#include <vector>

#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/nn/recurrent.h"

namespace cotangent {

struct Recurrence {
  std::string name;
  std::string title;  // As in "an LSTM".
  int shares;         // The width of the share, in units.
  int states = 1;
  Arity weights;
  std::vector<AttributeSpec> attributes;
  // Checks the weights, and gives the new states and then whatever else a cell reports.
  Variables (*step)(const NodeView& op, const SDVariable& share, const Variables& states,
                    const Variables& weights);
  int output = 0;  // Which of those a layer emits.
};

// `<name>_cell` is one step. `<name>_layer` gives the outputs and then the last states; a last
// input of bools [steps, batch] may say which steps count.
struct RecurrentOps {
  const OpDescriptor& cell;
  const OpDescriptor& layer;
};

RecurrentOps RegisterRecurrence(const Recurrence& recurrence);

// What a user gave for one cell, or for one direction of a layer. Any weight or state may be
// missing, and then is not `valid()`.
struct Pass {
  const OpDescriptor* op;
  std::source_location location;
  SDVariable x;  // [batch, features], or [steps, batch, features] in the order of their use.
  Variables weights;
  Variables states;
  SDVariable running;  // If given, bools [steps, batch].

  // `weights[index]`, which must be given and have those two axes.
  SDVariable Matrix(int index, std::string_view layout) const;
  // The states, with zeros for those that are missing.
  Variables StatesOf(const Dim& units) const;
  // Applies `op` to the share, the states, those of `step_weights` that are given, and `running`.
  Variables Apply(const SDVariable& share, const Dim& units, const Variables& step_weights,
                  Attributes attributes = {}) const;
};

// Builds the nodes of one pass, and gives the outputs of its op.
using PassBuilder = std::function<Variables(const Pass&)>;

// Both are all or nothing. A layer's results are in the user's layout, with both directions joined.
Variables BuildCell(const RecurrentOps& ops, const Input& x, const Variables& weights,
                    const Variables& states, const PassBuilder& build);
Variables BuildLayer(const RecurrentOps& ops, const Input& x, const Variables& weights,
                     const Variables& states, const SequenceOptions& options,
                     const PassBuilder& build);

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_RECURRENT_RECURRENCE_H_
