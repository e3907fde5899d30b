// What the models of ai.onnx.ml do with their scores, which are [examples, columns]. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_ML_SCORES_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_ML_SCORES_H_

#include "cotangent/serialization/onnx/import/op.h"

namespace cotangent::onnx {

enum class PostTransform : uint8_t { kNone, kLogistic, kSoftmax, kSoftmaxZero, kProbit };

PostTransform PostTransformOf(const Op& op);

// As in ONNX Runtime, a single column takes no other transform than `kProbit`.
SDVariable Transformed(const SDVariable& scores, PostTransform transform);

// The two columns of a binary classifier, from the score of its second class.
SDVariable BothClasses(const SDVariable& score, PostTransform transform);

// The integers or the strings that name a classifier's classes.
NDArray ClassLabels(const Op& op);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_ML_SCORES_H_
