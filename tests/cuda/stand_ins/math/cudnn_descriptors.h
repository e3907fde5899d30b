// cuDNN's descriptors, and the problem that a set of them describes.

#ifndef COTANGENT_TESTS_CUDA_STAND_INS_MATH_CUDNN_DESCRIPTORS_H_
#define COTANGENT_TESTS_CUDA_STAND_INS_MATH_CUDNN_DESCRIPTORS_H_

#include <cudnn.h>

#include "cotangent/tests/cuda/stand_ins/calls.h"
#include "cotangent/tests/cuda/stand_ins/math/convolution.h"

namespace cotangent::stand_in {

template <typename Body>
cudnnStatus_t CudnnCall(const char* function, const Body& body) {
  return Call(function, CUDNN_STATUS_EXECUTION_FAILED, body);
}

struct Descriptors {
  Pass pass;
  cudnnTensorDescriptor_t x;
  cudnnFilterDescriptor_t w;
  cudnnTensorDescriptor_t y;
  cudnnConvolutionDescriptor_t convolution;
};

struct Problem {
  Convolution convolution;
  cudnnMathType_t math;
  // False for valid types or layouts that no algorithm takes.
  bool supported;
};

// Refuses descriptors that do not agree.
Problem ReadProblem(const Descriptors& descriptors);

}  // namespace cotangent::stand_in

#endif  // COTANGENT_TESTS_CUDA_STAND_INS_MATH_CUDNN_DESCRIPTORS_H_
