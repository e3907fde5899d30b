#include "cotangent/serialization/samediff/placeholder_shapes.h"

#include <algorithm>
#include <set>
#include <string>
#include <string_view>

#include "cotangent/serialization/arrays/nd4j/shape_info.h"
#include "cotangent/serialization/importing/flow.h"

namespace cotangent::samediff {
namespace {

// The usual rank of each of an op's first inputs.
const auto& kRanks = *new std::map<std::string, std::vector<int>>{
    {"matmul", {2, 2}},
    {"xw_plus_b", {2, 2, 1}},
    {"relu_layer", {2, 2, 1}},
    {"softmax", {2}},
    {"log_softmax", {2}},
    {"embedding_lookup", {2, 1}},
    {"sparse_softmax_cross_entropy_loss_with_logits", {1, 2}},
    {"gruCell", {2, 2}},
    {"lstmCell", {2, 2, 2}},
    {"lstmBlockCell", {2, 2, 2}},
    {"gru", {3, 2}},
    {"sru", {3}},
    {"lstmLayer", {3}},
    {"lstmBlock", {0, 3, 2, 2}},
    {"dot_product_attention", {3, 3, 3, 2}},
    {"multi_head_dot_product_attention", {3, 3, 3}},
    {"conv1d", {3}},
    {"conv2d", {4}},
    {"deconv2d", {4}},
    {"depthwise_conv2d", {4}},
    {"sconv2d", {4}},
    {"maxpool2d", {4}},
    {"avgpool2d", {4}},
    {"upsampling2d", {4}},
    {"fused_batch_norm", {4}},
    {"image_resize", {4}},
    {"resize_bilinear", {4}},
    {"resize_nearest_neighbor", {4}},
    {"conv3dnew", {5}},
    {"deconv3d", {5}},
    {"maxpool3dnew", {5}},
    {"avgpool3dnew", {5}},
};

int DemandedRank(const FileNode& node, size_t input) {
  using nd4j::kMostAxes;
  if (const auto ranks = kRanks.find(node.op); ranks != kRanks.end()) {
    return input < ranks->second.size() ? ranks->second[input] : kNone;
  }
  int64_t rank = node.op == "permute" ? std::ssize(node.integers) : 0;
  for (const int64_t axis : node.axes) {
    if (axis >= -kMostAxes && axis < kMostAxes) rank = std::max(rank, axis < 0 ? -axis : axis + 1);
  }
  return input == 0 && rank > 0 && rank <= kMostAxes ? static_cast<int>(rank) : kNone;
}

// Whether the result usually has the rank of the first input.
bool KeepsRank(const FileNode& node) {
  static const auto& kElementwise = *new std::set<std::string_view>{
      "identity", "cast", "add",     "subtract", "multiply", "divide",
      "relu",     "tanh", "sigmoid", "biasadd",  "dropout"};
  return importing::Steers(node.op) || kElementwise.contains(node.op) || node.scalar ||
         node.op.starts_with("Transform");
}

}  // namespace

PlaceholderShapes::PlaceholderShapes(const FileGraph& file)
    : file_(file), demanded_ranks_(file.variables.size(), kNone) {
  const auto demand = [&](int variable, int rank) {
    while (demanded_ranks_[variable] < rank) {
      demanded_ranks_[variable] = rank;
      if (file.variables[variable].producer == kNone) return;
      const FileNode& producer = file.ProducerOf(variable);
      if (producer.inputs.empty() || !KeepsRank(producer)) return;
      variable = producer.inputs.front();
    }
  };
  for (const FileNode& node : file.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) demand(node.inputs[i], DemandedRank(node, i));
  }
}

std::optional<Dims> PlaceholderShapes::Find(int placeholder) const {
  const FileVariable& variable = file_.variables[placeholder];
  if (variable.shape && !variable.shape->empty()) return ToDims(*variable.shape);
  if (const std::optional<NDArray>& array = variable.array) {
    // The length of a list of sizes is the rank of something else.
    const bool sizes = IsInteger(array->dtype()) && array->rank() == 1;
    return sizes ? ToDims(array->shape()) : Dims(array->rank(), -1);
  }
  if (demanded_ranks_[placeholder] == kNone) return std::nullopt;
  return Dims(demanded_ranks_[placeholder], -1);
}

// An empty shape stands for a scalar, and also for a shape that the author left out. Labels are
// hardly ever scalars.
Dims PlaceholderShapes::Beside(int placeholder, const FileNode& user, int other_rank) const {
  const bool is_loss = user.op.find("_loss") != std::string::npos || user.op == "squaredsubtract";
  return Dims(!file_.variables[placeholder].shape || is_loss ? other_rank : 0, -1);
}

}  // namespace cotangent::samediff
