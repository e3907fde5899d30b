#include "cotangent/serialization/samediff/importer.h"

#include <algorithm>
#include <functional>
#include <map>
#include <unordered_set>
#include <utility>

#include "cotangent/core/integer_overflow.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/ops/control_flow.h"
#include "cotangent/ops/reshaping.h"
#include "cotangent/ops/unary.h"
#include "cotangent/serialization/samediff/converters/converter.h"
#include "cotangent/serialization/samediff/flow.h"
#include "cotangent/serialization/samediff/placeholder_shapes.h"
#include "cotangent/serialization/samediff/tensor_arrays.h"

namespace cotangent::samediff {
namespace {

// A node may be built several times: for a loop's condition and for its body, or in a rehearsal.
// Nesting multiplies that.
constexpr int64_t kMostBuildsPerNode = 64;

// `AnalyzeFlow` bounds the guards of a node, but a branch may be built under guards that it lacks.
constexpr size_t kMostAssumed = 64;

// Gives each node's op its converter's first name, or throws if some have no converter.
void ResolveOps(FileGraph& file) {
  std::map<std::string, int> unsupported;
  for (FileNode& node : file.nodes) {
    if (Steers(node.op)) continue;
    if (const Converter* converter = FindConverter(node)) {
      node.op = converter->name();
    } else {
      ++unsupported[node.op == node.java_name ? node.op : Text(node.java_name, " [", node.op, ']')];
    }
  }
  if (unsupported.empty()) return;
  std::string list;
  for (const auto& [op, count] : unsupported) {
    list += Text(list.empty() ? "" : ", ", op, " (", count, ')');
  }
  Fail(ErrorCode::kUnsupported,
       "the SameDiff graph has ops that Cotangent does not support: ", list, ".");
}

SDVariable AsCondition(const SDVariable& x) {
  return As(x.rank() == 0 ? x : Reshape(x, {}), DataType::kBool);
}

class Importer {
 public:
  explicit Importer(FileGraph file)
      : file_(std::move(file)),
        flow_(AnalyzeFlow(file_)),
        placeholder_shapes_(file_),
        folder_(ir()),
        values_(file_.variables.size()),
        named_(file_.variables.size()),
        builds_left_(kMostBuildsPerNode * std::ssize(file_.nodes)) {}

  Graph Build() && {
    const Ir::ScopedOrigin no_source_line(ir(), {});
    // Keeps the nodes in between from taking names that the file has a use for.
    for (const FileVariable& variable : file_.variables) {
      if (variable.name != kRandomState) ir().names().Insert(variable.name, kNone);
    }
    std::vector<int> results;
    for (int i = 0; i < std::ssize(values_); ++i) {
      if (file_.variables[i].producer == kNone) {
        AddSource(i);
      } else if (flow_.guards[i].empty()) {
        results.push_back(i);
      }
    }
    Compute(results);
    for (int i = 0; i < std::ssize(values_); ++i) {
      if (file_.variables[i].producer == kNone && !named_[i]) AddPlaceholder(i, {});
      if (!named_[i]) Unreserve(i);
    }
    SetOutputs(results);
    return std::move(graph_);
  }

 private:
  Ir& ir() const { return graph_.ir(); }

  // Frees a variable's name, and returns it.
  const std::string& Unreserve(int variable) {
    const std::string& name = file_.variables[variable].name;
    if (ir().names().Find(name) == kNone) ir().names().Erase(name);
    named_[variable] = true;
    return name;
  }

  void AddSource(int i) {
    FileVariable& source = file_.variables[i];
    if (source.kind == VariableKind::kPlaceholder) {
      if (std::optional<Dims> shape = placeholder_shapes_.Find(i))
        AddPlaceholder(i, std::move(*shape));
      return;
    }
    NDArray array = std::move(*source.array);
    const bool trainable = IsFloat(array.dtype());
    values_[i] = source.kind == VariableKind::kConstant
                     ? graph_.Constant(Unreserve(i), std::move(array))
                     : graph_.Variable(Unreserve(i), std::move(array), {.trainable = trainable});
  }

  void AddPlaceholder(int i, Dims shape) {
    values_[i] = graph_.Placeholder(Unreserve(i), *file_.variables[i].dtype, std::move(shape));
  }

  // The results that nothing uses, less those that only stand for an effect.
  void SetOutputs(const std::vector<int>& results) {
    std::vector<bool> used(values_.size());
    for (const FileNode& node : file_.nodes) {
      for (const int input : node.inputs) used[input] = true;
    }
    Variables outputs;
    for (const int i : results) {
      if (!used[i] && file_.variables[i].dtype && !file_.IsResultOf(i, "noop")) {
        outputs.push_back(values_[i]);
      }
    }
    graph_.SetOutputs(outputs);
  }

  bool IsAvailable(int variable) const {
    return std::ranges::all_of(flow_.guards[variable], [&](const Guard& guard) {
      return std::ranges::find(assumed_, guard) != assumed_.end();
    });
  }

  bool IsPending(int id) const {
    return std::ranges::any_of(file_.nodes[id].outputs, [&](int output) {
      return !values_[output].valid() && IsAvailable(output);
    });
  }

  // The nodes behind `variables` that have not been built, in order.
  std::vector<int> Missing(std::vector<int> variables) const {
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

  // Builds what `variables` need. Nodes under further guards are left to their branch or loop.
  Variables Compute(const std::vector<int>& variables) {
    const std::vector<int> missing = Missing(variables);
    for (auto id = missing.begin(); id != missing.end(); ++id) {
      if (!IsPending(*id)) continue;
      const FileNode& node = file_.nodes[*id];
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
          Convert(node);
        }
      } catch (const Error& error) {
        throw error.In(LabelOf(node));
      }
    }
    Variables values;
    for (const int variable : variables) values.push_back(ValueOf(variable));
    return values;
  }

  SDVariable ValueOf(int variable) {
    if (file_.variables[variable].producer == kNone && !named_[variable])
      AddPlaceholder(variable, {});
    if (values_[variable].valid()) return values_[variable];
    Fail(ErrorCode::kUnsupported, Quoted(file_.variables[variable].name),
         " is needed outside the branch or loop that computes it.");
  }

  // Gives a variable its value for the rest of the current region. The first value to be bound
  // takes the variable's name, unless it is older than `first_new` or has one already.
  void Bind(int variable, SDVariable value, ValueId first_new) {
    const auto& dtype = file_.variables[variable].dtype;
    if (dtype) value = As(value, *dtype);
    if (!named_[variable] && rehearsals_ == 0) {
      if (value.id() < first_new || renamed_.contains(value.id())) value = Identity(value);
      ir().Rename(value.id(), Unreserve(variable));
      renamed_.insert(value.id());
    }
    Alias(variable, value);
  }

  void Alias(int variable, const SDVariable& value) {
    values_[variable] = value;
    bound_.push_back(variable);
  }

  void PassOn(int id) {
    const SDVariable value = ValueOf(flow_.needs[id].front());
    for (const int output : file_.nodes[id].outputs) {
      if (!IsAvailable(output)) continue;
      assumed_.empty() ? Bind(output, value, ir().value_count()) : Alias(output, value);
    }
  }

  Variables InputsOf(const FileNode& node) {
    int rank = 0;
    for (const int input : node.inputs) {
      if (values_[input].valid()) rank = std::max(rank, values_[input].rank());
    }
    Variables inputs;
    for (const int input : node.inputs) {
      if (file_.variables[input].producer == kNone && !named_[input]) {
        AddPlaceholder(input, placeholder_shapes_.Beside(input, node, rank));
      }
      inputs.push_back(ValueOf(input));
    }
    return inputs;
  }

  void Convert(const FileNode& node) {
    const OpCall call(graph_, folder_, file_, node, InputsOf(node));
    const ValueId first_new = ir().value_count();
    const Variables results = [&] {
      const Graph::NameScope scope(graph_, file_.variables[node.outputs.front()].name);
      return (*FindConverter(node))(call);
    }();
    if (results.size() < node.outputs.size()) {
      Fail(ErrorCode::kUnsupported, "it has ", node.outputs.size(), " outputs, not ",
           results.size(), ".");
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) Bind(node.outputs[i], results[i], first_new);
  }

  // Calls `build` under further guards, and then forgets the values that it has bound.
  Variables Within(const std::vector<Guard>& guards, const std::function<Variables()>& build) {
    const size_t outer_guards = assumed_.size();
    const size_t outer_values = bound_.size();
    if (outer_guards > kMostAssumed) Fail(ErrorCode::kLimitExceeded, "it is nested too deeply.");
    assumed_.insert(assumed_.end(), guards.begin(), guards.end());
    Variables results = build();
    assumed_.resize(outer_guards);
    for (; bound_.size() > outer_values; bound_.pop_back()) values_[bound_.back()] = {};
    return results;
  }

  // The types that `build` gives, from a region that is then abandoned. This is how a tensor array
  // that is first written inside a branch or a loop gets its type beforehand.
  std::vector<TensorType> Rehearse(const Variables& parameters, const Ir::RegionBody& build) {
    ++rehearsals_;
    std::vector<TensorType> types;
    ir().AddRegion(TypesOf(parameters), [&](const Variables& stand_ins) {
      types = TypesOf(build(stand_ins));
      return Variables();
    });
    --rehearsals_;
    return types;
  }

  // Builds the first of `ids`, a merge, together with the merges right after it that have the same
  // predicate and do not depend on it.
  void AddConditional(std::span<const int> ids) {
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
                                                   std::bind_front(&Importer::IsPending, this))) {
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
        results[i] = dtype ? As(results[i], *dtype) : WrittenLike(results[i], other_side[i]);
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

  void AddLoop(int number) {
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
    if (std::ranges::any_of(initial, IsUnwritten, &SDVariable::type)) {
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
          for (size_t i = 0; i < state.size(); ++i) results[i] = As(results[i], state[i].dtype());
          return results;
        });
    for (size_t i = 0; i < last.size(); ++i) {
      for (const int result : loop.state[i].results) Bind(result, last[i], first_new);
    }
  }

  FileGraph file_;
  const Flow flow_;
  const PlaceholderShapes placeholder_shapes_;
  Graph graph_;
  ValueFolder folder_;

  // By the file's variable: its value in the current region, and whether its name has been used.
  Variables values_;
  std::vector<bool> named_;
  std::unordered_set<ValueId> renamed_;
  std::vector<int> bound_;      // The variables that have values, in the order of getting them.
  std::vector<Guard> assumed_;  // What holds in the current region.
  int rehearsals_ = 0;
  int64_t builds_left_;
};

}  // namespace

Graph Import(FileGraph file) {
  const ScopedIntegerWrapping as_the_format_says;

  ResolveOps(file);
  ThreadTensorArrays(file);
  return Importer(std::move(file)).Build();
}

}  // namespace cotangent::samediff
