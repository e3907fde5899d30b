// The annotations of a graph's inputs, such as the names of their columns, in an ONNX model's
// metadata. Internal, and slow to compile.
//
// Each that is an array of strings has an entry. Its key is "cotangent.annotation" and then the
// input's name and the annotation's key. Those three, and the strings of the value, are one to a
// line, with C's escapes.

#ifndef COTANGENT_SERIALIZATION_ONNX_INPUT_ANNOTATIONS_H_
#define COTANGENT_SERIALIZATION_ONNX_INPUT_ANNOTATIONS_H_

#include "cotangent/graph/ir.h"
#include "cotangent/serialization/onnx/protos.h"

namespace cotangent::onnx {

using Metadata = google::protobuf::RepeatedPtrField<proto::StringStringEntryProto>;

// For the inputs that the model has.
void WriteInputAnnotations(const Ir& ir, proto::ModelProto& model);

// Passes over other entries, and those for inputs that the graph no longer has.
void ReadInputAnnotations(const Metadata& metadata, Ir& ir);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_INPUT_ANNOTATIONS_H_
