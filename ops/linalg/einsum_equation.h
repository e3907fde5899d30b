// The notation of `Einsum`. Internal.

#ifndef COTANGENT_OPS_LINALG_EINSUM_EQUATION_H_
#define COTANGENT_OPS_LINALG_EINSUM_EQUATION_H_

#include <string>
#include <string_view>
#include <vector>

#include "cotangent/graph/variable.h"

namespace cotangent {

struct EinsumEquation {
  // One for each axis. A letter is its ASCII code, and the axes of "..." count up to -1.
  using Labels = std::vector<int>;

  // Throws unless the text is well formed and fits the operands' ranks.
  static EinsumEquation Parse(std::string_view text, const std::vector<SDVariable>& operands);
  // For messages.
  static std::string Name(int label);

  std::vector<Labels> operands;
  Labels output;
};

}  // namespace cotangent

#endif  // COTANGENT_OPS_LINALG_EINSUM_EQUATION_H_
