// The stand-in for cuDNN's legacy convolutions: the choice of an algorithm, and its launch.

#include <cudnn.h>

#include <algorithm>
#include <span>

#include "cotangent/tests/cuda/stand_ins/calls.h"
#include "cotangent/tests/cuda/stand_ins/device.h"
#include "cotangent/tests/cuda/stand_ins/math/convolution.h"
#include "cotangent/tests/cuda/stand_ins/math/cudnn_descriptors.h"
#include "cotangent/tests/cuda/stand_ins/memory.h"
#include "cotangent/tests/cuda/stand_ins/stream.h"

using namespace cotangent::stand_in;

struct cudnnContext {
  CUcontext context;
  CUstream stream = nullptr;
};

namespace {

constexpr cudnnStatus_t kBad = CUDNN_STATUS_BAD_PARAM;

enum class Takes { kAll, kDense2D, kDense3x3Or5x5, kNothing };

struct Algorithm {
  int id;
  Takes takes = Takes::kNothing;
  // The workspace, as a multiple of the size of x.
  int workspace = 0;
  bool deterministic = true;
};

// In the heuristic's order, which punishes a caller who takes the first without looking.
constexpr Algorithm kForward[] = {
    {CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD},
    {CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED, Takes::kDense3x3Or5x5, 2},
    {CUDNN_CONVOLUTION_FWD_ALGO_FFT, Takes::kDense2D, 4},
    {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, Takes::kAll, 1},
    {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, Takes::kAll},
    {CUDNN_CONVOLUTION_FWD_ALGO_GEMM, Takes::kDense2D, 2},
    {CUDNN_CONVOLUTION_FWD_ALGO_DIRECT},
    {CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING},
};
constexpr Algorithm kBackwardData[] = {
    {CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD},
    {CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED, Takes::kDense3x3Or5x5, 2},
    {.id = CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, .takes = Takes::kAll, .deterministic = false},
    {CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT, Takes::kDense2D, 4},
    {CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, Takes::kAll, 1},
    {CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT_TILING},
};
constexpr Algorithm kBackwardFilter[] = {
    {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD},
    {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED, Takes::kDense3x3Or5x5, 2},
    {.id = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3,
     .takes = Takes::kDense2D,
     .workspace = 1,
     .deterministic = false},
    {.id = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, .takes = Takes::kAll, .deterministic = false},
    {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT, Takes::kDense2D, 4},
    {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, Takes::kAll, 1},
    {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT_TILING},
};

std::span<const Algorithm> Algorithms(Pass pass) {
  if (pass == Pass::kForward) return kForward;
  if (pass == Pass::kBackwardData) return kBackwardData;
  return kBackwardFilter;
}

const Algorithm& GetAlgorithm(Pass pass, int id) {
  const std::span<const Algorithm> all = Algorithms(pass);
  const auto found = std::ranges::find(all, id, &Algorithm::id);
  Require(found != all.end(), kBad, "unknown algorithm ", id);
  return *found;
}

bool Supports(const Algorithm& algorithm, const Problem& problem) {
  if (!problem.supported || TheControls().cudnn_declines) return false;
  if (algorithm.takes == Takes::kAll || algorithm.takes == Takes::kNothing) {
    return algorithm.takes == Takes::kAll;
  }
  const std::vector<int64_t>& w = problem.convolution.w.sizes;
  const bool has_tiles = w.size() == 4 && w[2] == w[3] && (w[2] == 3 || w[2] == 5);
  if (algorithm.takes == Takes::kDense3x3Or5x5 && !has_tiles) return false;
  const Window& window = problem.convolution.window;
  const std::vector<int64_t> ones = {1, 1};
  return window.strides == ones && window.dilations == ones &&
         problem.convolution.type == Element::kFloat;
}

size_t WorkspaceBytes(const Algorithm& algorithm, const Problem& problem) {
  return algorithm.workspace * problem.convolution.x.Count() * SizeOf(problem.convolution.type);
}

cudnnContext& GetHandle(cudnnHandle_t handle) {
  RequireCurrent(Handles<cudnnContext>::Get(handle, kBad, "handle").context, "the handle");
  return *handle;
}

enum class Ranking { kHeuristic, kTimed };

template <typename Result>
cudnnStatus_t Rank(const char* function, Ranking ranking, cudnnHandle_t handle,
                   const Descriptors& descriptors, int requested, int* returned, Result* results) {
  return CudnnCall(function, [&] {
    CUstream stream = GetHandle(handle).stream;
    const Problem problem = ReadProblem(descriptors);
    Require(requested > 0 && returned != nullptr && results != nullptr, kBad,
            "there is no room for a result");
    // Timing waits for the stream.
    if (ranking == Ranking::kTimed && stream != nullptr) RequireNotCapturing(*stream);

    std::vector<Result> all;
    for (const Algorithm& algorithm : Algorithms(descriptors.pass)) {
      const bool supported = Supports(algorithm, problem);
      all.push_back({
          .algo = static_cast<decltype(Result::algo)>(algorithm.id),
          .status = supported ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED,
          .time = supported && ranking == Ranking::kTimed ? 0.01F * (all.size() + 1) : -1,
          .memory = supported ? WorkspaceBytes(algorithm, problem) : 0,
          .determinism = algorithm.deterministic ? CUDNN_DETERMINISTIC : CUDNN_NON_DETERMINISTIC,
          .mathType = problem.math,
      });
    }
    if (ranking == Ranking::kTimed) std::ranges::stable_sort(all, {}, &Result::status);
    *returned = std::min<int>(requested, all.size());
    std::copy_n(all.begin(), *returned, results);
  });
}

cudnnStatus_t GetWorkspaceSize(const char* function, cudnnHandle_t handle,
                               const Descriptors& descriptors, int id, size_t* size) {
  return CudnnCall(function, [&] {
    GetHandle(handle);
    const Problem problem = ReadProblem(descriptors);
    const Algorithm& algorithm = GetAlgorithm(descriptors.pass, id);
    Require(Supports(algorithm, problem), CUDNN_STATUS_NOT_SUPPORTED);
    *size = WorkspaceBytes(algorithm, problem);
  });
}

struct Arguments {
  const void* x;
  const void* w;
  const void* y;
  const void* alpha;
  const void* beta;
  const void* workspace;
  size_t workspace_size;
};

Region LocateWorkspace(const Arguments& arguments, size_t needed) {
  Require(arguments.workspace_size >= needed, kBad, "the workspace has ", arguments.workspace_size,
          " bytes, and the algorithm needs ", needed);
  if (arguments.workspace_size == 0) return {};
  return Resolve(arguments.workspace, arguments.workspace_size, "the workspace", 16);
}

cudnnStatus_t Launch(const char* function, cudnnHandle_t handle, const Descriptors& descriptors,
                     int id, const Arguments& arguments) {
  return CudnnCall(function, [&] {
    CUstream stream = GetHandle(handle).stream;
    const Problem problem = ReadProblem(descriptors);
    const Convolution& convolution = problem.convolution;
    const Algorithm& algorithm = GetAlgorithm(descriptors.pass, id);
    Require(Supports(algorithm, problem), CUDNN_STATUS_NOT_SUPPORTED, "algorithm ", id,
            " does not take this problem");
    for (const void* scalar : {arguments.alpha, arguments.beta}) {
      Require(scalar != nullptr && !IsDeviceAddress(reinterpret_cast<CUdeviceptr>(scalar)), kBad,
              "alpha and beta must be on the host");
    }

    const size_t element = SizeOf(convolution.type);
    const Region x = Resolve(arguments.x, convolution.x.Span() * element, "x", element);
    const Region w = Resolve(arguments.w, convolution.w.Span() * element, "w", element);
    const Region y = Resolve(arguments.y, convolution.y.Span() * element, "y", element);
    const Region workspace = LocateWorkspace(arguments, WorkspaceBytes(algorithm, problem));
    const Pass pass = descriptors.pass;
    const Region* result = pass == Pass::kForward ? &y : pass == Pass::kBackwardData ? &x : &w;
    for (const Region* tensor : {&x, &w, &y}) {
      Require(tensor == result || !tensor->Overlaps(*result), kBad, "the result overlaps an input");
      Require(!tensor->Overlaps(workspace), kBad, "the workspace overlaps a tensor");
    }

    const ConvolutionData data{x.data, w.data, y.data,
                               Scaling::Read(convolution.type, arguments.alpha, arguments.beta),
                               !algorithm.deterministic};
    Enqueue(stream, {.name = function,
                     .uses = {x.allocation, w.allocation, y.allocation, workspace.allocation},
                     .run = [convolution, data, workspace] {
                       Scribble(workspace);
                       Convolve(convolution, data);
                       if (data.atomic) ++TheControls().nondeterministic_convolutions;
                     }});
  });
}

}  // namespace

const char* cudnnGetErrorString(cudnnStatus_t status) {
#define COTANGENT_NAME(name) \
  if (status == (name)) return #name
  COTANGENT_NAME(CUDNN_STATUS_SUCCESS);
  COTANGENT_NAME(CUDNN_STATUS_NOT_INITIALIZED);
  COTANGENT_NAME(CUDNN_STATUS_BAD_PARAM);
  COTANGENT_NAME(CUDNN_STATUS_NOT_SUPPORTED);
  COTANGENT_NAME(CUDNN_STATUS_INTERNAL_ERROR);
  COTANGENT_NAME(CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
  COTANGENT_NAME(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
  COTANGENT_NAME(CUDNN_STATUS_EXECUTION_FAILED);
#undef COTANGENT_NAME
  return "unknown status";
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return Call(__func__, CUDNN_STATUS_NOT_INITIALIZED, [&] {
    RequireNoCapture();
    *handle = Handles<cudnnContext>::Add({.context = CurrentContext()});
  });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return CudnnCall(__func__, [&] { GetHandle(handle).stream = &GetStream(stream); });
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y, int requested,
    int* returned, cudnnConvolutionFwdAlgoPerf_t* results) {
  return Rank(__func__, Ranking::kHeuristic, handle, {Pass::kForward, x, w, y, convolution},
              requested, returned, results);
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithm(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                   cudnnFilterDescriptor_t w,
                                                   cudnnConvolutionDescriptor_t convolution,
                                                   cudnnTensorDescriptor_t y, int requested,
                                                   int* returned,
                                                   cudnnConvolutionFwdAlgoPerf_t* results) {
  return Rank(__func__, Ranking::kTimed, handle, {Pass::kForward, x, w, y, convolution}, requested,
              returned, results);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y,
    cudnnConvolutionFwdAlgo_t algorithm, size_t* size) {
  return GetWorkspaceSize(__func__, handle, {Pass::kForward, x, w, y, convolution}, algorithm,
                          size);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha,
                                      cudnnTensorDescriptor_t x, const void* x_data,
                                      cudnnFilterDescriptor_t w, const void* w_data,
                                      cudnnConvolutionDescriptor_t convolution,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* workspace,
                                      size_t workspace_size, const void* beta,
                                      cudnnTensorDescriptor_t y, void* y_data) {
  return Launch(__func__, handle, {Pass::kForward, x, w, y, convolution}, algorithm,
                {x_data, w_data, y_data, alpha, beta, workspace, workspace_size});
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t x, int requested,
    int* returned, cudnnConvolutionBwdDataAlgoPerf_t* results) {
  return Rank(__func__, Ranking::kHeuristic, handle, {Pass::kBackwardData, x, w, y, convolution},
              requested, returned, results);
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithm(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t x, int requested,
    int* returned, cudnnConvolutionBwdDataAlgoPerf_t* results) {
  return Rank(__func__, Ranking::kTimed, handle, {Pass::kBackwardData, x, w, y, convolution},
              requested, returned, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t x,
    cudnnConvolutionBwdDataAlgo_t algorithm, size_t* size) {
  return GetWorkspaceSize(__func__, handle, {Pass::kBackwardData, x, w, y, convolution}, algorithm,
                          size);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha,
                                           cudnnFilterDescriptor_t w, const void* w_data,
                                           cudnnTensorDescriptor_t y, const void* y_data,
                                           cudnnConvolutionDescriptor_t convolution,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void* workspace,
                                           size_t workspace_size, const void* beta,
                                           cudnnTensorDescriptor_t x, void* x_data) {
  return Launch(__func__, handle, {Pass::kBackwardData, x, w, y, convolution}, algorithm,
                {x_data, w_data, y_data, alpha, beta, workspace, workspace_size});
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t convolution, cudnnFilterDescriptor_t w, int requested,
    int* returned, cudnnConvolutionBwdFilterAlgoPerf_t* results) {
  return Rank(__func__, Ranking::kHeuristic, handle, {Pass::kBackwardFilter, x, w, y, convolution},
              requested, returned, results);
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t convolution, cudnnFilterDescriptor_t w, int requested,
    int* returned, cudnnConvolutionBwdFilterAlgoPerf_t* results) {
  return Rank(__func__, Ranking::kTimed, handle, {Pass::kBackwardFilter, x, w, y, convolution},
              requested, returned, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t convolution, cudnnFilterDescriptor_t w,
    cudnnConvolutionBwdFilterAlgo_t algorithm, size_t* size) {
  return GetWorkspaceSize(__func__, handle, {Pass::kBackwardFilter, x, w, y, convolution},
                          algorithm, size);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(
    cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x, const void* x_data,
    cudnnTensorDescriptor_t y, const void* y_data, cudnnConvolutionDescriptor_t convolution,
    cudnnConvolutionBwdFilterAlgo_t algorithm, void* workspace, size_t workspace_size,
    const void* beta, cudnnFilterDescriptor_t w, void* w_data) {
  return Launch(__func__, handle, {Pass::kBackwardFilter, x, w, y, convolution}, algorithm,
                {x_data, w_data, y_data, alpha, beta, workspace, workspace_size});
}
