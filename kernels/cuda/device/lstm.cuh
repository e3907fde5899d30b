// One step of an LSTM, after its matrix product. A row of gates holds i, f, g and o side by side.

#ifndef COTANGENT_KERNELS_CUDA_DEVICE_LSTM_CUH_
#define COTANGENT_KERNELS_CUDA_DEVICE_LSTM_CUH_

#include "threads.cuh"

namespace cotangent::cuda {

// Where the first gate of that element of a [batch, units] array lies.
__device__ inline Int FirstGate(Int element, Int units) {
  const Int unit = TakeDigit(element, units);
  return 4 * units * element + unit;
}

template <typename T>
__global__ void LstmStep(const T* shares, const T* product, const T* old_cell, T* hidden, T* cell,
                         T* gates, const Int count, const Int units) {
  for (const Int n : ThreadsShare(count)) {
    const Int at = FirstGate(n, units);
    const auto z = [&](int gate) { return shares[at + gate * units] + product[at + gate * units]; };
    const T i = Sigmoid(z(0));
    const T f = Sigmoid(z(1));
    const T g = Tanh(z(2));
    const T o = Sigmoid(z(3));
    const T c = f * old_cell[n] + i * g;
    cell[n] = c;
    hidden[n] = o * Tanh(c);
    gates[at] = i;
    gates[at + units] = f;
    gates[at + 2 * units] = g;
    gates[at + 3 * units] = o;
  }
}

// The cotangent of the hidden state is the output's plus the later steps'. `dcell` may be
// `dold_cell`.
template <typename T>
__global__ void LstmStepGradient(const T* gates, const T* old_cell, const T* cell, const T* doutput,
                                 const T* dhidden, const T* dcell, T* dshares, T* dold_cell,
                                 const Int count, const Int units) {
  for (const Int n : ThreadsShare(count)) {
    const Int at = FirstGate(n, units);
    const T i = gates[at];
    const T f = gates[at + units];
    const T g = gates[at + 2 * units];
    const T o = gates[at + 3 * units];
    const T before = old_cell[n];
    const T squashed = Tanh(cell[n]);
    const T dh = doutput[n] + dhidden[n];
    const T dc = dcell[n] + dh * o * (1 - squashed * squashed);
    dshares[at] = dc * g * i * (1 - i);
    dshares[at + units] = dc * before * f * (1 - f);
    dshares[at + 2 * units] = dc * i * (1 - g * g);
    dshares[at + 3 * units] = dh * squashed * o * (1 - o);
    dold_cell[n] = dc * f;
  }
}

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_DEVICE_LSTM_CUH_
