#include "cotangent/ops/nn/recurrent.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using enum Direction;
using enum ErrorCode;
using enum GateFunction;
using enum SequenceLayout;

std::vector<SDVariable> Listed(const LstmResult& result) {
  return {result.outputs, result.state.hidden, result.state.cell};
}

std::vector<SDVariable> Listed(const RecurrentResult& result) {
  return {result.outputs, result.state};
}

void AddLstm(CaseTable& table) {
  table.AddGolden("lstm_layer", "both directions, lengths and the batch first", [](In x) {
    return Listed(Lstm(x[0], {x[1], x[2], x[3]}, {}, {kBothConcatenated, kBatchFirst, x[4]}));
  });
  table.AddGolden("lstm", "backwards, in other orders", [](In x) {
    return Lstm(x[0], {x[1], x[2], x[3]}, {}, {kBackward, kStepsLast},
                {.gate_order = LstmGateOrder::kIofg, .forget_bias = 1})
        .outputs;
  });
  table.AddGolden("lstm_layer", "coupled gates and other activations", [](In x) {
    return Listed(Lstm(x[0], {x[1], x[2], x[3]}, {}, {},
                       {.coupled_gates = true,
                        .gate_activation = {kHardSigmoid},
                        .candidate_activation = {kScaledTanh, 2, 0.5},
                        .output_activation = {kSoftsign}}));
  });
  table.AddGolden("lstm_cell", "peepholes, a clip and a forget bias", [](In x) {
    const LstmCellResult step =
        LstmCell(x[0], {x[3], x[4], x[5], x[6]}, {x[1], x[2]},
                 {.gate_order = LstmGateOrder::kIgfo, .forget_bias = 0.5, .cell_clip = 0.75});
    return std::vector{step.state.hidden, step.state.cell, step.input_gate,
                       step.forget_gate,  step.candidate,  step.output_gate};
  });

  const Sample gates = Pattern({1, 4});
  table.Refuse(
      "lstm_layer", "four peepholes", {"[[[1]]]", gates, Pattern({4})},
      [](In x) { return Lstm(x[0], {x[1], x[1], {}, x[2]}).outputs; }, kShapeMismatch,
      "the peepholes must have");
  table.Refuse(
      "lstm_cell", "a clip of 0", {"[[1]]", gates},
      [](In x) { return LstmCell(x[0], {x[1], x[1]}, {}, {.cell_clip = 0}).candidate; },
      kInvalidArgument, "cell_clip must be positive");
}

void AddGru(CaseTable& table) {
  table.AddGolden("gru_layer", "linear before reset", [](In x) {
    return Listed(Gru(x[0], {x[2], x[3], x[4], x[5]}, x[1], {}, {.linear_before_reset = true}));
  });
  table.AddGolden("gru_cell", "reset first", [](In x) {
    const GruCellResult step = GruCell(x[0], {x[2], x[3], x[4], x[5]}, x[1]);
    return std::vector{step.hidden, step.reset_gate, step.update_gate, step.candidate};
  });
  table.Refuse(
      "gru_layer", "no recurrent weights", {"[[[1]]]", Pattern({1, 3})},
      [](In x) { return Gru(x[0], {x[1]}).outputs; }, kInvalidArgument,
      "give the weights [units, 3 * units]");
  table.Refuse(
      "gru_layer", "a state for another batch", {"[[[1]]]", Pattern({1, 3}), "[[1], [2]]"},
      [](In x) { return Gru(x[0], {x[1], x[1]}, x[2]).outputs; }, kShapeMismatch,
      "to match the state");
}

void AddRnn(CaseTable& table) {
  const char* const op = "rnn_layer";
  table.AddGolden(op, "both directions, stacked and summed", [](In x) {
    const RecurrentResult summed = Rnn(x[0], {x[2], x[3], x[4]}, x[1], {kBothSummed});
    return std::vector{Rnn(x[0], {x[2], x[3], x[4]}, x[1], {kBothStacked}).outputs, summed.outputs,
                       summed.state};
  });
  table.AddGolden("rnn_cell", "the other activations", [](In x) {
    std::vector<SDVariable> results;
    for (const GateActivation& activation :
         std::initializer_list<GateActivation>{{kRelu},
                                               {kAffine, 2, -1},
                                               {kLeakyRelu},
                                               {kThresholdedRelu},
                                               {kElu, 0.5},
                                               {kSoftplus},
                                               {.function = kSigmoid, .clip = 1.25}}) {
      results.push_back(RnnCell(x[0], {x[1], x[2]}, {}, {activation}));
    }
    return results;
  });

  // hidden = x + 2 hidden.
  const auto doubling = [](In x) {
    return Listed(Rnn(x[0], {x[1], x[2]}, x[3], {kBackward, kBatchFirst, x[4]}, {{kAffine}}));
  };
  table.Add(op, "backwards, with a length of 0",
            {Counting({2, 3, 1}), "[[1]]", "[[2]]", "[[1], [7]]", Int64s("[2, 0]")}, doubling,
            {"[[[9], [4], [0]], [[0], [0], [0]]]", "[[9], [7]]"});
  table.Add(op, "no steps", {Counting({1, 0, 1}), "[[1]]", "[[2]]", "[[7]]", Int64s("[0]")},
            doubling, {Counting({1, 0, 1}), "[[7]]"});
  table.Refuse(op, "a length too large", {"[[[1]]]", "[[1]]", "[[2]]", "[[7]]", Int64s("[2]")},
               doubling, kOutOfRange, "the lengths must lie in [0, 1]");
  table.Refuse(
      op, "weights for three directions", {"[[[1]]]", Counting({3, 1, 1})},
      [](In x) { return Rnn(x[0], {x[1], x[1]}, {}, {kBothSummed}).outputs; }, kShapeMismatch,
      "axis");
}

void AddSru(CaseTable& table) {
  table.AddGolden("sru_layer", "a state and a bias",
                  [](In x) { return Listed(Sru(x[0], {x[2], x[3]}, x[1])); });
  table.AddGolden("sru_cell", "a state and a bias", [](In x) {
    const SruCellResult step = SruCell(x[0], {x[2], x[3]}, x[1]);
    return std::vector{step.output, step.cell};
  });
  table.Refuse(
      "sru_layer", "more units than features", {"[[[1]]]", Pattern({1, 6})},
      [](In x) { return Sru(x[0], {x[1]}).outputs; }, kShapeMismatch, "the weights must have");
}

void AddRecurrentCases(CaseTable& table) {
  AddLstm(table);
  AddGru(table);
  AddRnn(table);
  AddSru(table);
}

const CaseFamily kCases(AddRecurrentCases);

}  // namespace
}  // namespace cotangent
