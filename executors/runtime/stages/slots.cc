#include "cotangent/executors/runtime/stages/slots.h"

#include <algorithm>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/core/shape.h"

namespace cotangent {

std::vector<int> Slots::Of(std::span<const ValueId> ids) {
  std::vector<int> slots;
  slots.reserve(ids.size());
  for (const ValueId id : ids) slots.push_back(Of(id));
  return slots;
}

SizeFormula::SizeFormula(const Dims& dims, Slots& slots) {
  Numbers numbers;
  for (const Dim& dim : dims) dims_.push_back(Add(dim, slots, numbers));
}

auto SizeFormula::Add(const Dim& dim, Slots& slots, Numbers& numbers) -> Polynomial {
  Polynomial polynomial = {DimExpression::Constant(dim)};
  for (const DimTerm& term : DimExpression::Terms(dim)) {
    polynomial.terms.push_back({term.coefficient});
    for (const auto& factor : term.factors) {
      if (!numbers.contains(factor.get())) {
        Atom atom = {factor->function, factor->symbol.empty() ? 0 : slots.Of(factor->symbol)};
        for (const Dim& x : factor->arguments) atom.arguments.push_back(Add(x, slots, numbers));
        numbers[factor.get()] = atoms_.size();
        atoms_.push_back(std::move(atom));
      }
      polynomial.terms.back().atoms.push_back(numbers[factor.get()]);
    }
  }
  return polynomial;
}

int64_t SizeFormula::Evaluate(const Polynomial& polynomial, std::span<const int64_t> atoms) {
  int64_t sum = polynomial.constant;
  bool overflows = false;
  for (const Term& term : polynomial.terms) {
    int64_t product = term.coefficient;
    for (const size_t atom : term.atoms)
      overflows |= __builtin_mul_overflow(product, atoms[atom], &product);
    overflows |= __builtin_add_overflow(sum, product, &sum);
  }
  if (overflows) Fail(ErrorCode::kOutOfRange, "a size overflows 64 bits.");
  return sum;
}

// Arithmetic on constant `Dim`s allocates nothing, and has the rules for a divisor of 0 and for
// sizes that clash.
SmallShape SizeFormula::operator()(std::span<const int64_t> sizes) const {
  absl::InlinedVector<int64_t, 128> atoms;
  for (const Atom& atom : atoms_) {
    const auto argument = [&](size_t i) { return Evaluate(atom.arguments[i], atoms); };
    int64_t value = atom.function == DimFunction::kSymbol ? sizes[atom.slot] : argument(0);
    if (atom.function == DimFunction::kFloorDiv) value = (Dim(value) / argument(1)).value();
    if (atom.function == DimFunction::kMax) value = std::max(value, argument(1));
    if (atom.function == DimFunction::kIsZero) value = value == 0;
    for (size_t i = 1; atom.function == DimFunction::kBroadcast && i < atom.arguments.size(); ++i) {
      const int64_t other = argument(i);
      if (other != 1) value = value == 1 ? other : BroadcastDim(value, other).value();
    }
    atoms.push_back(value);
  }
  SmallShape shape;
  for (const Polynomial& dim : dims_) shape.push_back(Evaluate(dim, atoms));
  return shape;
}

int64_t BytesOf(DataType dtype, std::span<const int64_t> shape) {
  constexpr int64_t kPlausible = int64_t{1} << 40;
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count) || count > kPlausible)
      return ElementCount({shape.begin(), shape.end()}) * SizeOf(dtype);
  }
  return count * SizeOf(dtype);
}

}  // namespace cotangent
