// Plants mistakes, to show that the stand-ins catch them.

#include <cublas_v2.h>
#include <cuda.h>
#include <cudnn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nvrtc.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "cotangent/tests/cuda/stand_ins/controls.h"

namespace cotangent::stand_in {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsNan;

// Every status of success is 0.
#define OK(call) EXPECT_EQ(static_cast<int>(call), 0)

// `hardware.cuh` is empty here, since the driver brings its own.
constexpr const char* kHeaderNames[] = {"hardware.cuh"};
constexpr const char* kHeaderTexts[] = {""};

// Returns the image, or else the log. Each kernel is `Test(float* x)`, with `t` for its thread.
std::string Compile(const std::string& body, std::string* name = nullptr,
                    const char* architecture = "--gpu-architecture=sm_90") {
  const std::string source =
      "#include \"hardware.cuh\"\n"
      "__global__ void Test(float* x) { const int t = threadIdx.x; " +
      body + " }";
  nvrtcProgram program;
  OK(nvrtcCreateProgram(&program, source.c_str(), "test.cu", 1, kHeaderTexts, kHeaderNames));
  OK(nvrtcAddNameExpression(program, "Test"));
  const char* options[] = {architecture, "--std=c++20", "--fmad=false"};
  const bool compiled = nvrtcCompileProgram(program, 3, options) == NVRTC_SUCCESS;
  size_t size;
  OK((compiled ? nvrtcGetCUBINSize : nvrtcGetProgramLogSize)(program, &size));
  std::string result(size, '\0');
  OK((compiled ? nvrtcGetCUBIN : nvrtcGetProgramLog)(program, result.data()));
  if (const char* lowered = ""; name != nullptr) {
    OK(nvrtcGetLoweredName(program, "Test", &lowered));
    *name = lowered;
  }
  OK(nvrtcDestroyProgram(&program));
  return result;
}

CUfunction Kernel(const std::string& body) {
  std::string name;
  const std::string image = Compile("using namespace cotangent::cuda; " + body, &name);
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  OK(cuModuleLoadData(&module, image.data()));
  OK(cuModuleGetFunction(&function, module, name.c_str()));
  return function;
}

struct Shape {
  unsigned grid = 1, block = 1, shared = 0;
  size_t parameter_bytes = 8;
};

// A thread's context and stream.
class Gpu {
 public:
  Gpu() {
    CUcontext context;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxPushCurrent(context));
    OK(cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING));
  }
  ~Gpu() { OK(cuCtxPopCurrent(nullptr)); }

  CUstream stream() const { return stream_; }

  static CUdeviceptr Address(const float* x) { return reinterpret_cast<CUdeviceptr>(x); }

  static float* Pinned(const std::vector<float>& values) {
    void* host;
    OK(cuMemAllocHost(&host, 4 * values.size()));
    std::ranges::copy(values, static_cast<float*>(host));
    return static_cast<float*>(host);
  }

  static float* Allocate(size_t count) {
    CUdeviceptr address;
    OK(cuMemAlloc(&address, 4 * count));
    return reinterpret_cast<float*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  float* Upload(const std::vector<float>& values) {
    float* x = Allocate(values.size());
    OK(cuMemcpyHtoDAsync(Address(x), Pinned(values), 4 * values.size(), stream_));
    return x;
  }

  std::vector<float> Download(const float* x, size_t count) {
    float* host = Pinned(std::vector<float>(count));
    OK(cuMemcpyDtoHAsync(host, Address(x), 4 * count, stream_));
    OK(cuStreamSynchronize(stream_));
    return {host, host + count};
  }

  CUresult Launch(CUfunction function, const float* x, Shape shape = {}) {
    CUdeviceptr buffer[2] = {Address(x)};
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &shape.parameter_bytes, CU_LAUNCH_PARAM_END};
    return cuLaunchKernel(function, shape.grid, 1, 1, shape.block, 1, 1, shape.shared, stream_,
                          nullptr, extra);
  }

  // What a synchronisation, which must fail, prints.
  std::string Fault() {
    testing::internal::CaptureStderr();
    EXPECT_NE(cuStreamSynchronize(stream_), CUDA_SUCCESS);
    return testing::internal::GetCapturedStderr();
  }

  std::string FaultOf(const std::string& body, Shape shape = {}) {
    OK(Launch(Kernel(body), Allocate(8), shape));
    return Fault();
  }

 private:
  CUstream stream_;
};

class StandInsTest : public testing::Test, public Gpu {};

TEST_F(StandInsTest, AMissingWaitShows) {
  float* host = Pinned({0});
  OK(cuMemcpyDtoHAsync(host, Address(Upload({7})), 4, stream()));
  EXPECT_EQ(*host, 0);
  OK(cuStreamSynchronize(stream()));
  EXPECT_EQ(*host, 7);
}

TEST_F(StandInsTest, CopiesNeedPinnedMemoryAndRoom) {
  const float pageable = 0;
  EXPECT_NE(cuMemcpyHtoDAsync(Address(Allocate(1)), &pageable, 4, stream()), CUDA_SUCCESS);
  EXPECT_NE(cuMemcpyHtoDAsync(Address(Allocate(1)), Pinned({1, 2}), 8, stream()), CUDA_SUCCESS);
  EXPECT_THAT(Download(Allocate(3), 3), Each(IsNan()));
}

TEST_F(StandInsTest, TheHostCannotReadDeviceMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const volatile float* x = Allocate(1);
  EXPECT_DEATH(std::exit(*x), "host code touched device memory");
}

TEST_F(StandInsTest, CallsNeedAContext) {
  std::jthread([&] { EXPECT_EQ(cuStreamSynchronize(stream()), CUDA_ERROR_INVALID_CONTEXT); });
}

TEST_F(StandInsTest, TheControlsCauseFailures) {
  CUdeviceptr address;
  const int64_t limit = GetControls().memory_limit.exchange(GetControls().live_bytes + 8);
  EXPECT_EQ(cuMemAlloc(&address, 9), CUDA_ERROR_OUT_OF_MEMORY);
  GetControls().memory_limit = limit;
  GetControls().FailCall("cuMemAlloc", 2);
  OK(cuMemAlloc(&address, 9));
  EXPECT_EQ(cuMemAlloc(&address, 9), CUDA_ERROR_UNKNOWN);
  OK(cuMemAlloc(&address, 9));
}

TEST_F(StandInsTest, BadAccessesAreFaults) {
  EXPECT_THAT(FaultOf("x[t] = 1;", {.block = 9}), HasSubstr("offset 32 of an allocation of 32"));
  EXPECT_THAT(FaultOf("x[-1] = 1;"), HasSubstr("offset -4"));
  EXPECT_THAT(FaultOf("x[5000] = 1;"), HasSubstr("far out of bounds"));
  EXPECT_THAT(FaultOf("x[0] = 7 / t;"), HasSubstr("by zero"));
  EXPECT_THAT(FaultOf("static_cast<float*>(SharedMemory())[1] = 1;", {.shared = 4}),
              HasSubstr("4 bytes of shared memory"));
  EXPECT_THAT(FaultOf("struct alignas(16) V { float v[4]; }; x[0] = AlignedAs<V>(x + 1)->v[0];"),
              HasSubstr("misaligned"));
}

TEST_F(StandInsTest, LaunchesAreChecked) {
  CUfunction kernel = Kernel("");
  EXPECT_NE(Launch(kernel, nullptr, {.block = 1025}), CUDA_SUCCESS);
  EXPECT_NE(Launch(kernel, nullptr, {.grid = 0}), CUDA_SUCCESS);
  EXPECT_NE(Launch(kernel, nullptr, {.shared = 48 * 1024 + 1}), CUDA_SUCCESS);
  EXPECT_THAT(FaultOf("", {.parameter_bytes = 16}), HasSubstr("takes 8 bytes"));
  const float on_host = 0;
  OK(Launch(kernel, &on_host));
  EXPECT_THAT(Fault(), HasSubstr("a host address"));
  CUmodule module;
  EXPECT_EQ(cuModuleLoadData(&module, Compile("", nullptr, "--gpu-architecture=sm_80").data()),
            CUDA_ERROR_NO_BINARY_FOR_GPU);
}

TEST_F(StandInsTest, DivergenceIsAFault) {
  EXPECT_THAT(FaultOf("if (t > 0) __syncthreads();", {.block = 64}), HasSubstr("has exited"));
  EXPECT_THAT(FaultOf("if (t > 0) __syncthreads();\n else __syncthreads();", {.block = 64}),
              HasSubstr("waits at the barrier"));
  EXPECT_THAT(FaultOf("if (t != 5) __shfl_xor_sync(~0U, t, 1);", {.block = 32}),
              HasSubstr("thread 5 has exited"));
}

TEST_F(StandInsTest, AReductionIsRightOnlyWithItsBarrier) {
  const auto sum = [&](const std::string& barrier) {
    std::vector<float> values(1 + 3 * 128);
    std::iota(values.begin(), values.end(), 0);
    float* x = Upload(values);
    CUfunction kernel = Kernel(R"(
        float* warps = static_cast<float*>(SharedMemory());
        float v = x[1 + blockIdx.x * blockDim.x + t];
        for (int lanes = 16; lanes > 0; lanes /= 2) v += __shfl_xor_sync(~0U, v, lanes);
        if (t % 32 == 0) warps[t / 32] = v;)" +
                               barrier + "if (t < 4) atomicAdd(x, warps[t]);");
    OK(Launch(kernel, x, {.grid = 3, .block = 128, .shared = 16}));
    return Download(x, 1)[0];
  };
  EXPECT_EQ(sum("__syncthreads();"), 384 * 385 / 2);
  EXPECT_THAT(sum(""), IsNan());
}

TEST_F(StandInsTest, TheBuiltInsCompute) {
  float* x = Upload({1.0004F, 0, 0, 0});
  OK(Launch(Kernel("double s, c; sincospi(-2.5, &s, &c); x[1] = s; x[2] = c;"
                   "x[0] = HalfToFloat(FloatToHalf(x[0])); x[3] = exp(x[3]) + __popcll(t + 7);"),
            x));
  EXPECT_THAT(Download(x, 4), ElementsAre(1, -1, 0, 4));
}

TEST_F(StandInsTest, ABrokenProgramSparesItsBatch) {
  CUfunction good = Kernel("x[0] = 3;");
  EXPECT_THAT(FaultOf("Undeclared();"), HasSubstr("Undeclared"));
  float* x = Allocate(1);
  OK(Launch(good, x));
  EXPECT_THAT(Download(x, 1), ElementsAre(3));
}

TEST_F(StandInsTest, ThreadsShareCompilations) {
  constexpr int kThreads = 32;
  const int64_t before = GetControls().host_compilations;
  std::vector<std::jthread> threads(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads[i] = std::jthread([i] {
      Gpu gpu;
      float* x = Allocate(1);
      OK(gpu.Launch(Kernel("x[0] = " + std::to_string(i) + ";"), x));
      EXPECT_THAT(gpu.Download(x, 1), ElementsAre(i));
    });
  }
  threads.clear();
  EXPECT_LT(GetControls().host_compilations - before, kThreads);
}

TEST_F(StandInsTest, TheRealNvrtcsWarningsAreErrors) {
  if (dlopen(COTANGENT_REAL_NVRTC, RTLD_NOW) == nullptr) GTEST_SKIP() << dlerror();
  setenv("COTANGENT_STAND_IN_REAL_NVRTC", COTANGENT_REAL_NVRTC, 1);
  EXPECT_THAT(Compile("x[t] = 1;"), HasSubstr("Stand-in cubin"));
  EXPECT_THAT(Compile("int unused; x[t] = 1;"), HasSubstr("warning"));
  unsetenv("COTANGENT_STAND_IN_REAL_NVRTC");
}

TEST_F(StandInsTest, AMissingEdgeAndAFreedOperandShowInAGraph) {
  float* x = Upload({0});
  const auto capture = [&](bool with_edge) {
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamBeginCapture(stream(), CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(Launch(Kernel("x[0] = 1;"), x));
    if (!with_edge) {
      OK(cuStreamUpdateCaptureDependencies(stream(), nullptr, nullptr, 0,
                                           CU_STREAM_SET_CAPTURE_DEPENDENCIES));
    }
    OK(Launch(Kernel("x[0] *= 2;"), x));
    OK(cuStreamEndCapture(stream(), &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    return executable;
  };
  OK(cuGraphLaunch(capture(false), stream()));
  EXPECT_THAT(Download(x, 1), ElementsAre(1));
  CUgraphExec whole = capture(true);
  OK(cuGraphLaunch(whole, stream()));
  EXPECT_THAT(Download(x, 1), ElementsAre(2));

  OK(cuGraphLaunch(whole, stream()));
  OK(cuMemFree(Address(x)));
  OK(cuStreamSynchronize(stream()));
  OK(cuGraphLaunch(whole, stream()));
  EXPECT_THAT(Fault(), HasSubstr("has been freed"));
}

TEST_F(StandInsTest, WaitingInvalidatesACapture) {
  CUgraph graph;
  OK(cuStreamBeginCapture(stream(), CU_STREAM_CAPTURE_MODE_RELAXED));
  EXPECT_EQ(cuStreamSynchronize(stream()), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  EXPECT_EQ(cuStreamEndCapture(stream(), &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

TEST_F(StandInsTest, ProductsAreColumnMajorAndChecked) {
  cublasHandle_t handle;
  OK(cublasCreate(&handle));
  OK(cublasSetStream(handle, stream()));
  const float one = 1, zero = 0, fine = 1 + 0x1p-12F;
  float* a = Upload({fine, 2, 3, 4, 5, 6});
  float* b = Upload({1, 10, 100});
  float* c = Allocate(2);
  const auto gemm = [&](cublasOperation_t operation, int64_t lda, float* result,
                        cublasComputeType_t compute = CUBLAS_COMPUTE_32F) {
    return cublasGemmEx_64(handle, operation, CUBLAS_OP_N, 2, 1, 3, &one, a, CUDA_R_32F, lda, b,
                           CUDA_R_32F, 3, &zero, result, CUDA_R_32F, 2, compute,
                           CUBLAS_GEMM_DEFAULT);
  };
  OK(gemm(CUBLAS_OP_N, 2, c));
  EXPECT_THAT(Download(c, 2), ElementsAre(530 + fine, 642));
  OK(gemm(CUBLAS_OP_T, 3, c, CUBLAS_COMPUTE_32F_FAST_TF32));
  EXPECT_THAT(Download(c, 2), ElementsAre(321, 654));
  EXPECT_EQ(gemm(CUBLAS_OP_T, 2, c), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(gemm(CUBLAS_OP_N, 2, b + 1), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(gemm(CUBLAS_OP_N, 3, c), CUBLAS_STATUS_EXECUTION_FAILED);
}

// Two groups of one channel each, on channels-last images of 1 by 3, with filters of 1 by 2.
TEST_F(StandInsTest, ConvolutionsAreRightAndCheckTheirWorkspace) {
  cudnnHandle_t handle;
  cudnnTensorDescriptor_t x, y;
  cudnnFilterDescriptor_t w;
  cudnnConvolutionDescriptor_t window;
  OK(cudnnCreate(&handle));
  OK(cudnnSetStream(handle, stream()));
  OK(cudnnCreateTensorDescriptor(&x));
  OK(cudnnCreateTensorDescriptor(&y));
  OK(cudnnCreateFilterDescriptor(&w));
  OK(cudnnCreateConvolutionDescriptor(&window));
  const int x_sizes[] = {1, 2, 1, 3}, y_sizes[] = {1, 2, 1, 2}, w_sizes[] = {2, 1, 1, 2};
  const int strides[] = {6, 1, 6, 2}, zeros[] = {0, 0}, ones[] = {1, 1};
  OK(cudnnSetTensorNdDescriptor(x, CUDNN_DATA_FLOAT, 4, x_sizes, strides));
  OK(cudnnSetTensorNdDescriptor(y, CUDNN_DATA_FLOAT, 4, y_sizes, strides));
  OK(cudnnSetFilterNdDescriptor(w, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, 4, w_sizes));
  OK(cudnnSetConvolutionNdDescriptor(window, 2, zeros, ones, ones, CUDNN_CROSS_CORRELATION,
                                     CUDNN_DATA_FLOAT));
  OK(cudnnSetConvolutionGroupCount(window, 2));

  const float one = 1, zero = 0;
  const float* input = Upload({1, 4, 2, 5, 3, 6});
  const float* filter = Upload({1, 10, 2, 20});
  const float* gradient = Upload({1, 3, 2, 4});
  float* result = Allocate(6);
  float* workspace = Upload(std::vector<float>(6));
  const auto forward = [&](size_t bytes, cudnnTensorDescriptor_t output) {
    return cudnnConvolutionForward(handle, &one, x, input, w, filter, window,
                                   CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, workspace,
                                   bytes, &zero, output, result);
  };
  EXPECT_EQ(forward(23, y), CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(forward(24, x), CUDNN_STATUS_BAD_PARAM);
  OK(forward(24, y));
  EXPECT_THAT(Download(result, 4), ElementsAre(21, 108, 32, 130));
  EXPECT_THAT(Download(workspace, 6), Each(IsNan()));
  OK(cudnnConvolutionBackwardData(handle, &one, w, filter, y, gradient, window,
                                  CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, nullptr, 0, &zero, x, result));
  EXPECT_THAT(Download(result, 6), ElementsAre(1, 6, 12, 68, 20, 80));
  OK(cudnnConvolutionBackwardFilter(handle, &one, x, input, y, gradient, window,
                                    CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, workspace, 24, &zero, w,
                                    result));
  EXPECT_THAT(Download(result, 4), ElementsAre(5, 8, 32, 39));
}

}  // namespace
}  // namespace cotangent::stand_in
