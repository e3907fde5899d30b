#include "cotangent/core/dlpack.h"

#include <dlpack/dlpack.h>

#include <cstring>
#include <memory>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/accelerator.h"
#include "cotangent/core/storage/layout.h"

namespace cotangent {
namespace {

DLDataType DlpackTypeOf(DataType dtype) {
  const DLDataTypeCode code = dtype == DataType::kBFloat16 ? kDLBfloat
                              : IsFloat(dtype)             ? kDLFloat
                              : IsUnsigned(dtype)          ? kDLUInt
                              : IsInteger(dtype)           ? kDLInt
                                                           : kDLBool;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * SizeOf(dtype)), 1};
}

DataType ElementTypeOf(DLDataType type) {
  for (const DataType dtype : kArithmeticDataTypes) {
    const DLDataType own = DlpackTypeOf(dtype);
    if (own.code == type.code && own.bits == type.bits && type.lanes == 1) return dtype;
  }
  Fail(ErrorCode::kUnsupported, "there is no data type for DLPack's code ", +type.code, " with ",
       +type.bits, " bits in ", type.lanes, " lane(s). Convert it to a real number or a bool.");
}

Device DeviceOf(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return Device::kCpu;
  if (device.device_type == kDLCUDA && device.device_id == GetCudaSettings().device) {
    return Device::kCuda;
  }
  Fail(ErrorCode::kUnsupported, "the tensor is on device ", device.device_id, " of DLPack's kind ",
       +device.device_type, ". Move it to the host, or to the GPU that Cotangent uses.");
}

// Element by element, since no typed load may touch it.
NDArray AlignedCopy(const std::byte* data, const Layout& layout, DataType dtype) {
  NDArray copy = NDArray::Empty(layout.shape, dtype);
  const int64_t width = SizeOf(dtype);
  for (int64_t i = 0, size = copy.size(); i < size; ++i) {
    std::memcpy(static_cast<std::byte*>(copy.raw_data()) + i * width,
                data + OffsetAt(layout, i, layout.rank()) * width, width);
  }
  return copy;
}

struct Lent {
  explicit Lent(NDArray lent) : array(std::move(lent)) {}
  // The receiver's kernels may still be using the memory, which could now go to another array.
  ~Lent() {
    if (array.device() == Device::kCuda) Accelerator::Get().AwaitAllStreams();
  }

  NDArray array;
  Shape shape = array.shape();
  Strides strides = array.strides();
  DLManagedTensorVersioned tensor;
};

}  // namespace

DLManagedTensorVersioned* ToDlpack(const NDArray& array) {
  if (array.dtype() == DataType::kString) {
    Fail(ErrorCode::kTypeMismatch, "DLPack has no type for strings.");
  }
  const DLDevice device = array.device() == Device::kCuda
                              ? DLDevice{kDLCUDA, GetCudaSettings().device}
                              : DLDevice{kDLCPU, 0};
  const bool repeats = Layout{array.shape(), array.strides()}.IsBroadcast();
  auto* lent = new Lent(array);
  lent->tensor = {
      .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
      .manager_ctx = lent,
      .deleter = [](auto* self) { delete static_cast<Lent*>(self->manager_ctx); },
      .flags = repeats ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
      .dl_tensor = {array.raw_data(), device, array.rank(), DlpackTypeOf(array.dtype()),
                    lent->shape.data(), lent->strides.data(), 0},
  };
  return &lent->tensor;
}

NDArray FromDlpack(DLManagedTensorVersioned* tensor, FromDlpackOptions options) {
  if (!tensor) Fail(ErrorCode::kInvalidArgument, "the DLPack tensor is null.");
  const std::shared_ptr<DLManagedTensorVersioned> owner(tensor, [](auto* self) {
    if (self->deleter) self->deleter(self);
  });
  if (tensor->version.major != DLPACK_MAJOR_VERSION) {
    Fail(ErrorCode::kUnsupported, "the tensor has version ", tensor->version.major,
         " of DLPack, and this release takes version ", DLPACK_MAJOR_VERSION, ".");
  }
  const DLTensor& in = tensor->dl_tensor;
  if (in.ndim < 0 || (in.ndim > 0 && !in.shape)) {
    Fail(ErrorCode::kInvalidArgument, "the DLPack tensor has no shape.");
  }
  const DataType dtype = ElementTypeOf(in.dtype);
  const Device device = DeviceOf(in.device);
  const Shape shape(in.shape, in.shape + in.ndim);
  if (ElementCount(shape) == 0) return NDArray::EmptyOn(device, shape, dtype);
  if (!in.data) Fail(ErrorCode::kInvalidArgument, "the DLPack tensor has no memory.");
  if (device == Device::kCuda) Accelerator::Get().AwaitDefaultStream();

  const Layout layout =
      in.strides ? Layout{shape, {in.strides, in.strides + in.ndim}} : Layout::Dense(shape);
  std::byte* data = static_cast<std::byte*>(in.data) + in.byte_offset;
  if (reinterpret_cast<uintptr_t>(data) % SizeOf(dtype) != 0) {
    if (device == Device::kCpu) return AlignedCopy(data, layout, dtype);
    Fail(ErrorCode::kUnsupported, "the GPU tensor's elements are not aligned to their size.");
  }
  const NDArray view = NDArray::WrapStrided(data, shape, layout.strides, dtype, owner, device);
  const bool marked_read_only = (tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  return marked_read_only && !options.read_only ? view.Dup() : view;
}

}  // namespace cotangent
