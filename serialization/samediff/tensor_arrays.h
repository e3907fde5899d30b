// SameDiff's tensor arrays change in place. Here their contents pass from op to op instead, stacked
// into one array. Internal.

#ifndef COTANGENT_SERIALIZATION_SAMEDIFF_TENSOR_ARRAYS_H_
#define COTANGENT_SERIALIZATION_SAMEDIFF_TENSOR_ARRAYS_H_

#include "cotangent/graph/graph.h"
#include "cotangent/serialization/samediff/file_graph.h"

namespace cotangent::samediff {

// Makes the first input of each op on a tensor array the variable that has its latest contents, and
// removes its flow input. Variables that hold contents lose the types that the file gives them.
void ThreadTensorArrays(FileGraph& file);

// The elements' type is not known before the first write. Until then the contents are a stand-in
// that has only their number.
SDVariable Unwritten(Graph& graph, const Dim& size);
bool IsUnwritten(const TensorType& contents);

// `contents`, or if they are unwritten, as many zeros of the kind that `other` holds.
SDVariable WrittenLike(const SDVariable& contents, const TensorType& other);

}  // namespace cotangent::samediff

#endif  // COTANGENT_SERIALIZATION_SAMEDIFF_TENSOR_ARRAYS_H_
