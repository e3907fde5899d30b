#include "cotangent/serialization/samediff/file_graph.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/nd4j/shape_info.h"
#include "cotangent/serialization/samediff/graph_generated.h"

namespace cotangent::samediff {
namespace {

using Strings = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;

template <typename... Parts>
[[noreturn]] void Damaged(const Parts&... parts) {
  Fail(ErrorCode::kCorruptData, "the SameDiff graph is damaged: ", parts..., ".");
}

// The tables of a list that may be absent.
template <typename Table>
std::vector<const Table*> Each(const flatbuffers::Vector<flatbuffers::Offset<Table>>* list) {
  return list ? std::vector<const Table*>(list->begin(), list->end()) : std::vector<const Table*>();
}

flatbuffers::Verifier VerifierOf(std::string_view bytes) {
  const flatbuffers::Verifier::Options options = {
      .max_tables = static_cast<flatbuffers::uoffset_t>(bytes.size())};
  return flatbuffers::Verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(),
                               options);
}

// Nothing marks a file's version, but the nodes of 2018 end before the field for the op's name.
// Their earlier fields differ too, so this reads only the lists of tables.
bool HasSchemaOf2018(std::string_view bytes) {
  flatbuffers::Verifier verifier = VerifierOf(bytes);
  if (!verifier.VerifyOffset<flatbuffers::uoffset_t>(0)) return false;
  using Tables = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::Table>>;
  const auto* root = flatbuffers::GetRoot<flatbuffers::Table>(bytes.data());
  if (!root->VerifyTableStart(verifier) || !root->VerifyOffset(verifier, flat::Graph::VT_NODES)) {
    return false;
  }
  const auto* nodes = root->GetPointer<const Tables*>(flat::Graph::VT_NODES);
  if (!nodes || !verifier.VerifyVector(nodes) || nodes->empty()) return false;
  return std::all_of(nodes->begin(), nodes->end(), [&](const flatbuffers::Table* node) {
    return node->VerifyTableStart(verifier) && verifier.EndTable() &&
           node->CheckField(flat::Node::VT_NAME) && !node->CheckField(flat::Node::VT_OP_NAME);
  });
}

const flat::Graph& Verified(std::string_view bytes) {
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) Damaged("no FlatBuffer reaches 2 GiB");
  if (HasSchemaOf2018(bytes)) {
    Fail(ErrorCode::kUnsupported, "it looks like a SameDiff graph in the schema of 2018, whose ",
         "ops have no names. Only graphs saved by 1.0.0-beta4 and later can be read.");
  }
  flatbuffers::Verifier verifier = VerifierOf(bytes);
  if (!flat::VerifyGraphBuffer(verifier) || !flat::GetGraph(bytes.data())->variables()) {
    Fail(ErrorCode::kCorruptData, "it is a SameDiff graph that is cut off or damaged, or else ",
         "another kind of FlatBuffers file.");
  }
  return *flat::GetGraph(bytes.data());
}

// Java files some ops of two arrays among the transforms, but runs them as pairwise ops.
flat::OpType FamilyOf(const flat::Node& node) {
  if (!node.inputs() || node.inputs()->size() != 2) return node.op_type();
  if (node.op_type() == flat::OpType::TransformSame) return flat::OpType::Pairwise;
  if (node.op_type() == flat::OpType::TransformBool) return flat::OpType::PairwiseBool;
  return node.op_type();
}

// As `FileNode::op` has it.
std::string OpOf(const flat::Node& node, const std::string& java_name) {
  const std::string_view family = flat::EnumNameOpType(FamilyOf(node));
  if (family.empty() || family == "Custom" || family == "Logic") return java_name;
  // In 2019 it had the number that MatchCondition has now.
  if (java_name == "lessthanorequal_scalar") return "less_equal";
  return Text(family, ':', node.op_number());
}

class Decoder {
 public:
  explicit Decoder(size_t file_size) : allowance_(2 * file_size) {}

  FileGraph Decode(const flat::Graph& in) && {
    for (const flat::Variable* variable : Each(in.variables())) AddVariable(*variable);
    const std::vector<const flat::Node*> nodes = Each(in.nodes());
    for (const flat::Node* node : nodes) AddNode(*node);

    for (int i = 0; const flat::Variable* variable : Each(in.variables())) {
      FileVariable& out = graph_.variables[i++];
      if (out.kind == VariableKind::kComputed && out.producer == kNone) {
        Damaged("no op computes ", Quoted(out.name));
      }
      AddControlInputs(variable->control_inputs(), out.control_inputs);
    }
    for (size_t i = 0; i < nodes.size(); ++i) {
      AddControlInputs(nodes[i]->control_inputs(), graph_.nodes[i].control_inputs);
      AddControlInputs(nodes[i]->variable_control_inputs(), graph_.nodes[i].control_inputs);
    }
    for (const flat::UpdaterState* state : Each(in.updater_state())) AddUpdaterState(*state);
    graph_.losses = Copy(in.losses());
    graph_.training_config = Copy(in.training_config());
    return std::move(graph_);
  }

 private:
  // Many offsets may lead to the same bytes, so a small file could unpack to any size.
  void Charge(size_t bytes) {
    if (bytes > allowance_) Damaged("it holds more than its size allows");
    allowance_ -= bytes;
  }

  std::string Copy(const flatbuffers::String* text) {
    Charge(sizeof(flatbuffers::uoffset_t) + (text ? text->size() : 0));
    return text ? text->str() : "";
  }

  std::vector<std::string> Copy(const Strings* list) {
    std::vector<std::string> texts;
    for (const flatbuffers::String* text : Each(list)) texts.push_back(Copy(text));
    return texts;
  }

  // The verifier does not ask that a list be aligned for its elements.
  template <typename To, typename From>
  std::vector<To> Numbers(const flatbuffers::Vector<From>* list) {
    if (!list || list->empty()) return {};
    Charge(list->size() * sizeof(From));
    std::vector<From> numbers(list->size());
    std::memcpy(numbers.data(), list->Data(), numbers.size() * sizeof(From));
    return {numbers.begin(), numbers.end()};
  }

  NDArray ToArray(const flat::Array& in) {
    const std::vector<int64_t> shape_info = Numbers<int64_t>(in.shape_info());
    std::string_view bytes;
    if (in.buffer())
      bytes = {reinterpret_cast<const char*>(in.buffer()->data()), in.buffer()->size()};
    Charge(bytes.size());
    const DataType dtype = TypeWithCode(static_cast<int>(in.type()));

    // The earliest strings lie as they do in memory: no count comes before the first offset, which
    // is 0, and the offsets are little-endian. Only scalars are known to be stored so.
    constexpr std::string_view kZero("\0\0\0\0\0\0\0\0", 8);
    constexpr std::string_view kOne("\1\0\0\0\0\0\0\0", 8);
    if (dtype == DataType::kString && bytes.starts_with(kZero) && bytes.size() > kZero.size()) {
      return nd4j::ToArray(shape_info, Text(kOne, bytes), dtype, std::endian::little);
    }
    const bool big = in.byte_order() == flat::ByteOrder::Big;
    return nd4j::ToArray(shape_info, bytes, dtype, big ? std::endian::big : std::endian::little);
  }

  void AddVariable(const flat::Variable& in) {
    const int position = static_cast<int>(graph_.variables.size());
    FileVariable& out = graph_.variables.emplace_back(Copy(in.name()));
    if (out.name.empty() || !in.id()) Damaged("a variable has no name or no id");
    if (!by_name_.emplace(out.name, position).second) {
      Damaged("two variables are named ", Quoted(out.name));
    }
    if (!by_id_.emplace(std::pair(in.id()->first(), in.id()->second()), position).second) {
      Damaged(Quoted(out.name), " has the id of another variable");
    }
    try {
      Describe(in, out);
    } catch (const Error& error) {
      throw error.In("the variable " + Quoted(out.name));
    }
  }

  void Describe(const flat::Variable& in, FileVariable& out) {
    constexpr std::array kKinds = {VariableKind::kVariable, VariableKind::kConstant,
                                   VariableKind::kComputed, VariableKind::kPlaceholder};
    const auto kind = static_cast<size_t>(in.kind());
    if (kind >= kKinds.size()) Damaged("there is no such kind of variable");
    out.kind = kKinds[kind];
    if (in.type() != flat::Type::Inherit) out.dtype = TypeWithCode(static_cast<int>(in.type()));
    if (out.kind == VariableKind::kComputed) return;

    if (in.array()) {
      out.array = ToArray(*in.array());
      // An empty array may have been saved with another type than its variable.
      if (out.dtype && out.array->size() == 0) {
        out.array = NDArray::Zeros(out.array->shape(), *out.dtype);
      }
      if (!out.dtype) out.dtype = out.array->dtype();
    }
    if (out.kind == VariableKind::kPlaceholder ? !out.dtype : !out.array) {
      Damaged("its ", out.dtype ? "array" : "type", " is missing");
    }
    if (in.shape()) out.shape = Numbers<int64_t>(in.shape());
    if (out.shape) nd4j::CheckAxisCount(std::ssize(*out.shape));
  }

  void AddNode(const flat::Node& in) {
    FileNode out = {.name = Copy(in.name()),
                    .java_name = Copy(in.op_name()),
                    .integers = Numbers<int64_t>(in.integers()),
                    .floats = Numbers<double>(in.floats()),
                    .bools = Numbers<bool>(in.bools()),
                    .strings = Copy(in.strings()),
                    .axes = Numbers<int64_t>(in.axes())};
    out.op = OpOf(in, out.java_name);
    if (in.op_type() == flat::OpType::Custom) out.hash = in.op_number();
    if (in.scalar()) out.scalar = ToArray(*in.scalar());
    for (const flat::Property* property : Each(in.properties())) AddProperty(*property, out);

    for (const flat::Id* id : Each(in.inputs())) {
      Charge(sizeof(flatbuffers::uoffset_t));
      const auto found = by_id_.find({id->first(), id->second()});
      if (found == by_id_.end()) Damaged("an input of ", LabelOf(out), " does not exist");
      out.inputs.push_back(found->second);
    }
    for (const std::string& name : Copy(in.output_names())) {
      FileVariable& output = graph_.variables[out.outputs.emplace_back(Find(name))];
      if (output.kind != VariableKind::kComputed || output.producer != kNone) {
        Damaged(LabelOf(out), " computes ", Quoted(name), ", which has a value already");
      }
      output.producer = static_cast<int>(graph_.nodes.size());
    }
    if (out.outputs.empty()) Damaged(LabelOf(out), " has no outputs");
    first_outputs_.emplace(out.name, out.outputs.front());
    graph_.nodes.push_back(std::move(out));
  }

  void AddProperty(const flat::Property& in, FileNode& node) {
    for (const std::vector<double>& values :
         {Numbers<double>(in.ints()), Numbers<double>(in.longs()), Numbers<double>(in.doubles()),
          Numbers<double>(in.bools())}) {
      if (!values.empty()) node.properties.emplace(Copy(in.name()), values);
    }
  }

  // These name variables or nodes. An importer may have left one behind that it has removed.
  void AddControlInputs(const Strings* names, std::vector<int>& variables) {
    for (const std::string& name : Copy(names)) {
      const auto& known = by_name_.contains(name) ? by_name_ : first_outputs_;
      if (const auto found = known.find(name); found != known.end()) {
        variables.push_back(found->second);
      }
    }
  }

  void AddUpdaterState(const flat::UpdaterState& in) {
    FileVariable& weight = graph_.variables[Find(Copy(in.variable()))];
    const std::vector<std::string> keys = Copy(in.keys());
    const std::vector<const flat::Array*> arrays = Each(in.arrays());
    if (keys.size() != arrays.size()) Damaged("an updater's arrays do not match their names");
    for (size_t i = 0; i < keys.size(); ++i) weight.updater_state[keys[i]] = ToArray(*arrays[i]);
  }

  int Find(const std::string& name) const {
    const auto found = by_name_.find(name);
    if (found == by_name_.end()) Damaged("there is no variable named ", Quoted(name));
    return found->second;
  }

  size_t allowance_;
  FileGraph graph_;
  std::unordered_map<std::string, int> by_name_;
  std::unordered_map<std::string, int> first_outputs_;  // By the node's name.
  std::map<std::pair<int, int>, int> by_id_;
};

}  // namespace

std::string LabelOf(const FileNode& node) {
  return Text("SameDiff's ", node.java_name, ' ', Quoted(node.name));
}

FileGraph Decode(std::string_view bytes) { return Decoder(bytes.size()).Decode(Verified(bytes)); }

DataType TypeWithCode(int64_t code) {
  static const auto& kTypes = *new std::map<flat::Type, DataType>{
      {flat::Type::Bool, DataType::kBool},       {flat::Type::Utf8, DataType::kString},
      {flat::Type::Float16, DataType::kFloat16}, {flat::Type::BFloat16, DataType::kBFloat16},
      {flat::Type::Float32, DataType::kFloat32}, {flat::Type::Float64, DataType::kFloat64},
      {flat::Type::Int8, DataType::kInt8},       {flat::Type::UInt8, DataType::kUInt8},
      {flat::Type::Int16, DataType::kInt16},     {flat::Type::UInt16, DataType::kUInt16},
      {flat::Type::Int32, DataType::kInt32},     {flat::Type::UInt32, DataType::kUInt32},
      {flat::Type::Int64, DataType::kInt64},     {flat::Type::UInt64, DataType::kUInt64},
  };
  for (const auto& [number, dtype] : kTypes) {
    if (static_cast<int64_t>(number) == code) return dtype;
  }
  Fail(ErrorCode::kUnsupported, "SameDiff's data type ", code, " has no counterpart.");
}

}  // namespace cotangent::samediff
