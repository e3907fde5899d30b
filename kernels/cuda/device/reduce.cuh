// The frame of every reduction, and the plain ones. No atomics are used, so results repeat.
//
// A reducer is a struct of its operands and constants, with a `State` and these functions:
//   Identity()                  the state of no elements
//   Load(element, line, place)  that of one element, which has that place in that line
//   Combine(a, b)               in any order
//   Store(line, state)

#ifndef COTANGENT_KERNELS_CUDA_DEVICE_REDUCE_CUH_
#define COTANGENT_KERNELS_CUDA_DEVICE_REDUCE_CUH_

#include "threads.cuh"

namespace cotangent::cuda {

template <typename Reducer>
__global__ void Reduce(const typename Reducer::State* states_before,
                       typename Reducer::State* states_after, const Reducer reducer,
                       const ReducePass pass) {
  using State = typename Reducer::State;
  static_assert(sizeof(State) <= kSharedBytesPerThread);
  const auto [outer, length, inner] = pass.lines;

  // Neighbouring threads read neighbouring elements: of one line if that is dense, else of many.
  const auto team = static_cast<unsigned>(pass.team);
  const unsigned teams = blockDim.x / team;
  const unsigned member = inner == 1 ? threadIdx.x % team : threadIdx.x / teams;
  const unsigned own_team = inner == 1 ? threadIdx.x / team : threadIdx.x % teams;
  const unsigned next_member = inner == 1 ? 1 : teams;
  State* states = static_cast<State*>(SharedMemory()) + threadIdx.x;

  const Int parts = outer * pass.splits * inner;
  const Int part_length = (length + pass.splits - 1) / pass.splits;
  for (const Int first : BlocksShare(parts, teams)) {
    const Int part = first + own_team;
    Int block = part;
    const Int column = TakeDigit(block, inner);
    const Int start = TakeDigit(block, pass.splits) * part_length;
    const Int stop = part < parts ? Minimum(start + part_length, length) : 0;
    const Int origin = block * length * inner + column;
    const Range places = {start + member, stop, team};

    State state = reducer.Identity();
    if (pass.is_first) {
#pragma unroll 4
      for (const Int k : places) {
        state = reducer.Combine(state, reducer.Load(origin + k * inner, block * inner + column, k));
      }
    } else {
#pragma unroll 4
      for (const Int k : places) state = reducer.Combine(state, states_before[origin + k * inner]);
    }

    for (unsigned half = team / 2; half > 0; half /= 2) {
      if (member >= half && member < 2 * half) states[0] = state;
      __syncthreads();
      if (member < half) state = reducer.Combine(state, states[half * next_member]);
    }
    if (member == 0 && part < parts) {
      if (pass.is_last) {
        reducer.Store(part, state);
      } else {
        states_after[part] = state;
      }
    }
    __syncthreads();
  }
}

// The part of a reducer that adds up one wide number.
template <typename T>
struct Summing {
  using State = Wide<T>;

  __device__ State Identity() const { return 0; }
  __device__ State Combine(State a, State b) const { return Add(a, b); }
};

template <typename T>
struct Sum : Summing<T> {
  const T* x;
  T* y;

  __device__ Wide<T> Load(Int element, Int, Int) const { return Widen(x[element]); }
  __device__ void Store(Int line, Wide<T> sum) const { y[line] = Narrow<T>(sum); }
};

// The first NaN, or else the first of the greatest or least elements; or its place.
template <typename T, bool kGreatest, bool kPlace>
struct Best {
  struct State {
    Wide<T> value;
    Int place;  // Negative if there is none.
  };

  const T* x;
  void* y;

  __device__ State Identity() const { return {0, -1}; }
  __device__ State Load(Int element, Int, Int place) const { return {Widen(x[element]), place}; }

  __device__ static bool Beats(Wide<T> a, Wide<T> b) {
    return (kGreatest ? a > b : a < b) || (IsNan(a) && !IsNan(b));
  }
  __device__ State Combine(State a, State b) const {
    if (a.place < 0 || b.place < 0) return a.place < 0 ? b : a;
    return Beats(a.value, b.value) || (!Beats(b.value, a.value) && a.place < b.place) ? a : b;
  }

  __device__ void Store(Int line, State best) const {
    if constexpr (kPlace) {
      static_cast<Int*>(y)[line] = best.place;
    } else {
      static_cast<T*>(y)[line] = Narrow<T>(best.value);
    }
  }
};

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_DEVICE_REDUCE_CUH_
