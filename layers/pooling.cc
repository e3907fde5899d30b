#include "cotangent/layers/pooling.h"

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/nn/pooling.h"

namespace cotangent::nn {
namespace {

cotangent::PoolOptions ForTheOp(const PoolOptions& options) {
  return {options.strides,   options.dilations,     options.pads,         options.padding,
          options.ceil_mode, options.count_padding, options.channels_last};
}

}  // namespace

MaxPool::MaxPool(const Shape& window, const PoolOptions& options)
    : Layer("max_pool", options.name, [=](const Context&, const Input& x) {
        return cotangent::MaxPool(x, ToDims(window), ForTheOp(options));
      }) {}

AveragePool::AveragePool(const Shape& window, const PoolOptions& options)
    : Layer("average_pool", options.name, [=](const Context&, const Input& x) {
        return cotangent::AveragePool(x, ToDims(window), ForTheOp(options));
      }) {}

GlobalMaxPool::GlobalMaxPool(const GlobalPoolOptions& options)
    : Layer("global_max_pool", options.name, [=](const Context&, const Input& x) {
        return cotangent::GlobalMaxPool(x, {.channels_last = options.channels_last});
      }) {}

GlobalAveragePool::GlobalAveragePool(const GlobalPoolOptions& options)
    : Layer("global_average_pool", options.name, [=](const Context&, const Input& x) {
        return cotangent::GlobalAveragePool(x, {.channels_last = options.channels_last});
      }) {}

Flatten::Flatten(const FlattenOptions& options)
    : Layer("flatten", options.name,
            [](const Context&, const Input& x) { return cotangent::Flatten(x); }) {}

}  // namespace cotangent::nn
