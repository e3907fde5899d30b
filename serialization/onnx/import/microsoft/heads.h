// What ONNX Runtime's attention ops do with heads. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_MICROSOFT_HEADS_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_MICROSOFT_HEADS_H_

#include "cotangent/ops/nn/recognized.h"
#include "cotangent/serialization/onnx/import/op.h"

namespace cotangent::onnx {

// Each is [batch, heads, tokens, width].
struct Heads {
  SDVariable query;
  SDVariable key;
  SDVariable value;
};

// From [batch, tokens, heads * width] to [batch, heads, tokens, width], and back.
SDVariable SplitHeads(const SDVariable& x, const Dim& heads);
SDVariable JoinHeads(const SDVariable& x);

// The attribute "scale", which is 0 for 1 / sqrt(width).
double ScaleOf(const Op& op);

// Turns the first pairs of each head by the angles whose cosines and sines are given. Those are
// [tokens, pairs] or [batch, tokens, pairs].
SDVariable Rotated(const SDVariable& x, const SDVariable& cos, const SDVariable& sin,
                   Pairing pairing);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_MICROSOFT_HEADS_H_
