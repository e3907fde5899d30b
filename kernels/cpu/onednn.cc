#include "cotangent/kernels/cpu/onednn.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <oneapi/dnnl/dnnl.hpp>

#include "absl/cleanup/cleanup.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/allocator.h"

namespace cotangent::cpu {
namespace {

using Descriptor = dnnl::memory::desc;
constexpr auto kFloat = dnnl::memory::data_type::f32;

const dnnl::engine& Engine() {
  static const auto* const engine = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

// Scratch memory comes from the caller, which is what lets threads share a primitive.
dnnl::primitive_attr CallerScratch() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return attributes;
}

// A primitive of up to three arrays.
class Primitive {
 public:
  Primitive(const dnnl::primitive_desc_base& description, std::vector<int> roles)
      : primitive_(description.get()), roles_(std::move(roles)) {
    roles_.push_back(DNNL_ARG_SCRATCHPAD);
    for (const int role : roles_)
      descriptors_.push_back(description.query_md(dnnl::query::exec_arg_md, role));
  }

  int64_t scratch_bytes() const { return static_cast<int64_t>(descriptors_.back().get_size()); }
  const Descriptor& descriptor(int index) const { return descriptors_[index]; }

  // The arrays in the order of their roles, then the scratch memory.
  void Run(std::initializer_list<const void*> arrays) const {
    // A stream for the CPU is cheap. One that outlived the call could be gone by the time that a
    // static destructor runs a session.
    const dnnl::stream stream(Engine());
    std::array<dnnl::memory, 4> memories;
    std::array<dnnl_exec_arg_t, 4> arguments;
    for (size_t i = 0; i < roles_.size(); ++i) {
      memories[i] = {descriptors_[i], Engine(), const_cast<void*>(arrays.begin()[i])};
      arguments[i] = {roles_[i], memories[i].get()};
    }
    const dnnl_status_t status = dnnl_primitive_execute(
        primitive_.get(), stream.get(), static_cast<int>(roles_.size()), arguments.data());
    if (status != dnnl_success) {
      Fail(status == dnnl_out_of_memory ? ErrorCode::kOutOfMemory : ErrorCode::kInternal,
           "oneDNN failed with status ", status, ".");
    }
  }

 private:
  dnnl::primitive primitive_;
  std::vector<int> roles_;
  std::vector<Descriptor> descriptors_;
};

Primitive Reorder(const Descriptor& from, const Descriptor& to) {
  return {dnnl::reorder::primitive_desc(Engine(), from, Engine(), to, CallerScratch()),
          {DNNL_ARG_FROM, DNNL_ARG_TO}};
}

Descriptor ChannelsLast(int64_t batch, int64_t channels, Shape shape) {
  shape.insert(shape.begin(), {batch, channels});
  AxisOrder order = AxesInOrder(std::ssize(shape));
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return {shape, kFloat, Layout::Dense(shape, order).strides};
}

// oneDNN chooses how the weights are blocked, so each run also reorders them or their gradient.
VendorKernel Convolution(ConvolutionPass pass, const WindowGeometry& g, int64_t filters,
                         int64_t groups) {
  Shape weight_shape = g.window;
  weight_shape.insert(weight_shape.begin(), {filters / groups, g.channels / groups});
  if (groups > 1) weight_shape.insert(weight_shape.begin(), groups);
  const Descriptor plain(weight_shape, kFloat, Layout::Dense(weight_shape).strides);
  const Descriptor w(weight_shape, kFloat, dnnl::memory::format_tag::any);
  const Descriptor x = ChannelsLast(g.batch, g.channels, g.image);
  const Descriptor y = ChannelsLast(g.batch, filters, g.positions);
  Shape gaps = g.dilations;  // oneDNN counts the elements skipped between taps.
  for (int64_t& gap : gaps) --gap;

  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  const dnnl::convolution_forward::primitive_desc forward(
      Engine(), dnnl::prop_kind::forward_training, kDirect, x, w, y, g.strides, gaps, g.before,
      g.after, CallerScratch());
  const Primitive convolve = [&]() -> Primitive {
    if (pass == ConvolutionPass::kForward)
      return {forward, {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST}};
    if (pass == ConvolutionPass::kInputGradient) {
      return {dnnl::convolution_backward_data::primitive_desc(Engine(), kDirect, x, w, y, g.strides,
                                                              gaps, g.before, g.after, forward,
                                                              CallerScratch()),
              {DNNL_ARG_DIFF_DST, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_SRC}};
    }
    return {dnnl::convolution_backward_weights::primitive_desc(Engine(), kDirect, x, w, y,
                                                               g.strides, gaps, g.before, g.after,
                                                               forward, CallerScratch()),
            {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST}};
  }();

  const bool gives_weights = pass == ConvolutionPass::kWeightGradient;
  const Descriptor& blocked = convolve.descriptor(1);
  const Primitive reorder = gives_weights ? Reorder(blocked, plain) : Reorder(plain, blocked);
  const int64_t weight_bytes = RoundUp(static_cast<int64_t>(blocked.get_size()), kAlignment);
  return {weight_bytes + std::max(convolve.scratch_bytes(), reorder.scratch_bytes()),
          [=](const float* a, const float* b, float* result, std::byte* weights) {
            std::byte* scratch = weights + weight_bytes;
            if (gives_weights) {
              convolve.Run({a, weights, b, scratch});
              reorder.Run({weights, result, scratch});
            } else {
              reorder.Run({b, weights, scratch});
              convolve.Run({a, weights, result, scratch});
            }
          }};
}

// oneDNN reads the memory order off the strides, even those of axes of size 1.
Descriptor MatrixOf(const Layout& layout) {
  return {layout.shape, kFloat,
          Layout::Dense(layout.shape, layout.IsDense() ? Order::kC : Order::kF).strides};
}

VendorKernel MatMul(const Layout& a, const Layout& b) {
  const Descriptor c = MatrixOf(Layout::Dense({a.shape[0], b.shape[1]}));
  const Primitive multiply(
      dnnl::matmul::primitive_desc(Engine(), MatrixOf(a), MatrixOf(b), c, CallerScratch()),
      {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST});
  return {multiply.scratch_bytes(), [=](const float* x, const float* y, float* z,
                                        std::byte* scratch) { multiply.Run({x, y, z, scratch}); }};
}

// oneDNN destroys its lists of implementations at exit. Its primitives still run after that, but it
// cannot make any more.
constinit std::atomic<bool> is_exiting = false;

// `has_handler` is the flag for this kind of primitive, each of which has a list of its own.
template <typename Make>
std::optional<VendorKernel> UnlessDeclined(std::atomic<bool>& has_handler, const Make& make) {
  if (is_exiting) return std::nullopt;
  // A handler that is registered after a list has been made runs before that list is destroyed.
  const absl::Cleanup watch_exit = [&] {
    if (!has_handler.exchange(true)) std::atexit([] { is_exiting = true; });
  };
  try {
    return make();
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory) Fail(ErrorCode::kOutOfMemory, "oneDNN: ", error.what());
    return std::nullopt;
  }
}

}  // namespace

std::optional<VendorKernel> MakeMatMul(const Layout& a, const Layout& b) {
  static constinit std::atomic<bool> has_handler = false;
  return UnlessDeclined(has_handler, [&] { return MatMul(a, b); });
}

std::optional<VendorKernel> MakeConvolution(ConvolutionPass pass, const WindowGeometry& geometry,
                                            int64_t filters, int64_t groups) {
  static constinit std::array<std::atomic<bool>, 3> has_handler = {};
  return UnlessDeclined(has_handler[static_cast<int>(pass)],
                        [&] { return Convolution(pass, geometry, filters, groups); });
}

}  // namespace cotangent::cpu
