// Models with other layers and sizes than the benchmark's, which show whether its gains are
// general. torch_other_models.py is their definition. Each gives its loss.

#ifndef COTANGENT_BENCHMARKS_OTHER_MODELS_H_
#define COTANGENT_BENCHMARKS_OTHER_MODELS_H_

#include <cstdint>

#include "cotangent/layers/layer.h"

namespace cotangent::benchmarks {

// A convolution that keeps the size but for its stride, and then batch norm. ResNet has it too.
nn::Layer ConvNorm(int64_t filters, int64_t size, int64_t stride, int64_t groups = 1);

SDVariable OddMlp(const SDVariable& x, const SDVariable& y);
SDVariable MobileNet(const SDVariable& x, const SDVariable& y);
SDVariable WaveNet(const SDVariable& x, const SDVariable& y);
SDVariable UNet(const SDVariable& x, const SDVariable& y);
SDVariable BidirectionalGru(const SDVariable& x, const SDVariable& y);

}  // namespace cotangent::benchmarks

#endif  // COTANGENT_BENCHMARKS_OTHER_MODELS_H_
