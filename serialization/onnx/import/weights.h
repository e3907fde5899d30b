// Which initializers are weights. ONNX does not say, so it follows from how they are used.
// Internal, and slow to compile.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_WEIGHTS_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_WEIGHTS_H_

#include <cstdint>
#include <map>
#include <string>

#include "cotangent/serialization/onnx/protos.h"

namespace cotangent::onnx {

// A later one outranks those before it.
enum class Role : uint8_t {
  kConstant,  // Not a float, or one that shapes the computation, such as the scales of a Resize.
  kFrozen,    // A variable that is not trained: an epsilon, a scale, a mask, a running statistic.
  kOperand,   // Trained, unless it is a single number.
  kWeight,    // Trained.
};

class Roles {
 public:
  // Notes the uses in a graph and in the graphs within it.
  explicit Roles(const proto::GraphProto& graph);

  // Never `kOperand`.
  Role Of(const std::string& name, const NDArray& array) const;

 private:
  std::map<std::string, Role> by_use_;
};

// PyTorch's exporter stores weights that happen to be equal once, as all the scales of a fresh
// model's norms are, and derives the rest by Identity. This gives each its own initializer again.
void SeparateMergedWeights(proto::ModelProto& model);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_WEIGHTS_H_
