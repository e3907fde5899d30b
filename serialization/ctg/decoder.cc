// From the message to a graph. `Ir` checks names, visibility, signatures and types, so what is
// checked here is only what `Ir` takes on trust: that references lead somewhere.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/serialization/ctg/contents.h"

namespace cotangent::ctg {
namespace {

using google::protobuf::RepeatedField;
using google::protobuf::RepeatedPtrField;

constexpr int64_t kMostDimDepth = 500;
constexpr int64_t kMostDimAtoms = int64_t{1} << 20;
constexpr int kMostFactors = 1000;

template <typename Table>
auto& Lookup(Table& table, uint32_t index, std::string_view what) {
  if (index >= table.size()) {
    Fail(ErrorCode::kCorruptData, "it refers to ", what, ' ', index, " where only ", table.size(),
         " are defined.");
  }
  return table[index];
}

bool IsOneAtom(const Dim& dim) {
  const std::vector<DimTerm>& terms = DimExpression::Terms(dim);
  return DimExpression::Constant(dim) == 0 && terms.size() == 1 && terms[0].factors.size() == 1;
}

const OpDescriptor& OpNamed(std::string_view name) try {
  return FindOp(name);
} catch (const Error& error) {
  Fail(error.code(), error.what(), "\nIf it is a custom op, register it before loading the graph.");
}

class Decoder {
 public:
  explicit Decoder(std::vector<std::optional<NDArray>>& arrays) : arrays_(arrays) {}

  Graph Run(const proto::Graph& in) && {
    for (const proto::Atom& atom : in.atoms()) AddAtom(atom);
    for (const proto::Source& source : in.sources()) Define({ir().AddSource(Get(source))});
    for (const proto::Node& node : in.nodes()) AddNode(node, 0);
    graph_.SetLosses(Values(in.losses()));
    graph_.SetOutputs(Values(in.outputs()));
    for (const proto::StateUpdate& update : in.state_updates()) {
      graph_.UpdateOnStep(ValueAt(update.variable()), ValueAt(update.value()));
    }
    if (in.has_training()) {
      ir().record().training = {in.training().updater(), Get(in.training().settings()),
                                NDArray::Scalar(static_cast<double>(in.training().steps_taken())),
                                GetState(in.training().progress())};
    }
    for (const proto::Function& function : in.functions()) AddFunction(function);
    GetImportRecord(in, ir().record());
    return std::move(graph_);
  }

 private:
  Ir& ir() const { return graph_.ir(); }

  void Define(const Variables& values) {
    for (const SDVariable& value : values) values_.push_back(value.id());
  }

  SDVariable ValueAt(uint32_t number) const {
    return ir().Handle(Lookup(values_, number, "value"));
  }

  Variables Values(const RepeatedField<uint32_t>& numbers) const {
    Variables values;
    for (const uint32_t number : numbers) values.push_back(ValueAt(number));
    return values;
  }

  // Each is handed out once, or two variables could share their memory.
  NDArray TakeArray(uint32_t index) {
    std::optional<NDArray>& array = Lookup(arrays_, index, "array");
    if (!array) Fail(ErrorCode::kCorruptData, "it refers to array ", index, " twice.");
    return *std::exchange(array, std::nullopt);
  }

  void AddAtom(const proto::Atom& in) {
    limits_.Add(in);
    const auto* name = std::ranges::find(kFunctionNames, in.function());
    if (name == kFunctionNames.end()) {
      Fail(ErrorCode::kCorruptData, "a size uses the unknown function ", Quoted(in.function()),
           ".");
    }
    const auto function = static_cast<DimFunction>(name - kFunctionNames.begin());
    atoms_.push_back(function == DimFunction::kSymbol
                         ? Dim::Symbol(in.symbol())
                         : ApplyDimFunction(function, Get(in.arguments())));
    // One that simplified to a sum would let products grow past what `limits_` measured.
    if (!IsOneAtom(atoms_.back())) {
      Fail(ErrorCode::kCorruptData, "the size ", atoms_.back(), " is not in its simplest form.");
    }
  }

  Dim Get(const proto::Dim& in) const {
    limits_.Check(in);
    std::vector<DimTerm> terms;
    for (const proto::Dim::Term& term : in.terms()) {
      Dim product = term.coefficient();
      for (const uint32_t atom : term.atoms()) product = product * atoms_[atom];
      terms.push_back(product.is_constant() ? DimTerm{product.value(), {}}
                                            : DimExpression::Terms(product).front());
    }
    return DimExpression::Sum(in.constant(), std::move(terms));
  }

  Dims Get(const proto::Dims& in) const {
    Dims dims;
    for (const proto::Dim& dim : in.items()) dims.push_back(Get(dim));
    return dims;
  }

  TensorType Get(const proto::Type& in) const {
    TensorType type = {ParseDataType(in.dtype()), Get(in.shape())};
    for (const Dim& size : type.shape) {
      if (size.is_constant() && size.value() < 0) {
        Fail(ErrorCode::kCorruptData, "the type ", type, " has a negative size.");
      }
    }
    return type;
  }

  Attribute Get(const proto::Attribute& in) {
    switch (in.value_case()) {
      case proto::Attribute::kFlag:
        return in.flag();
      case proto::Attribute::kInteger:
        return in.integer();
      case proto::Attribute::kReal:
        return in.real();
      case proto::Attribute::kText:
        return in.text();
      case proto::Attribute::kDtype:
        return ParseDataType(in.dtype());
      case proto::Attribute::kDim:
        return Get(in.dim());
      case proto::Attribute::kDims:
        return Get(in.dims());
      case proto::Attribute::kArray:
        return TakeArray(in.array());
      case proto::Attribute::VALUE_NOT_SET:
        break;
    }
    Fail(ErrorCode::kCorruptData, "the attribute ", Quoted(in.name()), " has no value.");
  }

  Attributes Get(const RepeatedPtrField<proto::Attribute>& list) {
    Attributes attributes;
    for (const proto::Attribute& in : list) {
      if (!attributes.emplace(in.name(), Get(in)).second) {
        Fail(ErrorCode::kCorruptData, "the attribute ", Quoted(in.name()), " is given twice.");
      }
    }
    return attributes;
  }

  Value Get(const proto::Source& in) {
    Value source = GetWithoutAnnotations(in);
    source.annotations = Get(in.annotations());
    return source;
  }

  Value GetWithoutAnnotations(const proto::Source& in) {
    if (in.has_placeholder()) return {in.name(), Get(in.placeholder()), VariableKind::kPlaceholder};
    if (!in.has_constant() && !in.has_variable()) {
      Fail(ErrorCode::kCorruptData, Quoted(in.name()), " is of no known kind.");
    }
    const NDArray array = TakeArray(in.has_constant() ? in.constant() : in.variable().array());
    Value source = {in.name(), TypeOf(array),
                    in.has_constant() ? VariableKind::kConstant : VariableKind::kVariable, array,
                    in.variable().trainable()};
    source.updater_state = GetState(in.variable().updater_state());
    return source;
  }

  std::map<std::string, NDArray> GetState(const RepeatedPtrField<proto::Attribute>& in) {
    std::map<std::string, NDArray> arrays;
    for (const auto& [name, state] : Get(in)) {
      if (TypeOf(state) != AttributeType::kArray) {
        Fail(ErrorCode::kCorruptData, "the updater's state ", Quoted(name), " is not an array.");
      }
      arrays.emplace(name, std::get<NDArray>(state));
    }
    return arrays;
  }

  // A negative number stands for no value.
  std::vector<ValueId> OptionalRootValues(const RepeatedField<int64_t>& numbers) const {
    std::vector<ValueId> ids;
    for (const int64_t number : numbers)
      ids.push_back(number < 0 ? kNoValue : ir().RootIdOf(ValueAt(static_cast<uint32_t>(number))));
    return ids;
  }

  void GetImportRecord(const proto::Graph& in, ModelRecord& record) {
    for (const proto::Path& path : in.paths()) {
      const std::optional<PathRole> role = PathRoleNamed(path.role());
      const ValueId value = ir().RootIdOf(ValueAt(path.value()));
      if (!role || !record.paths.Add({path.path(), value, *role, path.module_class()}))
        Fail(ErrorCode::kCorruptData, "its path ", Quoted(path.path()), " is malformed.");
    }
    for (const proto::ImportedOp& op : in.imported_ops()) {
      record.imported_ops.push_back({op.op(), Get(op.attributes()), OptionalRootValues(op.inputs()),
                                     OptionalRootValues(op.outputs())});
    }
    for (const proto::Attribute& entry : in.metadata())
      record.metadata[entry.name()] = entry.text();
    record.file_header = Get(in.file_header());
    record.exported_for_training = in.exported_for_training();
  }

  // In version 1 a scan's last outputs stack the states that its steps start from. They become
  // residuals. Returns their number.
  static int64_t MigrateScan(Node& node) {
    const auto states = node.attributes.find("states");
    if (node.op->name != ops::kScan || node.attributes.contains("residuals") ||
        states == node.attributes.end() || TypeOf(states->second) != AttributeType::kInt) {
      return 0;
    }
    node.attributes.emplace("residuals", states->second);
    return std::get<int64_t>(states->second);
  }

  void AddNode(const proto::Node& in, int depth) {
    Node node = {&OpNamed(in.op()), IdsOf(Values(in.operands())), Get(in.attributes())};
    node.own_sizes = Get(in.own_sizes());
    const int64_t history = MigrateScan(node);
    for (const proto::Region& region : in.regions()) {
      node.regions.push_back(AddRegion(region, depth + 1, history));
    }
    const std::vector<std::string> names(in.outputs().begin(), in.outputs().end());
    const Variables outputs = ir().AddNode(std::move(node), names);
    if (outputs.size() != names.size()) {
      Fail(ErrorCode::kCorruptData, "the outputs of a ", in.op(), " node have no names.");
    }
    Define(outputs);
  }

  void AddFunction(const proto::Function& in) {
    const auto require = [&](bool holds) {
      if (!holds)
        Fail(ErrorCode::kCorruptData, "its function ", Quoted(in.name()), " is malformed.");
    };
    require(in.body().functions().empty() && !in.body().outputs().empty());
    const Graph body = Decoder(arrays_).Run(in.body());
    require(body.Variables(VariableKind::kPlaceholder).size() == body.ir().sources().size());
    Subroutine function{body.ir().shared_from_this()};
    for (const proto::Function::Bound& bound : in.bound()) {
      const SDVariable placeholder = body.Get(bound.placeholder());
      const SDVariable value = ValueAt(bound.value());
      require(placeholder.kind() == VariableKind::kPlaceholder &&
              placeholder.type() == value.type());
      function.bound[placeholder.name()] = ir().RootIdOf(value);
    }
    require(ir().record().functions.emplace(in.name(), std::move(function)).second);
  }

  // The region also returns its first `history` parameters.
  RegionId AddRegion(const proto::Region& in, int depth, int64_t history) {
    CheckRegionDepth(depth);
    std::vector<TensorType> types;
    std::vector<std::string> names;
    for (const proto::Region::Parameter& parameter : in.parameters()) {
      types.push_back(Get(parameter.type()));
      names.push_back(parameter.name());
    }
    const auto body = [&](const Variables& parameters) {
      Define(parameters);
      for (const proto::Node& node : in.nodes()) AddNode(node, depth);
      return Joined(Values(in.results()),
                    Part(parameters, 0, std::clamp<int64_t>(history, 0, std::ssize(parameters))));
    };
    return ir().AddRegion(types, body, names);
  }

  Graph graph_;
  std::vector<std::optional<NDArray>>& arrays_;
  std::vector<ValueId> values_;  // By their numbers in the file.
  Dims atoms_;
  DimLimits limits_;
};

}  // namespace

void DimLimits::Include(const proto::Dim& dim, Extent& extent) const {
  for (const proto::Dim::Term& term : dim.terms()) {
    for (const uint32_t index : term.atoms()) {
      const Extent& atom = Lookup(extents_, index, "atom");
      extent = {std::max(extent.depth, atom.depth), extent.atoms + atom.atoms};
    }
    if (extent.depth > kMostDimDepth || extent.atoms > kMostDimAtoms ||
        term.atoms_size() > kMostFactors) {
      Fail(ErrorCode::kLimitExceeded, "a symbolic size is too complex: the limits are ",
           kMostDimDepth, " nested functions, ", kMostFactors, " factors in a term, and ",
           kMostDimAtoms, " in all.");
    }
  }
}

void DimLimits::Add(const proto::Atom& atom) {
  Extent inner;
  for (const proto::Dim& argument : atom.arguments().items()) Include(argument, inner);
  extents_.push_back({inner.depth + 1, inner.atoms + 1});
}

void DimLimits::Check(const proto::Dim& dim) const {
  Extent extent;
  Include(dim, extent);
}

Graph Decode(Contents contents) {
  std::vector<std::optional<NDArray>> arrays(std::make_move_iterator(contents.arrays.begin()),
                                             std::make_move_iterator(contents.arrays.end()));
  return Decoder(arrays).Run(contents.message);
}

}  // namespace cotangent::ctg
