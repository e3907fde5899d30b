// Walking the expression inside a `Dim`: to query, substitute and print it.

#include "cotangent/graph/dim_expression.h"

#include <algorithm>
#include <array>
#include <ostream>

namespace cotangent {
namespace {

using E = DimExpression;

// Shared atoms are written out each time, so printing stops once the text is too long to read.
constexpr size_t kLongestText = 96;

void Print(std::string& text, const Dim& dim);

void PrintAtom(std::string& text, const DimAtom& atom) {
  constexpr std::array kNames = {"", "floordiv", "max", "is_zero", "broadcast"};
  text += atom.symbol + kNames[static_cast<size_t>(atom.function)];
  for (const Dim& argument : atom.arguments) {
    text += &argument == atom.arguments.data() ? "(" : ", ";
    Print(text, argument);
  }
  if (!atom.arguments.empty()) text += ')';
}

void Print(std::string& text, const Dim& dim) {
  const char* plus = "";
  for (const DimTerm& term : E::Terms(dim)) {
    if (text.size() > kLongestText) return;
    if (term.coefficient > 0) text += plus;
    if (term.coefficient == -1) text += '-';
    if (term.coefficient != 1 && term.coefficient != -1)
      text += std::to_string(term.coefficient) + '*';
    for (const auto& atom : term.factors) {
      if (&atom != term.factors.data()) text += '*';
      PrintAtom(text, *atom);
    }
    plus = "+";
  }
  const int64_t constant = E::Constant(dim);
  if (constant != 0 || dim.is_constant())
    text += (constant > 0 ? plus : "") + std::to_string(constant);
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
  return binding.empty() || dim.is_constant() ? dim : Substitution(binding)(dim);
}

Dims Substitute(Dims dims, const Binding& binding) {
  for (Dim& dim : dims) dim = Substitute(dim, binding);
  return dims;
}

std::ostream& operator<<(std::ostream& out, const Dim& dim) {
  if (const auto name = SymbolName(dim)) return out << *name;
  std::string text;
  Print(text, dim);
  return text.size() > kLongestText ? out << text.substr(0, kLongestText) << "..." : out << text;
}

}  // namespace cotangent
