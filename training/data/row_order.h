// The order in which a pass takes the rows of a data source. Internal.

#ifndef COTANGENT_TRAINING_DATA_ROW_ORDER_H_
#define COTANGENT_TRAINING_DATA_ROW_ORDER_H_

#include <cstdint>
#include <vector>

#include "cotangent/training/data/batches.h"

namespace cotangent {

// Each row once, or nothing for the source's own order. A checkpoint holds only a position in this
// order, so what it is for given arguments is part of the file format.
std::vector<int64_t> RowOrder(const DataSource& data, const Pass& pass);

// The rows that one bucket has, which are those of one step of all ranks. It is 0 if the pass makes
// no buckets, and its order then does not depend on the batch size or on the ranks.
int64_t RowsOfBucket(const DataSource& data, const Pass& pass);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_DATA_ROW_ORDER_H_
