// The rewrites of the compiler's passes, each a row of a table. Internal.
//
//   {x * Splat(1), x},
//   {Op(ops::kPow, {x, Splat(2)}), [=](const Match& match) { return Square(match[x]); }},

#ifndef COTANGENT_COMPILER_REWRITE_RULE_H_
#define COTANGENT_COMPILER_REWRITE_RULE_H_

#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "cotangent/compiler/pattern.h"

namespace cotangent {

struct RewriteRule {
  // Builds what is to stand for the root of a match, in the graph of that match. It declines by
  // returning an `SDVariable` that is not `valid()`.
  using Replace = std::function<SDVariable(const Match&)>;

  RewriteRule(Pattern from, Replace to);
  // The root gives way to the value that `part` has matched.
  RewriteRule(Pattern from, const Pattern& part);

  Pattern pattern;
  Replace replace;
};

using RewriteRules = std::vector<RewriteRule>;

// Rules, indexed by the ops at their roots. Earlier rules go first.
class RuleTable {
 public:
  using Filter = absl::FunctionRef<bool(const Match&)>;

  RuleTable(const RewriteRules& rules, MatchOptions options);

  // Whether some rule's pattern fits `x` in a way that passes the filter.
  bool Fits(const SDVariable& x, Filter filter) const;
  // What the first such rule that does not decline builds, or else a value that is not `valid()`.
  // The new nodes are credited to the source line of `x`, and are named after it.
  SDVariable Apply(const SDVariable& x, Filter filter) const;

 private:
  const RewriteRules& RulesFor(const SDVariable& x) const;

  MatchOptions options_;
  std::map<std::string_view, RewriteRules> by_root_;
  RewriteRules none_;
};

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_REWRITE_RULE_H_
