#include "cotangent/serialization/importing/flow.h"

#include <algorithm>
#include <array>
#include <optional>
#include <queue>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "cotangent/core/message.h"

namespace cotangent::importing {
namespace {

// A loop takes two. This bounds the depth of every recursion over regions.
constexpr size_t kMostGuards = 32;

using Guards = std::vector<Guard>;

template <typename... Parts>
[[noreturn]] void Unstructured(const FlowNode& node, const Parts&... parts) {
  Fail(ErrorCode::kUnsupported, node.label, " makes no branch or loop: ", parts..., ".");
}

bool Has(const Guards& guards, const Guard& guard) {
  return std::ranges::find(guards, guard) != guards.end();
}

void Add(Guards& guards, const Guard& guard) {
  if (!Has(guards, guard)) guards.push_back(guard);
}

Guard Opposite(const Guard& guard) {
  return {guard.kind == Guard::Kind::kTrue ? Guard::Kind::kFalse : Guard::Kind::kTrue,
          guard.subject};
}

void Release(Guards& guards, int predicate) {
  std::erase_if(guards, [&](const Guard& guard) {
    return guard.kind != Guard::Kind::kInLoop && guard.subject == predicate;
  });
}

// "cond/" for "cond/Merge".
std::string ScopeOf(const std::string& name) { return name.substr(0, name.rfind('/') + 1); }

class Analysis {
 public:
  explicit Analysis(const FlowGraph& file) : file_(file) {
    flow_.needs.resize(file.nodes.size());
    flow_.ranks.resize(file.nodes.size());
    flow_.guards.resize(file.variables.size());
  }

  Flow Run() && {
    for (int id = 0; id < std::ssize(file_.nodes); ++id) Connect(id);
    for (int id = 0; id < std::ssize(file_.nodes); ++id) {
      if (file_.nodes[id].op == "exit") AddExit(id);
      if (file_.nodes[id].op == "merge" && !heads_.contains(file_.nodes[id].outputs[0])) {
        if (const int predicate = PredicateByName(id); predicate != kNone) {
          flow_.needs[id].push_back(predicate);
        }
      }
    }
    Complete();
    for (int rank = 0; const int id : Sorted()) {
      flow_.ranks[id] = rank++;
      Propagate(id);
    }
    return std::move(flow_);
  }

 private:
  // The variable that this one is a plain copy of.
  int Original(int variable) const {
    for (size_t steps = 0; steps <= file_.nodes.size(); ++steps) {
      const bool copy =
          file_.IsResultOf(variable, "identity") || file_.IsResultOf(variable, "loop_cond");
      if (!copy || file_.ProducerOf(variable).inputs.empty()) return variable;
      variable = file_.ProducerOf(variable).inputs.front();
    }
    Unstructured(file_.ProducerOf(variable), "it depends on itself");
  }

  int LoopOf(const FlowNode& enter) {
    if (!enter.frame) Unstructured(enter, "it names no frame");
    const auto [entry, added] = frames_.emplace(*enter.frame, flow_.loops.size());
    if (added) flow_.loops.emplace_back();
    return entry->second;
  }

  void Connect(int id) {
    const FlowNode& node = file_.nodes[id];
    std::vector<int>& needs = flow_.needs[id] = node.inputs;
    if (!Steers(node.op)) return;
    const size_t inputs = node.op == "switch" || node.op == "merge" ? 2 : 1;
    if (node.inputs.size() != inputs || node.outputs.size() != (node.op == "switch" ? 2 : 1)) {
      Unstructured(node, "it has ", node.inputs.size(), " inputs and ", node.outputs.size(),
                   " outputs");
    }
    if (node.op == "switch") switches_.emplace(node.name, id);
    if (node.op != "merge") return;

    if (file_.IsResultOf(needs[0], "next_iteration")) std::swap(needs[0], needs[1]);
    if (file_.IsResultOf(needs[1], "next_iteration")) {
      if (!file_.IsResultOf(needs[0], "enter")) Unstructured(node, "no value enters it");
      const FlowNode& enter = file_.ProducerOf(needs[0]);
      if (enter.inputs.empty()) Unstructured(enter, "it has no input");
      const int number = LoopOf(enter);
      Loop& loop = flow_.loops[number];
      heads_[node.outputs[0]] = {number, static_cast<int>(loop.state.size())};
      loop.state.push_back({enter.inputs.front(), node.outputs[0], needs[1]});
      needs.pop_back();
    } else if (needs[1] == node.outputs[0]) {
      needs.pop_back();  // `whileLoop` leaves such a counter beside each loop, which never counts.
    }
  }

  void AddExit(int id) {
    const FlowNode& exit = file_.nodes[id];
    const int leaving = Original(exit.inputs[0]);
    if (!file_.IsResultOf(leaving, "switch") || file_.ProducerOf(leaving).outputs[0] != leaving) {
      Unstructured(exit, "its input is not the false side of a switch");
    }
    const std::vector<int>& switched = file_.ProducerOf(leaving).inputs;
    const auto head = heads_.find(Original(switched[0]));
    if (head == heads_.end()) Unstructured(exit, "its input is not a loop's variable");
    const auto [number, item] = head->second;
    Loop& loop = flow_.loops[number];
    const int predicate = Original(switched[1]);
    if (loop.predicate != kNone && loop.predicate != predicate) {
      Unstructured(exit, "its loop has two conditions");
    }
    loop.predicate = predicate;
    loop.state[item].results.push_back(exit.outputs[0]);
    flow_.exits[id] = number;
  }

  // Makes one exit of each loop need the whole of it, and the others need that exit.
  void Complete() {
    std::map<int, int> first_results;
    for (const auto& [id, number] : flow_.exits) {
      const auto [first, added] = first_results.emplace(number, file_.nodes[id].outputs[0]);
      if (!added) {
        flow_.needs[id] = {first->second};
        continue;
      }
      flow_.needs[id] = {flow_.loops[number].predicate};
      for (const Loop::Item& item : flow_.loops[number].state) {
        flow_.needs[id].insert(flow_.needs[id].end(), {item.current, item.next});
      }
    }
  }

  // Early imports from TensorFlow dropped the control inputs that tie constants to their branch.
  // What remains is that the merge "cond/Merge" belongs to the switch "cond/Switch".
  int PredicateByName(int merge) const {
    const std::string scope = ScopeOf(file_.nodes[merge].name);
    const auto found = switches_.find(scope + "Switch");
    if (scope.empty() || found == switches_.end()) return kNone;
    return Original(file_.nodes[found->second].inputs[1]);
  }

  // What a node waits for: the variables that it needs, and their control inputs and its own.
  std::vector<int> Awaited(int id) const {
    std::vector<int> awaited = flow_.needs[id];
    const auto add = [&](const std::vector<int>& more) {
      awaited.insert(awaited.end(), more.begin(), more.end());
    };
    for (const int variable : flow_.needs[id]) add(file_.variables[variable].control_inputs);
    add(file_.nodes[id].control_inputs);
    return awaited;
  }

  // In the file's order where possible. Merges come as late as they can, so that all those of one
  // conditional are ready together.
  std::vector<int> Sorted() const {
    std::vector<int> waiting(file_.nodes.size());
    std::vector<std::vector<int>> followers(file_.nodes.size());
    using Entry = std::pair<bool, int>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> ready;
    const auto release = [&](int id) { ready.emplace(file_.nodes[id].op == "merge", id); };
    for (int id = 0; id < std::ssize(file_.nodes); ++id) {
      for (const int variable : Awaited(id)) {
        const int producer = file_.variables[variable].producer;
        if (producer == kNone) continue;
        followers[producer].push_back(id);
        ++waiting[id];
      }
      if (waiting[id] == 0) release(id);
    }
    std::vector<int> order;
    while (!ready.empty()) {
      order.push_back(ready.top().second);
      ready.pop();
      for (const int follower : followers[order.back()]) {
        if (--waiting[follower] == 0) release(follower);
      }
    }
    const auto stuck = std::ranges::find_if(waiting, [](int count) { return count > 0; });
    if (stuck != waiting.end()) {
      Fail(ErrorCode::kCorruptData, file_.nodes[stuck - waiting.begin()].label,
           " depends on a cycle that is not a loop.");
    }
    return order;
  }

  // A constant is available anywhere, but its control inputs say where it is meant to be used.
  Guards GuardsOfUse(int variable) const {
    Guards guards = flow_.guards[variable];
    for (const int control : file_.variables[variable].control_inputs) {
      for (const Guard& guard : flow_.guards[control]) Add(guards, guard);
    }
    return guards;
  }

  std::optional<Choice> ChoiceOf(int id) const {
    const std::vector<int>& inputs = file_.nodes[id].inputs;
    const std::array sides = {GuardsOfUse(inputs[0]), GuardsOfUse(inputs[1])};
    // The innermost guard on which the sides disagree, or else one that only one of them has.
    for (const bool disagree : {true, false}) {
      for (const int side : {0, 1}) {
        const Guards& other = sides[1 - side];
        for (const Guard& guard : std::views::reverse(sides[side])) {
          if (guard.kind == Guard::Kind::kInLoop || IsLoopPredicate(guard.subject)) continue;
          if (disagree ? !Has(other, Opposite(guard)) : Has(other, guard)) continue;
          const int taken = guard.kind == Guard::Kind::kTrue ? side : 1 - side;
          return Choice{guard.subject, inputs[taken], inputs[1 - taken]};
        }
      }
    }
    const int predicate = PredicateByName(id);
    if (predicate == kNone) return std::nullopt;
    return Choice{predicate, inputs[1], inputs[0]};
  }

  bool IsLoopPredicate(int variable) const {
    return std::ranges::find(flow_.loops, variable, &Loop::predicate) != flow_.loops.end();
  }

  void Propagate(int id) {
    const FlowNode& node = file_.nodes[id];
    Guards guards;
    for (const int variable : Awaited(id)) {
      for (const Guard& guard : flow_.guards[variable]) Add(guards, guard);
    }
    if (node.op == "enter") Add(guards, {Guard::Kind::kInLoop, LoopOf(node)});
    if (node.op == "exit") {
      std::erase(guards, Guard{Guard::Kind::kInLoop, flow_.exits[id]});
      Release(guards, flow_.loops[flow_.exits[id]].predicate);
    }
    if (node.op == "merge" && !heads_.contains(node.outputs[0]) &&
        node.inputs[1] != node.outputs[0]) {
      const std::optional<Choice> choice = ChoiceOf(id);
      if (!choice) Unstructured(node, "no switch decides between its inputs");
      flow_.choices[id] = *choice;
      Release(guards, choice->predicate);
    }
    if (guards.size() > kMostGuards) {
      Fail(ErrorCode::kLimitExceeded, node.label, " lies in more than ", kMostGuards,
           " branches, where a loop counts as two.");
    }

    for (const int output : node.outputs) flow_.guards[output] = guards;
    if (node.op == "switch") {
      const int predicate = Original(node.inputs[1]);
      Add(flow_.guards[node.outputs[0]], {Guard::Kind::kFalse, predicate});
      Add(flow_.guards[node.outputs[1]], {Guard::Kind::kTrue, predicate});
    }
  }

  const FlowGraph& file_;
  Flow flow_;
  std::map<int64_t, int> frames_;                  // The loop that has each frame number.
  std::map<int, std::pair<int, int>> heads_;       // The loop and the item of each `current`.
  std::unordered_map<std::string, int> switches_;  // By name.
};

}  // namespace

bool Steers(std::string_view op) {
  return op == "switch" || op == "merge" || op == "enter" || op == "exit" ||
         op == "next_iteration" || op == "loop_cond";
}

Flow AnalyzeFlow(const FlowGraph& file) { return Analysis(file).Run(); }

}  // namespace cotangent::importing
