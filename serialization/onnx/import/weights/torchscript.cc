// What PyTorch's TorchScript exporter leaves of a module's parameters.
//
// It keeps the names of those that it uses as they are. One that it transposes or reshapes gets a
// made-up name for each use, such as "onnx::MatMul_10". Equal arrays are then stored once. So an
// Identity with a made-up name is either another use of the same parameter, or an equal parameter
// of another layer, and only the node that reads it can tell which.

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/importing/uniform.h"
#include "cotangent/serialization/onnx/import/weights.h"

namespace cotangent::onnx {
namespace {

// The first node that reads an array.
struct Reader {
  // The node's name as in the first call of its module, and the input's position. Empty if the
  // exporter is too old to name modules.
  std::string place;
  // The stored array that is added to the node's result, if there is one.
  std::string bias;
};

std::string WithoutDigits(std::string text) {
  std::erase_if(text, absl::ascii_isdigit);
  return text;
}

class Readers {
 public:
  // `stored` gives the array for each name that is an initializer or an Identity of one.
  Readers(const proto::GraphProto& graph, const std::map<std::string, Initializer*>& stored)
      : stored_(stored) {
    for (const proto::NodeProto& node : graph.node()) {
      // With the modules around it, which may have no nodes of their own.
      std::string_view module = ModuleOf(node);
      while (!module.empty() && modules_.insert(module).second) {
        module = module.substr(0, std::min(module.rfind('/'), module.size() - 1));
      }
      const bool is_copy = node.op_type() == "Identity" && node.output_size() == 1 &&
                           stored.contains(node.output(0));
      for (int i = 0; i < node.input_size() && !is_copy; ++i) {
        first_.try_emplace(node.input(i), &node, i);
      }
    }
  }

  Reader Of(const std::string& name) const {
    const auto use = first_.find(name);
    if (use == first_.end()) return {};
    const auto [node, input] = use->second;
    return {PlaceOf(*node, input), BiasAfter(*node)};
  }

 private:
  // "/block/fc" of "/block/fc/MatMul".
  static std::string_view ModuleOf(const proto::NodeProto& node) {
    const std::string_view name = node.name();
    return name.starts_with('/') ? name.substr(0, name.rfind('/')) : "";
  }

  // The second call of the module "fc" is named "fc_1".
  std::string PlaceOf(const proto::NodeProto& node, int input) const {
    if (!node.name().starts_with('/')) return "";
    const std::string_view module = ModuleOf(node);
    const size_t mark = module.find_last_not_of("0123456789");
    const bool repeats = mark != std::string_view::npos && mark + 1 < module.size() &&
                         module[mark] == '_' && modules_.contains(module.substr(0, mark));
    return Text(repeats ? module.substr(0, mark) : module, node.name().substr(module.size()), ':',
                input);
  }

  std::string BiasAfter(const proto::NodeProto& node) const {
    if (node.op_type() != "MatMul" || node.output().empty()) return "";
    const auto use = first_.find(node.output(0));
    if (use == first_.end()) return "";
    const auto [next, input] = use->second;
    if (next->op_type() != "Add" || next->input_size() != 2) return "";
    const std::string& other = next->input(1 - input);
    return stored_.contains(other) && IsStateName(other) ? other : "";
  }

  const std::map<std::string, Initializer*>& stored_;
  std::set<std::string_view> modules_;
  std::map<std::string_view, std::pair<const proto::NodeProto*, int>> first_;
};

class Separator {
 public:
  Separator(proto::GraphProto& graph, Initializers& initializers)
      : graph_(graph), initializers_(initializers) {
    for (Initializer& initializer : initializers.all()) {
      if (IsFloat(initializer.array.dtype())) stored_[initializer.name] = &initializer;
    }
    for (proto::NodeProto& node : *graph.mutable_node()) {
      if (node.op_type() != "Identity" || node.input_size() != 1 || node.output_size() != 1) {
        continue;
      }
      // A name with a path is that of an op which the module itself has.
      Initializer* original = initializers.FindFloats(node.input(0));
      if (!original || node.output(0).starts_with('/')) continue;
      stored_[node.output(0)] = original;
      copies_[original->name].push_back(&node);
    }
  }

  void Run() {
    const Readers readers(graph_, stored_);
    for (const auto& [name, copies] : copies_) Separate(*stored_.at(name), copies, readers);
    google::protobuf::erase_if(*graph_.mutable_node(), [&](const proto::NodeProto& node) {
      return separated_.contains(&node);
    });
  }

 private:
  struct Verdict {
    bool tied;
    bool doubtful;
  };

  // For two layers whose weights are equal: whether they share them, or one is a deep copy.
  Verdict Compare(const Reader& a, const Reader& b) const {
    if (!a.bias.empty() && !b.bias.empty()) {
      const Initializer* bias = stored_.at(a.bias);
      if (bias != stored_.at(b.bias)) return {.tied = true, .doubtful = false};
      if (!IsUniform(bias->array)) return {.tied = false, .doubtful = false};
    }
    const bool in_one_stack = !a.place.empty() && WithoutDigits(a.place) == WithoutDigits(b.place);
    return {.tied = !in_one_stack, .doubtful = true};
  }

  void Separate(Initializer& original, const std::vector<proto::NodeProto*>& copies,
                const Readers& readers) {
    const bool uniform = IsUniform(original.array);
    const Reader first = readers.Of(original.name);
    // The weight that each layer has so far. Its bias identifies a layer, or failing that its
    // place.
    const auto layer = [](const Reader& x) { return x.bias.empty() ? x.place : x.bias; };
    std::map<std::string, std::string> weights = {{layer(first), original.name}};
    for (proto::NodeProto* node : copies) {
      const std::string& name = node->output(0);
      const Reader reader = readers.Of(name);
      const bool made_up = !IsStateName(name);
      if (made_up && !layer(reader).empty() && weights.contains(layer(reader))) {
        node->set_input(0, weights.at(layer(reader)));
        continue;
      }
      const Verdict verdict = made_up && !uniform ? Compare(first, reader) : Verdict{};
      Initializer& weight = verdict.tied ? original : initializers_.Add(name, original.array.Dup());
      if (!verdict.tied) separated_.insert(node);
      weights.emplace(layer(reader), weight.name);
      if (!verdict.doubtful) continue;
      weight.choice = {Role::kTrained,
                       verdict.tied ? Text("it is taken to be tied to ", name, ", which is equal")
                                    : Text("it is taken to be a deep copy of ", original.name),
                       /*doubtful=*/true};
    }
  }

  proto::GraphProto& graph_;
  Initializers& initializers_;
  std::map<std::string, Initializer*> stored_;
  std::map<std::string, std::vector<proto::NodeProto*>> copies_;
  std::set<const proto::NodeProto*> separated_;
};

}  // namespace

bool IsStateName(std::string_view name) {
  return !absl::StrContains(name, "::") && !absl::StrContains(name, '/') &&
         !std::ranges::all_of(name, absl::ascii_isdigit);
}

void SeparateTorchScriptCopies(proto::GraphProto& graph, Initializers& initializers) {
  Separator(graph, initializers).Run();
}

}  // namespace cotangent::onnx
