// Where finite differences look: at a sample of a variable's elements, or along directions.
// Internal.

#ifndef COTANGENT_VALIDATION_CHECKS_SAMPLING_H_
#define COTANGENT_VALIDATION_CHECKS_SAMPLING_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "cotangent/validation/checks/test_plan.h"

namespace cotangent {

// One way to move an input.
struct Probe {
  size_t input;
  // The one element that moves, in C order; or else how far each does for a unit step.
  int64_t position = 0;
  std::optional<NDArray> direction;
};

struct Probes {
  // A sample of the elements, or the directions of `TestCase::ByProjection`.
  std::vector<Probe> asked_for;
  // Where a sample leaves elements out, one direction that moves them all.
  std::optional<Probe> projection;
};

// Both arrays are float64 and dense. Elements that are masked out stay where they are, and so do
// those that are not finite, such as the -infinity of a hidden score.
Probes ChooseProbes(const TestRequest& request, size_t input, const NDArray& value,
                    const NDArray& gradient);

// A direction, split into two that each move half of its elements. A lone element moves by itself.
std::vector<Probe> Halves(const Probe& probe);

// Entries of random sign and of a size near 1, with zeros for the elements that stay.
NDArray RandomDirection(const TestRequest& request, size_t input, const NDArray& value, int number);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_SAMPLING_H_
