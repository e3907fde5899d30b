#include "cotangent/serialization/onnx/import/weights.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "absl/strings/match.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/importing/uniform.h"
#include "cotangent/serialization/onnx/import/definitions.h"
#include "cotangent/serialization/onnx/import/weights/domains.h"

namespace cotangent::onnx {
namespace {

// From this version of the format on, an initializer need not be listed as an input.
constexpr int64_t kFirstWithOptionalInputs = 4;

bool IsTrained(const Initializer& x) {
  return !x.replaced && x.choice && x.choice->role == Role::kTrained;
}

// What a matrix and its transpose have in common: the sizes, and the elements that stay in place.
using Fingerprint = std::tuple<DataType, int64_t, int64_t, std::vector<double>>;

// Nothing if those elements are alike, as in zeros or an identity, which may be equal by chance.
std::optional<Fingerprint> FingerprintOf(const NDArray& x) {
  if (x.rank() != 2 || x.dim(0) < 2 || x.dim(1) < 2) return std::nullopt;
  const std::vector<double> fixed = {x.Get<double>({0, 0}), x.Get<double>({1, 1}),
                                     x.Get<double>({x.dim(0) - 1, x.dim(1) - 1}),
                                     x.Get<double>({0, 1}) + x.Get<double>({1, 0})};
  const bool alike = fixed[0] == fixed[1] && fixed[1] == fixed[2];
  if (alike || std::ranges::any_of(fixed, [](double y) { return std::isnan(y); }))
    return std::nullopt;
  return Fingerprint(x.dtype(), std::min(x.dim(0), x.dim(1)), x.size(), fixed);
}

}  // namespace

Weights::Weights(proto::ModelProto& model, const std::optional<std::filesystem::path>& file)
    : model_(model),
      from_pytorch_(model.producer_name() == "pytorch"),
      initializers_(*model.mutable_graph(), file) {
  FollowRecordedChoices(model, initializers_);
  const bool recorded = std::ranges::any_of(initializers(), [](auto& x) { return !!x.choice; });
  marked_ = FollowPyTorchMarks(*model.mutable_graph(), initializers_);
  if (from_pytorch_ && !marked_) SeparateTorchScriptCopies(*model.mutable_graph(), initializers_);
  if (marked_) ReopenFusedWeights(model.graph(), initializers_);
  LiftAttributes(*model.mutable_graph(), initializers_);
  SortNodes(model);
  uses_ = FindUses(model);
  for (Initializer& x : initializers()) {
    const Use use = UseOf(x.name);
    const bool overruled = !recorded && use <= Use::kSetting;
    if (!x.choice || overruled) x.choice = OfInitializer(x.name, x.array);
    has_trained_initializers_ |= IsTrained(x);
  }
  if (!marked_ && !recorded) {
    TieCopies();
    ExamineSharedArrays(*model.mutable_graph());
  }
  OpenInputs();
  SortNodes(model);
}

Use Weights::UseOf(const std::string& name) const {
  const auto use = uses_.find(name);
  return use == uses_.end() ? Use::kNone : use->second;
}

Choice Weights::OfInitializer(const std::string& name, const NDArray& array) const {
  if (!IsFloat(array.dtype())) return {};
  const Use use = UseOf(name);
  Choice choice = JudgeByUse(use, name, array);
  // The default exporter names the numbers in a model's code so. Without weights it leaves no
  // marks.
  const bool is_number = name.starts_with("val_") && array.size() == 1;
  if (from_pytorch_ && is_number && choice.role == Role::kFrozen && !choice.doubtful) {
    return {Role::kConstant, "a number in the code"};
  }
  if (!from_pytorch_ || use < Use::kInputScaler) return choice;
  // Simplifiers turn Constant nodes into initializers, which keep the nodes' names.
  if (absl::StrContains(name, "/Constant_") && absl::StrContains(name, "_output_")) {
    return {Role::kFrozen, "PyTorch wrote it as a constant, and not as a parameter"};
  }
  // TorchScript's exporter names parameters and buffers alike, and writes numbers as nodes.
  if (!IsStateName(name) || name.starts_with("val_")) return choice;
  if (array.size() == 1 && choice.role == Role::kFrozen) {
    return {HasWeightName(name) ? Role::kTrained : Role::kFrozen,
            "a single number in the module, which may be a buffer or a parameter",
            /*doubtful=*/true};
  }
  if (use == Use::kLayer && !HasWeightName(name)) {
    return {Role::kTrained, "it is used as a layer's weight, but its name may be a buffer's",
            /*doubtful=*/true};
  }
  return choice;
}

Choice Weights::OfConstantNode(const std::string& name, const NDArray& array) const {
  // These exporters write weights as initializers, so a Constant node is what it says.
  const bool meant = model_.producer_name() == "cotangent" || marked_ ||
                     (from_pytorch_ && has_trained_initializers_);
  if (meant || !IsFloat(array.dtype())) return {};
  const Use use = UseOf(name);
  Choice choice = JudgeByUse(use, name, array);
  if (choice.role != Role::kTrained)
    return choice.doubtful || use == Use::kStatistic ? choice : Choice();
  if (!has_trained_initializers_) return choice;
  if (use < Use::kTable) {
    return {Role::kFrozen, "a Constant node outside any layer, in a model with initializers",
            /*doubtful=*/true};
  }
  return {Role::kTrained, choice.reason + ", though it is a Constant node", /*doubtful=*/true};
}

// An exporter that folds a transposition stores a tied weight twice.
void Weights::TieCopies() {
  std::vector<Initializer*> matrices;
  for (Initializer& x : initializers()) {
    if (IsTrained(x)) matrices.push_back(&x);
  }
  // The one that is kept is the embedding table, or else the one that its author named.
  std::ranges::stable_sort(matrices, {}, [&](const Initializer* x) {
    return std::pair(UseOf(x->name) != Use::kTable, !IsStateName(x->name));
  });
  std::map<Fingerprint, Initializer*> originals;
  for (Initializer* x : matrices) {
    const std::optional<Fingerprint> fingerprint = FingerprintOf(x->array);
    if (!fingerprint) continue;
    Initializer& original = *originals.try_emplace(*fingerprint, x).first->second;
    // PyTorch gives one parameter one name. Other exporters list an input so that it can be fed.
    if (&original == x ||
        (from_pytorch_ ? IsStateName(x->name) && !x->name.starts_with("val_")
                       : x->is_input && model_.ir_version() >= kFirstWithOptionalInputs)) {
      continue;
    }
    const bool shares_table = UseOf(original.name) == Use::kTable && UseOf(x->name) == Use::kLayer;
    if (shares_table && HaveSameBits(original.array, x->array)) {
      initializers_.Derive(*x, "Identity", original);
      original.choice->reason += Text("; its copy ", x->name, " is tied to it");
    } else if (!HaveSameBits(original.array, x->array) &&
               HaveSameBits(original.array.Transpose(), x->array)) {
      initializers_.Derive(*x, "Transpose", original);
      original.choice->reason += Text("; its transposed copy ", x->name, " is tied to it");
    }
  }
}

// Converters and simplifiers store equal arrays once and leave no trace of it, so the ones and the
// zeros of a model that has not been trained may each serve several layers.
void Weights::ExamineSharedArrays(proto::GraphProto& graph) {
  constexpr int kFirstStatistic = 3;
  std::map<Initializer*, int> readers;
  for (proto::NodeProto& node : *graph.mutable_node()) {
    for (int i = 0; i < node.input_size(); ++i) {
      Initializer* x = initializers_.FindFloats(node.input(i));
      if (!x || !IsTrained(*x)) continue;
      if (node.op_type() == "BatchNormalization" && i >= kFirstStatistic) {
        Initializer& copy =
            initializers_.Add(initializers_.FreshName(x->name + "/statistic"), x->array.Dup());
        copy.choice = JudgeByUse(Use::kStatistic, copy.name, copy.array);
        node.set_input(i, copy.name);
      } else if (!node.name().empty() && !node.name().starts_with('/') &&
                 node.op_type() != "Identity" && ++readers[x] == 2 && IsUniform(x->array)) {
        x->choice = {Role::kTrained,
                     "several nodes share it, perhaps only because their arrays were equal",
                     /*doubtful=*/true};
      }
    }
  }
}

// An integer that can be fed gives no fixed size. So it stays a constant in the models that list
// every initializer as an input, weights included, only because the format once required that.
void Weights::OpenInputs() {
  const bool by_convention =
      model_.ir_version() < kFirstWithOptionalInputs ||
      (std::ranges::any_of(
           initializers(), [&](auto& x) { return UseOf(x.name) == Use::kLayer; }) &&
       model_.graph().initializer_size() ==
           std::ranges::count_if(initializers(), &Initializer::is_input));
  for (Initializer& x : initializers()) {
    if (x.is_input && !by_convention && x.choice->role == Role::kConstant) {
      x.choice = {Role::kFrozen, "the default of an input"};
    }
  }
}

}  // namespace cotangent::onnx
