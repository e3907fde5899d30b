// The recurrence of an LSTM layer, on dense arrays of float or double. The weights are packed once
// for all steps. With a large batch each thread takes its own rows through every step, and never
// waits. Otherwise threads share out the units, so that each keeps its own part of the weights in
// its cache.

#ifndef COTANGENT_KERNELS_CPU_NN_LSTM_H_
#define COTANGENT_KERNELS_CPU_NN_LSTM_H_

#include <cstdint>

namespace cotangent::cpu {

struct LstmProblem {
  int64_t steps;
  int64_t batch;
  int64_t units;
};

template <typename T>
int64_t LstmScratchBytes(const LstmProblem& problem);

// `Step` is `T`, and const where the forward pass has already filled those arrays in.
template <typename T, typename Step = T>
struct LstmTrace {
  const T* weights;         // [units, 4 * units]
  const T* initial_hidden;  // [batch, units]
  const T* initial_cell;
  Step* hidden;  // [steps, batch, units]
  Step* cells;
  Step* gates;  // [steps, batch, 4 * units], after their activations.
};

// `shares` is the inputs' part of the gates.
template <typename T>
void Lstm(const LstmProblem& problem, const T* shares, const LstmTrace<T>& trace, T* scratch);

template <typename T>
struct LstmCotangents {
  const T* hidden;  // Of every step.
  const T* last_hidden;
  const T* last_cell;
  T* shares;
  T* weights;
  T* initial_hidden;
  T* initial_cell;
};

template <typename T>
void LstmGradient(const LstmProblem& problem, const LstmTrace<T, const T>& trace,
                  const LstmCotangents<T>& cotangents, T* scratch);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_LSTM_H_
