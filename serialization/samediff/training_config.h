// SameDiff's training configuration, as the plain data that a graph holds. Internal.

#ifndef COTANGENT_SERIALIZATION_SAMEDIFF_TRAINING_CONFIG_H_
#define COTANGENT_SERIALIZATION_SAMEDIFF_TRAINING_CONFIG_H_

#include <string_view>

#include "cotangent/graph/ir.h"

namespace cotangent::samediff {

// The updater is named for its Java class, as in "samediff.Adam". Each number, bool and string of
// the JSON becomes a setting under its path, as in "regularization/0/l2/value", except that the
// counts of iterations and of epochs become the steps taken and the progress.
TrainingConfig ParseTrainingConfig(std::string_view json);

}  // namespace cotangent::samediff

#endif  // COTANGENT_SERIALIZATION_SAMEDIFF_TRAINING_CONFIG_H_
