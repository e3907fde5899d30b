#include "cotangent/graph/ir.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/core/workspace.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/graph/weights/weight_store.h"

namespace cotangent {
namespace {

void SortUnique(std::vector<ValueId>& ids) {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

void CheckDistinct(std::span<const std::string> names, size_t expected) {
  if (names.size() != expected || SymbolSet(names.begin(), names.end()).size() != expected) {
    Fail(ErrorCode::kInvalidArgument, "expected ", expected, " distinct names, not ",
         Bracketed(names), ".");
  }
}

}  // namespace

std::string LocationPrefix(std::source_location location) {
  std::string_view file = location.file_name();
  file.remove_prefix(file.rfind('/') + 1);
  return file.empty() ? "" : Text(file, ':', location.line(), ": ");
}

std::string LabelOf(const Node& node, std::string_view name) {
  return Text(LocationPrefix(node.location), node.op->name, ' ', Quoted(name));
}

TensorType TypeOf(const NDArray& array) { return {array.dtype(), ToDims(array.shape())}; }

std::vector<ValueId> IdsOf(std::span<const SDVariable> variables) {
  std::vector<ValueId> ids(variables.size());
  std::ranges::transform(variables, ids.begin(), &SDVariable::id);
  return ids;
}

std::vector<std::string> NamesOf(std::span<const SDVariable> variables) {
  std::vector<std::string> names(variables.size());
  std::ranges::transform(variables, names.begin(), &SDVariable::name);
  return names;
}

std::vector<TensorType> TypesOf(std::span<const SDVariable> variables) {
  std::vector<TensorType> types(variables.size());
  std::ranges::transform(variables, types.begin(), &SDVariable::type);
  return types;
}

Ir::Ir(Purpose purpose)
    : purpose_(purpose), regions_(1), weights_(std::make_shared<WeightStore>()) {}

std::shared_ptr<Ir> Ir::Create(Purpose purpose) { return std::shared_ptr<Ir>(new Ir(purpose)); }

const SymbolSource* Ir::FindSymbol(std::string_view name) const {
  const auto entry = symbols_.find(name);
  return entry == symbols_.end() ? nullptr : &entry->second;
}

SDVariable Ir::Handle(ValueId id) const { return {const_cast<Ir*>(this)->weak_from_this(), id}; }

Variables Ir::Handles(std::span<const ValueId> ids) const {
  Variables handles;
  handles.reserve(ids.size());
  for (const ValueId id : ids) handles.push_back(Handle(id));
  return handles;
}

ValueId Ir::IdOf(const SDVariable& variable) const {
  if (&variable.ir() != this) {
    Fail(ErrorCode::kInvalidArgument, Quoted(variable.name()),
         " belongs to another graph. Look it up in this one by name.");
  }
  if (values_[variable.id()].region == kDropped) {
    Fail(ErrorCode::kInvalidArgument, Quoted(variable.name()),
         " is no longer in the graph. Of what a vectorised function builds, only its results "
         "remain, and nothing does of a function that threw.");
  }
  return variable.id();
}

ValueId Ir::RootIdOf(const SDVariable& variable) const {
  if (values_[IdOf(variable)].region != kRootRegion) {
    Fail(ErrorCode::kInvalidArgument, Quoted(variable.name()),
         " exists only inside a loop or a branch. Return it from there.");
  }
  return variable.id();
}

ValueId Ir::Find(std::string_view name) const {
  if (const std::optional<ValueId> id = names_.Find(name)) return *id;
  if (const ModulePath* path = record_.paths.Find(name)) return path->value;
  std::vector<std::string_view> known = names_.All();
  for (const ModulePath& path : record_.paths.all()) known.emplace_back(path.path);
  Fail(ErrorCode::kNotFound, "the graph has no variable named ", Quoted(name), ".",
       DidYouMean(name, known));
}

ValueId Ir::FindInRoot(std::string_view name) const {
  const ValueId id = names_.Find(name).value_or(kNoValue);
  return id >= 0 && values_[id].region == kRootRegion ? id : kNoValue;
}

ValueId Ir::AddValue(Value value) {
  if (purpose_ == Purpose::kUser) names_.Insert(value.name, value_count());
  values_.push_back(std::move(value));
  return value_count() - 1;
}

SDVariable Ir::AddSource(Value source) {
  if (purpose_ == Purpose::kUser) {
    names_.CheckFree(source.name);
    CheckRank(source.type.rank());
    for (const Dim& size : source.type.shape) {
      const std::optional<std::string_view> symbol = SymbolName(size);
      if (symbol ? IsValueSymbol(*symbol) : !size.is_constant() || size.value() < 0) {
        Fail(ErrorCode::kInvalidArgument, Quoted(source.name), " cannot have the size ", size,
             ". Use a number from 0 up, -1, or a name that does not start with '$'.");
      }
    }
  }
  if (source.trainable && !IsFloat(source.type.dtype)) {
    Fail(ErrorCode::kTypeMismatch, Quoted(source.name), " is ", source.type,
         ", and only floats can be trained. Make it a constant, or pass {.trainable = false}.");
  }
  for (int axis = 0; axis < source.type.rank(); ++axis) {
    if (const auto symbol = SymbolName(source.type.shape[axis])) {
      symbols_.emplace(*symbol, SymbolSource{value_count(), axis, kRootRegion});
    }
  }
  if (purpose_ == Purpose::kUser && source.kind != VariableKind::kPlaceholder)
    names_.MarkArray(source.name);
  if (source.array) source.array = Residency::Managed(*std::move(source.array));
  sources_.push_back(AddValue(std::move(source)));
  return Handle(sources_.back());
}

bool Ir::IsOpen(RegionId region) const {
  RegionId open = current_;
  while (open > std::max(region, kRootRegion)) open = regions_[open].parent;
  return open == region || std::ranges::find(viewed_, region) != viewed_.end();
}

void Ir::CheckVisible(ValueId id) const {
  if (!IsOpen(values_[id].region)) {
    Fail(ErrorCode::kInvalidArgument, Quoted(values_[id].name),
         " is used outside the loop or branch that computes it. Return it from there.");
  }
}

void Ir::CheckSymbols(const Dims& dims) const {
  if (purpose_ != Purpose::kUser) return;
  SymbolSet used;
  CollectSymbols(dims, used);
  for (const std::string& name : used) {
    const SymbolSource* source = FindSymbol(name);
    if (source && IsOpen(source->region)) continue;
    if (source) {
      Fail(ErrorCode::kInvalidArgument, "a size taken from ", Quoted(values_[source->value].name),
           " is used outside the loop or branch that computes it.");
    }
    std::vector<std::string_view> known;
    known.reserve(symbols_.size());
    for (const auto& [symbol, unused] : symbols_) known.emplace_back(symbol);
    Fail(ErrorCode::kNotFound, "no placeholder has a size named ", Quoted(name), ".",
         DidYouMean(name, known));
  }
}

std::vector<TensorType> Ir::CheckAndInfer(Node& node) const {
  node.operand_count = static_cast<int>(node.inputs.size());
  for (const AttributeSpec& spec : node.op->attributes) {
    if (spec.fallback) node.attributes.try_emplace(spec.name, *spec.fallback);
  }
  CheckSignature(node);
  std::vector<ValueId> captures;
  for (const RegionId id : node.regions) {
    captures.insert(captures.end(), regions_[id].captures.begin(), regions_[id].captures.end());
  }
  SortUnique(captures);
  node.inputs.insert(node.inputs.end(), captures.begin(), captures.end());
  for (const ValueId input : node.inputs) CheckVisible(input);
  if (!node.op->defines_symbols) CheckSymbols(AttributeDims(node));

  std::vector<TensorType> types = InferTypes({*this, node});
  for (const TensorType& type : types) {
    if (purpose_ == Purpose::kUser) CheckRank(type.rank());
    const bool is_open = !node.regions.empty() && std::ranges::count(type.shape, Dim(kOwnSize)) > 0;
    // This refuses impossible sizes.
    if (AllConstant(type.shape) && !is_open) ElementCount(ToShape(type.shape));
  }
  return types;
}

void Ir::DefineValueSymbols(const Node& node) {
  int index = 0;
  for (const Dim& symbol : AttributeDims(node)) {
    symbols_.emplace(*SymbolName(symbol), SymbolSource{node.inputs[0], index++, current_});
  }
}

Variables Ir::AddNode(Node node, std::span<const std::string> names) {
  if (origin_) node.location = *origin_;
  for (auto& [key, attribute] : node.attributes) {
    auto* array = std::get_if<NDArray>(&attribute);
    if (array && array->device() != Device::kCpu) *array = array->To(Device::kCpu);
  }
  // Where names only label, what a rewrite builds in the scope of a value goes by that value's
  // name.
  const bool goes_by_scope = purpose_ == Purpose::kCompiled && names_.scope.ends_with('/');
  const std::string name = !names.empty()  ? names.front()
                           : goes_by_scope ? names_.scope.substr(0, names_.scope.size() - 1)
                                           : names_.Fresh(node.op->name);
  std::vector<TensorType> types;
  try {
    types = CheckAndInfer(node);
    if (!names.empty() && purpose_ == Purpose::kUser) {
      CheckDistinct(names, types.size());
      for (const std::string& given : names) names_.CheckFree(given);
    }
  } catch (const Error& error) {
    if (purpose_ == Purpose::kExpansion) throw;
    throw error.In(LabelOf(node, name));
  }

  node.outputs.clear();
  const Dims given = std::exchange(node.own_sizes, {});
  std::span<const Dim> unused = given;
  for (size_t i = 0; i < types.size(); ++i) {
    std::string output = i < names.size() ? names[i] : i == 0 ? name : Text(name, ':', i);
    node.outputs.push_back(AddOutput(node_count(), std::move(output), std::move(types[i])));
    if (node.regions.empty()) continue;
    for (const Dim& size : NameOwnSizes(node.outputs.back(), unused))
      node.own_sizes.push_back(size);
  }
  return Append(std::move(node));
}

ValueId Ir::AddOutput(NodeId producer, std::string name, TensorType type) {
  while (names_.Find(name)) name += '_';
  return AddValue(
      {.name = std::move(name), .type = std::move(type), .region = current_, .producer = producer});
}

Variables Ir::AddCheckedNode(Node node, std::vector<TensorType> types, const std::string& name) {
  node.operand_count = static_cast<int>(node.inputs.size());
  node.outputs.clear();
  for (TensorType& type : types) {
    node.outputs.push_back(AddValue(
        {.name = name, .type = std::move(type), .region = current_, .producer = node_count()}));
  }
  return Append(std::move(node));
}

Variables Ir::Append(Node node) {
  if (node.op->defines_symbols) DefineValueSymbols(node);
  regions_[current_].nodes.push_back(node_count());
  return Handles(nodes_.emplace_back(std::move(node)).outputs);
}

RegionId Ir::AddRegion(const std::vector<TensorType>& parameters, const RegionBody& body,
                       std::span<const std::string> names) {
  if (!names.empty() && purpose_ == Purpose::kUser) CheckDistinct(names, parameters.size());
  const auto id = static_cast<RegionId>(regions_.size());
  Region& region = regions_.emplace_back(Region{.parent = current_});
  current_ = id;
  const absl::Cleanup leave = [&] { current_ = region.parent; };
  for (size_t i = 0; i < parameters.size(); ++i) {
    std::string name = names.empty() ? names_.Fresh("parameter") : names[i];
    names_.CheckFree(name);
    // A file names the own sizes of parameters where it first uses them.
    TensorType type = parameters[i];
    Dims given;
    for (Dim& size : type.shape) {
      const std::optional<std::string_view> symbol = SymbolName(size);
      if (purpose_ == Purpose::kUser && symbol && IsOwnSize(*symbol) && !FindSymbol(*symbol))
        given.push_back(std::exchange(size, kOwnSize));
    }
    CheckSymbols(type.shape);
    region.parameters.push_back(
        AddValue({.name = std::move(name), .type = std::move(type), .region = id}));
    std::span<const Dim> unused = given;
    NameOwnSizes(region.parameters.back(), unused);
  }
  CloseRegion(region, body(Handles(region.parameters)));
  return id;
}

void Ir::CloseRegion(Region& region, const Variables& results) {
  for (const SDVariable& result : results) CheckVisible(IdOf(result));
  for (const StateUpdate& update : record_.state_updates) {
    if (values_[update.value].region != current_) continue;
    Fail(ErrorCode::kUnsupported, Quoted(values_[update.variable].name),
         " cannot be updated from inside a loop. ",
         "Carry its new value out as part of the state, and call UpdateOnStep there.");
  }
  region.results = IdsOf(results);
  region.captures = region.results;
  for (const NodeId id : region.nodes) {
    region.captures.insert(region.captures.end(), nodes_[id].inputs.begin(),
                           nodes_[id].inputs.end());
  }
  std::erase_if(region.captures, [&](ValueId id) { return values_[id].region == current_; });
  SortUnique(region.captures);
}

Variables Ir::AddResiduals(NodeId id, const std::function<Variables(int region)>& results) {
  const Transaction transaction(*this);
  Node& node = nodes_[id];
  Extension extension = {id, node};
  for (const RegionId region : node.regions) {
    extension.node_counts.push_back(regions_[region].nodes.size());
    extension.result_counts.push_back(regions_[region].results.size());
  }
  const size_t first = extension.result_counts.back();
  extensions_.push_back(std::move(extension));

  const absl::Cleanup leave = [this, outer = current_] { current_ = outer; };
  for (int i = 0; i < std::ssize(node.regions); ++i) {
    Region& region = regions_[current_ = node.regions[i]];
    for (const SDVariable& result : results(i)) region.results.push_back(IdOf(result));
  }
  const size_t end = regions_[current_].results.size();
  std::get<int64_t>(node.attributes.find("residuals")->second) += static_cast<int64_t>(end - first);
  std::vector<TensorType> types = InferTypes({*this, node});

  // Output i stands for result i, so a loop's trip count stays last.
  current_ = regions_[current_].parent;
  const std::string& name = values_[node.outputs.front()].name;
  std::span<const Dim> none;
  for (size_t i = first; i < end; ++i) {
    const ValueId output = AddOutput(id, Text(name, ":residual_", i), std::move(types[i]));
    node.outputs.insert(node.outputs.begin() + static_cast<int64_t>(i), output);
    for (const Dim& size : NameOwnSizes(output, none)) node.own_sizes.push_back(size);
  }
  return Handles(std::span(node.outputs).subspan(first, end - first));
}

Dim Ir::NewValueSymbol() {
  std::string name;
  do {
    name = '$' + std::to_string(next_symbol_++);
  } while (symbols_.contains(name));
  return Dim::Symbol(name);
}

void Ir::SetKind(ValueId id, VariableKind kind, bool trainable) {
  const std::unique_lock lock(weights_->mutex());
  Value& value = values_[id];
  if (kind != value.kind) {
    // Copies of a graph share its constants, and a training step its variables.
    const Workspace::Pause on_the_heap;
    weights_->device_copies().BringToHost(*value.array);
    value.array = Residency::Managed(value.array->Dup());
    value.updater_state.clear();
    std::erase_if(record_.state_updates,
                  [&](const StateUpdate& update) { return update.variable == id; });
  }
  value.kind = kind;
  value.trainable = trainable;
  ++revision_;
}

void Ir::ManageArrays() {
  for (const ValueId id : sources_) {
    std::optional<NDArray>& array = values_[id].array;
    if (array) array = Residency::Managed(*std::move(array));
  }
}

void Ir::Rename(ValueId id, std::string_view name) {
  std::string scoped = names_.Scoped(name);
  if (scoped == values_[id].name) return;
  if (values_[id].name == kRandomState) {
    Fail(ErrorCode::kInvalidArgument, Quoted(kRandomState), " cannot be renamed.");
  }
  names_.CheckFree(scoped);
  names_.Rename(id, values_[id].name, scoped);
  values_[id].name = std::move(scoped);
}

std::string Ir::Label(const Node& node) const {
  return LabelOf(node, values_[(node.outputs.empty() ? node.inputs : node.outputs).front()].name);
}

Ir::ScopedOrigin::ScopedOrigin(Ir& ir, std::source_location location)
    : ir_(ir), previous_(ir.origin_) {
  if (!previous_) ir.origin_ = location;
}

}  // namespace cotangent
