// This uses the legacy calls, which cuDNN 9 deprecates but keeps. Their contract is short enough to
// check without a GPU, and the graph API's is not. No other file knows of the choice.

#include "cotangent/kernels/cuda/cudnn_convolution.h"

#include <algorithm>
#include <array>
#include <climits>
#include <map>
#include <memory>
#include <vector>

#include "cotangent/core/storage/layout.h"
#include "cotangent/kernels/cuda/runtime/launch.h"
#include "cotangent/kernels/cuda/runtime/stream.h"

namespace cotangent::cuda {
namespace {

struct LegacyApi {
  const Library& library = Cudnn().library;

  COTANGENT_ENTRY(cudnnCreateTensorDescriptor);
  COTANGENT_ENTRY(cudnnSetTensorNdDescriptor);
  COTANGENT_ENTRY(cudnnDestroyTensorDescriptor);
  COTANGENT_ENTRY(cudnnCreateFilterDescriptor);
  COTANGENT_ENTRY(cudnnSetFilterNdDescriptor);
  COTANGENT_ENTRY(cudnnDestroyFilterDescriptor);
  COTANGENT_ENTRY(cudnnCreateConvolutionDescriptor);
  COTANGENT_ENTRY(cudnnSetConvolutionNdDescriptor);
  COTANGENT_ENTRY(cudnnSetConvolutionGroupCount);
  COTANGENT_ENTRY(cudnnSetConvolutionMathType);
  COTANGENT_ENTRY(cudnnDestroyConvolutionDescriptor);

  COTANGENT_ENTRY(cudnnGetConvolutionForwardAlgorithm_v7);
  COTANGENT_ENTRY(cudnnFindConvolutionForwardAlgorithm);
  COTANGENT_ENTRY(cudnnGetConvolutionForwardWorkspaceSize);
  COTANGENT_ENTRY(cudnnConvolutionForward);

  COTANGENT_ENTRY(cudnnGetConvolutionBackwardDataAlgorithm_v7);
  COTANGENT_ENTRY(cudnnFindConvolutionBackwardDataAlgorithm);
  COTANGENT_ENTRY(cudnnGetConvolutionBackwardDataWorkspaceSize);
  COTANGENT_ENTRY(cudnnConvolutionBackwardData);

  COTANGENT_ENTRY(cudnnGetConvolutionBackwardFilterAlgorithm_v7);
  COTANGENT_ENTRY(cudnnFindConvolutionBackwardFilterAlgorithm);
  COTANGENT_ENTRY(cudnnGetConvolutionBackwardFilterWorkspaceSize);
  COTANGENT_ENTRY(cudnnConvolutionBackwardFilter);
};

const LegacyApi& Api() {
  static const LegacyApi* const kApi = new LegacyApi;
  return *kApi;
}

// False if cuDNN does not take the problem. Any other failure throws.
bool Accepted(cudnnStatus_t status, const char* call) {
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return false;
  Check(status, call);
  return true;
}

template <typename Handle>
std::shared_ptr<Handle> NewDescriptor(const Entry<cudnnStatus_t(Handle**)>& create,
                                      const Entry<cudnnStatus_t(Handle*)>& destroy) {
  Handle* handle = nullptr;
  create(&handle);
  return {handle, [&destroy](Handle* made) { CheckInDestructor(destroy, made); }};
}

struct Problem {
  ConvolutionPass pass;
  DataType dtype;
  ConvolutionShape shape;
  bool allow_tf32;
  bool deterministic;
  int64_t workspace_limit;

  // cuDNN wants two or three.
  std::vector<WindowAxis> Axes() const {
    const auto& [depth, height, width] = shape.window;
    if (depth.image * depth.positions * depth.taps == 1 && depth.before == 0)
      return {height, width};
    return {depth, height, width};
  }

  Shape Sizes(Shape leading, Int WindowAxis::* field) const {
    for (const WindowAxis& axis : Axes()) leading.push_back(axis.*field);
    return leading;
  }
  Shape x() const {
    return Sizes({shape.batch, shape.groups * shape.channels}, &WindowAxis::image);
  }
  Shape w() const {
    return Sizes({shape.groups * shape.filters, shape.channels}, &WindowAxis::taps);
  }
  Shape y() const {
    return Sizes({shape.batch, shape.groups * shape.filters}, &WindowAxis::positions);
  }

  bool FitsCudnn() const {
    const auto fits = [](int64_t count) { return count > 0 && count <= INT_MAX; };
    return fits(ElementCount(x())) && fits(ElementCount(w())) && fits(ElementCount(y())) &&
           std::ranges::all_of(Axes(), [&](const WindowAxis& axis) {
             return HasSymmetricPadding(axis) && fits(axis.stride) && fits(axis.dilation) &&
                    fits(axis.image + 2 * axis.before);
           });
  }

  // A small problem is not worth timing, nor the rounding error of Winograd's method or the FFT.
  bool IsLarge() const {
    constexpr int64_t kLeastProducts = 1 << 24;
    return ElementCount(y()) * (ElementCount(w()) / w()[0]) >= kLeastProducts;
  }

  // Winograd's method needs large tiles for filters beyond 3x3, and then rounds as much as TF32.
  bool IsAccurateEnough(int algorithm) const {
    const int first = pass == ConvolutionPass::kForward ? int{CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD}
                      : pass == ConvolutionPass::kInputGradient
                          ? int{CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD}
                          : int{CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD};
    const bool is_winograd = algorithm == first || algorithm == first + 1;  // Fused, or not.
    return !is_winograd || (allow_tf32 && dtype == DataType::kFloat32) ||
           Sizes({}, &WindowAxis::taps) == Shape{3, 3};
  }

  // cuDNN's default would let float32 round to TF32.
  cudnnMathType_t Math() const {
    if (dtype == DataType::kFloat64) return CUDNN_DEFAULT_MATH;
    return dtype == DataType::kFloat32 && !allow_tf32 ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH;
  }

  cudnnDataType_t LibraryType() const {
    if (dtype == DataType::kFloat16) return CUDNN_DATA_HALF;
    if (dtype == DataType::kBFloat16) return CUDNN_DATA_BFLOAT16;
    return dtype == DataType::kFloat32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
  }
};

std::vector<int> Ints(const Shape& values) { return {values.begin(), values.end()}; }

struct Descriptors {
  static std::shared_ptr<cudnnTensorStruct> OfTensor(const Problem& p, const Shape& sizes) {
    auto tensor =
        NewDescriptor(Api().cudnnCreateTensorDescriptor, Api().cudnnDestroyTensorDescriptor);
    Api().cudnnSetTensorNdDescriptor(tensor.get(), p.LibraryType(), sizes.size(),
                                     Ints(sizes).data(), Ints(Layout::Dense(sizes).strides).data());
    return tensor;
  }

  explicit Descriptors(const Problem& p)
      : x(OfTensor(p, p.x())),
        y(OfTensor(p, p.y())),
        w(NewDescriptor(Api().cudnnCreateFilterDescriptor, Api().cudnnDestroyFilterDescriptor)),
        window(NewDescriptor(Api().cudnnCreateConvolutionDescriptor,
                             Api().cudnnDestroyConvolutionDescriptor)) {
    Api().cudnnSetFilterNdDescriptor(w.get(), p.LibraryType(), CUDNN_TENSOR_NCHW, p.w().size(),
                                     Ints(p.w()).data());
    Api().cudnnSetConvolutionNdDescriptor(
        window.get(), p.Axes().size(), Ints(p.Sizes({}, &WindowAxis::before)).data(),
        Ints(p.Sizes({}, &WindowAxis::stride)).data(),
        Ints(p.Sizes({}, &WindowAxis::dilation)).data(), CUDNN_CROSS_CORRELATION,
        p.dtype == DataType::kFloat64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT);
    Api().cudnnSetConvolutionGroupCount(window.get(), p.shape.groups);
    Api().cudnnSetConvolutionMathType(window.get(), p.Math());
  }

  std::shared_ptr<cudnnTensorStruct> x;
  std::shared_ptr<cudnnTensorStruct> y;
  std::shared_ptr<cudnnFilterStruct> w;
  std::shared_ptr<cudnnConvolutionStruct> window;
};

// The calls of the three passes have one form, over the descriptors of two operands and a result.
template <typename Trial>
std::optional<LibraryConvolution> Choose(const Problem& p, const Descriptors& all, auto* a, auto* b,
                                         auto* c, const auto& rank_by_rule,
                                         const auto& rank_by_time, const auto& size_workspace,
                                         const auto& convolve) {
  cudnnHandle_t handle = Stream::Current().cudnn();
  cudnnConvolutionDescriptor_t window = all.window.get();
  std::array<Trial, 16> trials{};
  int count = 0;
  const auto& rank = p.IsLarge() && !p.deterministic ? rank_by_time : rank_by_rule;
  if (!Accepted(rank.Try(handle, a, b, window, c, trials.size(), &count, trials.data()),
                "ranking cuDNN's algorithms")) {
    return std::nullopt;
  }
  for (const Trial& trial : std::span(trials).first(count)) {
    const bool is_direct = trial.algo <= 1;  // In each pass, the first two are plain sums.
    if (trial.status != CUDNN_STATUS_SUCCESS || !(is_direct || p.IsLarge()) ||
        !p.IsAccurateEnough(trial.algo) ||
        (p.deterministic && trial.determinism != CUDNN_DETERMINISTIC)) {
      continue;
    }
    if (p.Math() == CUDNN_TENSOR_OP_MATH) Api().cudnnSetConvolutionMathType(window, trial.mathType);
    size_t bytes = 0;
    if (!Accepted(size_workspace.Try(handle, a, b, window, c, trial.algo, &bytes),
                  "sizing cuDNN's workspace") ||
        std::cmp_greater(bytes, p.workspace_limit)) {
      continue;
    }
    LogIfVerbose("cuDNN takes pass ", static_cast<int>(p.pass), " of ", Bracketed(p.x()), " by ",
                 Bracketed(p.w()), " with algorithm ", trial.algo, " and ", bytes, " bytes");
    const auto run = [=, &convolve, owner = all, algorithm = trial.algo](
                         const void* first, const void* second, void* result, void* workspace) {
      if (p.pass == ConvolutionPass::kInputGradient) std::swap(first, second);
      const auto call = [&](auto one, decltype(one) zero) {
        convolve(Stream::Current().cudnn(), &one, a, first, b, second, window, algorithm, workspace,
                 bytes, &zero, c, result);
      };
      p.dtype == DataType::kFloat64 ? call(1.0, 0) : call(1.0F, 0);
    };
    return LibraryConvolution{static_cast<int64_t>(bytes), run};
  }
  return std::nullopt;
}

std::optional<LibraryConvolution> Make(const Problem& p) {
  const LegacyApi& api = Api();
  const Descriptors d(p);
  if (p.pass == ConvolutionPass::kForward) {
    return Choose<cudnnConvolutionFwdAlgoPerf_t>(
        p, d, d.x.get(), d.w.get(), d.y.get(), api.cudnnGetConvolutionForwardAlgorithm_v7,
        api.cudnnFindConvolutionForwardAlgorithm, api.cudnnGetConvolutionForwardWorkspaceSize,
        api.cudnnConvolutionForward);
  }
  if (p.pass == ConvolutionPass::kInputGradient) {
    return Choose<cudnnConvolutionBwdDataAlgoPerf_t>(
        p, d, d.w.get(), d.y.get(), d.x.get(), api.cudnnGetConvolutionBackwardDataAlgorithm_v7,
        api.cudnnFindConvolutionBackwardDataAlgorithm,
        api.cudnnGetConvolutionBackwardDataWorkspaceSize, api.cudnnConvolutionBackwardData);
  }
  return Choose<cudnnConvolutionBwdFilterAlgoPerf_t>(
      p, d, d.x.get(), d.y.get(), d.w.get(), api.cudnnGetConvolutionBackwardFilterAlgorithm_v7,
      api.cudnnFindConvolutionBackwardFilterAlgorithm,
      api.cudnnGetConvolutionBackwardFilterWorkspaceSize, api.cudnnConvolutionBackwardFilter);
}

}  // namespace

bool HasSymmetricPadding(const WindowAxis& axis) {
  const int64_t slack = axis.image + 2 * axis.before - (axis.taps - 1) * axis.dilation - 1;
  return slack >= 0 && slack / axis.stride + 1 == axis.positions;
}

std::optional<LibraryConvolution> MakeLibraryConvolution(ConvolutionPass pass, DataType dtype,
                                                         const ConvolutionShape& shape,
                                                         const CudaSettings& settings) {
  constexpr int64_t kMostWorkspace = 1 << 30;
  const int64_t limit = settings.max_allocation_bytes > 0
                            ? std::min(settings.max_allocation_bytes / 4, kMostWorkspace)
                            : kMostWorkspace;
  const Problem problem{pass, dtype, shape, settings.allow_tf32, settings.deterministic, limit};
  if (!problem.FitsCudnn()) return std::nullopt;

  const std::scoped_lock no_capture(Gpu::Get().capture_mutex());
  if (!problem.IsLarge()) return Make(problem);
  // Layers repeat their shapes, and timing is slow.
  static auto* const chosen = new std::map<Words, std::optional<LibraryConvolution>>;
  Words key = ToWords(shape, limit);
  key.insert(key.end(), {static_cast<int64_t>(pass), static_cast<int64_t>(dtype),
                         settings.allow_tf32, settings.deterministic});
  if (!chosen->contains(key)) chosen->emplace(key, Make(problem));
  return chosen->at(key);
}

}  // namespace cotangent::cuda
