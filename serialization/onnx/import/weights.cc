#include "cotangent/serialization/onnx/import/weights.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <vector>

namespace cotangent::onnx {
namespace {

// The role of each input of an op, of which the last stands for any more. Those of other ops are
// all `kOperand`.
const std::map<std::string_view, std::vector<Role>>& InputRoles() {
  using enum Role;
  static const auto& kRoles = *new std::map<std::string_view, std::vector<Role>>{
      {"BatchNormalization", {kOperand, kWeight, kWeight, kFrozen}},
      {"Clip", {kOperand, kFrozen}},
      {"Conv", {kOperand, kWeight}},
      {"ConvTranspose", {kOperand, kWeight}},
      {"DequantizeLinear", {kFrozen}},
      {"Dropout", {kOperand, kConstant}},
      {"Equal", {kFrozen}},
      {"GRU", {kOperand, kWeight, kWeight, kWeight, kFrozen}},
      {"Gemm", {kWeight}},
      {"Greater", {kFrozen}},
      {"GreaterOrEqual", {kFrozen}},
      {"GroupNormalization", {kOperand, kWeight}},
      {"InstanceNormalization", {kOperand, kWeight}},
      {"LSTM", {kOperand, kWeight, kWeight, kWeight, kFrozen, kFrozen, kFrozen, kWeight}},
      {"LayerNormalization", {kOperand, kWeight}},
      {"Less", {kFrozen}},
      {"LessOrEqual", {kFrozen}},
      {"MatMul", {kWeight}},
      {"NegativeLogLikelihoodLoss", {kOperand, kFrozen}},
      {"NonMaxSuppression", {kFrozen}},
      {"OneHot", {kConstant}},
      {"PRelu", {kOperand, kWeight}},
      {"Pad", {kOperand, kConstant}},
      {"Pow", {kOperand, kFrozen}},
      {"QLinearConv", {kFrozen}},
      {"QLinearMatMul", {kFrozen}},
      {"QuantizeLinear", {kOperand, kFrozen}},
      {"RMSNormalization", {kOperand, kWeight}},
      {"RNN", {kOperand, kWeight, kWeight, kWeight, kFrozen}},
      {"Range", {kConstant}},
      {"Resize", {kOperand, kConstant}},
      {"RotaryEmbedding", {kOperand, kFrozen}},
      {"STFT", {kOperand, kFrozen}},
      {"SoftmaxCrossEntropyLoss", {kOperand, kFrozen}},
      {"Upsample", {kOperand, kConstant}},
  };
  return kRoles;
}

// What is added to scores to hide them: an infinity, or nearly the least value of the type.
bool IsMask(const NDArray& array) {
  const double huge = array.dtype() == DataType::kFloat16 ? 6e4 : 1e9;
  // Masks are not the large arrays of a model, and those would take long to scan.
  constexpr int64_t kLargestMask = int64_t{1} << 22;
  if (array.size() > kLargestMask) return false;
  return std::ranges::any_of(array.ToVector<float>(), [&](float x) { return std::abs(x) >= huge; });
}

}  // namespace

Roles::Roles(const proto::GraphProto& graph) {
  std::set<std::string_view> products;
  for (std::vector pending = {&graph}; !pending.empty();) {
    const proto::GraphProto& next = *pending.back();
    pending.pop_back();
    for (const proto::NodeProto& node : next.node()) {
      for (const proto::AttributeProto& attribute : node.attribute()) {
        if (attribute.has_g()) pending.push_back(&attribute.g());
      }
      if (node.op_type() == "MatMul") products.insert(node.output().begin(), node.output().end());
      const bool adds_bias = node.op_type() == "Add" && node.input_size() == 2 &&
                             (products.contains(node.input(0)) || products.contains(node.input(1)));
      const auto listed = InputRoles().find(node.op_type());
      for (int i = 0; i < node.input_size(); ++i) {
        Role role = adds_bias ? Role::kWeight : Role::kOperand;
        if (listed != InputRoles().end()) {
          role = listed->second[std::min<size_t>(i, listed->second.size() - 1)];
        }
        Role& noted = by_use_.try_emplace(node.input(i), role).first->second;
        noted = std::max(noted, role);
      }
    }
  }
}

Role Roles::Of(const std::string& name, const NDArray& array) const {
  if (!IsFloat(array.dtype())) return Role::kConstant;
  const auto use = by_use_.find(name);
  const Role role = use == by_use_.end() ? Role::kFrozen : use->second;
  if (role <= Role::kFrozen) return role;
  const bool is_number = role == Role::kOperand ? array.size() <= 1 : array.rank() == 0;
  const bool is_statistic = name.ends_with("running_mean") || name.ends_with("running_var");
  return is_number || is_statistic || IsMask(array) ? Role::kFrozen : Role::kWeight;
}

void SeparateMergedWeights(proto::ModelProto& model) {
  if (model.producer_name() != "pytorch") return;
  proto::GraphProto& graph = *model.mutable_graph();
  std::map<std::string, int> initializers;
  for (int i = 0; i < graph.initializer_size(); ++i) initializers[graph.initializer(i).name()] = i;
  google::protobuf::erase_if(*graph.mutable_node(), [&](const proto::NodeProto& node) {
    if (node.op_type() != "Identity" || node.input_size() != 1 || node.output_size() != 1) {
      return false;
    }
    const auto original = initializers.find(node.input(0));
    if (original == initializers.end()) return false;
    proto::TensorProto copy = graph.initializer(original->second);
    copy.set_name(node.output(0));
    *graph.add_initializer() = std::move(copy);
    return true;
  });
}

}  // namespace cotangent::onnx
