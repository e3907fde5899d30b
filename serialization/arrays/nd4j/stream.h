// The binary streams of `Nd4j.write` and `DataSet.save`. Internal.

#ifndef COTANGENT_SERIALIZATION_ARRAYS_ND4J_STREAM_H_
#define COTANGENT_SERIALIZATION_ARRAYS_ND4J_STREAM_H_

#include "cotangent/executors/session.h"
#include "cotangent/serialization/files/byte_sink.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent::nd4j {

// Reads all of `source`.
NDArray ReadStream(ByteSource& source);

// With the header that ND4J has written since 1.0.0-beta4.
void WriteStream(const NDArray& array, ByteSink sink);

// Those of "features", "labels", "features_mask" and "labels_mask" that it has.
NamedArrays ReadDataSet(ByteSource& source);

}  // namespace cotangent::nd4j

#endif  // COTANGENT_SERIALIZATION_ARRAYS_ND4J_STREAM_H_
