// Patterns over the nodes of a graph, and the matcher that the compiler's passes and
// `ReplaceSubgraphs` share. Internal.
//
//   const Pattern x = Any();
//   const Pattern silu = x * Op(ops::kSigmoid, {x});
//
// Every pattern is its own capture: `match[x]` is the value that `x` has matched, and a pattern
// that occurs twice must match the same value in both places.

#ifndef COTANGENT_COMPILER_PATTERN_H_
#define COTANGENT_COMPILER_PATTERN_H_

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

class Pattern {
 public:
  struct Term;

  explicit Pattern(Term term);

  const Term& term() const { return *term_; }
  // The names of the ops that can compute a value that matches.
  std::vector<std::string_view> RootOps() const;

 private:
  std::shared_ptr<const Term> term_;
};

using ValueTest = std::function<bool(const SDVariable&)>;

struct Pattern::Term {
  enum class Kind : uint8_t { kAny, kOp, kCommutativeOp, kEither, kWhere, kMayBeShared };

  Kind kind;
  std::string_view op;
  std::vector<Pattern> parts;
  ValueTest test;
};

namespace patterns {

Pattern Any();
// An output of that op, whose inputs match `inputs` in order. If there are none, any inputs match.
Pattern Op(OpHandle op, std::vector<Pattern> inputs = {});
// What matches `pattern` and passes the test.
Pattern Where(Pattern pattern, ValueTest test);
// The first alternative that lets the whole pattern match.
Pattern operator|(Pattern first, Pattern second);
// A scalar literal or constant that equals `number`, or a broadcast of one.
Pattern Splat(double number);
// Exempts the nodes that `pattern` matches from the test for other users. See `Match::interior`.
Pattern MayBeShared(Pattern pattern);

// An op of two inputs, in either order. Sums and products are matched so.
Pattern Commutative(OpHandle op, Pattern a, Pattern b);
Pattern operator+(Pattern a, Pattern b);
Pattern operator*(Pattern a, Pattern b);
Pattern operator-(Pattern a, Pattern b);
Pattern operator/(Pattern a, Pattern b);

}  // namespace patterns

// The one element of a literal or a constant, or of a broadcast of one.
std::optional<double> SplatValueOf(const SDVariable& x);

// One way in which a pattern fits a value.
class Match {
 public:
  SDVariable root() const { return root_; }
  // The value that a part of the pattern has matched. It is not `valid()` if that part lies in an
  // alternative that was not taken.
  SDVariable operator[](const Pattern& part) const;
  // The node that computes that value.
  NodeView NodeOf(const Pattern& part) const { return *ProducerOf((*this)[part]); }

  // The nodes that the pattern's ops have matched, the root's included, apart from those under
  // `MayBeShared`. A rewrite removes their work only if no other node uses them.
  const std::vector<NodeId>& interior() const { return interior_; }
  // The nodes that the matcher has looked through.
  const std::vector<NodeId>& skipped() const { return skipped_; }

 private:
  friend class Matcher;

  SDVariable root_;
  std::vector<std::pair<const Pattern::Term*, ValueId>> captures_;
  std::vector<NodeId> interior_;
  std::vector<NodeId> skipped_;
};

struct MatchOptions {
  // Whether to look through nodes that only pass their input on: identities, and casts, reshapes
  // and broadcasts that leave its type as it is. Importers leave many of those between the real
  // ops.
  bool skip_copies = false;
};

// Offers `accept` each way in which the pattern fits `x`, until it takes one. Returns whether it
// did.
bool FindMatch(const Pattern& pattern, const SDVariable& x, const MatchOptions& options,
               absl::FunctionRef<bool(const Match&)> accept);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PATTERN_H_
