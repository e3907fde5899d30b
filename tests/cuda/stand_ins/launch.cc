// Modules, and the launch of their kernels.

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "cotangent/tests/cuda/stand_ins/calls.h"
#include "cotangent/tests/cuda/stand_ins/cubin.h"
#include "cotangent/tests/cuda/stand_ins/device.h"
#include "cotangent/tests/cuda/stand_ins/grid.h"
#include "cotangent/tests/cuda/stand_ins/host_compiler.h"
#include "cotangent/tests/cuda/stand_ins/memory.h"
#include "cotangent/tests/cuda/stand_ins/stream.h"

using namespace cotangent::stand_in;

struct CUmod_st {
  CUcontext context;
  Program* program;
};

struct CUfunc_st {
  CUmod_st module;
  size_t index;
};

namespace {

constexpr size_t kMaxParameterBytes = 32764;
constexpr size_t kWord = sizeof(uint64_t);

// A word of the parameters that looks like an address. Whether it is one, or only the leftovers in
// some padding, is not known until the kernel has been compiled.
struct Address {
  size_t offset;
  CUdeviceptr value;
  // Null if a kernel may not use the address.
  std::shared_ptr<Allocation> allocation;
};

struct Launch {
  CUfunc_st function;
  LaunchShape shape;
  std::vector<char> parameters;
  std::vector<Address> addresses;
};

// Whether the word points at a page that the host is using: on its heap, a stack or a mapping.
bool IsPageableAddress(uint64_t word) {
  unsigned char resident = 0;
  return word >> 46 == 1 &&
         mincore(const_cast<void*>(AsPointer(word & ~uint64_t{4095})), 1, &resident) == 0 &&
         (resident & 1) != 0 && !IsPinned(AsPointer(word), 0);
}

std::vector<char> ReadParameters(void** extra) {
  const char* buffer = nullptr;
  const size_t* size = nullptr;
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const char*>(extra[1]);
    } else {
      Require(extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE, CUDA_ERROR_INVALID_VALUE, "unknown extra");
      size = static_cast<const size_t*>(extra[1]);
    }
  }
  if (buffer == nullptr && (size == nullptr || *size == 0)) return {};
  Require(buffer != nullptr && size != nullptr, CUDA_ERROR_INVALID_VALUE,
          "the parameter buffer and its size go together");
  Require(*size <= kMaxParameterBytes, CUDA_ERROR_INVALID_VALUE, "the parameters take ", *size,
          " bytes, and the limit is ", kMaxParameterBytes);
  return {buffer, buffer + *size};
}

std::vector<Address> FindAddresses(const std::vector<char>& parameters) {
  std::vector<Address> addresses;
  for (size_t offset = 0; offset + kWord <= parameters.size(); offset += kWord) {
    uint64_t word;
    std::memcpy(&word, &parameters[offset], kWord);
    if (IsDeviceAddress(word) || IsPageableAddress(word)) {
      addresses.push_back({offset, word, FindAllocation(word)});
    }
  }
  return addresses;
}

void Run(const Launch& launch) {
  const Program& program = *launch.function.module.program;
  Require(program.errors.empty(), CUDA_ERROR_INVALID_IMAGE,
          "does not compile for the host: ", program.errors);
  const auto& [kernel, mask] = program.kernels[launch.function.index];
  Require(launch.parameters.size() == mask.size(), CUDA_ERROR_INVALID_VALUE, "takes ", mask.size(),
          " bytes of parameters, but was given ", launch.parameters.size());

  std::vector<char> parameters = launch.parameters;
  for (const auto& [offset, value, allocation] : launch.addresses) {
    if (std::memchr(&mask[offset], 0, kWord) != nullptr) continue;
    Require(allocation != nullptr, CUDA_ERROR_ILLEGAL_ADDRESS, "byte ", offset,
            " of the parameters holds ", AsPointer(value),
            IsDeviceAddress(value) ? ", which is in no live allocation" : ", a host address");
    const std::byte* storage = allocation->storage + (value - allocation->address);
    std::memcpy(&parameters[offset], static_cast<const void*>(&storage), kWord);
  }
  RunGrid(kernel, launch.shape, parameters.data());
}

void RaiseTo(Controls::Number& largest, int64_t value) {
  largest = std::max(largest.load(), value);
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return DriverCall(__func__, [&] {
    CUcontext context = CurrentContext();
    Require(image != nullptr, CUDA_ERROR_INVALID_VALUE, "the image is null");
    const Cubin cubin = Decode(image);
    Require(cubin.architecture == "sm_90" || cubin.architecture == "sm_90a",
            CUDA_ERROR_NO_BINARY_FOR_GPU, "the image is for ", cubin.architecture,
            ", and the device is sm_90");
    *module = Handles<CUmod_st>::Add({context, &AddProgram(cubin)});
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return DriverCall(__func__, [&] {
    RequireCurrent(Handles<CUmod_st>::Get(module, CUDA_ERROR_INVALID_HANDLE, "module").context,
                   "the module");
    const std::vector<std::string>& expressions = module->program->name_expressions;
    const auto found = std::ranges::find(expressions, name, LoweredName);
    Require(found != expressions.end(), CUDA_ERROR_NOT_FOUND, "no kernel has the lowered name ",
            name);
    *function =
        Handles<CUfunc_st>::Add({*module, static_cast<size_t>(found - expressions.begin())});
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid, unsigned grid_y, unsigned grid_z,
                        unsigned block, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** pointers, void** extra) {
  return DriverCall(__func__, [&] {
    const CUmod_st& module =
        Handles<CUfunc_st>::Get(function, CUDA_ERROR_INVALID_HANDLE, "function").module;
    RequireCurrent(module.context, "the function");
    const std::string name = Concat(module.program->name_expressions[function->index], "<<<", grid,
                                    ", ", block, ", ", shared_bytes, ">>>");
    Require(grid > 0 && grid <= kMaxGrid, CUDA_ERROR_INVALID_VALUE, name, ": a grid has from 1 to ",
            kMaxGrid, " blocks");
    Require(block > 0 && block <= kMaxBlock, CUDA_ERROR_INVALID_VALUE, name,
            ": a block has from 1 to ", kMaxBlock, " threads");
    Require(shared_bytes <= kMaxSharedBytes, CUDA_ERROR_INVALID_VALUE, name,
            ": a block has at most ", kMaxSharedBytes, " bytes of shared memory");
    Require(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && pointers == nullptr,
            CUDA_ERROR_NOT_SUPPORTED, name,
            ": only launches in one dimension, with parameters in `extra`, are modelled");

    Launch launch{*function, {grid, block, shared_bytes}, ReadParameters(extra)};
    launch.addresses = FindAddresses(launch.parameters);
    Work work{.name = name, .program = module.program};
    for (const Address& address : launch.addresses) work.uses.push_back(address.allocation);
    work.run = [launch = std::move(launch)] { Run(launch); };
    Enqueue(stream, std::move(work));

    if (!stream->capture) ++TheControls().kernel_launches;
    RaiseTo(TheControls().largest_block, block);
    RaiseTo(TheControls().largest_grid, grid);
  });
}
