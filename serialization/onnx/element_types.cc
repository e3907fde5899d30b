#include "cotangent/serialization/onnx/element_types.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "cotangent/core/message.h"

namespace cotangent::onnx {
namespace {

using Tensor = ::onnx::TensorProto;

constexpr std::array<std::pair<int, DataType>, 14> kTypes = {{
    {Tensor::BOOL, DataType::kBool},
    {Tensor::INT8, DataType::kInt8},
    {Tensor::INT16, DataType::kInt16},
    {Tensor::INT32, DataType::kInt32},
    {Tensor::INT64, DataType::kInt64},
    {Tensor::UINT8, DataType::kUInt8},
    {Tensor::UINT16, DataType::kUInt16},
    {Tensor::UINT32, DataType::kUInt32},
    {Tensor::UINT64, DataType::kUInt64},
    {Tensor::FLOAT16, DataType::kFloat16},
    {Tensor::BFLOAT16, DataType::kBFloat16},
    {Tensor::FLOAT, DataType::kFloat32},
    {Tensor::DOUBLE, DataType::kFloat64},
    {Tensor::STRING, DataType::kString},
}};

}  // namespace

DataType DataTypeFrom(int64_t element_type) {
  for (const auto& [number, dtype] : kTypes) {
    if (number == element_type) return dtype;
  }
  const auto number = static_cast<int>(element_type);
  if (number != element_type || number == Tensor::UNDEFINED || !Tensor::DataType_IsValid(number)) {
    Fail(ErrorCode::kCorruptData, element_type, " is not one of ONNX's element types.");
  }
  Fail(ErrorCode::kUnsupported, "the type ", absl::AsciiStrToLower(Tensor::DataType_Name(number)),
       " is not supported.");
}

int ElementTypeOf(DataType dtype) {
  return std::ranges::find(kTypes, dtype, &std::pair<int, DataType>::second)->first;
}

}  // namespace cotangent::onnx
