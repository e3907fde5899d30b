#include "cotangent/compiler/pattern.h"

#include <algorithm>
#include <array>
#include <span>

#include "cotangent/graph/op_handles.h"

namespace cotangent {
namespace {

using Kind = Pattern::Term::Kind;

bool IsCopy(const Ir& ir, const Node& node) {
  return IsOneOf(node.op->name, {ops::kIdentity, ops::kCast, ops::kReshape, ops::kBroadcastTo,
                                 ops::kEnsureShape}) &&
         ir.value(node.inputs[0]).type == ir.value(node.outputs[0]).type;
}

}  // namespace

// A backtracking search. Each function matches one part and then calls `rest`, which matches all
// that remains, so a later failure can make an earlier part try its next alternative.
class Matcher {
 public:
  using Rest = absl::FunctionRef<bool()>;

  Matcher(const SDVariable& root, const MatchOptions& options) : ir_(root.ir()), options_(options) {
    match_.root_ = root;
  }

  const Match& match() const { return match_; }

  bool Visit(const Pattern& pattern, ValueId value, bool shared, Rest rest) {
    const Pattern::Term& term = pattern.term();
    const std::array sizes = {match_.captures_.size(), match_.interior_.size(),
                              match_.skipped_.size()};
    value = WithoutCopies(value);
    if (const SDVariable earlier = match_[pattern]; earlier.valid()) {
      if (earlier.id() == value && rest()) return true;
    } else {
      match_.captures_.emplace_back(&term, value);
      if (VisitTerm(term, value, shared, rest)) return true;
    }
    match_.captures_.resize(sizes[0]);
    match_.interior_.resize(sizes[1]);
    match_.skipped_.resize(sizes[2]);
    return false;
  }

 private:
  ValueId WithoutCopies(ValueId value) {
    while (options_.skip_copies && value != match_.root_.id()) {
      const NodeId producer = ir_.value(value).producer;
      if (producer == kNoNode || !IsCopy(ir_, ir_.node(producer))) break;
      match_.skipped_.push_back(producer);
      value = ir_.node(producer).inputs[0];
    }
    return value;
  }

  bool VisitTerm(const Pattern::Term& term, ValueId value, bool shared, Rest rest) {
    switch (term.kind) {
      case Kind::kAny:
        return rest();
      case Kind::kOp:
      case Kind::kCommutativeOp:
        return VisitOp(term, ir_.value(value).producer, shared, rest);
      case Kind::kEither:
        return std::ranges::any_of(
            term.parts, [&](const Pattern& part) { return Visit(part, value, shared, rest); });
      case Kind::kWhere:
        return Visit(term.parts[0], value, shared,
                     [&] { return term.test(ir_.Handle(value)) && rest(); });
      case Kind::kMayBeShared:
        return Visit(term.parts[0], value, true, rest);
    }
    return false;
  }

  bool VisitOp(const Pattern::Term& term, NodeId id, bool shared, Rest rest) {
    if (id == kNoNode || ir_.node(id).op->name != term.op) return false;
    if (!shared) match_.interior_.push_back(id);
    if (term.parts.empty()) return rest();
    const std::vector<ValueId>& inputs = ir_.node(id).inputs;
    if (inputs.size() != term.parts.size()) return false;
    return VisitAll(term.parts, inputs, shared, rest) ||
           (term.kind == Kind::kCommutativeOp &&
            VisitAll(term.parts, std::array{inputs[1], inputs[0]}, shared, rest));
  }

  bool VisitAll(std::span<const Pattern> parts, std::span<const ValueId> values, bool shared,
                Rest rest) {
    if (parts.empty()) return rest();
    return Visit(parts[0], values[0], shared,
                 [&] { return VisitAll(parts.subspan(1), values.subspan(1), shared, rest); });
  }

  const Ir& ir_;
  const MatchOptions& options_;
  Match match_;
};

Pattern::Pattern(Term term) : term_(std::make_shared<const Term>(std::move(term))) {}

std::vector<std::string_view> Pattern::RootOps() const {
  if (!term_->op.empty()) return {term_->op};
  std::vector<std::string_view> all;
  for (const Pattern& part : term_->parts) {
    for (const std::string_view op : part.RootOps()) {
      if (std::ranges::count(all, op) == 0) all.push_back(op);
    }
  }
  return all;
}

namespace patterns {

Pattern Any() { return Pattern({Kind::kAny}); }

Pattern Op(OpHandle op, std::vector<Pattern> inputs) {
  return Pattern({Kind::kOp, op.name(), std::move(inputs)});
}

Pattern Where(Pattern pattern, ValueTest test) {
  return Pattern({Kind::kWhere, {}, {std::move(pattern)}, std::move(test)});
}

Pattern operator|(Pattern first, Pattern second) {
  return Pattern({Kind::kEither, {}, {std::move(first), std::move(second)}});
}

Pattern Splat(double number) {
  return Where(Any(), [number](const SDVariable& x) { return SplatValueOf(x) == number; });
}

Pattern MayBeShared(Pattern pattern) {
  return Pattern({Kind::kMayBeShared, {}, {std::move(pattern)}});
}

Pattern Commutative(OpHandle op, Pattern a, Pattern b) {
  return Pattern({Kind::kCommutativeOp, op.name(), {std::move(a), std::move(b)}});
}

Pattern operator+(Pattern a, Pattern b) {
  return Commutative(ops::kAdd, std::move(a), std::move(b));
}
Pattern operator*(Pattern a, Pattern b) {
  return Commutative(ops::kMul, std::move(a), std::move(b));
}
Pattern operator-(Pattern a, Pattern b) { return Op(ops::kSub, {std::move(a), std::move(b)}); }
Pattern operator/(Pattern a, Pattern b) { return Op(ops::kDiv, {std::move(a), std::move(b)}); }

}  // namespace patterns

std::optional<double> SplatValueOf(const SDVariable& x) {
  SDVariable source = x;
  while (source.op() == ops::kBroadcastTo) source = ProducerOf(source)->input();
  const NDArray* array = nullptr;
  if (source.op() == ops::kLiteral) array = &ProducerOf(source)->Get<NDArray>("value");
  if (source.kind() == VariableKind::kConstant) array = &*x.ir().value(source.id()).array;
  if (!array || array->size() != 1 || array->dtype() == DataType::kString) return std::nullopt;
  return array->Item<double>();
}

SDVariable Match::operator[](const Pattern& part) const {
  for (const auto& [term, value] : captures_) {
    if (term == &part.term()) return root_.ir().Handle(value);
  }
  return {};
}

bool FindMatch(const Pattern& pattern, const SDVariable& x, const MatchOptions& options,
               absl::FunctionRef<bool(const Match&)> accept) {
  Matcher matcher(x, options);
  return matcher.Visit(pattern, x.id(), false, [&] { return accept(matcher.match()); });
}

}  // namespace cotangent
