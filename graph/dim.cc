// Polynomial arithmetic on `Dim`s, and the functions that may appear in them.

#include "cotangent/graph/dim.h"

#include <algorithm>
#include <compare>
#include <functional>
#include <iterator>
#include <set>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/graph/dim_expression.h"

namespace cotangent {
namespace {

using Atom = std::shared_ptr<const DimAtom>;
using E = DimExpression;

[[noreturn]] void Overflow() { Fail(ErrorCode::kOutOfRange, "a size overflows 64 bits."); }

int64_t Plus(int64_t a, int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) Overflow();
  return a;
}

int64_t Times(int64_t a, int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) Overflow();
  return a;
}

int64_t FloorQuotient(int64_t a, int64_t b) {
  if (b == -1) return Times(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

// A total order, which makes the form canonical.
struct Compare {
  template <typename T>
  std::strong_ordering operator()(const std::vector<T>& a, const std::vector<T>& b) const {
    return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(),
                                                  std::cref(*this));
  }
  std::strong_ordering operator()(const Atom& a, const Atom& b) const {
    if (a == b) return std::strong_ordering::equal;
    if (a->function != b->function) return a->function <=> b->function;
    if (a->symbol != b->symbol) return a->symbol <=> b->symbol;
    if (a->arguments.empty() || equal.contains({a.get(), b.get()}))
      return std::strong_ordering::equal;
    const auto order = (*this)(a->arguments, b->arguments);
    if (order == 0) equal.emplace(a.get(), b.get());
    return order;
  }
  std::strong_ordering operator()(const DimTerm& a, const DimTerm& b) const {
    const auto order = (*this)(a.factors, b.factors);
    return order != 0 ? order : a.coefficient <=> b.coefficient;
  }
  std::strong_ordering operator()(const Dim& a, const Dim& b) const {
    const auto order = E::Constant(a) <=> E::Constant(b);
    return order != 0 || &E::Terms(a) == &E::Terms(b) ? order : (*this)(E::Terms(a), E::Terms(b));
  }

  // Atoms are shared, so two equal expressions that were built apart meet the same pairs many
  // times.
  mutable std::set<std::pair<const DimAtom*, const DimAtom*>> equal;
};

constexpr auto kLess = [](const auto& a, const auto& b) { return Compare()(a, b) < 0; };

Dim MakeAtom(DimFunction function, Dims arguments, bool may_be_negative, std::string symbol = {}) {
  constexpr int kMostDepth = 1000;
  int depth = 0;
  for (const Dim& argument : arguments) {
    for (const DimTerm& term : E::Terms(argument)) {
      for (const Atom& factor : term.factors) depth = std::max(depth, factor->depth + 1);
    }
  }
  if (depth > kMostDepth) {
    Fail(ErrorCode::kLimitExceeded, "a symbolic size nests more than ", kMostDepth,
         " deep. Give the inputs fixed sizes.");
  }
  Atom atom = std::make_shared<const DimAtom>(
      DimAtom{function, std::move(symbol), std::move(arguments), may_be_negative, depth});
  return E::Sum(0, {{1, {std::move(atom)}}});
}

const DimAtom* AsAtom(const Dim& dim) {
  const std::vector<DimTerm>& terms = E::Terms(dim);
  const bool alone = E::Constant(dim) == 0 && terms.size() == 1 && terms[0].coefficient == 1 &&
                     terms[0].factors.size() == 1;
  return alone ? terms[0].factors[0].get() : nullptr;
}

// The terms, with the constant as one that has no factors.
std::vector<DimTerm> AllTerms(const Dim& dim) {
  std::vector<DimTerm> terms = E::Terms(dim);
  if (E::Constant(dim) != 0) terms.push_back({E::Constant(dim), {}});
  return terms;
}

std::optional<DimTerm> DivideExactly(const DimTerm& term, const DimTerm& divisor) {
  DimTerm quotient{FloorQuotient(term.coefficient, divisor.coefficient), {}};
  if (Times(quotient.coefficient, divisor.coefficient) != term.coefficient ||
      !std::ranges::includes(term.factors, divisor.factors, kLess)) {
    return std::nullopt;
  }
  std::set_difference(term.factors.begin(), term.factors.end(), divisor.factors.begin(),
                      divisor.factors.end(), std::back_inserter(quotient.factors), kLess);
  return quotient;
}

// The sign that an expression has under every binding, as far as its top levels show. Zero has
// both.
struct Sign {
  bool at_least_zero = false;
  bool at_most_zero = false;
};

Sign SignOf(const Dim& dim, int levels = 3);

Sign SignOf(const DimAtom& atom, int levels) {
  if (atom.function == DimFunction::kSymbol) return {!atom.may_be_negative};
  if (atom.function == DimFunction::kIsZero || atom.function == DimFunction::kBroadcast)
    return {true};
  if (levels == 0) return {};
  const Sign a = SignOf(atom.arguments[0], levels - 1);
  const Sign b = SignOf(atom.arguments[1], levels - 1);
  if (atom.function == DimFunction::kFloorDiv) return {a.at_least_zero && b.at_least_zero};
  return {a.at_least_zero || b.at_least_zero, a.at_most_zero && b.at_most_zero};
}

Sign SignOf(const Dim& dim, int levels) {
  Sign sum = {E::Constant(dim) >= 0, E::Constant(dim) <= 0};
  for (const DimTerm& term : E::Terms(dim)) {
    bool positive = term.coefficient > 0;
    for (const Atom& factor : term.factors) {
      const Sign sign = SignOf(*factor, levels);
      if (!sign.at_least_zero && !sign.at_most_zero) return {};
      positive = positive == sign.at_least_zero;
    }
    (positive ? sum.at_most_zero : sum.at_least_zero) = false;
    if (!sum.at_least_zero && !sum.at_most_zero) break;
  }
  return sum;
}

Dim IsZero(const Dim& a) {
  if (a.is_constant()) return a.value() == 0;
  const Sign sign = E::Constant(a) == 0 ? Sign() : SignOf(a);
  if (sign.at_least_zero || sign.at_most_zero) return 0;
  return MakeAtom(DimFunction::kIsZero, {a}, false);
}

// A test times itself is that test, and tests of one expression for two values never both hold.
// Without this, the closed forms of fed axes would grow exponentially.
void SimplifyTests(DimTerm& product) {
  const auto is_test = [](const Atom& atom) { return atom->function == DimFunction::kIsZero; };
  std::vector<Atom>& factors = product.factors;
  for (auto first = std::ranges::find_if(factors, is_test);
       first != factors.end() && is_test(*first); ++first) {
    for (auto other = first + 1; other != factors.end() && is_test(*other);) {
      const Dim& a = (*first)->arguments[0];
      const Dim& b = (*other)->arguments[0];
      if (Compare()(E::Terms(a), E::Terms(b)) != 0) {
        ++other;
        continue;
      }
      if (E::Constant(a) != E::Constant(b)) product.coefficient = 0;
      other = factors.erase(other);
    }
  }
}

Dim Broadcast(const Dims& sizes) {
  Dim known = 1;
  Dims unknown;
  for (const Dim& size : sizes) {
    const DimAtom* atom = AsAtom(size);
    if (size.is_constant() && size != 1) {
      if (known != 1 && known != size)
        Fail(ErrorCode::kShapeMismatch, "the sizes ", known, " and ", size, " do not broadcast.");
      known = size;
    } else if (atom && atom->function == DimFunction::kBroadcast) {
      unknown.insert(unknown.end(), atom->arguments.begin(), atom->arguments.end());
    } else if (size != 1) {
      unknown.push_back(size);
    }
  }
  if (known != 1) return known;
  std::sort(unknown.begin(), unknown.end(), kLess);
  unknown.erase(std::unique(unknown.begin(), unknown.end()), unknown.end());
  if (unknown.size() < 2) return unknown.empty() ? 1 : unknown.front();
  return MakeAtom(DimFunction::kBroadcast, std::move(unknown), false);
}

}  // namespace

const std::vector<DimTerm>& DimExpression::Terms(const Dim& dim) {
  static const auto& kNone = *new std::vector<DimTerm>;
  return dim.terms_ ? *dim.terms_ : kNone;
}

Dim DimExpression::Sum(int64_t constant, std::vector<DimTerm> terms) {
  std::sort(terms.begin(), terms.end(), kLess);
  std::vector<DimTerm> gathered;
  for (DimTerm& term : terms) {
    if (term.factors.empty()) {
      constant = Plus(constant, term.coefficient);
    } else if (!gathered.empty() && Compare()(gathered.back().factors, term.factors) == 0) {
      gathered.back().coefficient = Plus(gathered.back().coefficient, term.coefficient);
    } else {
      gathered.push_back(std::move(term));
    }
  }
  std::erase_if(gathered, [](const DimTerm& term) { return term.coefficient == 0; });
  Dim sum = constant;
  if (!gathered.empty()) sum.terms_ = std::make_shared<std::vector<DimTerm>>(std::move(gathered));
  return sum;
}

Dim Dim::Symbol(std::string_view name) {
  if (name.empty()) Fail(ErrorCode::kInvalidArgument, "a symbolic size needs a name.");
  return MakeAtom(DimFunction::kSymbol, {}, IsLifted(name), std::string(name));
}

int64_t Dim::value() const {
  if (!is_constant()) {
    Fail(ErrorCode::kInvalidArgument, "the value of ", *this,
         " is not known until the graph runs.");
  }
  return constant_;
}

bool operator==(const Dim& a, const Dim& b) { return Compare()(a, b) == 0; }

Dim operator+(const Dim& a, const Dim& b) {
  Dim sum = a.is_constant() ? b : a;
  if (!a.is_constant() && !b.is_constant()) {
    std::vector<DimTerm> terms = *a.terms_;
    terms.insert(terms.end(), b.terms_->begin(), b.terms_->end());
    sum = E::Sum(0, std::move(terms));
  }
  sum.constant_ = Plus(a.constant_, b.constant_);
  return sum;
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return Times(a.constant_, b.constant_);
  std::vector<DimTerm> terms;
  for (const DimTerm& left : AllTerms(a)) {
    for (const DimTerm& right : AllTerms(b)) {
      DimTerm& product =
          terms.emplace_back(DimTerm{Times(left.coefficient, right.coefficient), {}});
      std::merge(left.factors.begin(), left.factors.end(), right.factors.begin(),
                 right.factors.end(), std::back_inserter(product.factors), kLess);
      SimplifyTests(product);
    }
  }
  return E::Sum(0, std::move(terms));
}

Dim operator/(const Dim& a, const Dim& b) {
  if (b == 0) return 0;
  if (a.is_constant() && b.is_constant()) return FloorQuotient(a.constant_, b.constant_);

  // floor((q b + r) / b) = q + floor(r / b), for the terms that a one-term divisor goes into.
  const std::vector<DimTerm> divisor = AllTerms(b);
  std::vector<DimTerm> whole;
  std::vector<DimTerm> left;
  for (const DimTerm& term : AllTerms(a)) {
    const auto quotient = divisor.size() == 1 ? DivideExactly(term, divisor[0]) : std::nullopt;
    (quotient ? whole : left).push_back(quotient.value_or(term));
  }
  const Dim rest = E::Sum(0, std::move(left));
  if (rest == 0) return E::Sum(0, std::move(whole));
  return E::Sum(0, std::move(whole)) + (rest.is_constant() && b.is_constant()
                                            ? rest / b
                                            : MakeAtom(DimFunction::kFloorDiv, {rest, b},
                                                       MayBeNegative(rest) || MayBeNegative(b)));
}

Dim MaxDim(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::max(a.value(), b.value());
  const Sign lead = SignOf(a - b);
  if (lead.at_least_zero || lead.at_most_zero) return lead.at_least_zero ? a : b;
  return MakeAtom(DimFunction::kMax, kLess(a, b) ? Dims{a, b} : Dims{b, a},
                  a != 0 && b != 0 && (MayBeNegative(a) || MayBeNegative(b)));
}

Dim MinDim(const Dim& a, const Dim& b) { return 0 - MaxDim(0 - a, 0 - b); }
Dim BroadcastDim(const Dim& a, const Dim& b) { return a == b ? a : Broadcast({a, b}); }
Dim IsEqual(const Dim& a, const Dim& b) { return IsZero(a - b); }
Dim IsNegative(const Dim& a) { return IsZero(MaxDim(a + 1, 0)); }

Dim Choose(const Dim& condition, const Dim& if_one, const Dim& if_zero) {
  if (condition.is_constant()) return condition.value() != 0 ? if_one : if_zero;
  return if_zero + condition * (if_one - if_zero);
}

Dim ApplyDimFunction(DimFunction function, Dims arguments) {
  const size_t count = arguments.size();
  if (function == DimFunction::kFloorDiv && count == 2) return arguments[0] / arguments[1];
  if (function == DimFunction::kMax && count == 2) return MaxDim(arguments[0], arguments[1]);
  if (function == DimFunction::kIsZero && count == 1) return IsZero(arguments[0]);
  if (function == DimFunction::kBroadcast && count >= 2) return Broadcast(arguments);
  Fail(ErrorCode::kInvalidArgument, "a function in a size has ", count,
       " arguments, which is the wrong number.");
}

std::optional<std::string_view> SymbolName(const Dim& dim) {
  const DimAtom* atom = AsAtom(dim);
  if (!atom || atom->function != DimFunction::kSymbol) return std::nullopt;
  return atom->symbol;
}

Dims ToDims(const Shape& shape) { return {shape.begin(), shape.end()}; }

Shape ToShape(const Dims& dims) {
  Shape shape(dims.size());
  std::ranges::transform(dims, shape.begin(), &Dim::value);
  return shape;
}

}  // namespace cotangent
