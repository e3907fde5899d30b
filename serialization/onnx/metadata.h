// What an ONNX model says apart from its computation: its description, its metadata and the order
// of its inputs. Internal, and slow to compile.
//
// An export also keeps these facts about the graph in its metadata. Their strings are one to a
// line, with C's escapes.
//
// - An input's annotation that is an array of strings, such as the names of its columns. The key is
//   "cotangent.annotation", the input's name and the annotation's key.
// - The module paths, under "cotangent.paths". Each has four lines: the path, the name of its
// value,
//   its role and its module's class.

#ifndef COTANGENT_SERIALIZATION_ONNX_METADATA_H_
#define COTANGENT_SERIALIZATION_ONNX_METADATA_H_

#include "cotangent/graph/ir.h"
#include "cotangent/serialization/onnx/protos.h"

namespace cotangent::onnx {

// For the inputs and values that the model has.
void WriteMetadata(const Ir& ir, proto::ModelProto& model);

// `ir` is what the model has been converted to.
void ReadMetadata(const proto::ModelProto& model, Ir& ir);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_METADATA_H_
