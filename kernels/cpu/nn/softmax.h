// Softmax and its relatives, along each line of an array. All floats have the lines' type.

#ifndef COTANGENT_KERNELS_CPU_NN_SOFTMAX_H_
#define COTANGENT_KERNELS_CPU_NN_SOFTMAX_H_

#include <algorithm>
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
  bool IsIgnored(int64_t line) const { return std::ranges::count(ignored, classes[line]) > 0; }
  // Throws if one of the first `count` is out of range, and is not ignored.
  void Check(int64_t count, int64_t class_count) const;

  const int64_t* classes;  // One for each line.
  std::span<const int64_t> ignored;
};

// `losses` and `g` have one element for each line. The labels have been checked.
void CrossEntropy(const Lines& lines, const void* logits, Labels labels, void* losses);
void CrossEntropyGradient(const Lines& lines, const void* logits, Labels labels, const void* g,
                          void* dx);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NN_SOFTMAX_H_
