// The recurrent layers, as ONNX's LSTM, GRU and RNN. Our nodes take the product of x and the input
// weights, which ONNX's ops compute themselves, so an emitter takes the operands of that product.

#include <cmath>
#include <limits>
#include <optional>

#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/export/emitters.h"

namespace cotangent::onnx {
namespace {

// ONNX Runtime has no kernels for float64.
constexpr DataType kType = DataType::kFloat32;

// A node as ONNX's op sees it. An optional input that is missing is "".
struct Layer {
  std::string op;
  Shape gates;  // For each gate in ONNX's order, its place in ours.
  Names states;
  Name recurrent;
  Name recurrent_bias;
  Name peepholes;
  PlainAttributes attributes;
};

// The blocks of the last axis in that order, with a new first axis for the one direction.
Name InOnnxLayout(Builder& out, Name x, const Shape& order) {
  if (order.size() > 1) {
    const Names blocks = out.AddAll(
        {"Split", {x}, {}, {{"axis", -1}, {"num_outputs", std::ssize(order)}}}, order.size());
    Names ordered;
    for (const int64_t i : order) ordered.push_back(blocks[i]);
    x = out.Add("Concat", ordered, {{"axis", -1}});
  }
  return out.Add("Unsqueeze", {x, out.Vector({0})});
}

Name Backwards(Builder& out, const Name& x) {
  const Name minus_one = out.Vector({-1});
  const Name start = out.Vector({-std::numeric_limits<int64_t>::max()});
  return out.Add("Slice", {x, minus_one, start, out.Vector({0}), minus_one});
}

// Which steps count.
enum class Span : uint8_t { kAll, kFirstSteps, kLastSteps };

// Whether bools [steps, batch] are `step < length`.
bool AreFirstSteps(const SDVariable& running) {
  const std::optional<NodeView> less = ProducerOf(running);
  if (!less || !less->Is(ops::kLess) || less->input(1).rank() > 1) return false;
  const std::optional<NodeView> column = ProducerOf(less->input(0));
  if (!column || !column->Is(ops::kExpandDims) || column->output().dim(-1) != 1) return false;
  const std::optional<NodeView> steps = ProducerOf(column->input());
  return steps && steps->Is(ops::kArange);
}

// A backward layer reverses those bools. Nothing if the node has any others.
std::optional<Span> SpanOf(const Site& site) {
  const SDVariable running = site.inputs().back();
  if (running.dtype() != DataType::kBool) return Span::kAll;
  if (AreFirstSteps(running)) return Span::kFirstSteps;
  const std::optional<NodeView> slice = ProducerOf(running);
  const bool reverses = slice && slice->Is(ops::kSlice) &&
                        slice->Get<Dims>("steps") == Dims{-1, 1} &&
                        slice->input().shape() == running.shape();
  return reverses && AreFirstSteps(slice->input()) ? std::optional(Span::kLastSteps) : std::nullopt;
}

// The product that gives the node's first input, if ONNX's op can take its place.
std::optional<NodeView> ProjectionOf(const Site& site) {
  std::optional<NodeView> product = ProducerOf(site.input());
  if (!product || !product->IsOneOf({ops::kLinear, ops::kMatmul})) return std::nullopt;
  const bool fits = site.dtype() == kType && site.output().dim(2).is_constant() &&
                    product->input(0).rank() == 3 && product->input(1).rank() == 2 &&
                    Product(product->input(0).shape()) * site.output().dim(2) != 0;
  return fits ? product : std::nullopt;
}

// X, W, R and B.
Names WeightedInputs(const Site& site, const NodeView& product, const Layer& layer) {
  Builder& out = site.out;
  const auto matrix = [&](const Name& x) {
    return out.Add("Transpose", {InOnnxLayout(out, x, layer.gates)}, {{"perm", Shape{0, 2, 1}}});
  };
  const auto bias = [&](const Name& x) {
    return x.empty() ? out.Full({kType, {1, site.input().dim(2)}}, out.Scalar(0, kType))
                     : InOnnxLayout(out, x, layer.gates);
  };
  const Name input_bias = product.Is(ops::kLinear) ? site.NameOf(product.input(2)) : "";
  return {site.NameOf(product.input(0)), matrix(site.NameOf(product.input(1))),
          matrix(layer.recurrent),
          out.Add("Concat", {bias(input_bias), bias(layer.recurrent_bias)}, {{"axis", 1}})};
}

// The outputs of all steps, and then the last states. None if ONNX's op cannot express the node.
Names Emit(const Site& site, Layer layer) {
  const std::optional<NodeView> product = ProjectionOf(site);
  const std::optional<Span> span = SpanOf(site);
  if (!product || !span) return {};
  Builder& out = site.out;
  Names inputs = WeightedInputs(site, *product, layer);
  Name lengths;
  if (span != Span::kAll) {
    lengths = out.Add("ReduceSum", {out.Cast(site.in.back(), DataType::kInt32), out.Vector({0})},
                      {{"keepdims", 0}});
  }
  inputs.push_back(lengths);
  for (const Name& state : layer.states) inputs.push_back(InOnnxLayout(out, state, {0}));
  if (!layer.peepholes.empty()) inputs.push_back(InOnnxLayout(out, layer.peepholes, {0, 2, 1}));
  if (span == Span::kLastSteps) {
    inputs[0] = Backwards(out, inputs[0]);
    layer.attributes["direction"] = "reverse";
  }
  layer.attributes["hidden_size"] = site.output().dim(2).value();

  Names results = out.AddAll({layer.op, inputs, {}, layer.attributes}, 1 + layer.states.size());
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = out.Add("Squeeze", {results[i], out.Vector({i == 0 ? 1 : 0})});
  }
  if (span == Span::kLastSteps) results[0] = Backwards(out, results[0]);
  if (lengths.empty() && site.output().dim(0).is_constant()) return results;

  // An example without steps keeps its initial state, where ONNX Runtime gives zeros.
  const Name steps = lengths.empty()
                         ? out.Cast(out.Vector({site.output().dim(0)}), DataType::kInt32)
                         : out.Add("Unsqueeze", {lengths, out.Vector({1})});
  const Name has_steps = out.Add("Greater", {steps, out.Scalar(0, DataType::kInt32)});
  for (size_t i = 0; i < layer.states.size(); ++i) {
    results[i + 1] = out.Add("Where", {has_steps, results[i + 1], layer.states[i]});
  }
  return results;
}

// Whether the activation in that role is that function, without clipping.
bool Has(const Site& site, const std::string& role, std::string_view function) {
  return site.Get<std::string>(role + "_function") == function &&
         std::isinf(site.Get<double>(role + "_clip"));
}

// A weight that the node may lack. The bools for the steps may stand in its place.
Name OptionalWeight(const Site& site, int i) {
  return i < site.input_count() && IsFloat(site.input(i).dtype()) ? site.in[i] : "";
}

// ONNX has the output gate second.
Layer LstmOf(const Names& states, const Name& recurrent) {
  return {.op = "LSTM", .gates = {0, 3, 1, 2}, .states = states, .recurrent = recurrent};
}

// A gradient reads the cells and the gates of all steps, which ONNX's op does not give.
Names FusedLstm(const Site& site) {
  if (site.IsUsed(3) || site.IsUsed(4)) return {};
  Names results = Emit(site, LstmOf({site.in[2], site.in[3]}, site.in[1]));
  if (!results.empty()) results.resize(site.output_count());
  return results;
}

Names GeneralLstm(const Site& site) {
  if (!Has(site, "gate", "sigmoid") || !Has(site, "candidate", "tanh") ||
      !Has(site, "output", "tanh") || !std::isinf(site.Get<double>("cell_clip"))) {
    return {};
  }
  Layer layer = LstmOf({site.in[1], site.in[2]}, site.in[3]);
  layer.peepholes = OptionalWeight(site, 4);
  if (site.Get<bool>("coupled_gates")) layer.attributes["input_forget"] = 1;
  return Emit(site, std::move(layer));
}

// ONNX has the update gate before the reset gate.
Names GatedUnit(const Site& site) {
  if (!Has(site, "gate", "sigmoid") || !Has(site, "candidate", "tanh")) return {};
  const int64_t linear_first = site.Get<bool>("linear_before_reset") ? 1 : 0;
  return Emit(site, {.op = "GRU",
                     .gates = {1, 0, 2},
                     .states = {site.in[1]},
                     .recurrent = site.in[2],
                     .recurrent_bias = OptionalWeight(site, 3),
                     .attributes = {{"linear_before_reset", linear_first}}});
}

Names SimpleRnn(const Site& site) {
  Layer layer = {.op = "RNN", .gates = {0}, .states = {site.in[1]}, .recurrent = site.in[2]};
  if (Has(site, "hidden", "relu")) {
    layer.attributes["activations"] = std::vector<std::string>{"Relu"};
  } else if (!Has(site, "hidden", "tanh")) {
    return {};
  }
  return Emit(site, std::move(layer));
}

}  // namespace

Emitters RecurrentEmitters() {
  return {{ops::kGruLayer, GatedUnit, kAnyType},
          {ops::kLstm, FusedLstm, kAnyType},
          {ops::kLstmLayer, GeneralLstm, kAnyType},
          {ops::kRnnLayer, SimpleRnn, kAnyType}};
}

}  // namespace cotangent::onnx
