// Convolution and its two gradients, on cuDNN.

#ifndef COTANGENT_KERNELS_CUDA_CUDNN_CONVOLUTION_H_
#define COTANGENT_KERNELS_CUDA_CUDNN_CONVOLUTION_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "cotangent/core/data_type.h"
#include "cotangent/core/device.h"
#include "cotangent/kernels/cuda/device/parameters.h"

namespace cotangent::cuda {

// What a pass reads, and what it writes. All are dense, with the channels before the image.
enum class ConvolutionPass : uint8_t {
  kForward,         // x and the weights, to y.
  kInputGradient,   // dy and the weights, to dx.
  kWeightGradient,  // x and dy, to the weights' gradient.
};

struct LibraryConvolution {
  // cuDNN's vector loads need each address to be a multiple of this.
  static constexpr int64_t kAlignment = 16;

  int64_t workspace_bytes;
  std::function<void(const void* first, const void* second, void* result, void* workspace)> run;
};

// Whether the positions are those that equal padding on both sides gives, as cuDNN needs.
bool HasSymmetricPadding(const WindowAxis& axis);

// Nothing if cuDNN declines. It may time cuDNN's algorithms on the current stream.
std::optional<LibraryConvolution> MakeLibraryConvolution(ConvolutionPass pass, DataType dtype,
                                                         const ConvolutionShape& shape,
                                                         const CudaSettings& settings);

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_CUDNN_CONVOLUTION_H_
