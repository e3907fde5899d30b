#include "cotangent/tests/cuda/stand_ins/math/convolution.h"

#include <numeric>

#include "cotangent/tests/cuda/stand_ins/calls.h"

namespace cotangent::stand_in {
namespace {

// A tensor's values, packed with its axes in a given order.
class Packed {
 public:
  Packed(const Layout& layout, const std::vector<int>& axes) : offsets_{0} {
    for (const int axis : axes) {
      std::vector<int64_t> finer;
      finer.reserve(offsets_.size() * layout.sizes[axis]);
      for (const int64_t offset : offsets_) {
        for (int64_t i = 0; i < layout.sizes[axis]; ++i) {
          finer.push_back(offset + i * layout.strides[axis]);
        }
      }
      offsets_ = std::move(finer);
    }
    values_.resize(offsets_.size());
  }

  void Read(const Convolution& problem, const std::byte* data) {
    for (size_t i = 0; i < values_.size(); ++i) {
      const double value = Load(problem.type, data, offsets_[i]);
      values_[i] = problem.tf32 ? RoundToTf32(value) : value;
    }
  }

  void Write(Element type, const Scaling& scaling, std::byte* data) const {
    for (size_t i = 0; i < values_.size(); ++i) scaling.Blend(type, data, offsets_[i], values_[i]);
  }

  double* at(int64_t index) { return &values_[index]; }

 private:
  std::vector<int64_t> offsets_;
  std::vector<double> values_;
};

// A position of the input, a tap of the filter, and the position of the output that they add to.
struct Term {
  int64_t x, w, y;
};

// Those of one image, without the ones in the padding.
std::vector<Term> Terms(const Convolution& problem) {
  const Window& window = problem.window;
  std::vector<Term> terms = {{0, 0, 0}};
  for (int axis = 0; axis + 2 < problem.x.rank(); ++axis) {
    const int64_t inputs = problem.x.sizes[axis + 2];
    const int64_t taps = problem.w.sizes[axis + 2];
    const int64_t outputs = problem.y.sizes[axis + 2];
    std::vector<Term> finer;
    for (const Term& term : terms) {
      for (int64_t y = 0; y < outputs; ++y) {
        for (int64_t w = 0; w < taps; ++w) {
          const int64_t x = y * window.strides[axis] - window.padding[axis] +
                            (window.flipped ? taps - 1 - w : w) * window.dilations[axis];
          if (x < 0 || x >= inputs) continue;
          finer.push_back({term.x * inputs + x, term.w * taps + w, term.y * outputs + y});
        }
      }
    }
    terms = std::move(finer);
  }
  return terms;
}

// One term for all channels. The filter's tap is a matrix of a group's inputs by all the outputs.
void Accumulate(const Convolution& problem, bool atomic, double* x, double* w, double* y) {
  const int64_t inputs = problem.w.sizes[1];
  const int64_t all_outputs = problem.w.sizes[0];
  const int64_t outputs = all_outputs / problem.window.groups;
  const auto settle = [&](double* sums, int64_t count) {
    for (int64_t i = 0; atomic && i < count; ++i) sums[i] = RoundTo(problem.type, sums[i]);
  };
  for (int64_t group = 0; group < problem.window.groups; ++group, w += outputs, y += outputs) {
    for (int64_t input = 0; input < inputs; ++input, ++x) {
      double* row = w + input * all_outputs;
      switch (problem.pass) {
        case Pass::kForward:
          AddScaled(*x, row, y, outputs);
          settle(y, outputs);
          break;
        case Pass::kBackwardData:
          *x += std::transform_reduce(row, row + outputs, y, 0.0);
          settle(x, 1);
          break;
        case Pass::kBackwardFilter:
          AddScaled(*x, y, row, outputs);
          settle(row, outputs);
          break;
      }
    }
  }
}

}  // namespace

int64_t Layout::Count() const {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

int64_t Layout::Span() const {
  int64_t span = 1;
  for (int axis = 0; axis < rank(); ++axis) span += (sizes[axis] - 1) * strides[axis];
  return span;
}

void Convolve(const Convolution& problem, const ConvolutionData& data) {
  const bool volume = problem.x.rank() == 5;
  const auto image_axes = volume ? std::vector{0, 2, 3, 4, 1} : std::vector{0, 2, 3, 1};
  Packed x(problem.x, image_axes);
  Packed y(problem.y, image_axes);
  Packed w(problem.w, volume ? std::vector{2, 3, 4, 1, 0} : std::vector{2, 3, 1, 0});
  if (problem.pass != Pass::kBackwardData) x.Read(problem, data.x);
  if (problem.pass != Pass::kBackwardFilter) w.Read(problem, data.w);
  if (problem.pass != Pass::kForward) y.Read(problem, data.y);

  std::vector<Term> terms = Terms(problem);
  std::vector<int64_t> images(problem.x.sizes[0]);
  std::iota(images.begin(), images.end(), 0);
  if (data.atomic) {
    Shuffle(terms.begin(), terms.end());
    Shuffle(images.begin(), images.end());
  }
  const int64_t x_image = problem.x.Count() / problem.x.sizes[0];
  const int64_t y_image = problem.y.Count() / problem.y.sizes[0];
  for (const int64_t image : images) {
    for (const Term& term : terms) {
      Accumulate(problem, data.atomic, x.at(image * x_image + term.x * problem.x.sizes[1]),
                 w.at(term.w * problem.w.sizes[1] * problem.w.sizes[0]),
                 y.at(image * y_image + term.y * problem.y.sizes[1]));
    }
  }

  if (problem.pass == Pass::kBackwardData) x.Write(problem.type, data.scaling, data.x);
  if (problem.pass == Pass::kBackwardFilter) w.Write(problem.type, data.scaling, data.w);
  if (problem.pass == Pass::kForward) y.Write(problem.type, data.scaling, data.y);
}

}  // namespace cotangent::stand_in
