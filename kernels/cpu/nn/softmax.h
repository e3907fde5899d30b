// Softmax and its relatives, along each line of an array. All floats have the lines' type.

#ifndef COTANGENT_KERNELS_CPU_NN_SOFTMAX_H_
#define COTANGENT_KERNELS_CPU_NN_SOFTMAX_H_

#include <cstdint>
#include <span>

#include "cotangent/kernels/cpu/nn/lines.h"

namespace cotangent::cpu {

void Softmax(const Lines& lines, const void* x, void* y);
void SoftmaxGradient(const Lines& lines, const void* y, const void* g, void* dx);

void LogSoftmax(const Lines& lines, const void* x, void* y);
void LogSoftmaxGradient(const Lines& lines, const void* y, const void* g, void* dx);

// `y` and `g` have one element for each line.
void LogSumExp(const Lines& lines, const void* x, void* y);
void LogSumExpGradient(const Lines& lines, const void* x, const void* g, void* dx);

struct Labels {
  const int64_t* classes;  // One for each line. A class out of range throws, unless it is ignored.
  std::span<const int64_t> ignored;
};

// `losses` and `g` have one element for each line.
void CrossEntropy(const Lines& lines, const void* logits, Labels labels, void* losses);
void CrossEntropyGradient(const Lines& lines, const void* logits, Labels labels, const void* g,
                          void* dx);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_SOFTMAX_H_
