// Softmax along rows, and what is built on it. A row is read several times, but from the cache.

#ifndef COTANGENT_KERNELS_CUDA_DEVICE_SOFTMAX_CUH_
#define COTANGENT_KERNELS_CUDA_DEVICE_SOFTMAX_CUH_

#include "threads.cuh"

namespace cotangent::cuda {

// softmax(x)[i] = exp(x[i] - peak) / total.
template <typename W>
struct Normaliser {
  W peak;
  W total;

  __device__ W Softmax(W x) const { return exp(x - peak) / total; }
  __device__ W LogSoftmax(W x) const { return x - peak - log(total); }
};

template <typename Term>
__device__ auto NormaliserOf(const Team& team, Term x) {
  const auto peak = team.Max(x);
  return Normaliser<decltype(x(0))>{peak, team.Sum([&](Int i) { return exp(x(i) - peak); })};
}

// The team's row of a matrix, as a function of the column.
template <typename T>
__device__ auto RowOf(const T* matrix, const Team& team) {
  return [row = matrix + team.offset](Int column) { return Widen(row[column]); };
}

template <typename T, bool kLog>
__global__ void Softmax(const T* xs, T* ys, const Rows rows) {
  ForEachRow(rows, [&](const Team& team) {
    const auto x = RowOf(xs, team);
    const auto of_row = NormaliserOf(team, x);
    for (const Int i : team.columns) {
      ys[team.offset + i] = Narrow<T>(kLog ? of_row.LogSoftmax(x(i)) : of_row.Softmax(x(i)));
    }
  });
}

template <typename T, bool kLog>
__global__ void SoftmaxGradient(const T* ys, const T* gs, T* dxs, const Rows rows) {
  ForEachRow(rows, [&](const Team& team) {
    const auto y = RowOf(ys, team);
    const auto g = RowOf(gs, team);
    const auto total = team.Sum([&](Int i) { return kLog ? g(i) : ChainMul(g(i), y(i)); });
    for (const Int i : team.columns) {
      dxs[team.offset + i] =
          Narrow<T>(kLog ? g(i) - ChainMul(total, exp(y(i))) : ChainMul(g(i) - total, y(i)));
    }
  });
}

// In these two, a negative label is one to ignore.
template <typename T>
__global__ void CrossEntropy(const T* logits, const Int* labels, T* losses, const Rows rows) {
  ForEachRow(rows, [&](const Team& team) {
    const auto x = RowOf(logits, team);
    const auto of_row = NormaliserOf(team, x);
    if (!team.leads()) return;
    const Int label = labels[team.row];
    losses[team.row] = Narrow<T>(label < 0 ? 0 : 0 - of_row.LogSoftmax(x(label)));
  });
}

template <typename T>
__global__ void CrossEntropyGradient(const T* logits, const Int* labels, const T* gs, T* dxs,
                                     const Rows rows) {
  ForEachRow(rows, [&](const Team& team) {
    const auto x = RowOf(logits, team);
    const auto of_row = NormaliserOf(team, x);
    const Int label = labels[team.row];
    const Wide<T> g = label < 0 ? 0 : Widen(gs[team.row]);
    for (const Int i : team.columns) {
      dxs[team.offset + i] = Narrow<T>(ChainMul(g, of_row.Softmax(x(i)) - (i == label)));
    }
  });
}

// How many keys the row's query sees. `queries` is 0 unless the attention is causal.
__device__ inline Int VisibleKeys(const Team& team, Int queries) {
  return queries > 0 ? team.row % queries + 1 : team.columns.stop;
}

// A query whose scores are all -infinity attends to nothing.
template <typename T>
__global__ void AttentionWeights(const T* scores, T* weights, const Rows rows, const double scale,
                                 const Int queries) {
  ForEachRow(rows, [&](const Team& team) {
    const Int visible = VisibleKeys(team, queries);
    const auto x = [&, score = RowOf(scores, team)](Int i) -> T {
      return i < visible ? static_cast<T>(scale) * score(i) : -Infinity();
    };
    const auto of_row = NormaliserOf(team, x);
    const bool blind = of_row.peak == -Infinity();
    for (const Int i : team.columns) weights[team.offset + i] = blind ? 0 : of_row.Softmax(x(i));
  });
}

// For a factor of the scores, in their gradient: see `attention_scores`.
template <typename T>
__global__ void WithoutInfinities(const T* xs, T* ys, const Rows rows) {
  ForEachRow(rows, [&](const Team& team) {
    const auto x = RowOf(xs, team);
    for (const Int i : team.columns) ys[team.offset + i] = fabs(x(i)) == Infinity() ? 0 : x(i);
  });
}

template <typename T>
__global__ void AttentionWeightsGradient(const T* weights, const T* gs, T* dscores, const Rows rows,
                                         const double scale, const Int queries) {
  ForEachRow(rows, [&](const Team& team) {
    const Int visible = VisibleKeys(team, queries);
    const auto y = RowOf(weights, team);
    const auto g = RowOf(gs, team);
    const T total = team.Sum([&](Int i) { return i < visible ? g(i) * y(i) : 0; });
    for (const Int i : team.columns) {
      dscores[team.offset + i] = i < visible ? static_cast<T>(scale) * y(i) * (g(i) - total) : 0;
    }
  });
}

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_DEVICE_SOFTMAX_CUH_
