// Quantising the activations around layers whose weights are int8. Internal.
//
// A product reads a quantised copy of its input, so a residual connection keeps its precision. The
// input and the result of a convolution are quantised for all of their readers. That is the form
// in which a runtime can keep a whole convolutional net in 8 bits.

#ifndef COTANGENT_TRAINING_TUNING_NARROWING_ACTIVATIONS_H_
#define COTANGENT_TRAINING_TUNING_NARROWING_ACTIVATIONS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cotangent/training/tuning/narrowing/layer_weights.h"
#include "cotangent/training/tuning/narrowing/sample_rows.h"
#include "cotangent/training/tuning/splicer.h"
#include "cotangent/training/tuning/stored_weights.h"

namespace cotangent {

class ActivationQuantizer {
 public:
  // Measures the ranges, so the draft must still be as the original is. Layers within loops and
  // branches are passed over, and so are those that no result of `rows` needs.
  ActivationQuantizer(Splicer& splicer, const std::vector<LayerUse>& layers,
                      const SampleRows& rows);

  int64_t count() const { return std::ssize(grids_); }
  // The scale that the activation is to have, if any.
  std::optional<double> ScaleOf(const SDVariable& x) const;

  void Splice();

 private:
  struct Grid {
    std::string name;  // That of the activation, before it is replaced.
    NDArray scale;
    NDArray zero_point;
    SDVariable quantized;  // Once it has been built.
  };

  void Choose(const LayerUse& layer, const SoleReaders& readers, const std::set<ValueId>& outputs);
  SDVariable Quantized(ValueId id, const SDVariable& x);
  void ForgetImportedOps(const std::set<NodeId>& changed);

  Splicer& splicer_;
  Ir& ir_;
  std::vector<NodeId> nodes_;
  std::map<ValueId, Grid> grids_;
  std::set<ValueId> for_all_readers_;
  std::map<NodeId, int> activation_inputs_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TUNING_NARROWING_ACTIVATIONS_H_
