// Choosing the scales and the codes of a weight. Internal.

#ifndef COTANGENT_TRAINING_TUNING_NARROWING_WEIGHT_CODES_H_
#define COTANGENT_TRAINING_TUNING_NARROWING_WEIGHT_CODES_H_

#include <cstdint>
#include <span>

#include "cotangent/ops/quantization/quantization.h"

namespace cotangent {

// What `Dequantize` takes.
struct CodedArray {
  NDArray codes;
  NDArray scale;
  NDArray zero_point;
};

// With 8 bits the codes are int8 from -127 to 127, and the zero point is the scalar 0. With 4 bits
// they are uint8, and each block has a zero point. The weights must be finite. If `least_scales` is
// given, it bounds each scale from below.
CodedArray ChooseCodes(const NDArray& weights, const QuantizeOptions& layout, DataType scale_type,
                       std::span<const double> least_scales = {});

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TUNING_NARROWING_WEIGHT_CODES_H_
