#include "cotangent/compiler/rewrite_rule.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace cotangent {

RewriteRule::RewriteRule(Pattern from, Replace to)
    : pattern(std::move(from)), replace(std::move(to)) {}

RewriteRule::RewriteRule(Pattern from, const Pattern& part)
    : RewriteRule(std::move(from), [part](const Match& match) { return match[part]; }) {}

RuleTable::RuleTable(const RewriteRules& rules, MatchOptions options) : options_(options) {
  for (const RewriteRule& rule : rules) {
    for (const std::string_view op : rule.pattern.RootOps()) by_root_[op].push_back(rule);
  }
}

const RewriteRules& RuleTable::RulesFor(const SDVariable& x) const {
  const auto entry = by_root_.find(x.op());
  return entry == by_root_.end() ? none_ : entry->second;
}

bool RuleTable::Fits(const SDVariable& x, Filter filter) const {
  return std::ranges::any_of(RulesFor(x), [&](const RewriteRule& rule) {
    return FindMatch(rule.pattern, x, options_, filter);
  });
}

SDVariable RuleTable::Apply(const SDVariable& x, Filter filter) const {
  SDVariable replacement;
  for (const RewriteRule& rule : RulesFor(x)) {
    const auto build = [&](const Match& match) {
      if (!filter(match)) return false;
      const Ir::ScopedOrigin origin(x.ir(), ProducerOf(x)->node().location);
      std::string& scope = x.ir().names().scope;
      const absl::Cleanup restore = [&scope, outer = std::exchange(scope, x.name() + '/')] {
        scope = outer;
      };
      replacement = rule.replace(match);
      return replacement.valid();
    };
    if (FindMatch(rule.pattern, x, options_, build)) break;
  }
  return replacement;
}

}  // namespace cotangent
