// `InWorkingPrecision`. Our own composite ops widen their 16-bit inputs, but a converter or a
// function that takes several steps would round after each.

#include <algorithm>
#include <set>

#include "cotangent/serialization/onnx/import/converters.h"

namespace cotangent::onnx {
namespace {

bool IsGiven(const Item& item) {
  const auto* x = std::get_if<SDVariable>(&item);
  return x && x->valid();
}

// The ops that compute coordinates, statistics or sums in several steps. Their float results all
// have the type of their float inputs.
bool TakesSeveralSteps(std::string_view op, const std::vector<Item>& inputs) {
  static const auto& kOps = *new std::set<std::string_view>{"AffineGrid",
                                                            "Attention",
                                                            "Col2Im",
                                                            "DFT",
                                                            "DeformConv",
                                                            "Det",
                                                            "GroupNormalization",
                                                            "Mean",
                                                            "MeanVarianceNormalization",
                                                            "NegativeLogLikelihoodLoss",
                                                            "ReduceLogSum",
                                                            "RoiAlign",
                                                            "RotaryEmbedding",
                                                            "STFT",
                                                            "ScatterElements",
                                                            "ScatterND",
                                                            "SoftmaxCrossEntropyLoss",
                                                            "Gemm"};
  // These take one step with two inputs.
  static const auto& kWithThree =
      *new std::set<std::string_view>{"Conv", "ConvTranspose", "Einsum", "Sum"};
  return kOps.contains(op) ||
         (kWithThree.contains(op) && std::ranges::count_if(inputs, IsGiven) > 2);
}

// The type of all the floats among the inputs, if they have one type and that has 16 bits.
std::optional<DataType> NarrowType(const std::vector<Item>& inputs) {
  std::set<DataType> types;
  for (const Item& item : inputs) {
    if (!IsGiven(item)) continue;
    if (const DataType dtype = std::get<SDVariable>(item).dtype(); IsFloat(dtype)) {
      types.insert(dtype);
    }
  }
  if (types.size() != 1 || SizeOf(*types.begin()) != 2) return std::nullopt;
  return *types.begin();
}

std::vector<Item> WithFloatsAs(std::vector<Item> items, DataType dtype) {
  for (Item& item : items) {
    if (IsGiven(item) && IsFloat(std::get<SDVariable>(item).dtype())) {
      item = As(std::get<SDVariable>(item), dtype);
    }
  }
  return items;
}

}  // namespace

SDVariable Widened(const SDVariable& x) {
  return IsFloat(x.dtype()) && SizeOf(x.dtype()) == 2 ? As(x, DataType::kFloat32) : x;
}

std::vector<Item> InWorkingPrecision(std::string_view op, const std::vector<Item>& inputs,
                                     const ItemFunction& convert) {
  const std::optional<DataType> narrow =
      TakesSeveralSteps(op, inputs) ? NarrowType(inputs) : std::nullopt;
  if (!narrow) return convert(inputs);
  return WithFloatsAs(convert(WithFloatsAs(inputs, DataType::kFloat32)), *narrow);
}

}  // namespace cotangent::onnx
