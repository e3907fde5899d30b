// From a graph to the message. Only what the root region reaches is written, and nothing depends on
// ids or addresses, so equal graphs give equal bytes.

#include <string>
#include <unordered_map>
#include <utility>
#include <variant>

#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/serialization/ctg/contents.h"

namespace cotangent::ctg {
namespace {

using google::protobuf::RepeatedField;
using google::protobuf::RepeatedPtrField;

// Lists the distinct strings, and returns each element's position in that list.
NDArray Tabulate(const NDArray& array, proto::Array& out) {
  std::unordered_map<std::string, uint64_t> listed;
  std::vector<uint64_t> positions;
  for (const std::string& text : array.ToStrings()) {
    const auto [entry, is_new] = listed.try_emplace(text, listed.size());
    if (is_new) out.add_strings(text);
    positions.push_back(entry->second);
  }
  return NDArray::From(array.shape(), positions);
}

class Encoder {
 public:
  Encoder(const Ir& ir, Contents& contents, proto::Graph& graph)
      : ir_(ir), contents_(contents), graph_(graph), numbers_(ir.value_count()) {}

  void Run() && {
    proto::Graph& out = graph_;
    for (const ValueId id : ir_.sources()) PutSource(id, *out.add_sources());
    for (const NodeId id : ir_.region(kRootRegion).nodes) PutNode(id, 0, *out.add_nodes());
    PutValues(ir_.record().losses, *out.mutable_losses());
    PutValues(ir_.record().outputs, *out.mutable_outputs());
    for (const auto [variable, value] : ir_.record().FinalUpdates()) {
      proto::StateUpdate& update = *out.add_state_updates();
      update.set_variable(numbers_[variable]);
      update.set_value(numbers_[value]);
    }
    if (ir_.record().training) {
      proto::Training& training = *out.mutable_training();
      training.set_updater(ir_.record().training->updater);
      PutAttributes(ir_.record().training->settings, *training.mutable_settings());
      training.set_steps_taken(ir_.record().training->steps_taken.Item<uint64_t>());
      PutAttributes(
          {ir_.record().training->progress.begin(), ir_.record().training->progress.end()},
          *training.mutable_progress());
    }
    for (const auto& [name, function] : ir_.record().functions)
      PutFunction(name, function, *out.add_functions());
    PutImportRecord(ir_.record(), out);
  }

 private:
  void PutImportRecord(const ModelRecord& record, proto::Graph& out) {
    for (const ModulePath& path : record.paths.all()) {
      proto::Path& entry = *out.add_paths();
      entry.set_path(path.path);
      entry.set_value(numbers_[path.value]);
      entry.set_role(NameOf(path.role));
      entry.set_module_class(path.module_class);
    }
    const auto number = [&](ValueId id) { return id == kNoValue ? -1 : int64_t{numbers_[id]}; };
    for (const ImportedOp& op : record.imported_ops) {
      proto::ImportedOp& entry = *out.add_imported_ops();
      entry.set_op(op.op);
      PutAttributes(op.attributes, *entry.mutable_attributes());
      for (const ValueId id : op.inputs) entry.add_inputs(number(id));
      for (const ValueId id : op.outputs) entry.add_outputs(number(id));
    }
    PutAttributes({record.metadata.begin(), record.metadata.end()}, *out.mutable_metadata());
    PutAttributes(record.file_header, *out.mutable_file_header());
    out.set_exported_for_training(record.exported_for_training);
  }

  // Gives the value the next number, and returns its name.
  const std::string& Define(ValueId id) {
    numbers_[id] = defined_++;
    return ir_.value(id).name;
  }

  void PutValues(std::span<const ValueId> ids, RepeatedField<uint32_t>& out) const {
    for (const ValueId id : ids) out.Add(numbers_[id]);
  }

  uint32_t AddArray(const NDArray& array) {
    proto::Array& out = *contents_.message.add_arrays();
    out.set_dtype(NameOf(array.dtype()));
    for (const int64_t size : array.shape()) out.add_shape(size);
    contents_.arrays.push_back(array.dtype() == DataType::kString ? Tabulate(array, out) : array);
    return contents_.arrays.size() - 1;
  }

  uint32_t AddAtom(const DimAtom& atom) {
    if (const auto seen = atom_at_.find(&atom); seen != atom_at_.end()) return seen->second;
    proto::Atom out;
    out.set_function(kFunctionNames[static_cast<size_t>(atom.function)]);
    out.set_symbol(atom.symbol);
    if (!atom.arguments.empty()) Put(atom.arguments, *out.mutable_arguments());
    const auto [entry, is_new] = atom_like_.try_emplace(out.SerializeAsString(), atom_like_.size());
    if (is_new) {
      limits_.Add(out);
      *graph_.add_atoms() = std::move(out);
    }
    return atom_at_[&atom] = entry->second;
  }

  void Put(const Dim& dim, proto::Dim& out) {
    out.set_constant(DimExpression::Constant(dim));
    for (const DimTerm& term : DimExpression::Terms(dim)) {
      proto::Dim::Term& product = *out.add_terms();
      product.set_coefficient(term.coefficient);
      for (const auto& atom : term.factors) product.add_atoms(AddAtom(*atom));
    }
    limits_.Check(out);
  }

  void Put(const Dims& dims, proto::Dims& out) {
    for (const Dim& dim : dims) Put(dim, *out.add_items());
  }

  void Put(const TensorType& type, proto::Type& out) {
    out.set_dtype(NameOf(type.dtype));
    Put(type.shape, *out.mutable_shape());
  }

  void Put(bool flag, proto::Attribute& out) { out.set_flag(flag); }
  void Put(int64_t integer, proto::Attribute& out) { out.set_integer(integer); }
  void Put(double real, proto::Attribute& out) { out.set_real(real); }
  void Put(const std::string& text, proto::Attribute& out) { out.set_text(text); }
  void Put(DataType dtype, proto::Attribute& out) { out.set_dtype(NameOf(dtype)); }
  void Put(const Dim& dim, proto::Attribute& out) { Put(dim, *out.mutable_dim()); }
  void Put(const Dims& dims, proto::Attribute& out) { Put(dims, *out.mutable_dims()); }
  void Put(const NDArray& array, proto::Attribute& out) { out.set_array(AddArray(array)); }

  void PutAttributes(const Attributes& attributes, RepeatedPtrField<proto::Attribute>& list) {
    for (const auto& [name, attribute] : attributes) {
      proto::Attribute& out = *list.Add();
      out.set_name(name);
      std::visit([&](const auto& value) { Put(value, out); }, attribute);
    }
  }

  void PutSource(ValueId id, proto::Source& out) {
    const Value& source = ir_.value(id);
    out.set_name(Define(id));
    if (source.kind == VariableKind::kPlaceholder) {
      Put(source.type, *out.mutable_placeholder());
    } else if (source.kind == VariableKind::kConstant) {
      out.set_constant(AddArray(*source.array));
    } else {
      proto::Source::Variable& variable = *out.mutable_variable();
      variable.set_array(AddArray(*source.array));
      variable.set_trainable(source.trainable);
      PutAttributes({source.updater_state.begin(), source.updater_state.end()},
                    *variable.mutable_updater_state());
    }
    PutAttributes(source.annotations, *out.mutable_annotations());
  }

  void PutNode(NodeId id, int depth, proto::Node& out) {
    const Node& node = ir_.node(id);
    out.set_op(node.op->name);
    PutValues(node.operands(), *out.mutable_operands());
    PutAttributes(node.attributes, *out.mutable_attributes());
    for (const RegionId inner : node.regions) {
      PutRegion(ir_.region(inner), depth + 1, *out.add_regions());
    }
    for (const ValueId output : node.outputs) out.add_outputs(Define(output));
    if (!node.own_sizes.empty()) Put(node.own_sizes, *out.mutable_own_sizes());
  }

  void PutFunction(const std::string& name, const Subroutine& function, proto::Function& out) {
    out.set_name(name);
    Encoder(*function.body, contents_, *out.mutable_body()).Run();
    for (const auto& [placeholder, id] : function.bound) {
      proto::Function::Bound& bound = *out.add_bound();
      bound.set_placeholder(placeholder);
      bound.set_value(numbers_[id]);
    }
  }

  void PutRegion(const Region& region, int depth, proto::Region& out) {
    CheckRegionDepth(depth);
    for (const ValueId id : region.parameters) {
      proto::Region::Parameter& parameter = *out.add_parameters();
      parameter.set_name(Define(id));
      Put(ir_.value(id).type, *parameter.mutable_type());
    }
    for (const NodeId id : region.nodes) PutNode(id, depth, *out.add_nodes());
    PutValues(region.results, *out.mutable_results());
  }

  const Ir& ir_;
  Contents& contents_;
  proto::Graph& graph_;
  std::vector<uint32_t> numbers_;  // In the file, by id.
  uint32_t defined_ = 0;
  // An atom's number by its address, which spares walking it again, and by its encoding.
  std::unordered_map<const DimAtom*, uint32_t> atom_at_;
  std::unordered_map<std::string, uint32_t> atom_like_;
  DimLimits limits_;
};

}  // namespace

Contents Encode(const Ir& ir) {
  Contents contents;
  Encoder(ir, contents, contents.message).Run();
  return contents;
}

}  // namespace cotangent::ctg
