// Walking the expression inside a `Dim`: to query it and to substitute in it.

#include "cotangent/graph/dim_expression.h"

#include <algorithm>

namespace cotangent {
namespace {

using E = DimExpression;

// Shape rules use a size several times over, so an expression is a graph whose atoms are shared.
// Walked as a tree, it would take exponential time: these two visit each atom once.

void Collect(const Dims& dims, SymbolSet& symbols, std::set<const DimAtom*>& seen) {
  for (const Dim& dim : dims) {
    for (const DimTerm& term : E::Terms(dim)) {
      for (const auto& atom : term.factors) {
        if (atom->function == DimFunction::kSymbol) {
          symbols.insert(atom->symbol);
        } else if (seen.insert(atom.get()).second) {
          Collect(atom->arguments, symbols, seen);
        }
      }
    }
  }
}

class Substitution {
 public:
  explicit Substitution(const Binding& binding) : binding_(binding) {}

  Dim operator()(const Dim& dim) {
    Dim sum = E::Constant(dim);
    for (const DimTerm& term : E::Terms(dim)) {
      Dim product = term.coefficient;
      for (const auto& atom : term.factors) product = product * Of(*atom);
      sum = sum + product;
    }
    return sum;
  }

 private:
  Dim Of(const DimAtom& atom) {
    if (atom.function == DimFunction::kSymbol) {
      const auto bound = binding_.find(atom.symbol);
      return bound != binding_.end() ? bound->second : Dim::Symbol(atom.symbol);
    }
    if (const auto known = done_.find(&atom); known != done_.end()) return known->second;
    Dims arguments = atom.arguments;
    for (Dim& argument : arguments) argument = (*this)(argument);
    return done_[&atom] = ApplyDimFunction(atom.function, std::move(arguments));
  }

  const Binding& binding_;
  std::map<const DimAtom*, Dim> done_;
};

}  // namespace

bool MayBeNegative(const Dim& dim) {
  if (dim.is_constant()) return dim.value() < 0;
  return std::ranges::any_of(E::Terms(dim), [](const DimTerm& term) {
    return std::ranges::any_of(term.factors, &DimAtom::may_be_negative);
  });
}

bool MayBeEqual(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.value() == b.value();
  const Dim difference = a - b;
  return !difference.is_constant() || difference.value() == 0;
}

bool MayBeEqual(const Dims& a, const Dims& b) {
  return std::ranges::equal(a, b, [](const Dim& x, const Dim& y) { return MayBeEqual(x, y); });
}

bool AllConstant(const Dims& dims) { return std::ranges::all_of(dims, &Dim::is_constant); }

void CollectSymbols(const Dims& dims, SymbolSet& symbols) {
  std::set<const DimAtom*> seen;
  Collect(dims, symbols, seen);
}

Dim Substitute(const Dim& dim, const Binding& binding) {
  return binding.empty() || dim.is_constant() ? dim : Substitution(binding)(dim);
}

Dims Substitute(Dims dims, const Binding& binding) {
  for (Dim& dim : dims) dim = Substitute(dim, binding);
  return dims;
}

}  // namespace cotangent
