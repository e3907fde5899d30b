// What each value of a model is for. One pass forwards finds where values come from, and one
// backwards hands each use on to the arrays behind it.

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "cotangent/serialization/onnx/import/definitions.h"
#include "cotangent/serialization/onnx/import/weights.h"
#include "cotangent/serialization/onnx/import/weights/domains.h"

namespace cotangent::onnx {
namespace {

using enum Use;
using OpSet = std::set<std::string_view>;

// The importer refuses calls that nest deeper.
constexpr int kMostCallDepth = 64;

// The use of each input of an op, of which the last stands for any more. Those of other ops are all
// `kOperand`.
Use ListedUse(const proto::NodeProto& node, size_t input) {
  static const auto& kUses = *new std::map<std::string_view, std::vector<Use>>{
      {"BatchNormalization", {kOperand, kLayer, kLayer, kStatistic}},
      {"CastLike", {kOperand, kNone}},
      {"Clip", {kOperand, kBound}},
      {"Conv", {kOperand, kLayer}},
      {"ConvInteger", {kOperand, kLayer, kQuantization}},
      {"ConvTranspose", {kOperand, kLayer}},
      {"Cos", {kRotary}},
      {"DeformConv", {kOperand, kLayer, kOperand, kLayer, kOperand}},
      {"DequantizeLinear", {kOperand, kQuantization}},
      {"Dropout", {kOperand, kSetting}},
      {"Einsum", {kLayer}},
      {"Equal", {kBound}},
      {"GRU", {kOperand, kLayer, kLayer, kLayer, kInitialState}},
      {"Gemm", {kLayer}},
      {"Greater", {kBound}},
      {"GreaterOrEqual", {kBound}},
      {"GroupNormalization", {kOperand, kLayer}},
      {"InstanceNormalization", {kOperand, kLayer}},
      {"LSTM", {kOperand, kLayer, kLayer, kLayer, kNone, kInitialState, kInitialState, kLayer}},
      {"LayerNormalization", {kOperand, kLayer}},
      {"Less", {kBound}},
      {"LessOrEqual", {kBound}},
      {"MatMul", {kLayer}},
      {"MatMulInteger", {kLayer, kLayer, kQuantization}},
      {"NegativeLogLikelihoodLoss", {kOperand, kClassWeights}},
      {"NonMaxSuppression", {kBound}},
      {"OneHot", {kSetting}},
      {"PRelu", {kOperand, kLayer}},
      {"Pad", {kOperand, kSetting}},
      {"Pow", {kOperand, kExponent}},
      {"QLinearConv", {kOperand, kQuantization, kQuantization, kLayer, kQuantization}},
      {"QLinearMatMul", {kLayer, kQuantization, kQuantization, kLayer, kQuantization}},
      {"QuantizeLinear", {kOperand, kQuantization}},
      {"RMSNormalization", {kOperand, kLayer}},
      {"RNN", {kOperand, kLayer, kLayer, kLayer, kInitialState}},
      {"Range", {kSetting}},
      {"Resize", {kOperand, kSetting}},
      {"RotaryEmbedding", {kOperand, kRotary}},
      {"STFT", {kOperand, kWindow}},
      {"Shape", {kNone}},
      {"SimplifiedLayerNormalization", {kOperand, kLayer}},
      {"Sin", {kRotary}},
      {"Size", {kNone}},
      {"SoftmaxCrossEntropyLoss", {kOperand, kClassWeights}},
      {"Upsample", {kOperand, kSetting}},
  };
  const std::vector<Use>* uses = DomainUses(node);
  if (!uses) {
    const auto listed = kUses.find(node.op_type());
    if (listed == kUses.end()) return kOperand;
    uses = &listed->second;
  }
  return (*uses)[std::min(input, uses->size() - 1)];
}

// Whether the op only moves or converts the elements of that input.
bool Rearranges(const proto::NodeProto& node, int input) {
  static const OpSet kOps = {"Cast",
                             "CastLike",
                             "DequantizeLinear",
                             "DynamicQuantizeLinear",
                             "Expand",
                             "Flatten",
                             "Gather",
                             "Identity",
                             "QuantizeLinear",
                             "Reshape",
                             "Slice",
                             "Split",
                             "Squeeze",
                             "Tile",
                             "Transpose",
                             "Unsqueeze"};
  return node.op_type() == "Concat" || (input == 0 && kOps.contains(node.op_type()));
}

bool IsArithmetic(const proto::NodeProto& node) {
  static const OpSet kOps = {"Add", "Div", "Mul", "Sub"};
  return kOps.contains(node.op_type()) && node.input_size() == 2;
}

// The stage of a layer or of a spelt-out norm that a value is, apart from rearrangement. The sums
// of a product of codes become the product once they are scaled.
enum class Stage : uint8_t { kOther, kSums, kProduct, kDeviation, kStandardized, kScaled };

// Where a value comes from. An array, and what follows from arrays and sizes alone, has no flag.
struct Source {
  bool varies = false;      // With the elements of an input.
  bool activation = false;  // It follows from a float input or a layer, and not just from indices.
  bool after_layer = false;
  Stage stage = Stage::kOther;
  bool several_features = false;  // Of a product: whether it is known to have more than one.
};

constexpr Source kHiddenState = {.varies = true, .activation = true, .after_layer = true};

class UseFinder {
 public:
  using FunctionUses = std::map<const proto::FunctionProto*, Uses>;

  UseFinder(const Definitions& definitions, FunctionUses& functions, int depth)
      : definitions_(definitions), functions_(functions), depth_(depth) {}

  Uses OfGraph(const proto::GraphProto& graph) && {
    std::set<std::string_view> stored;
    for (const auto& tensor : graph.initializer()) stored.insert(tensor.name());
    for (const proto::ValueInfoProto& input : graph.input()) {
      if (stored.contains(input.name())) continue;
      const int type = input.type().tensor_type().elem_type();
      const bool real = type == proto::TensorProto::FLOAT || type == proto::TensorProto::DOUBLE ||
                        type == proto::TensorProto::FLOAT16 || type == proto::TensorProto::BFLOAT16;
      sources_[input.name()] = {.varies = true, .activation = real};
    }
    Forward(graph);
    return std::move(*this).Backward();
  }

 private:
  Source SourceOf(const std::string& name) const {
    const auto entry = sources_.find(name);
    return entry == sources_.end() ? Source() : entry->second;
  }

  // A function is examined once, whatever its calls pass.
  const Uses& OfFunction(const proto::FunctionProto& function) {
    const auto [entry, added] = functions_.try_emplace(&function);
    if (added && depth_ < kMostCallDepth) {
      UseFinder inner(definitions_, functions_, depth_ + 1);
      for (const std::string& name : function.input()) inner.sources_[name] = kHiddenState;
      for (const std::string& name : function.output()) inner.uses_[name] = kOperand;
      for (const proto::NodeProto& node : function.node()) inner.Forward(node);
      entry->second = std::move(inner).Backward();
    }
    return entry->second;
  }

  // What the op makes of an input, wherever the node stands.
  Use DirectUse(const proto::NodeProto& node, int input) {
    if (const proto::FunctionProto* function = definitions_.FunctionFor(node)) {
      if (input >= function->input_size()) return kNone;
      const Uses& uses = OfFunction(*function);
      const auto use = uses.find(function->input(input));
      return use == uses.end() ? kNone : use->second;
    }
    const bool looks_up = node.op_type() == "Gather" && node.input_size() == 2 && input == 0 &&
                          SourceOf(node.input(1)).varies;
    return looks_up ? kTable : ListedUse(node, input);
  }

  // Whether the node applies stored weights to something that varies.
  bool IsLayer(const proto::NodeProto& node) {
    bool varies = false;
    bool weighted = false;
    for (int i = 0; i < node.input_size(); ++i) {
      if (SourceOf(node.input(i)).varies) {
        varies = true;
      } else if (!node.input(i).empty() && DirectUse(node, i) >= kTable) {
        weighted = true;
      }
    }
    return varies && weighted;
  }

  // Empty unless it is stored as a tensor.
  Shape ShapeOf(const std::string& name) const {
    const auto entry = tensors_.find(name);
    if (entry == tensors_.end()) return {};
    return {entry->second->dims().begin(), entry->second->dims().end()};
  }

  bool HasSeveralFeatures(const proto::NodeProto& node) const {
    if (Rearranges(node, 0)) return SourceOf(node.input(0)).several_features;
    const Shape weights = node.input_size() > 1 ? ShapeOf(node.input(1)) : Shape();
    if (weights.size() < 2) return false;
    if (node.op_type().ends_with("Conv")) return weights[0] > 1;
    return weights[1] > 1 && (node.op_type() != "Gemm" || weights[0] > 1);
  }

  Stage StageAfter(const proto::NodeProto& node) {
    static const OpSet kProducts = {"Conv",     "ConvTranspose",        "DynamicQuantizeMatMul",
                                    "Einsum",   "FusedMatMul",          "Gemm",
                                    "MatMul",   "MatMulIntegerToFloat", "MatMulNBits",
                                    "NhwcConv", "TransposeMatMul"};
    const std::string& op = node.op_type();
    if (node.input().empty()) return Stage::kOther;
    if (kProducts.contains(op)) return IsLayer(node) ? Stage::kProduct : Stage::kOther;
    if (op == "MatMulInteger" || op == "ConvInteger") return Stage::kSums;
    if (op == "Sqrt") return Stage::kDeviation;
    if (op == "InstanceNormalization" || op == "MeanVarianceNormalization") {
      return Stage::kStandardized;
    }
    const Source first = SourceOf(node.input(0));
    if (op == "Reciprocal" || (op != "Concat" && Rearranges(node, 0))) return first.stage;
    if (!IsArithmetic(node)) return Stage::kOther;
    const Source second = SourceOf(node.input(1));
    if (op == "Mul" && (first.stage == Stage::kSums || second.stage == Stage::kSums)) {
      return Stage::kProduct;
    }
    if (first.varies && second.varies) {
      const bool by_deviation =
          first.stage == Stage::kDeviation || second.stage == Stage::kDeviation;
      return by_deviation && (op == "Div" || op == "Mul") ? Stage::kStandardized : Stage::kOther;
    }
    const Stage stage = first.varies ? first.stage : second.stage;
    if (stage == Stage::kDeviation) return stage;
    return stage == Stage::kStandardized && op == "Mul" ? Stage::kScaled : Stage::kOther;
  }

  void Forward(const proto::GraphProto& graph) {
    for (const proto::TensorProto& tensor : graph.initializer()) tensors_[tensor.name()] = &tensor;
    for (const proto::NodeProto& node : graph.node()) Forward(node);
    for (const auto& output : graph.output()) uses_[output.name()] = kOperand;
  }

  void Forward(const proto::NodeProto& node) {
    Source result;
    for (const proto::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_t() && node.op_type() == "Constant" && node.output_size() == 1) {
        tensors_[node.output(0)] = &attribute.t();
      }
      if (!attribute.has_g()) continue;
      for (const auto& input : attribute.g().input()) sources_[input.name()] = kHiddenState;
      Forward(attribute.g());
      result = kHiddenState;
    }
    nodes_.push_back(&node);
    if (node.op_type() == "Shape" || node.op_type() == "Size") return;
    for (int i = 0; i < (node.op_type() == "CastLike" ? 1 : node.input_size()); ++i) {
      const Source input = i < node.input_size() ? SourceOf(node.input(i)) : Source();
      result.varies |= input.varies;
      result.activation |= input.activation;
      result.after_layer |= input.after_layer;
    }
    if (!result.varies) return;
    result.after_layer |= IsLayer(node);
    result.activation |=
        (node.op_type() == "Gather" && IsLayer(node)) || DomainUses(node) != nullptr;
    result.stage = StageAfter(node);
    result.several_features = result.stage == Stage::kProduct && HasSeveralFeatures(node);
    for (const std::string& name : node.output()) {
      if (!name.empty()) sources_[name] = result;
    }
  }

  // Of an array that meets `other` in arithmetic.
  static Use ArithmeticUse(const proto::NodeProto& node, int input, const Source& other,
                           bool before_layer) {
    const std::string& op = node.op_type();
    const bool inverse = (op == "Sub" || op == "Div") && input == 1;
    if (op == "Add" && other.stage == Stage::kProduct) return kBias;
    if (op == "Add" && other.stage == Stage::kScaled) return kAffine;
    if (op == "Mul" && other.stage == Stage::kStandardized) return kAffine;
    if (!other.after_layer && before_layer) return inverse ? kInputStatistic : kInputScaler;
    return inverse ? kDivisor : kOperand;
  }

  Use UseAt(const proto::NodeProto& node, int input, Use of_result, bool before_layer) {
    const Source result = node.output().empty() ? Source() : SourceOf(node.output(0));
    const Use direct = DirectUse(node, input);
    if (!result.varies && Rearranges(node, input)) return of_result;
    // Such as the frequencies behind a rotary table, which meet only positions.
    if (!result.activation && direct >= kOperand && of_result < kOperand) return of_result;
    if (!IsArithmetic(node)) return direct;
    const Source other = SourceOf(node.input(1 - input));
    // The factors of a scale are scales too.
    if (node.op_type() == "Mul" && (other.stage == Stage::kSums || of_result == kQuantization)) {
      return kQuantization;
    }
    // One number that is added to several features, such as the 3 of a hard swish, is no bias.
    if (other.several_features && ShapeOf(node.input(input)) == Shape{1}) return kOperand;
    return other.varies ? ArithmeticUse(node, input, other, before_layer) : direct;
  }

  Uses Backward() && {
    std::set<std::string_view> before_layers;
    for (const proto::NodeProto* node : std::views::reverse(nodes_)) {
      Use of_result = kNone;
      bool before_layer = IsLayer(*node);
      for (const std::string& name : node->output()) {
        if (name.empty()) continue;
        of_result = std::max(of_result, uses_[name]);
        before_layer |= before_layers.contains(name);
      }
      for (int i = 0; i < node->input_size(); ++i) {
        const Use use = UseAt(*node, i, of_result, before_layer);
        Use& noted = uses_[node->input(i)];
        noted = std::max(noted, use);
        if (before_layer) before_layers.insert(node->input(i));
      }
    }
    return std::move(uses_);
  }

  const Definitions& definitions_;
  FunctionUses& functions_;
  const int depth_;
  std::vector<const proto::NodeProto*> nodes_;  // The nodes of a body come before its own node.
  std::unordered_map<std::string, const proto::TensorProto*> tensors_;
  std::unordered_map<std::string, Source> sources_;
  Uses uses_;
};

}  // namespace

Uses FindUses(const proto::ModelProto& model) {
  const Definitions definitions(model);
  UseFinder::FunctionUses functions;
  return UseFinder(definitions, functions, 0).OfGraph(model.graph());
}

}  // namespace cotangent::onnx
