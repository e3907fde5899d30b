// The checks of a solver's arguments, and of what its callback returns. Internal.

#ifndef COTANGENT_SOLVERS_ARGUMENTS_H_
#define COTANGENT_SOLVERS_ARGUMENTS_H_

#include <cstdint>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>

#include "cotangent/graph/variable.h"

namespace cotangent {

// Its errors start with the caller's source line and the solver's name.
class ArgumentChecker {
 public:
  ArgumentChecker(std::string_view solver, std::source_location location);

  // `role` says what a variable is for, as in "the guess".
  void RequireWideFloat(const SDVariable& x, std::string_view role) const;
  // Returns `x` with that shape. Sizes that cannot be compared yet are compared in each run.
  SDVariable WithType(const SDVariable& x, const TensorType& type, std::string_view role) const;

  void RequireCount(int64_t value, std::string_view option) const;
  // The option's value, which must be finite, or else `fallback`.
  double Positive(std::optional<double> value, double fallback, std::string_view option) const;
  double NonNegative(std::optional<double> value, double fallback, std::string_view option) const;

  const std::string& prefix() const { return prefix_; }

 private:
  std::string prefix_;
};

}  // namespace cotangent

#endif  // COTANGENT_SOLVERS_ARGUMENTS_H_
