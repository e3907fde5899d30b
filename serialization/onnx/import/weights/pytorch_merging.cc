// `SeparateMergedTensors`. Each read of an initializer is traced to the tensor that its call was
// given.

#include <algorithm>

#include "cotangent/core/message.h"
#include "cotangent/serialization/importing/uniform.h"
#include "cotangent/serialization/onnx/import/weights/pytorch_marks.h"

namespace cotangent::onnx {
namespace {

using Names = std::vector<std::string>;

std::string LeafOf(const std::string& path) { return path.substr(path.rfind('.') + 1); }
std::string ModuleOf(const std::string& path) {
  const size_t dot = path.rfind('.');
  return dot == std::string::npos ? "" : path.substr(0, dot);
}

bool TakesBias(const proto::NodeProto& node) {
  return node.op_type() == "Conv" || node.op_type() == "ConvTranspose" || node.op_type() == "Gemm";
}

int64_t IntAttribute(const proto::NodeProto& node, std::string_view name, int64_t otherwise) {
  const auto found = std::ranges::find(node.attribute(), name, &proto::AttributeProto::name);
  return found == node.attribute().end() ? otherwise : found->i();
}

// One input of a node that reads an initializer.
struct Read {
  enum class Claim : uint8_t {
    kUnknown,
    kOwn,      // It reads what the initializer is marked as.
    kOther,    // It reads `tensor`, which is equal.
    kPart,     // It probably reads a part of `tensor`.
    kLiteral,  // It reads equal numbers that are no part of the module.
  };

  proto::NodeProto* node;
  int input;
  Initializer* array;
  Claim claim = Claim::kUnknown;
  std::string tensor;
};

using Claim = Read::Claim;

// Its `tensors` are those that no read has claimed yet.
struct Call : FxCall {
  std::vector<Read> reads;
};

class Separator {
 public:
  Separator(PyTorchMarks& marks, Initializers& initializers)
      : marks_(marks), initializers_(initializers) {
    std::set<std::string> passed;
    for (const FxCall& call : marks.calls) {
      calls_.push_back({call, ReadsOf(call)});
      passed.insert(call.tensors.begin(), call.tensors.end());
    }
    for (const auto& [tensor, kind] : marks.kinds) {
      if (!passed.contains(tensor) && !initializers.FindFloats(tensor)) {
        folded_away_[ModuleOf(tensor)].insert(tensor);
      }
    }
  }

  void Run() {
    std::map<std::string, std::vector<std::pair<const Call*, Read*>>> by_array;
    for (Call& call : calls_) {
      MatchArguments(call);
      for (Read& read : call.reads) by_array[read.array->name].emplace_back(&call, &read);
    }
    for (const auto& [name, reads] : by_array) Separate(reads);
    for (const Call& call : calls_) RestoreBias(call);
  }

 private:
  std::vector<Read> ReadsOf(const FxCall& call) {
    std::vector<Read> reads;
    for (proto::NodeProto* node : call.nodes) {
      // A group norm becomes an instance norm by ones and zeros, and then its own scale and bias.
      const bool literals = call.is_group_norm && node->op_type() == "InstanceNormalization";
      for (int i = 0; i < node->input_size(); ++i) {
        Initializer* array = initializers_.FindFloats(node->input(i));
        if (array) reads.push_back({node, i, array, literals ? Claim::kLiteral : Claim::kUnknown});
      }
    }
    return reads;
  }

  // The last part of the name of the tensor that a read is likely to stand for.
  std::string ExpectedLeaf(const Read& read) {
    if (TakesBias(*read.node) && read.input == 2) return "bias";
    const Names& origins = marks_.origins[read.array->name];
    if (!origins.empty()) return LeafOf(origins.front());
    const bool multiplies = TakesBias(*read.node) || read.node->op_type() == "MatMul";
    return multiplies && read.input == 1 ? "weight" : "";
  }

  // Pairs the call's reads with its arguments: by the initializers' own marks, then by the last
  // parts of the names, and then in order.
  void MatchArguments(Call& call) {
    const std::set<std::string> given(call.tensors.begin(), call.tensors.end());
    const auto is_argument = [&](const std::string& name) { return call.arguments.contains(name); };
    std::set<std::pair<const void*, const void*>> seen;
    for (Read& read : call.reads) {
      const std::string& name = read.array->name;
      // One node that reads an array twice may have been given two equal ones.
      if (read.claim != Claim::kUnknown || marks_.origins[name].empty() ||
          !seen.emplace(read.node, read.array).second) {
        continue;
      }
      for (const std::string& origin : marks_.origins[name]) {
        if (!given.contains(origin)) continue;
        read.claim = Claim::kOwn;
        std::erase(call.tensors, origin);
      }
      const bool folded_argument =
          is_argument(name) || std::ranges::any_of(marks_.intermediates[name], is_argument);
      if (folded_argument && !marks_.IsWhole(*read.array)) read.claim = Claim::kOwn;
    }
    const auto claim = [&](Read& read, Names::iterator tensor) {
      read.claim = Claim::kOther;
      read.tensor = *tensor;
      call.tensors.erase(tensor);
    };
    std::vector<Read*> rest;
    for (Read& read : call.reads) {
      if (read.claim != Claim::kUnknown) continue;
      const auto tensor = std::ranges::find(call.tensors, ExpectedLeaf(read), LeafOf);
      if (tensor == call.tensors.end()) {
        rest.push_back(&read);
      } else {
        claim(read, tensor);
      }
    }
    if (rest.size() != call.tensors.size()) return;
    for (Read* read : rest) claim(*read, call.tensors.begin());
  }

  // For a read of a uniform array that the call's arguments do not explain. The parameter may have
  // passed through a view that was folded, and then only the module is left to go by.
  void MatchByModule(const Call& call, Read& read) {
    if (!call.module || call.arguments.size() == 1) return;
    const std::string& origin = marks_.origins[read.array->name].front();
    const std::set<std::string>& candidates = folded_away_[*call.module];
    const std::string namesake = *call.module + (call.module->empty() ? "" : ".") + LeafOf(origin);
    if (namesake != origin && candidates.contains(namesake)) {
      read.claim = Claim::kOther;
      read.tensor = namesake;
    } else if (call.quoted && read.array->array.size() > 1) {
      const auto parameter = std::ranges::find_if(
          candidates, [&](const std::string& tensor) { return marks_.IsParameter(tensor); });
      if (parameter == candidates.end()) return;
      read.claim = Claim::kPart;
      read.tensor = *parameter;
    }
  }

  // Settles the reads of one initializer that are still unknown.
  void Settle(const std::vector<std::pair<const Call*, Read*>>& reads) {
    const Initializer& array = *reads.front().second->array;
    const Names& origins = marks_.origins[array.name];
    const bool may_be_chance = !origins.empty() && IsUniform(array.array);
    const auto is_owned = [&] {
      return std::ranges::any_of(reads, [](auto x) { return x.second->claim == Claim::kOwn; });
    };
    if (may_be_chance && !is_owned()) {
      for (const auto& [call, read] : reads) {
        const bool at_home =
            call->module == ModuleOf(origins.front()) && call->arguments.size() != 1;
        if (read->claim == Claim::kUnknown && at_home) read->claim = Claim::kOwn;
      }
    }
    const bool owned = is_owned();
    for (const auto& [call, read] : reads) {
      if (read->claim == Claim::kUnknown && may_be_chance && owned) MatchByModule(*call, *read);
      if (read->claim != Claim::kUnknown) continue;
      const bool literal = origins.empty() || (may_be_chance && owned && call->quoted);
      read->claim = literal ? Claim::kLiteral : Claim::kOwn;
    }
  }

  // Gives each tensor that was merged into one initializer an initializer of its own.
  void Separate(const std::vector<std::pair<const Call*, Read*>>& reads) {
    Settle(reads);
    Initializer& array = *reads.front().second->array;
    const bool whole = marks_.IsWhole(array);
    // The initializer itself goes to its own reads or, if there are none, to the first.
    const auto own = std::ranges::find(reads, Claim::kOwn, [](auto x) { return x.second->claim; });
    const Read& keeper = *(own == reads.end() ? reads.front() : *own).second;
    if (keeper.claim == Claim::kOther && marks_.origins[array.name].empty()) {
      marks_.origins[array.name] = {keeper.tensor};
    }
    std::map<std::pair<Claim, std::string>, std::string> copies = {
        {{keeper.claim, keeper.tensor}, array.name}};
    for (const auto& [call, read] : reads) {
      std::string& name = copies[{read->claim, read->tensor}];
      if (name.empty() || read->claim == Claim::kPart) name = CopyFor(*read, whole).name;
      read->node->set_input(read->input, name);
    }
  }

  Initializer& CopyFor(const Read& read, bool whole) {
    const bool is_tensor = whole && read.claim == Claim::kOther;
    const std::string stem = read.claim == Claim::kLiteral ? "literal" : read.tensor;
    Initializer& copy =
        initializers_.Add(initializers_.FreshName(is_tensor ? stem : read.array->name + '/' + stem),
                          read.array->array.Dup());
    if (read.claim == Claim::kOther) marks_.origins[copy.name] = {read.tensor};
    if (read.claim == Claim::kPart) {
      copy.choice = {Role::kTrained,
                     Text("PyTorch merged it with ", read.array->name,
                          ", and it seems to come from the parameter ", read.tensor),
                     /*doubtful=*/true};
    }
    return copy;
  }

  // The optimiser drops a bias that is all zeros, as many are before training.
  void RestoreBias(const Call& call) {
    const auto bias = std::ranges::find(call.tensors, "bias", LeafOf);
    if (bias == call.tensors.end() || !marks_.IsParameter(*bias)) return;
    for (proto::NodeProto* node : call.nodes) {
      if (!TakesBias(*node) || node->input_size() != 2) continue;
      const Initializer* weights = initializers_.FindFloats(node->input(1));
      if (!weights || weights->array.rank() < 2 || weights->array.size() == 0) continue;
      const bool by_rows = node->op_type() == "Conv" || IntAttribute(*node, "transB", 0) != 0;
      const int64_t groups =
          std::clamp<int64_t>(IntAttribute(*node, "group", 1), 0, weights->array.dim(0));
      const int64_t count = by_rows ? weights->array.dim(0) : weights->array.dim(1) * groups;
      std::string& name = restored_[{*bias, count}];
      if (name.empty()) {
        name = initializers_.FreshName(*bias);
        initializers_.Add(name, NDArray::Zeros({count}, weights->array.dtype()));
        marks_.origins[name] = {*bias};
      }
      node->add_input(name);
    }
  }

  PyTorchMarks& marks_;
  Initializers& initializers_;
  std::vector<Call> calls_;
  // By module, the tensors that no remaining call was given directly.
  std::map<std::string, std::set<std::string>> folded_away_;
  // The initializer for each bias that has been restored, by its path and its size.
  std::map<std::pair<std::string, int64_t>, std::string> restored_;
};

}  // namespace

void SeparateMergedTensors(PyTorchMarks& marks, Initializers& initializers) {
  Separator(marks, initializers).Run();
}

}  // namespace cotangent::onnx
