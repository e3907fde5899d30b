// Layer norm, which standardises rows, and the sums of batch norm, which standardises channels.

#ifndef COTANGENT_KERNELS_CUDA_DEVICE_NORMALIZATION_CUH_
#define COTANGENT_KERNELS_CUDA_DEVICE_NORMALIZATION_CUH_

#include "reduce.cuh"
#include "softmax.cuh"

namespace cotangent::cuda {

template <typename W>
struct Standardiser {
  W mean;
  W inverse_stddev;

  __device__ W operator()(W x) const { return (x - mean) * inverse_stddev; }
};

template <typename Term>
__device__ auto StandardiserOf(const Team& team, Term x, Int columns, double epsilon) {
  using W = decltype(x(0));
  // Summing the distances from one element makes the mean of equal values exact. Its rounding error
  // would otherwise pass for their spread.
  const W pivot = x(0);
  const W mean = pivot + team.Sum([&](Int i) { return x(i) - pivot; }) / columns;
  const W variance = team.Sum([&](Int i) { return Square(x(i) - mean); }) / columns;
  return Standardiser<W>{mean, Rsqrt(variance + static_cast<W>(epsilon))};
}

template <typename T>
__global__ void LayerNorm(const T* xs, const T* scale, const T* bias, T* ys, const Rows rows,
                          const double epsilon) {
  ForEachRow(rows, [&](const Team& team) {
    const auto x = RowOf(xs, team);
    const auto standard = StandardiserOf(team, x, rows.columns, epsilon);
    for (const Int i : team.columns) {
      ys[team.offset + i] = Narrow<T>(standard(x(i)) * Widen(scale[i]) + Widen(bias[i]));
    }
  });
}

// With z the standardised row and h = g scale: dx = (h - mean(h) - z mean(h z)) / stddev.
template <typename T>
__global__ void LayerNormGradient(const T* xs, const T* scale, const T* gs, T* dxs,
                                  Standardiser<Wide<T>>* of_rows, const Rows rows,
                                  const double epsilon) {
  ForEachRow(rows, [&](const Team& team) {
    const auto x = RowOf(xs, team);
    const auto standard = StandardiserOf(team, x, rows.columns, epsilon);
    const auto h = [&, g = RowOf(gs, team)](Int i) { return ChainMul(g(i), Widen(scale[i])); };
    const auto level = team.Sum(h) / rows.columns;
    const auto slope =
        team.Sum([&](Int i) { return ChainMul(h(i), standard(x(i))); }) / rows.columns;
    for (const Int i : team.columns) {
      const auto rest = h(i) - level - ChainMul(slope, standard(x(i)));
      dxs[team.offset + i] = Narrow<T>(ChainMul(rest, standard.inverse_stddev));
    }
    if (team.leads()) of_rows[team.row] = standard;
  });
}

// The part of a reducer that gives the gradients of a scale and a bias: sum(g z) and sum(g).
template <typename T>
struct AffineSums {
  struct State {
    Wide<T> scale;
    Wide<T> bias;
  };

  __device__ State Identity() const { return {0, 0}; }
  __device__ State Combine(State a, State b) const { return {a.scale + b.scale, a.bias + b.bias}; }
};

template <typename T>
struct LayerNormSums : AffineSums<T> {
  using State = typename AffineSums<T>::State;

  const T* x;
  const T* g;
  const Standardiser<Wide<T>>* of_rows;
  T* dscale;
  T* dbias;

  __device__ State Load(Int element, Int, Int row) const {
    return {ChainMul(Widen(g[element]), of_rows[row](Widen(x[element]))), Widen(g[element])};
  }
  __device__ void Store(Int column, State sums) const {
    dscale[column] = Narrow<T>(sums.scale);
    dbias[column] = Narrow<T>(sums.bias);
  }
};

// The mean and the variance in one pass, by the update of Chan, Golub and LeVeque.
template <typename T>
struct BatchMoments {
  struct State {
    T count;
    T mean;
    T squares;  // Of the distances from the mean.
  };

  const T* x;
  T* mean;
  T* variance;
  T* inverse_stddev;
  double epsilon;

  __device__ State Identity() const { return {0, 0, 0}; }
  __device__ State Load(Int element, Int, Int) const { return {1, x[element], x[element] * 0}; }

  __device__ State Combine(State a, State b) const {
    const T count = a.count + b.count;
    const T gap = b.mean - a.mean;
    const T move = gap * (b.count / Maximum<T>(count, 1));
    return {count, isfinite(gap) ? a.mean + move : a.mean + b.mean,
            a.squares + b.squares + a.count * move * gap};
  }

  __device__ void Store(Int channel, State all) const {
    mean[channel] = all.mean;
    variance[channel] = all.squares / all.count;
    inverse_stddev[channel] = Rsqrt(all.squares / all.count + static_cast<T>(epsilon));
  }
};

// The lines of its first pass go through the channels in turn.
template <typename T>
struct BatchNormSums : AffineSums<T> {
  using State = typename AffineSums<T>::State;

  const T* x;
  const T* g;
  const T* mean;
  const T* variance;
  T* dscale;
  T* dbias;
  T* inverse_stddev;
  double epsilon;
  Int channels;

  __device__ State Load(Int element, Int line, Int) const {
    return {g[element] * (x[element] - mean[TakeDigit(line, channels)]), g[element]};
  }
  __device__ void Store(Int channel, State sums) const {
    inverse_stddev[channel] = Rsqrt(variance[channel] + static_cast<T>(epsilon));
    dscale[channel] = sums.scale * inverse_stddev[channel];
    dbias[channel] = sums.bias;
  }
};

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_DEVICE_NORMALIZATION_CUH_
