// Walking the expression inside a `Dim`: to query, substitute and print it.

#include "cotangent/graph/dim_expression.h"

#include <algorithm>
#include <array>
#include <ostream>

namespace cotangent {
namespace {

using E = DimExpression;

// Shared atoms are written out each time, so a long expression is cut short.
void Print(std::ostream& out, const Dim& dim, int& atoms_left);

void PrintAtom(std::ostream& out, const DimAtom& atom, int& atoms_left) {
  if (--atoms_left < 0) {
    out << "...";
    return;
  }
  constexpr std::array kNames = {"", "floordiv", "max", "is_zero", "broadcast"};
  out << atom.symbol << kNames[static_cast<size_t>(atom.function)];
  for (const Dim& argument : atom.arguments) {
    out << (&argument == atom.arguments.data() ? "(" : ", ");
    Print(out, argument, atoms_left);
  }
  if (!atom.arguments.empty()) out << ')';
}

void Print(std::ostream& out, const Dim& dim, int& atoms_left) {
  const char* plus = "";
  for (const DimTerm& term : E::Terms(dim)) {
    if (term.coefficient > 0) out << plus;
    if (term.coefficient == -1) out << '-';
    if (term.coefficient != 1 && term.coefficient != -1) out << term.coefficient << '*';
    for (const auto& atom : term.factors) {
      if (&atom != term.factors.data()) out << '*';
      PrintAtom(out, *atom, atoms_left);
    }
    plus = "+";
  }
  const int64_t constant = E::Constant(dim);
  if (constant != 0 || dim.is_constant()) out << (constant > 0 ? plus : "") << constant;
}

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
  return binding.empty() ? dim : Substitution(binding)(dim);
}

Dims Substitute(Dims dims, const Binding& binding) {
  for (Dim& dim : dims) dim = Substitute(dim, binding);
  return dims;
}

std::ostream& operator<<(std::ostream& out, const Dim& dim) {
  int atoms_left = 256;
  Print(out, dim, atoms_left);
  return out;
}

}  // namespace cotangent
