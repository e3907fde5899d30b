// Kernels that pair the places of one array's lines with those of another's, through a list of
// positions. A kernel before them has put the positions in range.

#ifndef COTANGENT_KERNELS_CUDA_DEVICE_INDEXING_CUH_
#define COTANGENT_KERNELS_CUDA_DEVICE_INDEXING_CUH_

#include "threads.cuh"

namespace cotangent::cuda {

// Calls `body(element, block, place, column)` for this thread's part of an array.
template <typename Body>
__device__ void ForEachElement(const Lines& lines, Body body) {
  for (const Int element : ThreadsShare(lines.outer * lines.length * lines.inner)) {
    Int block = element;
    const Int column = TakeDigit(block, lines.inner);
    const Int place = TakeDigit(block, lines.length);
    body(element, block, place, column);
  }
}

template <typename T>
__global__ void Gather(const T* table, const Int* positions, T* rows, const Lines of_rows,
                       const Int table_length) {
  ForEachElement(of_rows, [&](Int element, Int block, Int place, Int column) {
    rows[element] = table[(block * table_length + positions[place]) * of_rows.inner + column];
  });
}

// Adds in any order, to a table that starts at zero.
template <typename T>
__global__ void ScatterAdd(const T* rows, const Int* positions, T* table, const Lines of_rows,
                           const Int table_length) {
  ForEachElement(of_rows, [&](Int element, Int block, Int place, Int column) {
    atomicAdd(table + (block * table_length + positions[place]) * of_rows.inner + column,
              rows[element]);
  });
}

// The first of [0, count) for which `is_before` is false.
template <typename Predicate>
__device__ Int PartitionPoint(Int count, Predicate is_before) {
  Int first = 0;
  while (first < count) {
    const Int middle = first + (count - first) / 2;
    if (is_before(middle)) {
      first = middle + 1;
    } else {
      count = middle;
    }
  }
  return first;
}

// Combines the rows of each position, in their own order. `order` sorts the positions.
template <typename T, Wide<T> (*kCombine)(Wide<T>, Wide<T>), int kOfNone>
__global__ void CombineSegments(const T* rows, const Int* positions, const Int* order, T* table,
                                const Lines of_table, const Int count) {
  ForEachElement(of_table, [&](Int element, Int block, Int position, Int column) {
    const Int first = PartitionPoint(count, [&](Int i) { return positions[order[i]] < position; });
    Wide<T> result = kOfNone;
    for (Int i = first; i < count && positions[order[i]] == position; ++i) {
      const Wide<T> value = Widen(rows[(block * count + order[i]) * of_table.inner + column]);
      result = i == first ? value : kCombine(result, value);
    }
    table[element] = Narrow<T>(result);
  });
}

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_DEVICE_INDEXING_CUH_
