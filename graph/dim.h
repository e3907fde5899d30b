#ifndef COTANGENT_GRAPH_DIM_H_
#define COTANGENT_GRAPH_DIM_H_

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/core/shape.h"

namespace cotangent {

struct DimTerm;

// An integer that may be unknown until a graph runs: a constant, or an expression over symbols.
// Sizes are `Dim`s, and so are axes, pads and slice bounds, which lets any of them be fed.
//
//   Dims shape = {"batch", 784};
//   Dim area = image.dim(2) * image.dim(3);
class Dim {
 public:
  Dim() = default;
  template <std::integral T>
  Dim(T constant) : constant_(static_cast<int64_t>(constant)) {}
  // A named size. Placeholders that use one name must be fed the same size there.
  Dim(const char* symbol) : Dim(Symbol(symbol)) {}
  static Dim Symbol(std::string_view name);

  bool is_constant() const { return terms_ == nullptr; }
  // The constant. Throws if the value is not known yet.
  int64_t value() const;

  // Whether the two are the same expression. Unequal expressions may still bind to one value.
  friend bool operator==(const Dim& a, const Dim& b);

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  // Rounds towards minus infinity. Division by zero gives zero, unless the divisor
  // has already cancelled: n * m / m is n.
  friend Dim operator/(const Dim& a, const Dim& b);

 private:
  friend struct DimExpression;

  int64_t constant_ = 0;
  std::shared_ptr<const std::vector<DimTerm>> terms_;  // Added to the constant.
};

// A shape, or a list of axes, pads or bounds.
using Dims = std::vector<Dim>;

// The same sizes, as constants.
Dims ToDims(const Shape& shape);
// Throws if a size is not known yet.
Shape ToShape(const Dims& dims);

// Prints the expression. A very long one is cut short.
std::ostream& operator<<(std::ostream& out, const Dim& dim);

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_DIM_H_
