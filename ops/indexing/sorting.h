// Ordering along an axis. Equal elements keep their order, and NaN counts as the greatest.

#ifndef COTANGENT_OPS_INDEXING_SORTING_H_
#define COTANGENT_OPS_INDEXING_SORTING_H_

#include <cstdint>

#include "cotangent/graph/variable.h"

namespace cotangent {

struct SortOptions {
  bool descending = false;
};

// Each element's gradient goes back to where it came from.
SDVariable Sort(const Input& x, int64_t axis = -1, SortOptions options = {});
// The int64 positions from which `Sort` takes its elements.
SDVariable ArgSort(const Input& x, int64_t axis = -1, SortOptions options = {});

struct TopKOptions {
  int64_t axis = -1;
  // False for the k least elements, with the least first.
  bool largest = true;
};

struct TopKResult {
  SDVariable values;
  SDVariable indices;  // int64.
};

// The k greatest elements, with the greatest first.
TopKResult TopK(const Input& x, const Dim& k, TopKOptions options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_INDEXING_SORTING_H_
