// Primitives that slide a window: unfold, fold, and the three convolutions.

#include "cotangent/executors/reference/primitives.h"
#include "cotangent/ops/rules/window_rules.h"

namespace cotangent {
namespace {

constexpr int64_t kInPadding = -1;

// Which element of a spatial plane each tap reads at each position, all counted in C order.
struct TapTable {
  int64_t taps;
  int64_t positions;
  int64_t plane;
  std::vector<int64_t> elements;  // [taps, positions]

  TapTable(const NodeView& op, const SDVariable& image) {
    const Window window = Window::Of(op);
    const Shape input = ToShape(SpatialShape(image));
    const Shape size = ToShape(window.size);
    const Shape output = ToShape(window.Positions(ToDims(input)));
    taps = ElementCount(size);
    positions = ElementCount(output);
    plane = ElementCount(input);
    elements.resize(taps * positions);
    for (int64_t i = 0; i < taps * positions; ++i) {
      int64_t tap = i / positions;
      int64_t position = i % positions;
      int64_t stride = 1;
      for (int axis = window.rank() - 1; axis >= 0 && elements[i] != kInPadding; --axis) {
        const int64_t at = position % output[axis] * window.strides[axis].value() +
                           tap % size[axis] * window.dilations[axis].value() -
                           window.before[axis].value();
        elements[i] = at < 0 || at >= input[axis] ? kInPadding : elements[i] + at * stride;
        tap /= size[axis];
        position /= output[axis];
        stride *= input[axis];
      }
    }
  }

  // Calls `visit(index among the taps, index in the image)` for every tap outside the padding.
  template <typename Visit>
  void ForEachTap(int64_t planes, const Visit& visit) const {
    for (int64_t p = 0; p < planes; ++p) {
      for (int64_t i = 0; i < taps * positions; ++i) {
        if (elements[i] != kInPadding) visit(p * taps * positions + i, p * plane + elements[i]);
      }
    }
  }
};

NDArray UnfoldImage(const NodeView& op, Arrays inputs) {
  const NDArray& x = inputs[0];
  return InWidestType(x.dtype(), [&]<typename T>(T) {
    const std::vector<T> image = x.ToVector<T>();
    const T fill = NDArray::Scalar(op.Get<double>("fill")).Cast(x.dtype()).Item<T>();
    std::vector<T> taps(ElementCount(OutputShape(op)), fill);
    TapTable(op, op.input()).ForEachTap(x.dim(0) * x.dim(1), [&](int64_t tap, int64_t element) {
      taps[tap] = image[element];
    });
    return MakeOutput(op, taps);
  });
}

NDArray FoldTaps(const NodeView& op, Arrays inputs) {
  const NDArray& x = inputs[0];
  return InWidestType(x.dtype(), [&]<typename T>(T) {
    const auto taps = x.ToVector<Wrapping<T>>();
    std::vector<Wrapping<T>> image(ElementCount(OutputShape(op)));
    TapTable(op, op.output()).ForEachTap(x.dim(0) * x.dim(1), [&](int64_t tap, int64_t element) {
      image[element] += taps[tap];
    });
    return MakeOutput(op, image);
  });
}

// Calls `visit(x index, w index, y index)` for every term of the form sum(conv(x, w) * y).
template <typename Visit>
void ForEachTerm(const NodeView& op, const SDVariable& x, const SDVariable& w, const Visit& visit) {
  const TapTable table(op, x);
  const int64_t channels = x.dim(1).value();
  const int64_t filters = w.dim(0).value();
  const int64_t group_channels = w.dim(1).value();
  const int64_t group_filters = filters / op.Get<int64_t>("groups");
  for (int64_t n = 0; n < x.dim(0).value(); ++n) {
    for (int64_t f = 0; f < filters; ++f) {
      for (int64_t c = 0; c < group_channels; ++c) {
        const int64_t plane = n * channels + f / group_filters * group_channels + c;
        for (int64_t tap = 0; tap < table.taps; ++tap) {
          const int64_t* elements = table.elements.data() + tap * table.positions;
          for (int64_t position = 0; position < table.positions; ++position) {
            if (elements[position] == kInPadding) continue;
            visit(plane * table.plane + elements[position],
                  (f * group_channels + c) * table.taps + tap,
                  (n * filters + f) * table.positions + position);
          }
        }
      }
    }
  }
}

// `result` says which of (x, w, y) the op computes; its inputs are the others, at `first` and
// `second`.
ReferenceKernel Trilinear(int result, int first, int second) {
  return [=](const NodeView& op, Arrays inputs) {
    Variables roles(3);
    roles[result] = op.output();
    roles[first] = op.input(0);
    roles[second] = op.input(1);
    const std::vector<double> a = inputs[0].ToVector<double>();
    const std::vector<double> b = inputs[1].ToVector<double>();
    std::vector<double> sums(ElementCount(OutputShape(op)));
    ForEachTerm(op, roles[0], roles[1], [&](auto... indices) {
      const std::array at = {indices...};
      sums[at[result]] += a[at[first]] * b[at[second]];
    });
    return MakeOutput(op, sums);
  };
}

enum : uint8_t { kX, kW, kY };

const KernelFamily kKernels({
    {"unfold", UnfoldImage},
    {"fold", FoldTaps},
    {"convolution", Trilinear(kY, kX, kW)},
    {"convolution_input_grad", Trilinear(kX, kY, kW)},
    {"convolution_weight_grad", Trilinear(kW, kX, kY)},
});

}  // namespace
}  // namespace cotangent
