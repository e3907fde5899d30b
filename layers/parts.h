// Checks and pieces that several layers share. Each piece makes its weights in the name scope that
// is open. Internal.

#ifndef COTANGENT_LAYERS_PARTS_H_
#define COTANGENT_LAYERS_PARTS_H_

#include <cstdint>
#include <string_view>

#include "cotangent/layers/attention.h"
#include "cotangent/layers/dense.h"
#include "cotangent/layers/normalization.h"

namespace cotangent::nn {

// Refuses a setting below 1.
void RequireCount(const Context& layer, std::string_view setting, int64_t value);
// Refuses a setting outside [0, 1].
void RequireFraction(const Context& layer, std::string_view setting, double value);
// Refuses anything but floats with from `least` to `most` axes, which `axes` spells out.
void RequireInput(const Context& layer, const SDVariable& x, std::string_view axes, int least,
                  int most = kMaxRank);

SDVariable BuildDense(const Context& layer, const Input& x, int64_t units,
                      const DenseOptions& options);
SDVariable BuildLayerNorm(const Context& layer, const Input& x, const LayerNormOptions& options);
SDVariable BuildRmsNorm(const Context& layer, const Input& x, const RmsNormOptions& options);
SDVariable BuildAttention(const Context& layer, const Input& x, int64_t heads,
                          const MultiHeadAttentionOptions& options, const AttentionInputs& inputs);

}  // namespace cotangent::nn

#endif  // COTANGENT_LAYERS_PARTS_H_
