#include "cotangent/graph/dim_printing.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <ostream>
#include <string>

#include "cotangent/core/error.h"
#include "cotangent/graph/dim_expression.h"

namespace cotangent {
namespace {

using E = DimExpression;

// Shared atoms are written out each time, so printing stops once the text is too long to read.
constexpr size_t kLongestText = 96;

bool StartsWithMinus(const Dim& dim) {
  return (dim.is_constant() ? dim.value() : E::Terms(dim).front().coefficient) < 0;
}

// A minimum is held as -max(-a, -b). If the term is a multiple of one, this gives a and b.
std::optional<Dims> AsMinimum(const DimTerm& term) {
  if (term.coefficient > 0 || term.factors.size() != 1) return std::nullopt;
  const DimAtom& atom = *term.factors.front();
  if (atom.function != DimFunction::kMax || !std::ranges::all_of(atom.arguments, StartsWithMinus))
    return std::nullopt;
  return Dims{0 - atom.arguments[0], 0 - atom.arguments[1]};
}

// Whether `dim` is min(c, size) for a constant c of at least 1.
bool IsCapped(const Dim& dim, const Dim& size) {
  const std::vector<DimTerm>& terms = E::Terms(dim);
  if (E::Constant(dim) != 0 || terms.size() != 1 || terms.front().coefficient != -1) return false;
  const std::optional<Dims> sides = AsMinimum(terms.front());
  return sides && std::ranges::count(*sides, size) > 0 &&
         std::ranges::any_of(*sides, &Dim::is_constant);
}

class Simplifier {
 public:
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
    if (atom.function == DimFunction::kSymbol) return Dim::Symbol(atom.symbol);
    if (const auto known = done_.find(&atom); known != done_.end()) return known->second;
    Dims arguments = atom.arguments;
    for (Dim& argument : arguments) argument = (*this)(argument);
    if (atom.function != DimFunction::kBroadcast)
      return done_[&atom] = ApplyDimFunction(atom.function, std::move(arguments));
    Dim size = 1;
    for (const Dim& argument : arguments) {
      const auto caps = [&](const Dim& other) { return IsCapped(argument, other); };
      if (std::ranges::none_of(arguments, caps)) size = BroadcastDim(size, argument);
    }
    return done_[&atom] = size;
  }

  std::map<const DimAtom*, Dim> done_;
};

void Print(std::string& text, const Dim& dim);

void PrintCall(std::string& text, std::string_view function, const Dims& arguments) {
  text += function;
  for (const Dim& argument : arguments) {
    text += &argument == arguments.data() ? "(" : ", ";
    Print(text, argument);
  }
  if (!arguments.empty()) text += ')';
}

void PrintTerm(std::string& text, const DimTerm& term, bool is_first) {
  constexpr std::array kNames = {"", "floordiv", "max", "is_zero", "broadcast"};
  const std::optional<Dims> minimum = AsMinimum(term);
  const std::string count = std::to_string(term.coefficient).substr(minimum ? 1 : 0);
  if (!is_first && !count.starts_with('-')) text += '+';
  if (count != "1") text += count == "-1" ? "-" : count + '*';
  if (minimum) return PrintCall(text, "min", *minimum);
  for (const auto& atom : term.factors) {
    if (&atom != term.factors.data()) text += '*';
    PrintCall(text, atom->symbol + kNames[static_cast<size_t>(atom->function)], atom->arguments);
  }
}

void Print(std::string& text, const Dim& dim) {
  for (const DimTerm& term : E::Terms(dim)) {
    if (text.size() > kLongestText) return;
    PrintTerm(text, term, &term == E::Terms(dim).data());
  }
  const int64_t constant = E::Constant(dim);
  if (constant != 0 || dim.is_constant())
    text += (constant > 0 && !dim.is_constant() ? "+" : "") + std::to_string(constant);
}

}  // namespace

Dim Plainest(const Dim& dim) try {
  return dim.is_constant() || SymbolName(dim) ? dim : Simplifier()(dim);
} catch (const Error&) {
  return dim;  // Every run throws, so there is no simpler size.
}

std::ostream& operator<<(std::ostream& out, const Dim& dim) {
  const Dim plain = Plainest(dim);
  if (const auto name = SymbolName(plain)) return out << *name;
  std::string text;
  Print(text, plain);
  return text.size() > kLongestText ? out << text.substr(0, kLongestText) << "..." : out << text;
}

}  // namespace cotangent
