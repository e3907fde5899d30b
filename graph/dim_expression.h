// The inside of a `Dim`: a polynomial with integer coefficients, in canonical form, whose unknowns
// are symbols and applications of a few functions. Internal.
//
// A symbol is either a size of a placeholder or, with a name that starts with '$', a value symbol,
// which is known only during a run. That is an own size (see graph/ir.h), or a lifted symbol: an
// element of an integer variable that `AsDims` has lifted. Only a lifted symbol can be negative.

#ifndef COTANGENT_GRAPH_DIM_EXPRESSION_H_
#define COTANGENT_GRAPH_DIM_EXPRESSION_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/graph/dim.h"

namespace cotangent {

enum class DimFunction : uint8_t {
  kSymbol,
  kFloorDiv,   // Of two arguments.
  kMax,        // Of two arguments.
  kIsZero,     // 1 or 0.
  kBroadcast,  // Of two or more sizes: the one that is not 1.
};

struct DimAtom {
  DimFunction function;
  std::string symbol;
  Dims arguments;
  bool may_be_negative;
  int depth;  // Of functions within one another. It is bounded, since walks recurse into arguments.
};

struct DimTerm {
  int64_t coefficient;                                  // Never 0.
  std::vector<std::shared_ptr<const DimAtom>> factors;  // Sorted, and never empty.
};

struct DimExpression {
  static int64_t Constant(const Dim& dim) { return dim.constant_; }
  static const std::vector<DimTerm>& Terms(const Dim& dim);
  // Sorts the terms and gathers like ones.
  static Dim Sum(int64_t constant, std::vector<DimTerm> terms);
};

// `function(arguments...)`, simplified. Throws if the number of arguments is wrong.
Dim ApplyDimFunction(DimFunction function, Dims arguments);

Dim MaxDim(const Dim& a, const Dim& b);
Dim MinDim(const Dim& a, const Dim& b);
Dim BroadcastDim(const Dim& a, const Dim& b);
// Conditions are 1 or 0, so that arithmetic can combine them.
Dim IsEqual(const Dim& a, const Dim& b);
Dim IsNegative(const Dim& a);
Dim Choose(const Dim& condition, const Dim& if_one, const Dim& if_zero);

// For a `Dim` that is meant as a size: whether it is a negative constant, or depends on a value
// that may be negative. One that is derived from sizes alone is taken on trust.
bool MayBeNegative(const Dim& dim);
// False only if the two differ under every binding.
bool MayBeEqual(const Dim& a, const Dim& b);
bool MayBeEqual(const Dims& a, const Dims& b);
bool AllConstant(const Dims& dims);

constexpr bool IsValueSymbol(std::string_view name) { return name.starts_with('$'); }
inline constexpr std::string_view kOwnSizePrefix = "$size";
constexpr bool IsOwnSize(std::string_view name) { return name.starts_with(kOwnSizePrefix); }
constexpr bool IsLifted(std::string_view name) { return IsValueSymbol(name) && !IsOwnSize(name); }
// The name, if `dim` is one symbol and nothing else.
std::optional<std::string_view> SymbolName(const Dim& dim);

using SymbolSet = std::set<std::string, std::less<>>;
void CollectSymbols(const Dims& dims, SymbolSet& symbols);

using Binding = std::map<std::string, Dim, std::less<>>;
// Symbols that `binding` lacks stay as they are.
Dim Substitute(const Dim& dim, const Binding& binding);
Dims Substitute(Dims dims, const Binding& binding);

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_DIM_EXPRESSION_H_
