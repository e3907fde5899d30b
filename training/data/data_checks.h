// Finding what is wrong with the data before training spends time on it. Internal.

#ifndef COTANGENT_TRAINING_DATA_DATA_CHECKS_H_
#define COTANGENT_TRAINING_DATA_DATA_CHECKS_H_

#include <cstdint>
#include <optional>

#include "cotangent/training/data/batches.h"

namespace cotangent {

// The number of rows that the placeholders fed by `data` insist on, if they do.
std::optional<int64_t> FixedBatchSize(const Graph& graph, const DataSource& data);

// Throws if there is no batch, or if one would have a size that the placeholders do not take. Of
// `ArrayData` and `SequenceData` it also reads every class label and every index into a table, and
// throws for one that is out of range.
void CheckData(const Graph& graph, const DataSource& data, const Pass& pass);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_DATA_DATA_CHECKS_H_
