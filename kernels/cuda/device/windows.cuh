// Kernels that slide a window over dense [planes, depth, height, width] arrays. Each thread gathers
// one result, so none needs an atomic.

#ifndef COTANGENT_KERNELS_CUDA_DEVICE_WINDOWS_CUH_
#define COTANGENT_KERNELS_CUDA_DEVICE_WINDOWS_CUH_

#include "reduce.cuh"

namespace cotangent::cuda {

// clang-format off
__device__ inline Int Elements(const Sliding& w) { return w.depth.image * w.height.image * w.width.image; }
__device__ inline Int Positions(const Sliding& w) { return w.depth.positions * w.height.positions * w.width.positions; }
__device__ inline Int Taps(const Sliding& w) { return w.depth.taps * w.height.taps * w.width.taps; }
// clang-format on

// The element under that tap at that position, or -1 in the padding.
__device__ inline Int Under(const WindowAxis& axis, Int position, Int tap) {
  const Int element = position * axis.stride + tap * axis.dilation - axis.before;
  return element >= 0 && element < axis.image ? element : -1;
}

// Calls `visit(tap, element)` for the taps of one position that lie inside the image, in C order.
template <typename Visit>
__device__ void ForEachTap(const Sliding& w, Int position, Visit visit) {
  const Int at_x = TakeDigit(position, w.width.positions);
  const Int at_y = TakeDigit(position, w.height.positions);
  for (Int i = 0; i < w.depth.taps; ++i) {
    const Int z = Under(w.depth, position, i);
    for (Int j = 0; z >= 0 && j < w.height.taps; ++j) {
      const Int y = Under(w.height, at_y, j);
      for (Int k = 0; y >= 0 && k < w.width.taps; ++k) {
        const Int x = Under(w.width, at_x, k);
        if (x < 0) continue;
        visit((i * w.height.taps + j) * w.width.taps + k,
              (z * w.height.image + y) * w.width.image + x);
      }
    }
  }
}

// Calls `visit(tap, position)` for each that puts a tap on that element of one axis.
template <typename Visit>
__device__ void ForEachReader(const WindowAxis& axis, Int element, Visit visit) {
  Int position = element + axis.before;
  Int reach = TakeDigit(position, axis.stride);
  for (; position >= 0 && reach < axis.taps * axis.dilation; --position, reach += axis.stride) {
    Int tap = reach;
    if (position < axis.positions && (axis.dilation == 1 || TakeDigit(tap, axis.dilation) == 0)) {
      visit(tap, position);
    }
  }
}

// The same for an element of a whole image.
template <typename Visit>
__device__ void ForEachReader(const Sliding& w, Int element, Visit visit) {
  const Int x = TakeDigit(element, w.width.image);
  const Int y = TakeDigit(element, w.height.image);
  ForEachReader(w.depth, element, [&](Int i, Int at_z) {
    ForEachReader(w.height, y, [&](Int j, Int at_y) {
      ForEachReader(w.width, x, [&](Int k, Int at_x) {
        visit((i * w.height.taps + j) * w.width.taps + k,
              (at_z * w.height.positions + at_y) * w.width.positions + at_x);
      });
    });
  });
}

// Calls `body(index, plane, index within the plane)` for this thread's part of the planes.
template <typename Body>
__device__ void ForEachOfPlanes(Int planes, Int plane_size, Body body) {
  for (const Int index : ThreadsShare(planes * plane_size)) {
    Int plane = index;
    const Int within = TakeDigit(plane, plane_size);
    body(index, plane, within);
  }
}

template <typename T>
__global__ void Fold(const T* taps, T* image, const Sliding w, const Int planes) {
  ForEachOfPlanes(planes, Elements(w), [&](Int index, Int plane, Int element) {
    Wide<T> sum = 0;
    ForEachReader(w, element, [&](Int tap, Int position) {
      sum = Add(sum, Widen(taps[(plane * Taps(w) + tap) * Positions(w) + position]));
    });
    image[index] = Narrow<T>(sum);
  });
}

// The winner is the first NaN, or else the first of the greatest taps.
template <typename T>
__global__ void MaxPool(const T* x, T* y, int* winners, const Sliding w, const Int planes) {
  ForEachOfPlanes(planes, Positions(w), [&](Int index, Int plane, Int position) {
    Wide<T> peak = -Infinity();
    int winner = -1;
    ForEachTap(w, position, [&](Int tap, Int element) {
      const Wide<T> value = Widen(x[plane * Elements(w) + element]);
      if (winner >= 0 && (value <= peak || IsNan(peak))) return;
      peak = value;
      winner = static_cast<int>(tap);
    });
    y[index] = Narrow<T>(peak);
    winners[index] = winner;
  });
}

template <typename T>
__global__ void MaxPoolGradient(const int* winners, const T* g, T* dx, const Sliding w,
                                const Int planes) {
  ForEachOfPlanes(planes, Elements(w), [&](Int index, Int plane, Int element) {
    Wide<T> sum = 0;
    ForEachReader(w, element, [&](Int tap, Int position) {
      const Int at = plane * Positions(w) + position;
      if (winners[at] == tap) sum += Widen(g[at]);
    });
    dx[index] = Narrow<T>(sum);
  });
}

// At least 1.
__device__ inline Int TapsInside(const Sliding& w, Int position) {
  const auto along = [&](const WindowAxis& axis) {
    const Int at = TakeDigit(position, axis.positions);
    Int count = 0;
    for (Int tap = 0; tap < axis.taps; ++tap) count += Under(axis, at, tap) >= 0;
    return count;
  };
  const Int across = along(w.width);
  const Int down = along(w.height);
  return Maximum<Int>(across * down * along(w.depth), 1);
}

template <typename T>
__global__ void AveragePool(const T* x, T* y, const Sliding w, const Int planes) {
  ForEachOfPlanes(planes, Positions(w), [&](Int index, Int plane, Int position) {
    Wide<T> sum = 0;
    ForEachTap(w, position, [&](Int, Int at) { sum += Widen(x[plane * Elements(w) + at]); });
    y[index] = Narrow<T>(sum / TapsInside(w, position));
  });
}

template <typename T>
__global__ void AveragePoolGradient(const T* g, T* dx, const Sliding w, const Int planes) {
  ForEachOfPlanes(planes, Elements(w), [&](Int index, Int plane, Int element) {
    Wide<T> sum = 0;
    ForEachReader(w, element, [&](Int, Int position) {
      sum += Widen(g[plane * Positions(w) + position]) / TapsInside(w, position);
    });
    dx[index] = Narrow<T>(sum);
  });
}

// The three convolutions as they are defined, for what cuDNN declines.

template <typename T>
__global__ void Convolution(const T* x, const T* weights, T* y, const ConvolutionShape s) {
  const Sliding& w = s.window;
  const Int planes = s.batch * s.groups * s.filters;
  ForEachOfPlanes(planes, Positions(w), [&](Int index, Int plane, Int position) {
    const T* image = x + plane / s.filters * s.channels * Elements(w);
    const T* filter = weights + plane % (s.groups * s.filters) * s.channels * Taps(w);
    Wide<T> sum = 0;
    ForEachTap(w, position, [&](Int tap, Int element) {
      for (Int c = 0; c < s.channels; ++c) {
        sum = fma(Widen(image[c * Elements(w) + element]), Widen(filter[c * Taps(w) + tap]), sum);
      }
    });
    y[index] = Narrow<T>(sum);
  });
}

template <typename T>
__global__ void ConvolutionInputGradient(const T* g, const T* weights, T* dx,
                                         const ConvolutionShape s) {
  const Sliding& w = s.window;
  const Int planes = s.batch * s.groups * s.channels;
  ForEachOfPlanes(planes, Elements(w), [&](Int index, Int plane, Int element) {
    const Int channel = TakeDigit(plane, s.channels);
    const T* maps = g + plane * s.filters * Positions(w);
    const T* filters = weights + (plane % s.groups * s.filters * s.channels + channel) * Taps(w);
    Wide<T> sum = 0;
    ForEachReader(w, element, [&](Int tap, Int position) {
      for (Int f = 0; f < s.filters; ++f) {
        sum = fma(Widen(maps[f * Positions(w) + position]),
                  Widen(filters[f * s.channels * Taps(w) + tap]), sum);
      }
    });
    dx[index] = Narrow<T>(sum);
  });
}

// A line for each weight, with a place for each position of each example.
template <typename T>
struct ConvolutionWeightGradient : Summing<T> {
  const T* x;
  const T* g;
  T* dweights;
  ConvolutionShape s;

  __device__ Wide<T> Load(Int, Int weight, Int place) const {
    const Sliding& w = s.window;
    const Int position = place % Positions(w);
    const auto along = [&](const WindowAxis& axis) {
      return Under(axis, TakeDigit(place, axis.positions), TakeDigit(weight, axis.taps));
    };
    const Int across = along(w.width);
    const Int down = along(w.height);
    const Int deep = along(w.depth);
    if (across < 0 || down < 0 || deep < 0) return 0;
    const Int channel = TakeDigit(weight, s.channels);
    const Int filter = place * s.groups * s.filters + weight;  // Counting over all examples.
    const Int plane = filter / s.filters * s.channels + channel;
    return Widen(x[plane * Elements(w) + (deep * w.height.image + down) * w.width.image + across]) *
           Widen(g[filter * Positions(w) + position]);
  }
  __device__ void Store(Int weight, Wide<T> sum) const { dweights[weight] = Narrow<T>(sum); }
};

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_DEVICE_WINDOWS_CUH_
