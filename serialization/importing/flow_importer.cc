#include "cotangent/serialization/importing/flow_importer.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/elementwise/unary.h"

namespace cotangent::importing {
namespace {

// A node may be built several times: for a loop's condition and for its body, or in a rehearsal.
// Nesting multiplies that.
constexpr int64_t kMostBuildsPerNode = 64;

// `AnalyzeFlow` bounds the guards of a node, but a branch may be built under guards that it lacks.
constexpr size_t kMostAssumed = 64;

SDVariable CastTo(const SDVariable& x, DataType dtype) {
  return x.dtype() == dtype ? x : Cast(x, dtype);
}

SDVariable AsCondition(const SDVariable& x) {
  return CastTo(x.rank() == 0 ? x : Reshape(x, {}), DataType::kBool);
}

}  // namespace

FlowImporter::FlowImporter(FlowGraph file)
    : file_(std::move(file)),
      flow_(AnalyzeFlow(file_)),
      names_(ir()),
      values_(file_.variables.size()),
      named_(file_.variables.size()),
      builds_left_(kMostBuildsPerNode * std::ssize(file_.nodes)) {
  for (const FlowVariable& variable : file_.variables) {
    if (variable.name != kRandomState) names_.Reserve(variable.name);
  }
}

std::vector<int> FlowImporter::BuildAll() {
  std::vector<int> results;
  for (int i = 0; i < std::ssize(values_); ++i) {
    if (file_.variables[i].producer != kNone && flow_.guards[i].empty()) results.push_back(i);
  }
  Compute(results);
  for (int i = 0; i < std::ssize(values_); ++i) {
    if (IsUndeclared(i)) Declare(i);
    if (!named_[i]) TakeName(i);
  }
  return results;
}

const std::string& FlowImporter::TakeName(int variable) {
  const std::string& name = file_.variables[variable].name;
  names_.Release(name);
  named_[variable] = true;
  return name;
}

bool FlowImporter::IsUndeclared(int variable) const {
  return file_.variables[variable].producer == kNone && !named_[variable];
}

bool FlowImporter::IsAvailable(int variable) const {
  return std::ranges::all_of(flow_.guards[variable], [&](const Guard& guard) {
    return std::ranges::find(assumed_, guard) != assumed_.end();
  });
}

bool FlowImporter::IsPending(int id) const {
  return std::ranges::any_of(file_.nodes[id].outputs, [&](int output) {
    return !values_[output].valid() && IsAvailable(output);
  });
}

std::vector<int> FlowImporter::Missing(std::vector<int> variables) const {
  std::unordered_set<int> seen;
  std::vector<int> missing;
  while (!variables.empty()) {
    const int id = file_.variables[variables.back()].producer;
    const bool built = values_[variables.back()].valid();
    variables.pop_back();
    if (id == kNone || built || !seen.insert(id).second) continue;
    missing.push_back(id);
    variables.insert(variables.end(), flow_.needs[id].begin(), flow_.needs[id].end());
  }
  std::ranges::sort(missing, {}, [&](int id) { return flow_.ranks[id]; });
  return missing;
}

Variables FlowImporter::Compute(const std::vector<int>& variables) {
  const std::vector<int> missing = Missing(variables);
  for (auto id = missing.begin(); id != missing.end(); ++id) {
    if (!IsPending(*id)) continue;
    const FlowNode& node = file_.nodes[*id];
    if (--builds_left_ < 0) {
      Fail(ErrorCode::kLimitExceeded, "its loops and branches unfold to more than ",
           kMostBuildsPerNode, " times its nodes.");
    }
    try {
      if (flow_.choices.contains(*id)) {
        AddConditional({id, missing.end()});
      } else if (node.op == "exit") {
        AddLoop(flow_.exits.at(*id));
      } else if (Steers(node.op)) {
        PassOn(*id);
      } else {
        Convert(*id);
      }
    } catch (const Error& error) {
      throw error.In(node.label);
    }
  }
  Variables values;
  for (const int variable : variables) values.push_back(ValueOf(variable));
  return values;
}

SDVariable FlowImporter::ValueOf(int variable) {
  if (IsUndeclared(variable)) Declare(variable);
  if (values_[variable].valid()) return values_[variable];
  Fail(ErrorCode::kUnsupported, Quoted(file_.variables[variable].name),
       " is needed outside the branch or loop that computes it.");
}

void FlowImporter::Bind(int variable, SDVariable value, ValueId first_new) {
  const auto& dtype = file_.variables[variable].dtype;
  if (dtype) value = CastTo(value, *dtype);
  if (!named_[variable] && rehearsals_ == 0) {
    value = names_.Nameable(value, first_new);
    names_.Give(value, TakeName(variable));
  }
  Alias(variable, value);
}

void FlowImporter::Alias(int variable, const SDVariable& value) {
  values_[variable] = value;
  bound_.push_back(variable);
}

void FlowImporter::PassOn(int id) {
  const SDVariable value = ValueOf(flow_.needs[id].front());
  for (const int output : file_.nodes[id].outputs) {
    if (!IsAvailable(output)) continue;
    if (assumed_.empty()) {
      Bind(output, value, ir().value_count());
    } else {
      Alias(output, value);
    }
  }
}

Variables FlowImporter::Within(const std::vector<Guard>& guards,
                               const std::function<Variables()>& build) {
  const size_t outer_guards = assumed_.size();
  const size_t outer_values = bound_.size();
  if (outer_guards > kMostAssumed) Fail(ErrorCode::kLimitExceeded, "it is nested too deeply.");
  assumed_.insert(assumed_.end(), guards.begin(), guards.end());
  Variables results = build();
  assumed_.resize(outer_guards);
  for (; bound_.size() > outer_values; bound_.pop_back()) values_[bound_.back()] = {};
  return results;
}

std::vector<TensorType> FlowImporter::Rehearse(const Variables& parameters,
                                               const Ir::RegionBody& build) {
  ++rehearsals_;
  std::vector<TensorType> types;
  ir().AddRegion(TypesOf(parameters), [&](const Variables& stand_ins) {
    types = TypesOf(build(stand_ins));
    return Variables();
  });
  --rehearsals_;
  return types;
}

void FlowImporter::AddConditional(std::span<const int> ids) {
  const int predicate = flow_.choices.at(ids.front()).predicate;
  std::vector<int> outputs;
  std::vector<int> if_true;
  std::vector<int> if_false;
  for (const int id : ids) {
    if (file_.nodes[id].op != "merge") break;
    const auto choice = flow_.choices.find(id);
    if (choice == flow_.choices.end() || choice->second.predicate != predicate || !IsPending(id))
      continue;
    if (id != ids.front() && std::ranges::any_of(Missing(flow_.needs[id]),
                                                 std::bind_front(&FlowImporter::IsPending, this))) {
      continue;
    }
    outputs.push_back(file_.nodes[id].outputs[0]);
    if_true.push_back(choice->second.if_true);
    if_false.push_back(choice->second.if_false);
  }

  const auto compute = [&](Guard::Kind kind, const std::vector<int>& variables) {
    return Within({{kind, predicate}}, [&] { return Compute(variables); });
  };
  std::vector<TensorType> other_side;
  if (std::ranges::any_of(outputs, [&](int i) { return !file_.variables[i].dtype; })) {
    other_side =
        Rehearse({}, [&](const Variables&) { return compute(Guard::Kind::kFalse, if_false); });
  }
  const auto branch = [&](Guard::Kind kind, const std::vector<int>& variables) {
    Variables results = compute(kind, variables);
    for (size_t i = 0; i < results.size(); ++i) {
      const auto& dtype = file_.variables[outputs[i]].dtype;
      results[i] = dtype ? CastTo(results[i], *dtype) : WrittenLike(results[i], other_side[i]);
    }
    other_side = TypesOf(results);
    return results;
  };
  const SDVariable condition = AsCondition(Compute({predicate}).front());
  const ValueId first_new = ir().value_count();
  const Variables results = Cond(
      condition, [&] { return branch(Guard::Kind::kTrue, if_true); },
      [&] { return branch(Guard::Kind::kFalse, if_false); });
  for (size_t i = 0; i < outputs.size(); ++i) Bind(outputs[i], results[i], first_new);
}

void FlowImporter::AddLoop(int number) {
  const Loop& loop = flow_.loops[number];
  Variables initial;
  std::vector<int> next;
  for (const Loop::Item& item : loop.state) {
    initial.push_back(ValueOf(item.initial));
    next.push_back(item.next);
  }
  const auto iteration = [&](const Variables& state, const std::vector<Guard>& guards,
                             const std::vector<int>& variables) {
    return Within(guards, [&] {
      for (size_t i = 0; i < state.size(); ++i) Alias(loop.state[i].current, state[i]);
      return Compute(variables);
    });
  };
  const Guard in_loop = {Guard::Kind::kInLoop, number};
  const auto step = [&](const Variables& state) {
    return iteration(state, {in_loop, {Guard::Kind::kTrue, loop.predicate}}, next);
  };
  if (std::ranges::any_of(initial, [&](const SDVariable& x) { return IsUnwritten(x.type()); })) {
    const std::vector<TensorType> written = Rehearse(initial, step);
    for (size_t i = 0; i < initial.size(); ++i) initial[i] = WrittenLike(initial[i], written[i]);
  }

  const ValueId first_new = ir().value_count();
  const Variables last = While(
      initial,
      [&](const Variables& state) {
        return AsCondition(iteration(state, {in_loop}, {loop.predicate}).front());
      },
      [&](const Variables& state) {
        Variables results = step(state);
        for (size_t i = 0; i < state.size(); ++i) results[i] = CastTo(results[i], state[i].dtype());
        return results;
      });
  for (size_t i = 0; i < last.size(); ++i) {
    for (const int result : loop.state[i].results) Bind(result, last[i], first_new);
  }
}

}  // namespace cotangent::importing
