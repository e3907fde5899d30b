#include "cotangent/tests/samediff/graph_file.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cotangent/serialization/model_file.h"
#include "cotangent/serialization/samediff/graph_generated.h"
#include "cotangent/validation/sample.h"

namespace cotangent::samediff {
namespace {

using flatbuffers::Offset;

flat::Type FlatType(DataType dtype) {
  using enum flat::Type;
  constexpr std::array kTypes = {Bool,   Int8,   Int16,   Int32,    Int64,   UInt8,   UInt16,
                                 UInt32, UInt64, Float16, BFloat16, Float32, Float64, Utf8};
  return kTypes.at(static_cast<size_t>(dtype));
}

flat::VariableKind FlatKind(VariableKind kind) {
  if (kind == VariableKind::kVariable) return flat::VariableKind::Variable;
  if (kind == VariableKind::kConstant) return flat::VariableKind::Constant;
  return kind == VariableKind::kComputed ? flat::VariableKind::Computed
                                         : flat::VariableKind::Placeholder;
}

std::pair<flat::OpType, int64_t> TypeAndNumber(const GraphFile::Node& node) {
  static const std::map<std::string, int64_t> kLogic = {{"switch", 30},    {"merge", 60},
                                                        {"loop_cond", 70}, {"next_iteration", 80},
                                                        {"exit", 90},      {"enter", 100}};
  if (kLogic.contains(node.op)) return {flat::OpType::Logic, kLogic.at(node.op)};
  for (const flat::OpType type : flat::EnumValuesOpType()) {
    const std::string prefix = std::string(flat::EnumNameOpType(type)) + ':';
    if (node.op.starts_with(prefix)) return {type, std::stoll(node.op.substr(prefix.size()))};
  }
  return {flat::OpType::Custom, node.hash};
}

class Writer {
 public:
  explicit Writer(const GraphFile& file) : file_(file) {
    int id = 0;
    for (const GraphFile::Variable& variable : file.variables) ids_[variable.name] = {++id, 0};
    for (const GraphFile::Node& node : file.nodes) {
      ++id;
      for (int i = 0; const std::string& output : node.outputs) ids_[output] = {id, i++};
    }
  }

  std::string Bytes() {
    std::vector<Offset<flat::Variable>> variables;
    variables.reserve(file_.variables.size());
    for (const GraphFile::Variable& in : file_.variables) variables.push_back(Write(in));
    std::vector<Offset<flat::Node>> nodes;
    nodes.reserve(file_.nodes.size());
    for (const GraphFile::Node& in : file_.nodes) nodes.push_back(Write(in));
    std::vector<Offset<flat::UpdaterState>> states;
    for (const auto& [name, state] : file_.updater_state) {
      Names keys;
      std::vector<Offset<flat::Array>> arrays;
      for (const auto& [key, array] : state) {
        keys.push_back(key);
        arrays.push_back(Write(array));
      }
      states.push_back(
          flat::CreateUpdaterState(out_, out_.CreateString(name), Write(keys), List(arrays)));
    }
    out_.Finish(flat::CreateGraph(out_, List(variables), List(nodes), Write(file_.losses),
                                  out_.CreateString(file_.training_config), List(states)));
    return {reinterpret_cast<const char*>(out_.GetBufferPointer()), out_.GetSize()};
  }

 private:
  template <typename T>
  Offset<flatbuffers::Vector<T>> List(const std::vector<T>& items) {
    return out_.CreateVector(items);
  }

  Offset<flatbuffers::Vector<Offset<flatbuffers::String>>> Write(const Names& names) {
    return out_.CreateVectorOfStrings(names);
  }

  Offset<flat::Id> IdOf(const std::string& name) {
    return flat::CreateId(out_, ids_[name].first, ids_[name].second);
  }

  // The array must be dense, in either order.
  Offset<flat::Array> Write(const NDArray& array) {
    constexpr int64_t kEmpty = 8;
    std::vector<int64_t> info = {array.rank()};
    for (const int64_t size : array.shape()) info.push_back(size);
    for (const int64_t stride : array.strides()) info.push_back(stride);
    info.insert(info.end(), {array.size() == 0 ? kEmpty : 0, 1, array.IsContiguous() ? 'c' : 'f'});
    const auto* first = static_cast<const uint8_t*>(array.raw_data());
    std::vector<uint8_t> bytes(first, first + array.bytes());
    const int64_t width = SizeOf(array.dtype());
    for (auto element = bytes.begin(); file_.big_endian && element != bytes.end();
         element += width) {
      std::reverse(element, element + width);
    }
    return flat::CreateArray(out_, List(info), List(bytes), FlatType(array.dtype()),
                             file_.big_endian ? flat::ByteOrder::Big : flat::ByteOrder::Little);
  }

  Offset<flat::Variable> Write(const GraphFile::Variable& in) {
    return flat::CreateVariable(out_, IdOf(in.name), out_.CreateString(in.name), FlatType(in.dtype),
                                in.shape ? List(*in.shape) : 0, in.array ? Write(*in.array) : 0,
                                FlatKind(in.kind), Write(in.control_inputs));
  }

  Offset<flat::Node> Write(const GraphFile::Node& in) {
    std::vector<Offset<flat::Property>> properties;
    properties.reserve(in.properties.size());
    for (const auto& [name, values] : in.properties) {
      properties.push_back(flat::CreateProperty(out_, out_.CreateString(name), 0, 0, List(values)));
    }
    std::vector<Offset<flat::Id>> inputs;
    for (const std::string& name : in.inputs) inputs.push_back(IdOf(name));
    const auto [type, number] = TypeAndNumber(in);
    const std::string& name = in.outputs.front();
    return flat::CreateNode(out_, ids_[name].first, out_.CreateString(name), type, number,
                            List(properties), List(inputs), List(in.floats), List(in.integers),
                            List(in.bools), List(in.axes), Write(in.outputs),
                            out_.CreateString(in.java_name.empty() ? in.op : in.java_name),
                            in.scalar ? Write(*in.scalar) : 0, 0, 0, Write(in.strings));
  }

  const GraphFile& file_;
  std::map<std::string, std::pair<int, int>> ids_;
  flatbuffers::FlatBufferBuilder out_;
};

}  // namespace

NDArray Numbers(std::string_view text, DataType dtype) { return ParseArray(text).Cast(dtype); }

std::string GraphFile::Placeholder(const std::string& name, std::optional<Shape> shape,
                                   DataType dtype) {
  return variables.emplace_back(name, VariableKind::kPlaceholder, dtype, std::move(shape)).name;
}

std::string GraphFile::Weight(const std::string& name, const NDArray& array) {
  variables.push_back({name, VariableKind::kVariable, array.dtype(), {}, array});
  return name;
}

std::string GraphFile::Constant(const NDArray& array, const std::string& name) {
  variables.push_back({name.empty() ? "sd_var_" + std::to_string(variables.size()) : name,
                       VariableKind::kConstant,
                       array.dtype(),
                       {},
                       array});
  return variables.back().name;
}

std::string GraphFile::Add(Node node) {
  if (node.outputs.empty()) node.outputs = {node.op + '_' + std::to_string(nodes.size())};
  const DataType usual = node.inputs.empty() ? DataType::kFloat64 : Find(node.inputs[0]).dtype;
  node.types.resize(node.outputs.size(), usual);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    variables.push_back({node.outputs[i], VariableKind::kComputed, node.types[i]});
  }
  return nodes.emplace_back(std::move(node)).outputs.front();
}

Names GraphFile::Switch(const std::string& data, const std::string& predicate) {
  const std::string name = "switch_" + std::to_string(nodes.size());
  Add({"switch", {data, predicate}, {name, name + ":1"}});
  return nodes.back().outputs;
}

std::string GraphFile::Enter(const std::string& value, int64_t frame) {
  return Add({.op = "enter", .inputs = {value}, .integers = {frame}});
}

Names GraphFile::While(int64_t frame, const Names& initial,
                       const std::function<std::string(const Names&)>& condition,
                       const std::function<Names(const Names&)>& body) {
  const std::string scope = "while_" + std::to_string(frame) + '/';
  const auto next_name = [&](size_t i) { return scope + "next_" + std::to_string(i); };
  Names state;
  for (size_t i = 0; i < initial.size(); ++i) {
    state.push_back(Add({"merge", {Enter(initial[i], frame), next_name(i)}}));
  }
  // SameDiff leaves a counter that is its own next value.
  const std::string zero = Weight(scope + "counter", Numbers("0", DataType::kInt32));
  Add({"merge", {zero, scope + "count"}, {scope + "count"}});

  const std::string goes_on = condition(state);
  Names results;
  for (std::string& item : state) {
    const Names sides = Switch(item, goes_on);
    results.push_back(Add({"exit", {sides[0]}}));
    item = sides[1];
  }
  const Names next = body(state);
  for (size_t i = 0; i < next.size(); ++i) Add({"next_iteration", {next[i]}, {next_name(i)}});
  return results;
}

GraphFile::Variable& GraphFile::Find(std::string_view name) {
  return variables.at(std::ranges::find(variables, name, &Variable::name) - variables.begin());
}

std::string GraphFile::Bytes() const { return Writer(*this).Bytes(); }
Graph GraphFile::Load() const { return Deserialize(Bytes()); }

std::string GraphOf2018() {
  constexpr int8_t kCustomThen = 11;
  constexpr int8_t kFloat = 5;
  const auto slot = flatbuffers::FieldIndexToOffset;
  flatbuffers::FlatBufferBuilder out;
  const auto name = out.CreateString("add");
  const flatbuffers::uoffset_t node = out.StartTable();
  out.AddOffset(slot(1), name);
  out.AddElement(slot(2), kCustomThen);
  out.AddElement(slot(7), kFloat);
  const std::vector nodes = {Offset<flat::Node>(out.EndTable(node))};
  out.Finish(flat::CreateGraph(out, 0, out.CreateVector(nodes)));
  return {reinterpret_cast<const char*>(out.GetBufferPointer()), out.GetSize()};
}

}  // namespace cotangent::samediff
