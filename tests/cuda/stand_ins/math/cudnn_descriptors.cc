#include "cotangent/tests/cuda/stand_ins/math/cudnn_descriptors.h"

#include <algorithm>
#include <numeric>

using namespace cotangent::stand_in;

// A descriptor that has not been set has no axes.
struct cudnnTensorStruct {
  Element type;
  Layout layout;
};

struct cudnnFilterStruct {
  Element type;
  Layout layout;
  cudnnTensorFormat_t format;
};

struct cudnnConvolutionStruct {
  Element compute;
  Window window;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
};

namespace {

constexpr cudnnStatus_t kBad = CUDNN_STATUS_BAD_PARAM;

template <typename T>
T& Get(T* descriptor) {
  return Handles<T>::Get(descriptor, kBad, "descriptor of this kind");
}

template <typename T>
cudnnStatus_t Create(const char* function, T** descriptor) {
  return CudnnCall(function, [&] { *descriptor = Handles<T>::Add({}); });
}

template <typename T>
cudnnStatus_t Destroy(const char* function, T* descriptor) {
  return CudnnCall(function, [&] {
    if (descriptor != nullptr) Handles<T>::Remove(descriptor, kBad, "descriptor of this kind");
  });
}

Element ElementOf(cudnnDataType_t type) {
  if (type == CUDNN_DATA_HALF) return Element::kHalf;
  if (type == CUDNN_DATA_BFLOAT16) return Element::kBFloat16;
  if (type == CUDNN_DATA_FLOAT) return Element::kFloat;
  Require(type == CUDNN_DATA_DOUBLE, CUDNN_STATUS_NOT_SUPPORTED, "data type ", type,
          " is not modelled");
  return Element::kDouble;
}

std::vector<int64_t> ReadAtLeast(int least, const int* values, int count, const char* what) {
  for (int i = 0; i < count; ++i) {
    Require(values[i] >= least, kBad, what, " ", i, " is ", values[i], ", and must be at least ",
            least);
  }
  return {values, values + count};
}

std::vector<int64_t> ReadSizes(const int* sizes, int rank) {
  Require(rank == 4 || rank == 5, kBad, "a convolution's tensors have 4 or 5 axes, not ", rank);
  return ReadAtLeast(1, sizes, rank, "size");
}

void RequireSmall(const Layout& layout) {
  double count = 1;
  for (const int64_t size : layout.sizes) count *= size;
  Require(count <= INT32_MAX && layout.Span() <= INT32_MAX, CUDNN_STATUS_NOT_SUPPORTED);
}

std::vector<int64_t> PackedStrides(const std::vector<int64_t>& sizes, cudnnTensorFormat_t format) {
  std::vector<int> axes(sizes.size());
  std::iota(axes.rbegin(), axes.rend(), 0);
  if (format == CUDNN_TENSOR_NHWC) std::rotate(axes.begin(), axes.end() - 2, axes.end() - 1);
  std::vector<int64_t> strides(sizes.size());
  int64_t stride = 1;
  for (const int axis : axes) {
    strides[axis] = stride;
    stride = std::min<int64_t>(stride * sizes[axis], INT32_MAX);
  }
  return strides;
}

// Whether each image is packed in that format. There may be gaps between the images.
bool HasPackedImages(const Layout& layout, cudnnTensorFormat_t format) {
  const std::vector<int64_t> packed = PackedStrides(layout.sizes, format);
  for (int axis = 1; axis < layout.rank(); ++axis) {
    if (layout.sizes[axis] > 1 && layout.strides[axis] != packed[axis]) return false;
  }
  return true;
}

// Whether some axis steps by less than the extent of those with smaller strides.
bool OverlapsItself(const Layout& layout) {
  std::vector<int> axes(layout.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](int axis) { return layout.strides[axis]; });
  int64_t span = 1;
  for (const int axis : axes) {
    if (layout.sizes[axis] > 1 && layout.strides[axis] < span) return true;
    span += (layout.sizes[axis] - 1) * layout.strides[axis];
  }
  return false;
}

void CheckShapes(const Layout& x, const Layout& w, const Layout& y, const Window& window) {
  Require(x.rank() > 0 && w.rank() == x.rank() && y.rank() == x.rank() &&
              std::ssize(window.padding) + 2 == x.rank(),
          kBad, "x, w and y have ", x.rank(), ", ", w.rank(), " and ", y.rank(),
          " axes, and the convolution has ", window.padding.size());
  Require(x.sizes[1] == w.sizes[1] * window.groups && w.sizes[0] % window.groups == 0, kBad,
          "x has ", x.sizes[1], " channels, and w maps ", w.sizes[1], " to ", w.sizes[0], ", in ",
          window.groups, " groups");
  std::vector<int64_t> expected = {x.sizes[0], w.sizes[0]};
  for (int axis = 0; axis + 2 < x.rank(); ++axis) {
    const int64_t reach = (w.sizes[axis + 2] - 1) * window.dilations[axis] + 1;
    const int64_t padded = x.sizes[axis + 2] + 2 * window.padding[axis];
    Require(reach <= padded, kBad, "the filter is larger than the padded input");
    expected.push_back(1 + (padded - reach) / window.strides[axis]);
  }
  for (int axis = 0; axis < y.rank(); ++axis) {
    Require(y.sizes[axis] == expected[axis], kBad, "axis ", axis, " of y has size ", y.sizes[axis],
            ", and must have ", expected[axis]);
  }
}

// A channels-last filter needs channels-last images. A channels-first one takes any strides, except
// in the incoming gradient.
bool LayoutsSupported(Pass pass, const Layout& x, cudnnTensorFormat_t filter, const Layout& y) {
  if (filter == CUDNN_TENSOR_NHWC) return HasPackedImages(x, filter) && HasPackedImages(y, filter);
  return pass == Pass::kForward || HasPackedImages(y, filter);
}

}  // namespace

Problem cotangent::stand_in::ReadProblem(const Descriptors& descriptors) {
  const Pass pass = descriptors.pass;
  const cudnnTensorStruct& x = Get(descriptors.x);
  const cudnnFilterStruct& w = Get(descriptors.w);
  const cudnnTensorStruct& y = Get(descriptors.y);
  const auto& [compute, window, math] = Get(descriptors.convolution);
  CheckShapes(x.layout, w.layout, y.layout, window);
  Require(x.type == w.type && x.type == y.type, kBad, "x, w and y differ in type");
  Require(compute == (x.type == Element::kDouble ? x.type : Element::kFloat),
          CUDNN_STATUS_NOT_SUPPORTED, "the compute type must be double for double, or else float");
  Require(!(pass == Pass::kForward && OverlapsItself(y.layout)) &&
              !(pass == Pass::kBackwardData && OverlapsItself(x.layout)),
          kBad, "the result's strides make it overlap itself");
  const bool tf32 = x.type == Element::kFloat && math != CUDNN_FMA_MATH;
  return {.convolution = {pass, x.type, x.layout, w.layout, y.layout, window, tf32},
          .math = math,
          .supported = LayoutsSupported(pass, x.layout, w.format, y.layout)};
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* descriptor) {
  return Create(__func__, descriptor);
}

cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t* descriptor) {
  return Create(__func__, descriptor);
}

cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t* descriptor) {
  return Create(__func__, descriptor);
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t descriptor) {
  return Destroy(__func__, descriptor);
}

cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t descriptor) {
  return Destroy(__func__, descriptor);
}

cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t descriptor) {
  return Destroy(__func__, descriptor);
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t descriptor, cudnnDataType_t type,
                                         int rank, const int sizes[], const int strides[]) {
  return CudnnCall(__func__, [&] {
    const Layout layout{ReadSizes(sizes, rank), ReadAtLeast(1, strides, rank, "stride")};
    RequireSmall(layout);
    Get(descriptor) = {ElementOf(type), layout};
  });
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t descriptor, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int rank, const int sizes[]) {
  return CudnnCall(__func__, [&] {
    Require(format == CUDNN_TENSOR_NCHW || format == CUDNN_TENSOR_NHWC, kBad, "format ", format,
            " is not for floating-point filters");
    Layout layout{.sizes = ReadSizes(sizes, rank)};
    layout.strides = PackedStrides(layout.sizes, format);
    RequireSmall(layout);
    Get(descriptor) = {ElementOf(type), layout, format};
  });
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t descriptor, int rank,
                                              const int padding[], const int strides[],
                                              const int dilations[], cudnnConvolutionMode_t mode,
                                              cudnnDataType_t compute) {
  return CudnnCall(__func__, [&] {
    Require(rank == 2 || rank == 3, kBad, "a convolution has 2 or 3 axes of space, not ", rank);
    Require(mode == CUDNN_CONVOLUTION || mode == CUDNN_CROSS_CORRELATION, kBad, "unknown mode");
    Get(descriptor).compute = ElementOf(compute);
    descriptor->window = {.padding = ReadAtLeast(0, padding, rank, "padding"),
                          .strides = ReadAtLeast(1, strides, rank, "stride"),
                          .dilations = ReadAtLeast(1, dilations, rank, "dilation"),
                          .flipped = mode == CUDNN_CONVOLUTION,
                          .groups = descriptor->window.groups};
  });
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t descriptor, int groups) {
  return CudnnCall(__func__, [&] {
    Require(groups > 0, kBad, "the group count is ", groups);
    Get(descriptor).window.groups = groups;
  });
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t descriptor,
                                          cudnnMathType_t math) {
  return CudnnCall(__func__, [&] {
    Require(static_cast<unsigned>(math) <= CUDNN_FMA_MATH, kBad, "unknown math type ", math);
    Get(descriptor).math = math;
  });
}
