// The inputs and outputs that `./dev golden` has taken from NumPy, SciPy and PyTorch. Internal.

#ifndef COTANGENT_VALIDATION_GOLDEN_GOLDEN_CASES_H_
#define COTANGENT_VALIDATION_GOLDEN_GOLDEN_CASES_H_

#include <string_view>
#include <vector>

#include "cotangent/validation/sample.h"

namespace cotangent {

struct GoldenCase {
  std::vector<Sample> inputs;
  std::vector<Sample> outputs;
};

// Throws if there is none.
const GoldenCase& FindGoldenCase(std::string_view op, std::string_view name);

// The files in validation/golden/data, end to end.
const char* GoldenText();

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_GOLDEN_GOLDEN_CASES_H_
