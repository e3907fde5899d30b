// The recurrence of an LSTM layer, on dense float32 arrays. The weights are packed once for all
// steps. With a large batch each thread takes its own rows through every step, and never waits.
// Otherwise threads share out the units, so that each keeps its own part of the weights in its
// cache.

#ifndef COTANGENT_KERNELS_CPU_NN_LSTM_H_
#define COTANGENT_KERNELS_CPU_NN_LSTM_H_

#include <cstdint>

namespace cotangent::cpu {

struct LstmProblem {
  int64_t steps;
  int64_t batch;
  int64_t units;

  int64_t scratch_bytes() const;
};

// `T` is const where the forward pass has already filled these in.
template <typename T>
struct LstmTrace {
  const float* weights;         // [units, 4 * units]
  const float* initial_hidden;  // [batch, units]
  const float* initial_cell;
  T* hidden;  // [steps, batch, units]
  T* cells;
  T* gates;  // [steps, batch, 4 * units], after their activations.
};

// `shares` is the inputs' part of the gates.
void Lstm(const LstmProblem& problem, const float* shares, const LstmTrace<float>& trace,
          float* scratch);

struct LstmCotangents {
  const float* hidden;  // Of every step.
  const float* last_hidden;
  const float* last_cell;
  float* shares;
  float* weights;
  float* initial_hidden;
  float* initial_cell;
};

void LstmGradient(const LstmProblem& problem, const LstmTrace<const float>& trace,
                  const LstmCotangents& cotangents, float* scratch);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_LSTM_H_
