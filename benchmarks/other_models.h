// Models with other layers and sizes than the benchmark's, which show whether its gains are
// general. torch_other_models.py is their definition. Each gives its loss.

#ifndef COTANGENT_BENCHMARKS_OTHER_MODELS_H_
#define COTANGENT_BENCHMARKS_OTHER_MODELS_H_

#include "cotangent/benchmarks/layers.h"

namespace cotangent::benchmarks {

SDVariable OddMlp(Layers& net, const SDVariable& x, const SDVariable& y);
SDVariable MobileNet(Layers& net, const SDVariable& x, const SDVariable& y);
SDVariable WaveNet(Layers& net, const SDVariable& x, const SDVariable& y);
SDVariable UNet(Layers& net, const SDVariable& x, const SDVariable& y);
SDVariable BidirectionalGru(Layers& net, const SDVariable& x, const SDVariable& y);

}  // namespace cotangent::benchmarks

#endif  // COTANGENT_BENCHMARKS_OTHER_MODELS_H_
