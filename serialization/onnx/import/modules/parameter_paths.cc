// `AddParameterPaths`. An array that an exporter has rearranged gets a made-up name, such as
// "onnx::MatMul_787" or "val_88". The default exporter notes which parameter it came from. For the
// TorchScript exporter that follows from the node that reads it, since the layers of torch.nn have
// fixed names for their parameters.

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/onnx/import/modules.h"
#include "cotangent/serialization/onnx/import/weights/pytorch_marks.h"

namespace cotangent::onnx {
namespace {

// A weight as a node reads it, perhaps through transposes and identities.
struct View {
  const Initializer* weight;
  bool transposed = false;
};

// The parameters that a node takes one of its inputs for.
struct Reading {
  std::vector<std::string> paths;
  PathRole role;
};

std::optional<PathRole> RecurrentRole(std::string_view op) {
  if (op == "LSTM") return PathRole::kLstmPart;
  if (op == "GRU") return PathRole::kGruPart;
  if (op == "RNN") return PathRole::kRnnPart;
  return std::nullopt;
}

bool IsConvolution(std::string_view op) { return op == "Conv" || op == "ConvTranspose"; }

// The default exporter keeps the names of the weights into which it folds a batch norm, and gives
// the node the batch norm's call.
bool HasTakenInBatchNorm(const proto::NodeProto& node) {
  return (IsConvolution(node.op_type()) || node.op_type() == "Gemm") &&
         absl::StrContains(MetadataOf(node, kCallKey), "aten._native_batch_norm");
}

class ParameterNamer {
 public:
  ParameterNamer(std::span<const PlacedNode> nodes, Initializers& initializers, Ir& ir)
      : nodes_(nodes), initializers_(initializers), ir_(ir) {
    for (const Initializer& x : initializers.all()) {
      if (!x.replaced && x.choice->role != Role::kConstant) views_[x.name] = {&x};
    }
    for (const PlacedNode& placed : nodes) Survey(placed);
  }

  void Run() {
    for (const Initializer& x : initializers_.all()) {
      if (!views_.contains(x.name) || x.replaced || !HasOwnName(x)) continue;
      Add({&x}, x.name, folded_.contains(&x) ? PathRole::kFolded : PathRole::kParameter);
    }
    for (const PlacedNode& placed : nodes_) {
      const proto::NodeProto& node = *placed.node;
      for (int i = 0; i < node.input_size() && !IsView(node); ++i) {
        if (views_.contains(node.input(i))) Name(placed, i);
      }
      if (RecurrentRole(node.op_type())) ++recurrent_layers_[placed.module()];
    }
    // A path that a weight of its own could take goes to that weight.
    for (const auto& [view, reading] : ties_) Add(view, reading.paths.front(), reading.role);
  }

 private:
  bool IsView(const proto::NodeProto& node) const {
    if (node.input_size() != 1 || node.output_size() != 1) return false;
    const auto view = views_.find(node.input(0));
    if (view == views_.end()) return false;
    const auto reverses = [](const proto::AttributeProto& perm) {
      return std::ranges::equal(perm.ints(), Shape{1, 0});
    };
    return node.op_type() == "Identity" || node.op_type() == "Cast" ||
           (node.op_type() == "Transpose" && view->second.weight->array.rank() == 2 &&
            std::ranges::all_of(node.attribute(), reverses));
  }

  void Survey(const PlacedNode& placed) {
    const proto::NodeProto& node = *placed.node;
    if (IsView(node)) {
      View view = views_.at(node.input(0));
      view.transposed ^= node.op_type() == "Transpose";
      views_[node.output(0)] = view;
      return;
    }
    for (const Module& module : placed.modules) {
      ops_[module.path].insert(module.path == placed.module() ? std::string_view(node.op_type())
                                                              : "a module");
    }
    for (int i = 0; i < node.input_size(); ++i) {
      const auto view = views_.find(node.input(i));
      if (view == views_.end()) continue;
      if (HasTakenInBatchNorm(node)) folded_.insert(view->second.weight);
      if (node.op_type() == "Add" && node.input_size() == 2)
        bias_after_[node.input(1 - i)] = view->second.weight;
    }
  }

  // Whether its name in the file is its path in the module.
  static bool HasOwnName(const Initializer& x) {
    if (x.origin) return x.origin->tensors == std::vector{x.name};
    return IsStateName(x.name) && !x.name.starts_with("val_");
  }

  // Whether the module has these ops and no others, as a layer of torch.nn does.
  bool IsOnly(std::string_view module, const std::set<std::string_view>& ops) {
    return !module.empty() && std::ranges::includes(ops, ops_[module]);
  }

  Reading OfRecurrent(const PlacedNode& placed, int input, PathRole role) {
    const NDArray& array = views_.at(placed.node->input(input)).weight->array;
    const std::vector<std::vector<std::string_view>> stems = {
        {"weight_ih"}, {"weight_hh"}, {"bias_ih", "bias_hh"}};
    Reading reading{{}, role};
    for (const std::string_view direction : {"", "_reverse"}) {
      for (const std::string_view stem : stems[input - 1]) {
        reading.paths.push_back(PathIn(
            placed.module(), Text(stem, "_l", recurrent_layers_[placed.module()], direction)));
      }
      if (array.rank() == 0 || array.dim(0) != 2) break;
    }
    return reading;
  }

  // Nothing unless the node is a layer of torch.nn, or a part of one.
  std::optional<Reading> ReadingOf(const PlacedNode& placed, int input) {
    const proto::NodeProto& node = *placed.node;
    const std::string_view op = node.op_type();
    const std::string_view module = placed.module();
    const auto own = [&](std::string_view leaf, PathRole role) {
      return Reading{{PathIn(module, leaf)}, role};
    };
    const bool is_linear = IsOnly(module, {"Add", "MatMul"}) && ops_[module].contains("MatMul");
    if (op == "MatMul" && input == 1 && !node.output().empty()) {
      const auto bias = bias_after_.find(node.output(0));
      std::string_view stem;
      if (bias != bias_after_.end() && HasOwnName(*bias->second)) stem = bias->second->name;
      // A layer's bias may be tied to one of another module, and then has that one's name.
      if ((!is_linear || ParentOf(stem) == module) && absl::ConsumeSuffix(&stem, "bias"))
        return Reading{{Text(stem, "weight")}, PathRole::kTransposed};
      if (is_linear) return own("weight", PathRole::kTransposed);
    }
    if (op == "Add" && is_linear && HasOwnName(*views_.at(node.input(input)).weight))
      return own("bias", PathRole::kParameter);
    if (op == "Gather" && input == 0 && IsOnly(module, {"Cast", "Constant", "Gather", "Mul"}))
      return own("weight", PathRole::kParameter);
    if (op == "PRelu" && input == 1) return own("weight", PathRole::kParameter);
    if ((op == "Mul" || op == "Add") && ops_[module].contains("InstanceNormalization"))
      return own(op == "Mul" ? "weight" : "bias", PathRole::kParameter);
    if (const auto role = RecurrentRole(op); role && input >= 1 && input <= 3)
      return OfRecurrent(placed, input, *role);
    // A convolution's arrays lose their names only when a norm is folded into them.
    if (IsConvolution(op) && input > 0 && !module.empty())
      return own(input == 1 ? "weight" : "bias", PathRole::kFolded);
    return std::nullopt;
  }

  void Name(const PlacedNode& placed, int input) {
    const View view = views_.at(placed.node->input(input));
    const Initializer& x = *view.weight;
    const std::optional<Reading> reading = ReadingOf(placed, input);
    if (x.origin && !HasOwnName(x) && !IsNamed(x)) {
      const std::vector<std::string>& tensors = x.origin->tensors;
      const bool fits = reading && std::ranges::is_permutation(reading->paths, tensors);
      const PathRole role = x.origin->role.value_or(fits ? reading->role : PathRole::kFolded);
      for (const std::string& tensor : fits ? reading->paths : tensors) Add({&x}, tensor, role);
      return;
    }
    if (x.choice->role != Role::kTrained) return;
    if (IsNamed(x)) {
      if (reading && IsTiedTo(view, *reading)) ties_.emplace_back(view, *reading);
      return;
    }
    for (const std::string& path : reading ? reading->paths : std::vector<std::string>())
      Add(view, path, reading->role);
    // Its parameter is unknown, but a pattern for its module must still find it.
    if (!IsNamed(x) && !placed.modules.empty()) {
      std::string leaf = x.name.substr(x.name.find_last_of(":/") + 1);
      std::ranges::replace(leaf, '.', '_');
      Add({&x}, PathIn(placed.module(), leaf), PathRole::kFolded);
    }
  }

  // Whether a layer reads a parameter of another module, as an output layer may read the embedding
  // table. The layer then has a path for it too.
  bool IsTiedTo(const View& view, const Reading& reading) const {
    const bool is_whole =
        reading.role == PathRole::kParameter || reading.role == PathRole::kTransposed;
    const ModulePath& first = *ir_.record().paths.Of(IdOf(*view.weight)).front();
    return is_whole && first.module() != ParentOf(reading.paths.front());
  }

  ValueId IdOf(const Initializer& x) const { return ir_.names().Find(x.name).value(); }
  bool IsNamed(const Initializer& x) const { return !ir_.record().paths.Of(IdOf(x)).empty(); }

  // `role` is that of the view.
  void Add(const View& view, const std::string& path, PathRole role) {
    if (view.transposed && role == PathRole::kTransposed) {
      role = PathRole::kParameter;
    } else if (view.transposed) {
      role = role == PathRole::kParameter ? PathRole::kTransposed : PathRole::kFolded;
    }
    ir_.record().paths.Add({path, IdOf(*view.weight), role});
  }

  std::span<const PlacedNode> nodes_;
  Initializers& initializers_;
  Ir& ir_;
  std::unordered_map<std::string_view, View> views_;
  std::set<const Initializer*> folded_;
  std::vector<std::pair<View, Reading>> ties_;
  // By the name of a value, the stored array that is added to it.
  std::unordered_map<std::string_view, const Initializer*> bias_after_;
  // By module: its kinds of op, and the recurrent layers that have been met in it.
  std::map<std::string_view, std::set<std::string_view>> ops_;
  std::map<std::string_view, int> recurrent_layers_;
};

}  // namespace

void AddParameterPaths(std::span<const PlacedNode> nodes, Initializers& initializers, Ir& ir) {
  ParameterNamer(nodes, initializers, ir).Run();
}

}  // namespace cotangent::onnx
