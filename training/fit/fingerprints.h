// Checksums that tell data sets, weights and runs apart. Internal.

#ifndef COTANGENT_TRAINING_FIT_FINGERPRINTS_H_
#define COTANGENT_TRAINING_FIT_FINGERPRINTS_H_

#include <cstdint>
#include <initializer_list>

#include "cotangent/graph/graph.h"
#include "cotangent/training/data/data_source.h"
#include "cotangent/training/fit/position.h"

namespace cotangent {

// Of the sizes and a few rows of the sources, which may be null. It is part of the file format.
uint32_t FingerprintOfData(std::initializer_list<const DataSource*> sources);

// Of the values of the graph's variables.
uint32_t FingerprintOfVariables(const Graph& graph);

// Of all that decides the steps of a run: the graph that it starts from, with its settings and its
// progress, the data, and the order and size of the batches. The number of epochs is left out.
uint64_t FingerprintOfRun(const Graph& start, const DataSource& data, const Position& position);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_FIT_FINGERPRINTS_H_
