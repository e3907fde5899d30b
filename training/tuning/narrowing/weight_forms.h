// The nodes and arrays that take the place of a weight. The compiler and the ONNX exporter
// recognise exactly these forms. Internal.

#ifndef COTANGENT_TRAINING_TUNING_NARROWING_WEIGHT_FORMS_H_
#define COTANGENT_TRAINING_TUNING_NARROWING_WEIGHT_FORMS_H_

#include <span>
#include <string>
#include <vector>

#include "cotangent/ops/quantization/quantization.h"
#include "cotangent/training/tuning/splicer.h"

namespace cotangent {

// Its name is `name` or, if that is taken, has a suffix.
SDVariable AddConstant(Graph& graph, const std::string& name, NDArray array);

// The 16-bit array is a variable if the weight was, and takes its name and its paths.
void StoreAsFloats(Splicer& splicer, const SDVariable& weight, DataType dtype);

struct CodedForm {
  SDVariable weight;
  // What the layers read: the weight or, if it is stored in 16 bits, its cast to a wider type.
  SDVariable value;
  bool transposed = false;  // Whether the codes are those of the weight's transpose.
  QuantizeOptions layout;

  int64_t Bytes() const;
};

// Replaces the weight by constant codes, or if it is to stay `trainable` by `FakeQuantize` of it.
// Returns the scales.
NDArray StoreAsCodes(Splicer& splicer, const CodedForm& form, bool trainable,
                     std::span<const double> least_scales = {});

// The same for a vector that is added to sums of products of codes, whose scales it takes.
void StoreAsSums(Splicer& splicer, const SDVariable& bias, const NDArray& scales);

// Replaces each `FakeQuantize` of a weight by the codes that it gives now. Returns the weights'
// names.
std::vector<std::string> StoreFakeQuantized(Splicer& splicer);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TUNING_NARROWING_WEIGHT_FORMS_H_
