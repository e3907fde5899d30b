#include "cotangent/serialization/onnx/import/importer.h"

#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "cotangent/core/integer_overflow.h"
#include "cotangent/core/lists.h"
#include "cotangent/executors/runtime/graph_runner.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/serialization/importing/file_names.h"
#include "cotangent/serialization/onnx/import/converters.h"
#include "cotangent/serialization/onnx/import/declared_shapes.h"
#include "cotangent/serialization/onnx/import/definitions.h"
#include "cotangent/serialization/onnx/import/domains.h"
#include "cotangent/serialization/onnx/import/kept_ops.h"
#include "cotangent/serialization/onnx/import/microsoft/float16_conversion.h"
#include "cotangent/serialization/onnx/import/modules.h"
#include "cotangent/serialization/onnx/import/open_values.h"
#include "cotangent/serialization/onnx/import/quantized.h"
#include "cotangent/serialization/onnx/import/scope.h"
#include "cotangent/serialization/onnx/import/weights.h"

namespace cotangent::onnx {
namespace {

using Attribute = proto::AttributeProto;
using Nodes = google::protobuf::RepeatedPtrField<proto::NodeProto>;

// These bound what a small file can ask for, through functions that call each other.
constexpr int kMostDepth = 64;
constexpr NodeId kMostNodes = 5'000'000;

// A function of m nodes that is called n times makes m n of them, which this allows if either is
// below 1,000.
int64_t MostCalledNodes(const proto::ModelProto& model) {
  int64_t written = model.graph().node_size();
  for (const proto::FunctionProto& function : model.functions()) written += function.node_size();
  return 200'000 + 1000 * written;
}

// A model from before opsets existed lists none.
int MainOpset(const proto::ModelProto& model) { return OpsetOf(model.opset_import()).value_or(1); }

void FreeTensors(proto::NodeProto& node) {
  for (Attribute& attribute : *node.mutable_attribute()) {
    if (attribute.has_t()) delete attribute.mutable_t()->release_raw_data();
  }
}

class Importer {
 public:
  Importer(proto::ModelProto& model, std::optional<std::filesystem::path> file)
      : model_(model), file_(std::move(file)), definitions_(model), weights_(model, file_) {}

  Graph Run() &&;

 private:
  // Returns the outputs.
  Variables AddMainGraph();
  NameTable& names() { return graph_.ir().names(); }
  // Keeps the names of the model's own values from the ops that converters add on the way.
  void ReserveNames();
  // The name that a value gets, which for one inside a body or a function may be taken.
  std::string Claim(const std::string& name, const Scope& scope);

  SDVariable AddSource(std::string name, NDArray array, const Choice& choice);
  void AddMainInitializers(Scope& scope);
  template <typename Tensor>
  void AddBodyInitializer(const Tensor& tensor, const proto::TensorProto& values, Scope& scope);
  // Makes a variable of a Constant node's value, if that is a weight.
  void SettleConstant(const proto::NodeProto& node, const SDVariable& constant);
  void AddPlaceholder(const proto::ValueInfoProto& input, Scope& scope);

  void AddNodes(const Nodes& nodes, Scope& scope);
  void AddNode(const proto::NodeProto& node, Scope& scope);
  void Define(const std::string& name, Item item, ValueId first_new, Scope& scope);
  Items ConvertInEachCase(const proto::NodeProto& node, const Scope& scope);
  Items Convert(const proto::NodeProto& node, const Items& inputs, const Scope& scope);
  Items ConvertStandard(const proto::NodeProto& node, const Items& inputs, const Scope& scope);
  Op OpFrom(const proto::NodeProto& node, int version, const Items& inputs, const Scope& scope);
  Items Inline(const proto::FunctionProto& function, const proto::NodeProto& call,
               const Items& inputs, const std::vector<const Attribute*>& defaults, int opset);
  Setting SettingFrom(const Attribute& attribute, const Scope& scope);
  Body BodyFrom(const proto::GraphProto& graph, const Scope& outer);

  proto::ModelProto& model_;
  const std::optional<std::filesystem::path> file_;
  const bool widens_float16_ = UndoFloat16Conversion(model_, file_);
  const Definitions definitions_;
  Weights weights_;
  StorageTracker storage_{model_.graph()};
  const int64_t most_called_nodes_ = MostCalledNodes(model_);
  int64_t called_nodes_ = 0;
  Graph graph_;
  ValueFolder folder_{graph_.ir()};
  // A body may be built several times, and its weights must exist once.
  std::map<const void*, SDVariable> stored_;
  FileNames file_names_{graph_.ir()};
  Cases cases_{graph_.ir(), folder_};
  OpenNames open_names_{graph_.ir(), cases_, file_names_};
  int depth_ = 0;
};

Graph Importer::Run() && {
  cases_.InRegion([this] { graph_.SetOutputs(AddMainGraph()); });
  AddModulePaths(model_, weights_.table(), graph_.ir());
  return std::move(graph_);
}

Variables Importer::AddMainGraph() {
  const proto::GraphProto& graph = model_.graph();
  Scope scope{Scope::Kind::kModel, MainOpset(model_)};
  const Ir::ScopedOrigin no_source_line(graph_.ir(), {});
  ReserveNames();
  AddMainInitializers(scope);
  std::set<std::string_view> stored;
  for (const Initializer& x : weights_.initializers()) stored.insert(x.name);
  for (const proto::ValueInfoProto& input : graph.input()) {
    if (!stored.contains(input.name()) && !scope.items.contains(input.name())) {
      AddPlaceholder(input, scope);
    }
  }
  AddNodes(graph.node(), scope);
  open_names_.Finish([&](const std::string& name) { return scope.items.contains(name); });

  Variables outputs;
  for (const proto::ValueInfoProto& output : graph.output()) {
    const Item& item = scope.Find(output.name());
    if (cases_.FormOf(item).is_sequence) {
      Fail(ErrorCode::kUnsupported, "the output ", Quoted(output.name()), " must be a tensor.");
    }
    outputs.push_back(IsOpen(item) ? graph_.Get(output.name()) : std::get<SDVariable>(item));
  }
  return outputs;
}

void Importer::ReserveNames() {
  for (const proto::NodeProto& node : model_.graph().node()) {
    for (const std::string& name : node.output()) {
      if (!name.empty()) file_names_.Reserve(name);
    }
  }
}

std::string Importer::Claim(const std::string& name, const Scope& scope) {
  if (scope.kind == Scope::Kind::kModel) {
    file_names_.Release(name);
    return name;
  }
  return scope.kind == Scope::Kind::kBody && !names().Find(name) ? name : names().Fresh(name);
}

SDVariable Importer::AddSource(std::string name, NDArray array, const Choice& choice) {
  TensorType type = TypeOf(array);
  const SDVariable source = graph_.ir().AddSource(
      {std::move(name), std::move(type),
       choice.role == Role::kConstant ? VariableKind::kConstant : VariableKind::kVariable,
       std::move(array), choice.role == Role::kTrained});
  Annotate(choice, graph_.ir().annotations(source.id()));
  file_names_.NoteNamed(source);
  return source;
}

void Importer::AddMainInitializers(Scope& scope) {
  for (const Initializer& x : weights_.initializers()) {
    if (x.replaced) continue;
    try {
      const bool is_narrow = storage_.IsStored(x.name);
      const Choice choice = is_narrow && !x.is_input ? Choice() : *x.choice;
      const SDVariable source = AddSource(Claim(x.name, scope), x.array, choice);
      if (x.is_input) graph_.ir().annotations(source.id())[kOptionalInput] = true;
      const bool widens = widens_float16_ && source.dtype() == DataType::kFloat16;
      scope.Define(x.name, is_narrow ? storage_.Unpacked(x.name, source)
                                     : As(source, widens ? DataType::kFloat32 : source.dtype()));
    } catch (const Error& error) {
      throw error.In("the initializer " + Quoted(x.name));
    }
  }
}

template <typename Tensor>
void Importer::AddBodyInitializer(const Tensor& tensor, const proto::TensorProto& values,
                                  Scope& scope) try {
  const std::string& name = values.name();
  SDVariable& source = stored_[&tensor];
  if (!source.valid() || !source.name().ends_with(name)) {
    const NDArray array = ArrayFrom(tensor, file_);
    const bool is_narrow = FindStorageType(values.data_type()) != nullptr;
    source = AddSource(Claim(name, scope), array,
                       is_narrow ? Choice() : weights_.OfInitializer(name, array));
    storage_.Note(source, values.data_type());
  }
  scope.Define(name, source);
} catch (const Error& error) {
  throw error.In("the initializer " + Quoted(values.name()));
}

void Importer::SettleConstant(const proto::NodeProto& node, const SDVariable& constant) {
  const Choice choice =
      weights_.OfConstantNode(node.output(0), *graph_.ir().value(constant.id()).array);
  if (choice.role == Role::kConstant || storage_.Of(constant)) return;
  graph_.ir().SetKind(constant.id(), VariableKind::kVariable, choice.role == Role::kTrained);
  Annotate(choice, graph_.ir().annotations(constant.id()));
  stored_[&node] = constant;
}

void Importer::AddPlaceholder(const proto::ValueInfoProto& input, Scope& scope) try {
  if (!input.type().has_tensor_type()) Fail(ErrorCode::kUnsupported, "it must be a tensor.");
  const std::optional<Dims> shape = ShapeFrom(input);
  const int element_type = input.type().tensor_type().elem_type();
  const DataType dtype = HeldTypeFrom(element_type);
  scope.Define(input.name(), shape ? graph_.Placeholder(input.name(), dtype, *shape)
                                   : UnrankedItem(graph_, cases_, input.name(), dtype));
  storage_.Note(scope.Find(input.name()), element_type);
} catch (const Error& error) {
  throw error.In("the input " + Quoted(input.name()));
}

void Importer::AddNodes(const Nodes& nodes, Scope& scope) {
  const absl::Cleanup leave = [this] { --depth_; };
  if (depth_++ > kMostDepth) {
    Fail(ErrorCode::kLimitExceeded, "bodies and functions nest more than ", kMostDepth, " deep.");
  }
  for (int i = 0; i < nodes.size(); ++i) {
    const proto::NodeProto& node = nodes[i];
    try {
      if (graph_.ir().node_count() > kMostNodes) {
        Fail(ErrorCode::kLimitExceeded, "the model unfolds to more than ", kMostNodes, " ops.");
      }
      if (scope.kind != Scope::Kind::kModel && ++called_nodes_ > most_called_nodes_) {
        Fail(ErrorCode::kLimitExceeded, "its bodies and functions unfold to more than ",
             most_called_nodes_, " nodes.");
      }
      const bool refers = std::ranges::any_of(
          node.attribute(), [](const Attribute& x) { return !x.ref_attr_name().empty(); });
      if (refers && scope.IsInFunction()) {
        AddNode(scope.WithArguments(node), scope);
      } else {
        AddNode(node, scope);
      }
      // Some exporters put all weights in Constant nodes. Unlike a body's, these are read only
      // once.
      if (scope.kind == Scope::Kind::kModel) FreeTensors(*model_.mutable_graph()->mutable_node(i));
    } catch (const Error& error) {
      const bool by_output = node.name().empty() && node.output_size() > 0;
      throw error.In(Text(node.op_type(), ' ', Quoted(by_output ? node.output(0) : node.name())));
    }
  }
}

void Importer::AddNode(const proto::NodeProto& node, Scope& scope) {
  const auto first_name = std::ranges::find_if(node.output(), std::not_fn(&std::string::empty));
  if (first_name == node.output().end()) return;
  const ValueId first_new = graph_.ir().value_count();
  const std::string outer = names().scope;
  const absl::Cleanup restore = [&] { names().scope = outer; };
  names().scope = (scope.kind == Scope::Kind::kFunction ? outer : "") + *first_name + '/';
  const Items results = ConvertInEachCase(node, scope);

  for (int i = 0; i < node.output_size(); ++i) {
    const std::string& name = node.output(i);
    if (name.empty()) continue;
    const auto* tensor = i < std::ssize(results) ? std::get_if<SDVariable>(&results[i]) : nullptr;
    if (i >= std::ssize(results) || (tensor && !tensor->valid())) {
      Fail(ErrorCode::kUnsupported, "it cannot give output ", i, ".");
    }
    Define(name, results[i], first_new, scope);
  }
  if (scope.kind == Scope::Kind::kModel) KeepForExport(node, scope, graph_.ir());
}

void Importer::Define(const std::string& name, Item item, ValueId first_new, Scope& scope) {
  if (scope.kind == Scope::Kind::kFunction) return scope.Define(name, std::move(item));
  auto* tensor = std::get_if<SDVariable>(&item);
  if (tensor) *tensor = file_names_.Nameable(*tensor, first_new);
  scope.Define(name, item);
  if (IsOpen(item) && scope.kind == Scope::Kind::kModel) {
    const auto is_named = [&](const proto::ValueInfoProto& y) { return y.name() == name; };
    scope.items[name] =
        open_names_.Give(name, item, std::ranges::any_of(model_.graph().output(), is_named));
    return;
  }
  const std::string inner = std::exchange(names().scope, "");
  const std::string claimed = Claim(name, scope);
  if (tensor) file_names_.Give(*tensor, claimed);
  names().scope = inner;
}

// What a node's bodies read counts as its inputs, so a body never sees an outer value that is open.
Items Importer::ConvertInEachCase(const proto::NodeProto& node, const Scope& scope) {
  Items inputs;
  for (const std::string& name : node.input()) {
    inputs.push_back(name.empty() ? Item() : scope.Find(name));
  }
  const std::set<std::string> captures = scope.OpenCaptures(node);
  for (const std::string& name : captures) inputs.push_back(scope.Find(name));
  return cases_.Convert(inputs, [&](const Items& given) {
    if (captures.empty()) return Convert(node, given, scope);
    Scope in_case{Scope::Kind::kBody, scope.opset, &scope, {}, scope.arguments};
    auto next = given.begin() + node.input_size();
    for (const std::string& name : captures) in_case.Define(name, *next++);
    return Convert(node, Part(given, 0, node.input_size()), in_case);
  });
}

Items Importer::Convert(const proto::NodeProto& node, const Items& inputs, const Scope& scope) {
  if (const std::optional<Items> opened = ByLengthOfList(cases_, node.op_type(), inputs)) {
    return cases_.Convert(*opened, [&](const Items& given) { return Convert(node, given, scope); });
  }
  if (const proto::FunctionProto* function = definitions_.FunctionFor(node)) {
    std::vector<const Attribute*> defaults;
    for (const Attribute& attribute : function->attribute_proto()) defaults.push_back(&attribute);
    return Inline(*function, node, inputs, defaults, scope.opset);
  }
  if (const DomainOp* row = FindDomainOp(node.domain(), node.op_type(), scope.opset)) {
    return storage_.Convert(node, OpFrom(node, /*version=*/1, inputs, scope),
                            [&](const Op& op) { return row->Convert(op); });
  }

  if (node.op_type() == "Constant" && !scope.IsInFunction()) {
    if (const auto weight = stored_.find(&node); weight != stored_.end()) return {weight->second};
    const Items results = ConvertStandard(node, inputs, scope);
    SettleConstant(node, std::get<SDVariable>(results.front()));
    return results;
  }
  return InWorkingPrecision(node.op_type(), inputs, [&](const Items& operands) {
    return WithDifferentiableCodes(node.op_type(), operands, [&](const Items& given) {
      return ConvertStandard(node, given, scope);
    });
  });
}

Items Importer::ConvertStandard(const proto::NodeProto& node, const Items& inputs,
                                const Scope& scope) {
  const Schema schema(node, scope.opset);
  if (const Converter* converter = FindConverter(node.op_type())) {
    Op op = OpFrom(node, schema.version(), inputs, scope);
    for (const Attribute* fallback : schema.Defaults()) {
      op.settings.emplace(fallback->name(), SettingFrom(*fallback, scope));
    }
    Items results = storage_.Convert(node, std::move(op), converter->convert);
    if (!results.empty()) return results;
  }
  return Inline(schema.Function(node, inputs), node, inputs, schema.Defaults(), scope.opset);
}

Op Importer::OpFrom(const proto::NodeProto& node, int version, const Items& inputs,
                    const Scope& scope) {
  Op op{graph_, folder_, cases_, version, inputs};
  for (const std::string& name : node.output()) op.wanted.push_back(!name.empty());
  for (const Attribute& given : node.attribute()) {
    op.settings.emplace(given.name(), SettingFrom(given, scope));
  }
  return op;
}

Items Importer::Inline(const proto::FunctionProto& function, const proto::NodeProto& call,
                       const Items& inputs, const std::vector<const Attribute*>& defaults,
                       int opset) {
  Scope scope{Scope::Kind::kFunction, OpsetOf(function.opset_import()).value_or(opset)};
  for (const Attribute& given : call.attribute()) scope.arguments.emplace(given.name(), &given);
  for (const Attribute* fallback : defaults) scope.arguments.emplace(fallback->name(), fallback);
  for (int i = 0; i < function.input_size(); ++i) {
    scope.Define(function.input(i), i < std::ssize(inputs) ? inputs[i] : Item());
  }
  AddNodes(function.node(), scope);
  Items results;
  for (int i = 0; i < std::min(function.output_size(), call.output_size()); ++i) {
    results.push_back(call.output(i).empty() ? Item() : scope.Find(function.output(i)));
  }
  return results;
}

Setting Importer::SettingFrom(const Attribute& attribute, const Scope& scope) {
  switch (attribute.type()) {
    case Attribute::INT:
      return attribute.i();
    case Attribute::FLOAT:
      return double{attribute.f()};
    case Attribute::STRING:
      return attribute.s();
    case Attribute::INTS:
      return Shape(attribute.ints().begin(), attribute.ints().end());
    case Attribute::FLOATS:
      return std::vector<double>(attribute.floats().begin(), attribute.floats().end());
    case Attribute::STRINGS:
      return std::vector<std::string>(attribute.strings().begin(), attribute.strings().end());
    case Attribute::TENSOR:
      return ArrayFrom(attribute.t(), file_);
    case Attribute::SPARSE_TENSOR:
      return ArrayFrom(attribute.sparse_tensor(), file_);
    case Attribute::GRAPH:
      return BodyFrom(attribute.g(), scope);
    default:
      Fail(ErrorCode::kUnsupported, "the kind of its attribute ", Quoted(attribute.name()),
           " is not supported.");
  }
}

Body Importer::BodyFrom(const proto::GraphProto& graph, const Scope& outer) {
  Body body;
  for (const proto::ValueInfoProto& output : graph.output()) {
    std::optional<Dims> shape = ShapeFrom(output);
    const bool fixed = shape && AllConstant(*shape) && !std::ranges::count(*shape, Dim(-1));
    body.result_shapes.push_back(fixed ? shape : std::nullopt);
  }
  body.build = [this, &graph, &outer](const Items& arguments) {
    if (std::ssize(arguments) != graph.input_size()) {
      Fail(ErrorCode::kCorruptData, "its body has ", graph.input_size(), " inputs, but is given ",
           arguments.size(), ".");
    }
    Scope scope{Scope::Kind::kBody, outer.opset, &outer, {}, outer.arguments};
    for (const auto& tensor : graph.initializer()) AddBodyInitializer(tensor, tensor, scope);
    for (const auto& tensor : graph.sparse_initializer()) {
      AddBodyInitializer(tensor, tensor.values(), scope);
    }
    for (int i = 0; i < graph.input_size(); ++i) {
      scope.Define(graph.input(i).name(), arguments[i]);
      storage_.Note(arguments[i], graph.input(i).type().tensor_type().elem_type());
    }
    AddNodes(graph.node(), scope);
    Items results;
    for (const auto& output : graph.output()) results.push_back(scope.Find(output.name()));
    return results;
  };
  return body;
}

}  // namespace

Graph Import(proto::ModelProto& model, const std::optional<std::filesystem::path>& file) {
  const ScopedIntegerWrapping as_the_format_says;

  if (!model.has_graph()) Fail(ErrorCode::kCorruptData, "it is an ONNX model without a graph.");
  Definitions(model).RequireSupport(model.graph(), MainOpset(model));
  return Importer(model, file).Run();
}

}  // namespace cotangent::onnx
