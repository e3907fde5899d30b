#include "cotangent/serialization/weights/pytorch_layout.h"

#include <cstdint>
#include <string_view>

namespace cotangent {
namespace {

Shape WithoutOnes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// For each of ONNX's gates, its position among PyTorch's. An LSTM's are input, output, forget and
// cell in ONNX, and input, forget, cell and output in PyTorch. A GRU's first two change places.
std::vector<int64_t> GateOrder(PathRole role) {
  if (role == PathRole::kLstmPart) return {0, 3, 1, 2};
  if (role == PathRole::kGruPart) return {1, 0, 2};
  return {0};
}

// ONNX stacks the directions, and joins each direction's two biases.
std::optional<std::vector<Transfer>> RecurrentTransfers(const ModulePath& path,
                                                        const NDArray& weight,
                                                        const NDArray& parameter) {
  const std::string_view leaf = std::string_view(path.path).substr(path.path.rfind('.') + 1);
  const int64_t direction = leaf.ends_with("_reverse") ? 1 : 0;
  if (weight.rank() < 2 || direction >= weight.dim(0)) return std::nullopt;
  NDArray part = weight.At(direction);
  if (leaf.starts_with("bias")) {
    const int64_t half = part.dim(0) / 2;
    part =
        part.Slice(0, leaf.starts_with("bias_hh") ? Interval{half, 2 * half} : Interval{0, half});
  }
  if (part.shape() != parameter.shape()) return std::nullopt;

  const std::vector<int64_t> order = GateOrder(path.role);
  const int64_t units = part.dim(0) / std::ssize(order);
  const auto gate = [&](const NDArray& x, int64_t i) {
    return x.Slice(0, {i * units, (i + 1) * units});
  };
  std::vector<Transfer> transfers;
  transfers.reserve(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i)
    transfers.push_back({gate(part, i), gate(parameter, order[i])});
  return transfers;
}

}  // namespace

std::optional<std::vector<Transfer>> TransfersFor(const ModulePath& path, const NDArray& weight,
                                                  const NDArray& parameter) {
  if (IsPartOfWeight(path.role)) return RecurrentTransfers(path, weight, parameter);
  const NDArray oriented = path.role == PathRole::kTransposed ? parameter.Transpose() : parameter;
  if (oriented.shape() == weight.shape()) return std::vector{Transfer{weight, oriented}};
  if (WithoutOnes(oriented.shape()) != WithoutOnes(weight.shape())) return std::nullopt;
  return std::vector{Transfer{weight, oriented.Reshape(weight.shape())}};
}

bool IsPartOfWeight(PathRole role) {
  return role == PathRole::kLstmPart || role == PathRole::kGruPart || role == PathRole::kRnnPart;
}

}  // namespace cotangent
