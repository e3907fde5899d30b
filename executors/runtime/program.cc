#include "cotangent/executors/runtime/program.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "cotangent/core/parallel.h"
#include "cotangent/graph/passes/dependencies.h"

namespace cotangent {
namespace {

// What a function depends on, directly or through the sources of value symbols.
struct Needs {
  std::set<ValueId> sources;
  SymbolSet sizes;
  // By source. A source comes after those whose symbols it uses, since its id is greater.
  std::map<ValueId, SymbolSet> values;
};

Needs FindNeeds(const Function& function) {
  const Ir& ir = *function.ir;
  Needs needs;
  std::vector<ValueId> roots = function.Results();
  for (const StateUpdate& update : function.updates) roots.push_back(update.variable);
  while (!roots.empty()) {
    const std::vector<NodeId> nodes = NodesBehind(ir, roots, 0, function.inputs);
    SymbolSet symbols;
    for (const NodeId id : nodes) CollectFreeSymbols(ir, ir.node(id), symbols);
    for (const ValueId id : OuterValues(ir, nodes, roots)) {
      CollectSymbols(ir.value(id).type.shape, symbols);
      if (ir.value(id).kind != VariableKind::kConstant) needs.sources.insert(id);
    }
    roots.clear();
    for (const std::string& symbol : symbols) {
      if (!IsValueSymbol(symbol)) {
        needs.sizes.insert(symbol);
        continue;
      }
      const ValueId source = ir.FindSymbol(symbol)->value;
      if (!needs.values.contains(source)) roots.push_back(source);
      needs.values[source].insert(symbol);
    }
  }
  return needs;
}

}  // namespace

Program::Program(const Backend& backend, Function function) : backend_(backend) {
  Needs needs = FindNeeds(function);
  for (const ValueId id : function.inputs) needs.sources.erase(id);
  function.inputs.insert(function.inputs.end(), needs.sources.begin(), needs.sources.end());
  for (size_t i = 0; i < function.inputs.size(); ++i) {
    if (!function.ir->value(function.inputs[i]).array) fed_inputs_.push_back(i);
  }
  symbols_.assign(needs.sizes.begin(), needs.sizes.end());
  size_count_ = symbols_.size();

  const int capacity = backend.options().cached_plans;
  for (const auto& [source, symbols] : needs.values) {
    Stage& stage = stages_.emplace_back(Function{function.ir, function.inputs, {source}}, capacity);
    for (const std::string& symbol : symbols) {
      symbols_.push_back(symbol);
      stage.elements.push_back(function.ir->FindSymbol(symbol)->index);
    }
  }
  stages_.emplace_back(std::move(function), capacity);
}

std::shared_ptr<const Executable> Program::Compiled(const Stage& stage,
                                                    std::span<const int64_t> key) const {
  return stage.cache.Get(key, [&] {
    Binding binding;
    for (size_t i = 1; i < key.size(); ++i) binding.emplace(symbols_[i - 1], key[i]);
    return backend_.Compile(stage.function, binding);
  });
}

std::shared_ptr<const Executable> Program::Prepare(std::span<const int64_t> sizes,
                                                   Buffers inputs) const {
  absl::InlinedVector<int64_t, 16> key(1 + sizes.size(), ThreadCount());
  std::ranges::copy(sizes, key.begin() + 1);
  for (size_t i = 0; i + 1 < stages_.size(); ++i) {
    const Shape found = Compiled(stages_[i], key)->Run(inputs).front().ToVector<int64_t>();
    for (const int element : stages_[i].elements) key.push_back(found[element]);
  }
  return Compiled(stages_.back(), key);
}

}  // namespace cotangent
