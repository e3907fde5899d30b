#include "cotangent/graph/passes/cloner.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/core/workspace.h"
#include "cotangent/graph/failure.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/graph/weights/weight_store.h"

namespace cotangent {
namespace {

// `what` names the array for the error.
NDArray CastWithoutOverflow(const NDArray& array, DataType dtype, const std::string& what) {
  NDArray cast = array.Cast(dtype);
  if (dtype == array.dtype() || !IsFloat(dtype) || dtype == DataType::kFloat64) return cast;
  const std::vector<double> before = array.ToVector<double>();
  const std::vector<double> after = cast.ToVector<double>();
  const auto lost = std::ranges::mismatch(
      before, after, [](double a, double b) { return std::isinf(a) == std::isinf(b); });
  if (lost.in1 != before.end()) {
    Fail(ErrorCode::kOutOfRange, what, " holds ", *lost.in1, ", which overflows ", dtype,
         ". If it is part of a derivative, convert the graph first and then differentiate it.");
  }
  return cast;
}

}  // namespace

Cloner::Cloner(const Ir& from, Ir& to, Binding binding, CloneOptions options)
    : from_(from), to_(to), binding_(std::move(binding)), options_(std::move(options)) {}

void Cloner::Map(ValueId from, ValueId to) {
  values_[from] = to;
  const Dims& shape = from_.value(from).type.shape;
  for (int axis = 0; axis < std::min<int>(shape.size(), to_.value(to).type.rank()); ++axis) {
    if (from_.OwnsSize(from, axis))
      binding_[std::string(*SymbolName(shape[axis]))] = to_.value(to).type.shape[axis];
  }
}

void Cloner::Map(std::span<const ValueId> from, const Variables& to) {
  for (size_t i = 0; i < from.size(); ++i) Map(from[i], to[i].id());
}

ValueId Cloner::Lookup(ValueId from) const {
  return &from_ == &to_ && !values_.contains(from) ? from : values_.at(from);
}

Variables Cloner::Lookup(std::span<const ValueId> from) const {
  Variables mapped;
  mapped.reserve(from.size());
  for (const ValueId id : from) mapped.push_back(to_.Handle(Lookup(id)));
  return mapped;
}

ValueId Cloner::Find(ValueId from) const {
  const auto entry = values_.find(from);
  return entry == values_.end() ? kNoValue : entry->second;
}

DataType Cloner::Translate(DataType dtype) const {
  return IsFloat(dtype) ? options_.float_type.value_or(dtype) : dtype;
}

TensorType Cloner::Translate(const TensorType& type) const {
  return {Translate(type.dtype), Substitute(type.shape, binding_)};
}

std::vector<std::string> Cloner::NamesOf(std::span<const ValueId> values) const {
  std::vector<std::string> names;
  if (&from_ == &to_ || options_.fresh_names) return names;
  names.reserve(values.size());
  for (const ValueId id : values) names.push_back(from_.value(id).name);
  return names;
}

NDArray Cloner::CopyOfState(const NDArray& array) const {
  const DataType dtype = Translate(array.dtype());
  return options_.share_variables || dtype != array.dtype() ? array.Cast(dtype) : array.Dup();
}

SDVariable Cloner::CloneSource(ValueId id) {
  if (!options_.share_variables || options_.float_type || !options_.source_types.empty()) {
    from_.weights().device_copies().BringAllToHost();
  }
  Value source = from_.value(id);
  source.type = Translate(source.type);
  if (source.array && source.array->dtype() != source.type.dtype) {
    source.array = CastWithoutOverflow(*source.array, source.type.dtype, Quoted(source.name));
  } else if (source.kind == VariableKind::kVariable) {
    source.array = CopyOfState(*source.array);
  }
  for (auto& [name, state] : source.updater_state) state = CopyOfState(state);

  const DataType used_as = source.type.dtype;
  if (const auto stored = options_.source_types.find(id); stored != options_.source_types.end()) {
    source.type.dtype = stored->second;
    if (source.array)
      source.array = CastWithoutOverflow(*source.array, stored->second, Quoted(source.name));
  }
  SDVariable copy = to_.AddSource(std::move(source));
  Map(id, Converted(copy, used_as).id());
  return copy;
}

SDVariable Cloner::Converted(const SDVariable& x, DataType dtype) {
  if (x.dtype() == dtype) return x;
  std::string name = Text(x.name(), "/as_", dtype);
  while (from_.names().Find(name) || to_.names().Find(name)) name += '_';
  return to_.AddNode({&ops::kCast.descriptor(), {x.id()}, {{"dtype", dtype}}}, {&name, 1}).front();
}

Node Cloner::Translate(const Node& node) {
  Node copy{node.op, {}, node.attributes, {}, node.location};
  for (const ValueId operand : node.operands()) copy.inputs.push_back(Lookup(operand));
  for (auto& [name, attribute] : copy.attributes) {
    if (auto* dims = std::get_if<Dims>(&attribute)) {
      if (node.op->defines_symbols) {
        for (const Dim& dim : *dims) binding_[std::string(*SymbolName(dim))] = to_.NewValueSymbol();
      }
      *dims = Substitute(*dims, binding_);
    }
    if (auto* dim = std::get_if<Dim>(&attribute)) *dim = Substitute(*dim, binding_);
    if (auto* dtype = std::get_if<DataType>(&attribute)) *dtype = Translate(*dtype);
    if (auto* array = std::get_if<NDArray>(&attribute); array && options_.float_type) {
      *array = CastWithoutOverflow(*array, Translate(array->dtype()), from_.Label(node));
    }
  }
  for (const RegionId id : node.regions) copy.regions.push_back(CloneRegion(id));
  return copy;
}

void Cloner::CloneNodes(std::span<const NodeId> nodes) {
  for (const NodeId id : nodes) {
    const Node& node = from_.node(id);
    const Variables copies = to_.AddNode(Translate(node), NamesOf(node.outputs));
    Map(node.outputs, options_.after_node ? options_.after_node(node, copies) : copies);
  }
}

RegionId Cloner::CloneRegion(RegionId id) {
  const Region& region = from_.region(id);
  std::vector<TensorType> types;
  types.reserve(region.parameters.size());
  for (const ValueId parameter : region.parameters) {
    types.push_back(Translate(from_.OpenType(parameter)));
  }
  const auto body = [&](const Variables& parameters) {
    Map(region.parameters, parameters);
    try {
      const Ir::Transaction transaction(to_);
      CloneNodes(region);
      return Lookup(region.results);
    } catch (const Error& error) {
      if (!options_.defer_errors) throw;
      return FailingResults(id, error);
    }
  };
  return to_.AddRegion(types, body, NamesOf(region.parameters));
}

Variables Cloner::FailingResults(RegionId id, const Error& error) {
  const auto size_or_zero = [&](const Dim& size) -> Dim {
    try {
      return from_.IsSettledIn(id, size) ? 0 : MaxDim(Substitute(size, binding_), 0);
    } catch (const Error&) {
      return 0;
    }
  };
  Variables results;
  for (const ValueId result : from_.region(id).results) {
    TensorType type = from_.value(result).type;
    std::ranges::transform(type.shape, type.shape.begin(), size_or_zero);
    results.push_back(AddFailure(to_, {Translate(type.dtype), type.shape}, error));
  }
  return results;
}

std::shared_ptr<Ir> CloneGraph(const Ir& ir, const CloneOptions& options) {
  const Workspace::Pause on_the_heap;
  std::shared_ptr<Ir> copy = Ir::Create();
  Cloner cloner(ir, *copy, {}, options);
  if (options.share_variables) copy->ShareWeightsOf(ir);
  copy->record().next_random_stream = FirstFreeStream(ir);
  std::unordered_map<ValueId, SDVariable> sources;
  std::vector<ValueId> losses;
  {
    const RecordLock between_steps(ir.weights());
    losses = ir.record().losses;
    const std::shared_lock lock(ir.weights().mutex());
    for (const ValueId id : ir.sources()) sources.emplace(id, cloner.CloneSource(id));
    if (!options.share_variables) ir.weights().device_copies().BringAllToHost();
    copy->record().training = ir.record().training;
    if (ir.record().training && !options.share_variables) {
      copy->record().training->steps_taken = ir.record().training->steps_taken.Dup();
      for (auto& [name, array] : copy->record().training->progress) array = array.Dup();
    }
  }
  cloner.CloneNodes(ir.region(kRootRegion));

  copy->record().losses = IdsOf(cloner.Lookup(losses));
  copy->record().outputs = IdsOf(cloner.Lookup(ir.record().outputs));
  for (const StateUpdate& update : ir.record().state_updates) {
    const SDVariable& variable = sources.at(update.variable);
    const SDVariable value = copy->Handle(cloner.Lookup(update.value));
    copy->record().state_updates.push_back(
        {variable.id(), cloner.Converted(value, variable.dtype()).id()});
  }
  copy->record().functions = ir.record().functions;
  for (auto& [name, function] : copy->record().functions) {
    if (options.float_type) {
      function.body = CloneGraph(*function.body, {.float_type = options.float_type});
    }
    for (auto& [placeholder, id] : function.bound) id = cloner.Lookup(id);
  }
  CloneImportRecord(ir, *copy, [&](ValueId id) {
    const auto source = sources.find(id);
    return source == sources.end() ? cloner.Find(id) : source->second.id();
  });
  // Nodes within an imported op may have been replaced, and another runtime may lack it in the new
  // type.
  if (options.after_node || options.float_type || !options.source_types.empty())
    copy->record().imported_ops.clear();
  return copy;
}

void CloneImportRecord(const Ir& from, Ir& to, const std::function<ValueId(ValueId)>& copy_of) {
  const ModelRecord& original = from.record();
  ModelRecord& record = to.record();
  for (ModulePath path : original.paths.all()) {
    path.value = copy_of(path.value);
    if (path.value != kNoValue) record.paths.Add(std::move(path));
  }
  const auto carry_over = [&](std::vector<ValueId>& ids) {
    return std::ranges::all_of(
        ids, [&](ValueId& id) { return id == kNoValue || (id = copy_of(id)) != kNoValue; });
  };
  for (ImportedOp op : original.imported_ops) {
    if (carry_over(op.inputs) && carry_over(op.outputs))
      record.imported_ops.push_back(std::move(op));
  }
  record.metadata = original.metadata;
  record.file_header = original.file_header;
  record.exported_for_training = original.exported_for_training;
  record.base_file = original.base_file;
}

Variables InlineRegion(const NodeView& op, int index, const Variables& arguments,
                       const Variables& captures) {
  const Region& region = op.region(index);
  Cloner cloner(op.ir(), op.ir());
  cloner.Map(region.parameters, arguments);
  cloner.Map(std::span(op.node().inputs).subspan(op.node().operand_count), captures);
  cloner.CloneNodes(region);
  return cloner.Lookup(region.results);
}

Variables Reapply(const NodeView& op, const Variables& inputs, Attributes changes) {
  const Node& node = op.node();
  Node copy{node.op, {}, node.attributes, {}, node.location};
  if (!node.regions.empty()) {
    Cloner cloner(op.ir(), op.ir());
    for (int i = node.operand_count; i < op.input_count(); ++i) {
      cloner.Map(node.inputs[i], inputs[i].id());
    }
    copy = cloner.Translate(node);
  }
  copy.inputs = IdsOf(std::span(inputs).first(node.operand_count));
  changes.merge(copy.attributes);
  copy.attributes = std::move(changes);
  return op.ir().AddNode(std::move(copy));
}

}  // namespace cotangent
