// Which of a model's arrays are the weights that its author trained. ONNX does not say, so this
// follows from the exporter's marks where there are any, and otherwise from uses and names.
// Internal, and slow to compile.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_WEIGHTS_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_WEIGHTS_H_

#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "cotangent/graph/ir.h"
#include "cotangent/serialization/onnx/protos.h"

namespace cotangent::onnx {

enum class Role : uint8_t {
  kConstant,  // Not a float, or one that shapes the computation, such as the scales of a Resize.
  kFrozen,    // A variable that is not trained: an epsilon, a scaler, a mask, a running statistic.
  kTrained,
};

struct Choice {
  Role role = Role::kConstant;
  std::string reason;
  bool doubtful = false;
};

// The tensors of the module that PyTorch's default exporter made an array from.
struct Origin {
  std::vector<std::string> tensors;
  // How the array relates to them, unless only the op that reads it can tell.
  std::optional<PathRole> role;
};

// An initializer of the main graph.
struct Initializer {
  std::string name;
  NDArray array;
  std::optional<Choice> choice;
  bool is_input = false;  // Then the array is only a default, which a feed overrides.
  bool replaced = false;  // By a node that computes it from another initializer.
  std::optional<Origin> origin;
};

// Takes the main graph's initializers out of its message, so that a large model is not in memory
// twice. References to them stay valid as more are added.
class Initializers {
 public:
  Initializers(proto::GraphProto& graph, const std::optional<std::filesystem::path>& file);

  std::deque<Initializer>& all() { return all_; }
  // Null unless it is an initializer, and of floats.
  Initializer* FindFloats(const std::string& name);
  // Under that very name, which the caller has freed.
  Initializer& Add(std::string name, NDArray array);
  // `stem`, with a number after it if the model has that name already.
  std::string FreshName(const std::string& stem);
  // Appends a node that computes `copy` from `original`. `second` is its other input, if any.
  void Derive(Initializer& copy, std::string_view op, const Initializer& original,
              const std::optional<NDArray>& second = std::nullopt);

 private:
  proto::GraphProto& graph_;
  std::deque<Initializer> all_;
  std::unordered_map<std::string, Initializer*> by_name_;
  std::unordered_set<std::string> taken_;
};

// Whether the types, the shapes and the bits of all elements agree.
bool HaveSameBits(const NDArray& a, const NDArray& b);

// What a value is for. Of several uses, the one that comes last here counts.
enum class Use : uint8_t {
  kNone,
  kSetting,
  kBound,
  kExponent,
  kQuantization,
  kWindow,
  kClassWeights,
  kLabels,
  kInitialState,
  kStatistic,
  kRotary,
  kInputStatistic,  // Subtracted from an input or divided into it, ahead of the first layer.
  kInputScaler,     // Likewise, but added or multiplied.
  kDivisor,         // Subtracted or divided by, after a layer.
  kOperand,         // Any use that says nothing. From here on, the use suggests a weight.
  kTable,
  kAffine,  // The scale or the bias of a norm that is spelt out in arithmetic.
  kBias,
  kLayer,
};

using Uses = std::unordered_map<std::string, Use>;

// Of each name in the main graph and in the graphs within it, whose nodes must be sorted. An array
// that is only rearranged has the use of the result.
Uses FindUses(const proto::ModelProto& model);

// The choice that its use, its name and its elements suggest for an array of floats.
Choice JudgeByUse(Use use, std::string_view name, const NDArray& array);

// Whether the last part of the name is one that weights have, such as "weight" or "gamma".
bool HasWeightName(std::string_view name);

// Follows the marks of PyTorch's default exporter: it makes the choices, and undoes the merging and
// the folding of parameters. Returns false, and does nothing, if the graph has no such marks.
bool FollowPyTorchMarks(proto::GraphProto& graph, Initializers& initializers);

// PyTorch's TorchScript exporter stores equal arrays once, and derives the rest by Identity. This
// gives each an initializer again, unless it is the same parameter in another call of its layer.
void SeparateTorchScriptCopies(proto::GraphProto& graph, Initializers& initializers);
// Whether that exporter took a name from the module's state, and did not make it up.
bool IsStateName(std::string_view name);

// Notes in the model's metadata how the graph treats each of the model's initializers.
void RecordChoices(const Ir& ir, proto::ModelProto& model);
// Makes the choices that `RecordChoices` noted.
void FollowRecordedChoices(const proto::ModelProto& model, Initializers& initializers);
// Stores the reason and the doubt among a source's annotations.
void Annotate(const Choice& choice, Attributes& annotations);

// All of the above, for one model.
class Weights {
 public:
  // Rewrites the main graph so that each weight is one initializer, and sorts the model's nodes.
  Weights(proto::ModelProto& model, const std::optional<std::filesystem::path>& file);

  // Each has its choice.
  std::deque<Initializer>& initializers() { return initializers_.all(); }
  Initializers& table() { return initializers_; }
  // For an initializer of a branch or a loop's body, and for the value of a Constant node.
  Choice OfInitializer(const std::string& name, const NDArray& array) const;
  Choice OfConstantNode(const std::string& name, const NDArray& array) const;

 private:
  Use UseOf(const std::string& name) const;
  void TieCopies();
  void ExamineSharedArrays(proto::GraphProto& graph);
  void OpenInputs();

  const proto::ModelProto& model_;
  const bool from_pytorch_;
  Initializers initializers_;
  bool marked_ = false;
  bool has_trained_initializers_ = false;
  Uses uses_;
};

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_WEIGHTS_H_
