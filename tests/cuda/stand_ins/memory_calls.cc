// The driver's calls that allocate, copy and fill memory.

#include <algorithm>
#include <cstring>

#include "cotangent/tests/cuda/stand_ins/calls.h"
#include "cotangent/tests/cuda/stand_ins/device.h"
#include "cotangent/tests/cuda/stand_ins/memory.h"
#include "cotangent/tests/cuda/stand_ins/stream.h"

using namespace cotangent::stand_in;

namespace {

void RequirePinned(const void* address, size_t size) {
  Require(IsPinned(address, size), CUDA_ERROR_INVALID_VALUE, "the ", size, " host bytes at ",
          address, " are not within one block from cuMemAllocHost");
}

}  // namespace

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return DriverCall(__func__, [&] { *address = Allocate(size); });
}

CUresult cuMemFree(CUdeviceptr address) {
  return DriverCall(__func__, [&] {
    CurrentContext();
    if (address == 0) return;
    const std::shared_ptr<Allocation> allocation = FindAllocation(address);
    Require(allocation != nullptr && allocation->address == address, CUDA_ERROR_INVALID_VALUE,
            AsPointer(address), " is not the start of a live allocation");
    FinishUsesOf(*allocation);
    Require(!allocation->freed, CUDA_ERROR_INVALID_VALUE, "two threads freed ", AsPointer(address));
    Free(*allocation);
  });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return DriverCall(__func__, [&] {
    const int64_t limit = TheControls().memory_limit;
    *free = std::max<int64_t>(limit - CurrentContext()->live_bytes, 0);
    *total = limit;
  });
}

CUresult cuMemAllocHost(void** address, size_t size) {
  return DriverCall(__func__, [&] {
    CurrentContext();
    *address = AllocatePinned(size);
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr destination, const void* source, size_t size,
                           CUstream stream) {
  return DriverCall(__func__, [&] {
    GetStream(stream);
    if (size == 0) return;
    RequirePinned(source, size);
    const Region to = Resolve(AsPointer(destination), size, "the destination");
    Enqueue(stream, {.name = "a copy to the device", .uses = {to.allocation}, .run = [=] {
                       std::memcpy(to.data, source, size);
                       TheControls().bytes_to_device += size;
                     }});
  });
}

CUresult cuMemcpyDtoHAsync(void* destination, CUdeviceptr source, size_t size, CUstream stream) {
  return DriverCall(__func__, [&] {
    GetStream(stream);
    if (size == 0) return;
    RequirePinned(destination, size);
    const Region from = Resolve(AsPointer(source), size, "the source");
    Enqueue(stream, {.name = "a copy to the host", .uses = {from.allocation}, .run = [=] {
                       std::memcpy(destination, from.data, size);
                       TheControls().bytes_to_host += size;
                     }});
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr destination, CUdeviceptr source, size_t size,
                           CUstream stream) {
  return DriverCall(__func__, [&] {
    GetStream(stream);
    if (size == 0) return;
    const Region to = Resolve(AsPointer(destination), size, "the destination");
    const Region from = Resolve(AsPointer(source), size, "the source");
    Require(!to.Overlaps(from), CUDA_ERROR_INVALID_VALUE, "the source overlaps the destination");
    Enqueue(stream, {.name = "a copy on the device",
                     .uses = {to.allocation, from.allocation},
                     .run = [=] { std::memcpy(to.data, from.data, size); }});
  });
}

CUresult cuMemsetD8Async(CUdeviceptr destination, unsigned char value, size_t size,
                         CUstream stream) {
  return DriverCall(__func__, [&] {
    GetStream(stream);
    if (size == 0) return;
    const Region to = Resolve(AsPointer(destination), size, "the destination");
    Enqueue(stream, {.name = "a fill", .uses = {to.allocation}, .run = [=] {
                       std::memset(to.data, value, size);
                     }});
  });
}
