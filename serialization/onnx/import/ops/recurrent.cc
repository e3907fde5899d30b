// RNN, GRU and LSTM. Each direction is a layer of its own, since it may have its own activations.

#include "cotangent/ops/nn/recurrent.h"

#include <array>
#include <deque>
#include <map>

#include "absl/strings/ascii.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/converters.h"

namespace cotangent::onnx {
namespace {

// The positions of the inputs, which the three ops share.
enum Slot : uint8_t { kX, kInput, kRecurrent, kBias, kLengths, kHidden, kCell, kPeepholes };

// Hands out the activations in order. Each takes an alpha and a beta only if it has use for them.
class Activations {
 public:
  explicit Activations(const Op& op)
      : names_(Queue<std::string>(op, "activations")),
        alphas_(Queue<double>(op, "activation_alpha")),
        betas_(Queue<double>(op, "activation_beta")) {
    if (op.Has("clip")) clip_ = op.Float("clip");
  }

  GateActivation Next(GateFunction otherwise) {
    using enum GateFunction;
    static const auto& kKnown = *new std::map<std::string, std::pair<GateFunction, int>>{
        {"affine", {kAffine, 2}},
        {"elu", {kElu, 1}},
        {"hardsigmoid", {kHardSigmoid, 2}},
        {"leakyrelu", {kLeakyRelu, 1}},
        {"relu", {kRelu, 0}},
        {"scaledtanh", {kScaledTanh, 2}},
        {"sigmoid", {kSigmoid, 0}},
        {"softplus", {kSoftplus, 0}},
        {"softsign", {kSoftsign, 0}},
        {"tanh", {kTanh, 0}},
        {"thresholdedrelu", {kThresholdedRelu, 1}}};
    const std::optional<std::string> name = Pop(names_);
    if (!name) return {.function = otherwise, .clip = clip_};
    const auto known = kKnown.find(absl::AsciiStrToLower(*name));
    if (known == kKnown.end()) Fail(ErrorCode::kUnsupported, Quoted(*name), " is no activation.");
    const auto [function, numbers] = known->second;
    return {function, numbers > 0 ? Pop(alphas_) : std::nullopt,
            numbers > 1 ? Pop(betas_) : std::nullopt, clip_};
  }

 private:
  template <typename T>
  static std::deque<T> Queue(const Op& op, std::string_view name) {
    const auto list = op.Get<std::vector<T>>(name, {});
    return {list.begin(), list.end()};
  }

  template <typename T>
  static std::optional<T> Pop(std::deque<T>& queue) {
    if (queue.empty()) return std::nullopt;
    T first = queue.front();
    queue.pop_front();
    return first;
  }

  std::deque<std::string> names_;
  std::deque<double> alphas_;
  std::deque<double> betas_;
  std::optional<double> clip_;
};

// One direction's share of a node.
struct Pass {
  const Op& op;
  int index;
  SequenceOptions sequence;
  Activations& activations;

  SDVariable Own(Slot slot, int axis = 0) const {
    return op.HasInput(slot) ? At(op[slot], index, axis) : SDVariable();
  }
  SDVariable Matrix(Slot slot) const { return Transpose(At(op[slot], index)); }
  SDVariable State(Slot slot) const { return Own(slot, op.Flag("layout") ? 1 : 0); }
  // That of the input's product, and that of the state's.
  Variables Biases() const { return op.HasInput(kBias) ? Split(Own(kBias), 2, 0) : Variables(2); }
  SDVariable Bias() const {
    const Variables both = Biases();
    return both[0].valid() ? both[0] + both[1] : SDVariable();
  }
};

// The three parts of the last axis, in another order.
SDVariable Reordered(const SDVariable& x, std::array<int, 3> order) {
  if (!x.valid()) return x;
  const Variables parts = Split(x, 3, -1);
  return Concat({parts[order[0]], parts[order[1]], parts[order[2]]}, -1);
}

Variables RnnPass(const Pass& pass) {
  const auto [outputs, state] =
      Rnn(pass.op[kX], {pass.Matrix(kInput), pass.Matrix(kRecurrent), pass.Bias()},
          pass.State(kHidden), pass.sequence, {pass.activations.Next(GateFunction::kTanh)});
  return {outputs, state};
}

// ONNX has the update gate before the reset gate.
Variables GruPass(const Pass& pass) {
  const auto ours = [](const SDVariable& x) { return Reordered(x, {1, 0, 2}); };
  const Variables biases = pass.Biases();
  const auto [outputs, state] = Gru(
      pass.op[kX],
      {ours(pass.Matrix(kInput)), ours(pass.Matrix(kRecurrent)), ours(biases[0]), ours(biases[1])},
      pass.State(kHidden), pass.sequence,
      {pass.op.Flag("linear_before_reset"), pass.activations.Next(GateFunction::kSigmoid),
       pass.activations.Next(GateFunction::kTanh)});
  return {outputs, state};
}

Variables LstmPass(const Pass& pass) {
  LstmOptions options = {.gate_order = LstmGateOrder::kIofg,
                         .coupled_gates = pass.op.Flag("input_forget"),
                         .gate_activation = pass.activations.Next(GateFunction::kSigmoid),
                         .candidate_activation = pass.activations.Next(GateFunction::kTanh),
                         .output_activation = pass.activations.Next(GateFunction::kTanh)};
  options.output_activation.clip.reset();  // As in ONNX Runtime, only the gates are clipped.
  const auto [outputs, state] =
      Lstm(pass.op[kX],
           {pass.Matrix(kInput), pass.Matrix(kRecurrent), pass.Bias(),
            Reordered(pass.Own(kPeepholes), {0, 2, 1})},
           {pass.State(kHidden), pass.State(kCell)}, pass.sequence, options);
  return {outputs, state.hidden, state.cell};
}

auto Layer(Variables (*run)(const Pass&)) {
  return [run](const Op& op) {
    const auto directions = op.Choice<std::vector<Direction>>(
        "direction", {{"forward", {Direction::kForward}},
                      {"reverse", {Direction::kBackward}},
                      {"bidirectional", {Direction::kForward, Direction::kBackward}}});
    const int batch_first = op.Flag("layout") ? 1 : 0;
    const auto layout = batch_first ? SequenceLayout::kBatchFirst : SequenceLayout::kStepsFirst;
    Activations activations(op);
    std::vector<Variables> by_output;
    for (int index = 0; index < std::ssize(directions); ++index) {
      const Variables results =
          run({op, index, {directions[index], layout, op.Optional(kLengths)}, activations});
      by_output.resize(results.size());
      for (size_t i = 0; i < results.size(); ++i) by_output[i].push_back(results[i]);
    }
    Variables outputs;
    for (const Variables& both : by_output) {
      outputs.push_back(Stack(both, batch_first + (outputs.empty() ? 1 : 0)));
    }
    return outputs;
  };
}

}  // namespace

Converters RecurrentConverters() {
  return {{"GRU", Layer(GruPass)}, {"LSTM", Layer(LstmPass)}, {"RNN", Layer(RnnPass)}};
}

}  // namespace cotangent::onnx
