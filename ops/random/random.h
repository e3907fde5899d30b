// Random numbers. They are a pure function of the graph's seed, its count of steps and the op, so
// every device, every number of threads and the backward pass all see the same ones. Each training
// step draws anew, and so does each step of a loop. Runs of a `Session` draw the same until
// `AdvanceRandomState`.
//
// Parameters are numbers, or variables of the result's type that broadcast to `shape`. The
// continuous distributions are differentiable in them.

#ifndef COTANGENT_OPS_RANDOM_RANDOM_H_
#define COTANGENT_OPS_RANDOM_RANDOM_H_

#include <cstdint>

#include "cotangent/graph/graph.h"

namespace cotangent {

// The seed starts at 0, and is saved with the graph. Setting it also resets the count of steps.
void SetRandomSeed(Graph& graph, uint64_t seed);
// Counts a step, so that the next run draws other numbers.
void AdvanceRandomState(Graph& graph);

// Even over [low, high).
SDVariable RandomUniform(Graph& graph, const Dims& shape, const Operand& low = 0,
                         const Operand& high = 1, DataType dtype = DefaultFloatType());

// Even over the whole numbers in [low, high), of which there may be up to 2^32.
SDVariable RandomIntegers(Graph& graph, const Dims& shape, const Dim& low, const Dim& high,
                          DataType dtype = DataType::kInt64);

// With that mean and standard deviation.
SDVariable RandomNormal(Graph& graph, const Dims& shape, const Operand& mean = 0,
                        const Operand& stddev = 1, DataType dtype = DefaultFloatType());

// That distribution, cut off at two standard deviations from the mean.
SDVariable RandomTruncatedNormal(Graph& graph, const Dims& shape, const Operand& mean = 0,
                                 const Operand& stddev = 1, DataType dtype = DefaultFloatType());

// The exponential of `RandomNormal`.
SDVariable RandomLogNormal(Graph& graph, const Dims& shape, const Operand& mean = 0,
                           const Operand& stddev = 1, DataType dtype = DefaultFloatType());

// With the mean 1 / rate.
SDVariable RandomExponential(Graph& graph, const Dims& shape, const Operand& rate = 1,
                             DataType dtype = DefaultFloatType());

// 1 with that probability, and otherwise 0. The result may have any type but string, whatever that
// of the probability.
SDVariable RandomBernoulli(Graph& graph, const Dims& shape, const Operand& probability = 0.5,
                           DataType dtype = DefaultFloatType());

// The sum of `trials` of those, in time proportional to their number.
SDVariable RandomBinomial(Graph& graph, const Dims& shape, const Dim& trials,
                          const Operand& probability = 0.5, DataType dtype = DefaultFloatType());

// A block of `x` with that shape, from anywhere with equal probability.
SDVariable RandomCrop(const Input& x, const Dims& shape);

}  // namespace cotangent

#endif  // COTANGENT_OPS_RANDOM_RANDOM_H_
