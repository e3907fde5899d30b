#include "cotangent/serialization/onnx/import/weights/domains.h"

#include <algorithm>
#include <map>
#include <set>

#include "cotangent/core/message.h"
#include "cotangent/serialization/onnx/import/domains.h"

namespace cotangent::onnx {
namespace {

using enum Use;
using UseTable = std::map<std::string_view, std::vector<Use>>;

const UseTable& MicrosoftUses() {
  static const auto& kUses = *new UseTable{
      {"Attention", {kOperand, kLayer, kLayer, kBound, kInitialState, kOperand}},
      {"BiasAdd", {kOperand, kBias, kOperand}},
      {"BiasDropout", {kOperand, kBias, kOperand, kSetting}},
      {"BiasGelu", {kOperand, kBias}},
      {"BiasSplitGelu", {kOperand, kBias}},
      {"DequantizeLinear", {kOperand, kQuantization}},
      {"DynamicQuantizeLSTM",
       {kOperand, kLayer, kLayer, kLayer, kNone, kInitialState, kInitialState, kLayer,
        kQuantization}},
      {"DynamicQuantizeMatMul", {kOperand, kLayer, kQuantization, kQuantization, kLayer}},
      {"EmbedLayerNormalization",
       {kOperand, kOperand, kTable, kTable, kTable, kLayer, kLayer, kOperand}},
      {"FastGelu", {kOperand, kBias}},
      {"FusedConv", {kOperand, kLayer, kLayer, kOperand}},
      {"FusedGemm", {kLayer}},
      {"FusedMatMul", {kLayer}},
      {"GatherBlockQuantized", {kTable, kOperand, kQuantization}},
      {"GemmFastGelu", {kLayer}},
      {"GroupNorm", {kOperand, kLayer}},
      {"GroupQueryAttention",
       {kOperand, kOperand, kOperand, kInitialState, kInitialState, kSetting, kSetting, kRotary,
        kRotary, kOperand, kOperand, kLayer}},
      {"MatMulIntegerToFloat",
       {kOperand, kLayer, kQuantization, kQuantization, kQuantization, kQuantization, kLayer}},
      {"MatMulNBits", {kOperand, kLayer, kQuantization, kQuantization, kSetting, kLayer}},
      {"MultiHeadAttention",
       {kOperand, kOperand, kOperand, kLayer, kBound, kOperand, kInitialState}},
      {"NhwcConv", {kOperand, kLayer}},
      {"QAttention",
       {kOperand, kLayer, kLayer, kQuantization, kQuantization, kBound, kQuantization,
        kQuantization, kInitialState}},
      {"QGemm", {kOperand, kQuantization, kQuantization, kLayer, kQuantization}},
      {"QLinearConv", {kOperand, kQuantization, kQuantization, kLayer, kQuantization}},
      {"QuantizeLinear", {kOperand, kQuantization}},
      {"RelativePositionBias", {kTable, kSetting}},
      {"RotaryEmbedding", {kOperand, kOperand, kRotary}},
      {"SkipGroupNorm", {kOperand, kLayer, kLayer, kOperand, kLayer}},
      {"SkipLayerNormalization", {kOperand, kOperand, kLayer}},
      {"SkipSimplifiedLayerNormalization", {kOperand, kOperand, kLayer}},
      {"TransposeMatMul", {kLayer}},
  };
  return kUses;
}

const UseTable& MlUses() {
  static const auto& kUses = *new UseTable{
      {"ArrayFeatureExtractor", {kLabels, kOperand}},
      {"Imputer", {kOperand, kStatistic}},
      {"LinearClassifier", {kOperand, kLayer}},
      {"LinearRegressor", {kOperand, kLayer}},
      {"SVMClassifier", {kOperand, kLayer}},
      {"SVMRegressor", {kOperand, kLayer}},
      {"Scaler", {kOperand, kStatistic}},
  };
  return kUses;
}

struct Lifted {
  std::string_view attribute;
  Choice choice;
};

// In the order of the inputs that they become.
const std::vector<Lifted>* LiftedOf(const proto::NodeProto& node) {
  static const auto& kLifted = *new auto([] {
    const Choice linear = {Role::kTrained, "a coefficient or an intercept of a linear model"};
    const Choice dual = {Role::kTrained, "a coefficient or an intercept of a kernel machine"};
    const Choice example = {Role::kFrozen, "support vectors, which are training examples"};
    const Choice statistic = {Role::kFrozen, "a statistic of a scaler or an imputer"};
    const std::vector<Lifted> of_linear = {{"coefficients", linear}, {"intercepts", linear}};
    const std::vector<Lifted> of_machine = {
        {"coefficients", dual}, {"rho", dual}, {"support_vectors", example}};
    return std::map<std::string_view, std::vector<Lifted>>{
        {"Imputer", {{"imputed_value_floats", statistic}}},
        {"LinearClassifier", of_linear},
        {"LinearRegressor", of_linear},
        {"SVMClassifier", of_machine},
        {"SVMRegressor", of_machine},
        {"Scaler", {{"offset", statistic}, {"scale", statistic}}}};
  }());
  const auto entry = kLifted.find(node.op_type());
  return node.domain() != kMlDomain || entry == kLifted.end() ? nullptr : &entry->second;
}

// The rows of a linear model's coefficients, so that they have scikit-learn's shape. 0 for others.
int64_t CoefficientRows(const proto::NodeProto& node) {
  int64_t rows = node.op_type() == "LinearRegressor" ? 1 : 0;
  for (const proto::AttributeProto& attribute : node.attribute()) {
    if (attribute.name() == "targets") rows = attribute.i();
    if (attribute.name() == "intercepts") rows = attribute.floats_size();
  }
  return rows;
}

void Lift(proto::NodeProto& node, const std::vector<Lifted>& all, Initializers& initializers) {
  const std::string stem = node.name().empty() ? node.output(0) : node.name();
  const int64_t rows = CoefficientRows(node);
  for (const auto& [name, choice] : all) {
    std::string& input = *node.add_input();
    auto& attributes = *node.mutable_attribute();
    const auto found = std::ranges::find(attributes, name, &proto::AttributeProto::name);
    if (found == attributes.end() || found->floats().empty()) continue;
    const std::vector<float> values(found->floats().begin(), found->floats().end());
    attributes.erase(found);
    const int64_t count = std::ssize(values);
    const bool is_matrix = name == "coefficients" && rows > 0 && count % rows == 0;
    Initializer& lifted = initializers.Add(
        initializers.FreshName(Text(stem, '.', name)),
        NDArray::From(is_matrix ? Shape{rows, count / rows} : Shape{count}, values));
    lifted.choice = choice;
    input = lifted.name;
  }
}

}  // namespace

const std::vector<Use>* DomainUses(const proto::NodeProto& node) {
  static const auto& kOperands = *new std::vector<Use>{kOperand};
  static const auto& kScales = *new std::vector<Use>{kQuantization};
  const bool is_ml = node.domain() == kMlDomain;
  if (!is_ml && node.domain() != kMicrosoftDomain) return nullptr;
  const UseTable& table = is_ml ? MlUses() : MicrosoftUses();
  const auto entry = table.find(node.op_type());
  if (entry != table.end()) return &entry->second;
  // The only floats that these ops take are scales.
  return node.op_type().starts_with("QLinear") ? &kScales : &kOperands;
}

void ReopenFusedWeights(const proto::GraphProto& graph, Initializers& initializers) {
  std::set<std::string_view> marked;
  for (const proto::ValueInfoProto& info : graph.value_info()) {
    if (!info.metadata_props().empty()) marked.insert(info.name());
  }
  for (const proto::NodeProto& node : graph.node()) {
    const std::vector<Use>* uses = DomainUses(node);
    for (int i = 0; uses && i < node.input_size(); ++i) {
      Initializer* x = initializers.FindFloats(node.input(i));
      const bool is_weight = (*uses)[std::min<size_t>(i, uses->size() - 1)] >= kTable;
      if (x && is_weight && x->choice && x->choice->role != Role::kTrained &&
          !marked.contains(x->name)) {
        x->choice.reset();
      }
    }
  }
}

void LiftAttributes(proto::GraphProto& graph, Initializers& initializers) {
  for (proto::NodeProto& node : *graph.mutable_node()) {
    for (proto::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) LiftAttributes(*attribute.mutable_g(), initializers);
    }
    const std::vector<Lifted>* lifted = LiftedOf(node);
    if (!lifted || node.output().empty()) continue;
    if (node.input_size() != 1) {
      Fail(ErrorCode::kCorruptData, node.op_type(), ' ', Quoted(node.output(0)),
           ": it must have 1 input, not ", node.input_size(), ".");
    }
    Lift(node, *lifted, initializers);
  }
}

}  // namespace cotangent::onnx
