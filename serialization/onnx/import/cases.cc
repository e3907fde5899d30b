#include "cotangent/serialization/onnx/import/cases.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent::onnx {
namespace {

// A value with more alternatives is regrouped into one for each rank, which forgets how its rank is
// tied to others.
constexpr size_t kMostAlternatives = 16;
// For one op. This allows for four independent inputs that have no stated rank.
constexpr size_t kMostCases = 4096;

void RequireFew(size_t cases) {
  if (cases <= kMostCases) return;
  Fail(ErrorCode::kLimitExceeded, "the ranks of its inputs and sizes of 1 make more than ",
       kMostCases, " cases. State the ranks of the model's inputs, and the axes of each Squeeze.");
}

bool IsExcused(const Error& error, Cases::Excuse excuse) {
  using enum ErrorCode;
  const ErrorCode code = error.code();
  if (code == kShapeMismatch || code == kOutOfRange || code == kInvalidArgument) return true;
  return excuse == Cases::Excuse::kAllButLimits &&
         (code == kUnsupported || code == kCorruptData || code == kTypeMismatch);
}

bool Has(const Case& decisions, Decision one) { return std::ranges::count(decisions, one) > 0; }

bool Implies(const Case& a, const Case& b) {
  return std::ranges::all_of(b, [&](Decision decision) { return Has(a, decision); });
}

bool IsLeftOut(const Alternative& alternative) {
  const auto* x = std::get_if<SDVariable>(&alternative.item);
  return x && !x->valid();
}

bool HaveSameCases(const std::vector<Alternative>& a, const std::vector<Alternative>& b) {
  return std::ranges::equal(a, b, {}, &Alternative::when, &Alternative::when);
}

}  // namespace

Decision Cases::Holds(const SDVariable& condition) {
  if (const std::optional<Dims> known = folder_.ElementsOf(condition);
      known && known->size() == 1) {
    return Holds(known->front());
  }
  if (condition.op() == ops::kIdentity) return Holds(condition.inputs().front());
  if (condition.op() == ops::kNot) return !Holds(condition.inputs().front());
  for (int test = 0; test < std::ssize(tests_); ++test) {
    const auto* known = std::get_if<SDVariable>(&tests_[test]);
    if (known && known->Is(condition)) return {test, true};
  }
  tests_.emplace_back(condition);
  return {static_cast<int>(tests_.size()) - 1, true};
}

Decision Cases::Holds(const Dim& condition) {
  const Dim opposite = 1 - condition;
  for (int test = 0; test < std::ssize(tests_); ++test) {
    const auto* known = std::get_if<Dim>(&tests_[test]);
    if (known && (*known == condition || *known == opposite)) return {test, *known == condition};
  }
  tests_.emplace_back(condition);
  return {static_cast<int>(tests_.size()) - 1, true};
}

std::vector<Case> Cases::Doubled(const std::vector<Case>& cases, Decision decision) {
  RequireFew(2 * cases.size());
  std::vector<Case> doubled;
  for (const Case& when : cases) {
    doubled.push_back(Joined(when, {decision}));
    doubled.push_back(Joined(when, {!decision}));
  }
  return doubled;
}

std::optional<Case> Cases::Both(Case a, const Case& b) const {
  for (const Decision decision : b) {
    if (Has(a, !decision)) return std::nullopt;
    if (!Has(a, decision)) a.push_back(decision);
  }
  const auto is_met = [&](const Failure& failure) { return Implies(a, failure.when); };
  return std::ranges::any_of(failures_, is_met) ? std::nullopt : std::optional(std::move(a));
}

auto Cases::Possible(const Item& item) const -> Alternatives {
  if (!IsOpen(item)) return {{{}, item}};
  Alternatives possible;
  for (const Alternative& each : std::get<Open>(item).alternatives) {
    if (const std::optional<Case> both = Both(assumed_, each.when)) {
      possible.push_back({Part(*both, assumed_.size()), each.item});
    }
  }
  if (possible.empty()) Fail(ErrorCode::kShapeMismatch, RefusalOf({}));
  return possible;
}

std::string Cases::RefusalOf(const Case& when) const {
  const Case met = Joined(assumed_, when);
  for (const Failure& failure : std::views::reverse(failures_)) {
    const auto is_contradicted = [&](Decision decision) { return Has(met, !decision); };
    if (std::ranges::none_of(failure.when, is_contradicted)) return failure.reason;
  }
  return "the ranks of this run's values do not fit together.";
}

Items Cases::Fork(const std::vector<Case>& cases, const std::function<Items(size_t)>& build,
                  Excuse excuse) {
  const Case outer = assumed_;
  std::optional<std::vector<Open>> results;
  std::optional<Error> last_error;
  for (size_t i = 0; i < cases.size(); ++i) {
    const std::optional<Case> when = Both(outer, cases[i]);
    if (!when) continue;
    assumed_ = *when;
    const absl::Cleanup leave = [&, first = std::exchange(first_node_, ir_.node_count())] {
      speculation_.Mark(std::exchange(first_node_, first));
      assumed_ = outer;
    };
    try {
      const Ir::Transaction transaction(ir_);
      std::vector<Alternatives> own;
      for (const Item& item : build(i)) own.push_back(Possible(item));
      if (!results) results.emplace(own.size());
      results->resize(std::min(results->size(), own.size()));
      for (size_t j = 0; j < results->size(); ++j) {
        for (const Alternative& each : own[j]) {
          (*results)[j].alternatives.push_back({Joined(*when, each.when), each.item});
        }
      }
    } catch (const Error& error) {
      if (!IsExcused(error, excuse)) throw;
      failures_.push_back({*when, error.what()});
      last_error = error;
    }
  }
  if (!results) throw last_error.value_or(Error(ErrorCode::kShapeMismatch, RefusalOf({})));
  return {results->begin(), results->end()};
}

Item Cases::ByRank(const SDVariable& rank, const std::set<int>& ranks,
                   const std::function<Item(int)>& build) {
  const std::optional<Dims> known = folder_.ElementsOf(rank);
  std::vector<int> values;
  std::vector<Case> cases;
  Case none_so_far;
  for (const int value : ranks) {
    const Dim is_it = known ? IsEqual(known->front(), value) : Dim();
    if (known && is_it == 0 && value != *ranks.rbegin()) continue;
    values.push_back(value);
    cases.push_back(none_so_far);
    if (is_it == 1 || value == *ranks.rbegin()) break;
    const Decision decision = known ? Holds(is_it) : Holds(Equal(rank, value));
    cases.back().push_back(decision);
    none_so_far.push_back(!decision);
  }
  if (values.size() == 1) return build(values.front());
  return Fork(cases, [&](size_t i) { return Items{build(values[i])}; }).front();
}

Items Cases::Convert(const Items& inputs, const ItemFunction& convert) {
  const size_t failures = failures_.size();
  const auto settled = [&](Items items) {
    return Settle(std::move(items), failures_.size() > failures);
  };
  if (std::ranges::none_of(inputs, IsOpen)) return settled(convert(inputs));

  std::vector<Case> cases = {assumed_};
  std::vector<Items> arguments(1);
  for (const Item& input : inputs) {
    const Alternatives alternatives = Possible(input);
    const std::vector<Case> earlier = std::exchange(cases, {});
    const std::vector<Items> earlier_arguments = std::exchange(arguments, {});
    for (size_t i = 0; i < earlier.size(); ++i) {
      for (const Alternative& each : alternatives) {
        if (std::optional<Case> both = Both(earlier[i], each.when)) {
          cases.push_back(*std::move(both));
          arguments.push_back(Joined(earlier_arguments[i], {each.item}));
        }
      }
      RequireFew(cases.size());
    }
  }
  return settled(Fork(cases, [&](size_t i) { return convert(arguments[i]); }));
}

// Such an item stays open, so that the sizes and conditions that come from it are known in each
// case. The exception is what an op gives in the one case that it has left, which must be checked.
std::optional<Item> Cases::Folded(const Alternatives& alternatives, bool has_failed) {
  std::vector<std::pair<TensorType, Dims>> values;
  for (const Alternative& each : alternatives) {
    const auto* x = std::get_if<SDVariable>(&each.item);
    const std::optional<Dims> elements = x ? folder_.ElementsOf(*x) : std::nullopt;
    if (!elements) return std::nullopt;
    values.emplace_back(x->type(), *elements);
  }
  if (std::ranges::count(values, values.front()) < std::ssize(values)) {
    return values.size() <= kMostAlternatives ? std::optional(Open{alternatives}) : std::nullopt;
  }
  if (has_failed && values.size() == 1) return std::nullopt;
  const NodeId first = ir_.node_count();
  const auto& [type, elements] = values.front();
  const SDVariable same = Reshape(DimValues(ir_, elements, type.dtype), type.shape);
  speculation_.Mark(first);
  return speculation_.Select({.arms = {{{}, {same}}}}, first_node_).front();
}

Items Cases::Settle(Items items, bool has_failed) {
  // The items that have the same cases share one `Cond`.
  struct Group {
    std::vector<size_t> positions;
    std::vector<Alternatives> items;
    std::vector<Form> forms;
  };
  std::vector<Group> groups;
  for (size_t i = 0; i < items.size(); ++i) {
    if (!IsOpen(items[i])) continue;
    const Alternatives alternatives = Possible(items[i]);
    if (std::ranges::any_of(alternatives, IsLeftOut)) {
      items[i] = SDVariable();
    } else if (std::optional<Item> folded = Folded(alternatives, has_failed)) {
      items[i] = *std::move(folded);
    } else if (const Form form = FormOf(items[i]); form.layout || form.ranks.size() == 1 ||
                                                   alternatives.size() == 1 ||
                                                   alternatives.size() > kMostAlternatives) {
      auto group = std::ranges::find_if(
          groups, [&](const Group& x) { return HaveSameCases(x.items.front(), alternatives); });
      if (group == groups.end()) group = groups.emplace(groups.end());
      group->positions.push_back(i);
      group->items.push_back(alternatives);
      group->forms.push_back(form);
    }
  }
  for (const Group& group : groups) {
    const Items merged = Unpack(Select(group.items, group.forms, /*checked=*/true), group.forms);
    for (size_t i = 0; i < merged.size(); ++i) items[group.positions[i]] = merged[i];
  }
  return items;
}

Variables Cases::Select(const std::vector<Alternatives>& items, const std::vector<Form>& forms,
                        bool checked) {
  const NodeId first = ir_.node_count();
  Selection selection;
  if (checked) selection.refusal = [this](const Case& when) { return RefusalOf(when); };
  for (size_t arm = 0; arm < items.front().size(); ++arm) {
    Variables parts;
    for (size_t i = 0; i < items.size(); ++i) {
      parts = Joined(std::move(parts), onnx::Pack(ir_, items[i][arm].item, forms[i]));
    }
    selection.arms.push_back({items.front()[arm].when, parts});
    for (const Decision decision : selection.arms.back().when) {
      if (selection.conditions.contains(decision.test)) continue;
      const Test& test = tests_[decision.test];
      const Dim* formula = std::get_if<Dim>(&test);
      selection.conditions[decision.test] = Reshape(
          formula ? DimValues(ir_, {*formula}, DataType::kBool) : std::get<SDVariable>(test), {});
    }
  }
  speculation_.Mark(first);
  return speculation_.Select(selection, first_node_);
}

Form Cases::FormOf(const Item& item) const {
  const Alternatives alternatives = Possible(item);
  Form form = onnx::FormOf(alternatives.front().item);
  for (const Alternative& each : alternatives | std::views::drop(1)) {
    form = Common(ir_, form, onnx::FormOf(each.item), /*first_inner=*/0);
  }
  return form;
}

Variables Cases::Pack(const Item& item, const Form& form) {
  if (!IsOpen(item)) return onnx::Pack(ir_, item, form);
  return Select({Possible(item)}, {form}, /*checked=*/true);
}

Item Cases::Unpack(const Variables& parts, const Form& form) {
  if (form.is_sequence) return UnpackSequence(parts, form);
  if (form.ranks.size() == 1) return parts.front();
  return ByRank(parts[1], form.ranks, [&](int rank) {
    return Reshape(parts[0], Part(parts[0].shape(), parts[0].rank() - rank));
  });
}

Items Cases::Unpack(const Variables& parts, const std::vector<Form>& forms) {
  Items items;
  size_t next = 0;
  for (const Form& form : forms) {
    items.push_back(Unpack(Part(parts, next, form.part_count()), form));
    next += form.part_count();
  }
  return items;
}

std::optional<SDVariable> Cases::Survivor(const Item& item) {
  const Alternatives alternatives = Possible(item);
  const auto* x = std::get_if<SDVariable>(&alternatives.front().item);
  if (alternatives.size() > 1 || !x || speculation_.WasCopied(*x)) return std::nullopt;
  return Select({alternatives}, {onnx::FormOf(*x)}, /*checked=*/false).front();
}

void Cases::InRegion(const std::function<void()>& build) {
  const absl::Cleanup leave = [this, first = std::exchange(first_node_, ir_.node_count()),
                               failures = failures_.size()] {
    first_node_ = first;
    failures_.resize(failures);
  };
  build();
  speculation_.DropRest(first_node_);
}

}  // namespace cotangent::onnx
