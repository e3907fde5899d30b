// Reading all of a `SequenceData` before a run: to check it, and to tell it from other data.
// Internal.

#ifndef COTANGENT_TRAINING_DATA_SEQUENCE_CHECKS_H_
#define COTANGENT_TRAINING_DATA_SEQUENCE_CHECKS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "cotangent/training/data/find_element.h"
#include "cotangent/training/data/sequence_data.h"

namespace cotangent {

// Throws if some batch could have a number of steps that its placeholder does not take: one other
// than a fixed size, or than that of another input with the same symbolic size.
void CheckSteps(const Graph& graph, const SequenceData& data);

// Whether any batch can hold the input's pad value.
bool MayBePadded(const SequenceData& data, const SequenceInput& input);

// The first element that passes `test`, of sequences of numbers.
std::optional<FoundElement> FindInSequences(const Sequences& sequences,
                                            const std::function<bool(double)>& test);

// Text that differs if the settings or the lengths differ, or the first `most_bytes` of an input.
// The ordinary arrays are left out.
std::string DigestOfSequences(const SequenceData& data, int64_t most_bytes);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_DATA_SEQUENCE_CHECKS_H_
