// `WithLora`.

#include "cotangent/training/tuning/lora.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/random/dropout.h"
#include "cotangent/serialization/weights/pytorch_layout.h"
#include "cotangent/training/initializers.h"
#include "cotangent/training/tuning/adapters.h"
#include "cotangent/training/tuning/splicer.h"
#include "cotangent/training/tuning/weight_uses.h"

namespace cotangent {
namespace {

using Ids = std::set<ValueId>;

void Check(const LoraOptions& options) {
  if (options.rank < 1)
    Fail(ErrorCode::kInvalidArgument, "LoRA's rank must be at least 1, and not ", options.rank,
         ".");
  if (options.alpha && !(std::isfinite(*options.alpha) && *options.alpha > 0))
    Fail(ErrorCode::kInvalidArgument, "LoRA's alpha must be positive, and not ", *options.alpha,
         ".");
  if (!(options.dropout >= 0 && options.dropout < 1)) {
    Fail(ErrorCode::kInvalidArgument, "LoRA's dropout must be at least 0 and below 1, and not ",
         options.dropout, ".");
  }
}

bool IsFloatWeight(const SDVariable& x) {
  return x.kind() == VariableKind::kVariable && IsFloat(x.dtype()) &&
         x.ir().record().PendingValue(x.id()) == x.id();
}

class AdapterBuilder {
 public:
  AdapterBuilder(const Graph& graph, const LoraOptions& options)
      : options_(options), splicer_(graph), ir_(splicer_.draft().ir()), views_(ir_) {}

  Graph Run() && {
    Ids whole = ChosenToTrain();
    for (const ValueId id : ir_.sources()) {
      if (ir_.value(id).trainable && ir_.annotations(id).contains(kNewWeight)) whole.insert(id);
    }
    Ids adapted = options_.weights.empty() ? LayerWeights(whole) : ChosenMatrices();
    std::erase_if(adapted, [&](ValueId id) { return whole.contains(id) || !IsMatrix(id); });
    if (adapted.empty()) {
      Fail(ErrorCode::kNotFound, "LoRA finds no matrix or convolution to adapt. ",
           "Choose some by their names.");
    }
    for (const SDVariable& x : ir_.Handles(ir_.sources())) {
      Forget(x);
      if (whole.contains(x.id())) {
        x.Unfreeze();
      } else if (x.trainable()) {
        x.Freeze();
        ir_.annotations(x.id())[kFrozenForLora] = true;
      }
    }
    int64_t number = 0;
    for (const ValueId id : adapted) Attach(NewAdapter(ir_.Handle(id), number++));
    return std::move(splicer_).Finish();
  }

 private:
  NodeView OpOf(const WeightUse& use) const { return {ir_, ir_.node(use.node)}; }

  Ids ChosenToTrain() const {
    Variables candidates = ir_.Handles(ir_.sources());
    std::erase_if(candidates, std::not_fn(IsFloatWeight));
    Ids chosen;
    for (const std::string& pattern : options_.also_train)
      chosen.merge(Fitting(candidates, pattern, "weight"));
    return chosen;
  }

  // A matrix of scales has a name like that of its weight, and takes no adapter.
  Ids ChosenMatrices() const {
    const Ids operands = QuantizationOperands(ir_);
    Variables candidates;
    std::map<ValueId, ValueId> weights;
    for (const SDVariable& x : ir_.Handles(ir_.sources())) {
      const auto [value, named] = views_.FormOf(x.id());
      if (value.rank() < 2 || (value.Is(x) && !IsFloatWeight(x))) continue;
      if (IsFloat(x.dtype()) && operands.contains(x.id())) continue;
      for (const SDVariable& candidate : {value, named}) {
        candidates.push_back(candidate);
        weights[candidate.id()] = x.id();
      }
    }
    Ids chosen;
    for (const std::string& pattern : options_.weights) {
      for (const ValueId id : Fitting(candidates, pattern, "matrix")) chosen.insert(weights.at(id));
    }
    return chosen;
  }

  bool IsMatrixOfDense(const WeightUse& use) const {
    const NodeView op = OpOf(use);
    return IsDense(op) && use.input == 1 && op.input(1).rank() == 2 && !views_.Of(op.input(0).id());
  }

  // A convolution's filters are the rows of a matrix. Other arrays of more axes are stacks of
  // matrices, as are all those of an imported recurrent layer.
  bool IsMatrix(ValueId id) const {
    const std::vector<WeightUse> uses = views_.UsesOf(id);
    const auto convolves = [&](const WeightUse& use) {
      return absl::StrContains(OpOf(use).descriptor().name, "conv");
    };
    const auto is_recurrent = [](const ModulePath* x) { return IsPartOfWeight(x->role); };
    const auto [value, named] = views_.FormOf(id);
    return !uses.empty() && std::ranges::none_of(ir_.record().paths.Of(named.id()), is_recurrent) &&
           (value.rank() == 2 || std::ranges::any_of(uses, convolves));
  }

  // The use that an adapter is named and laid out for: that of a dense layer, if there is one.
  WeightUse MainUse(const SDVariable& weight) const {
    const std::vector<WeightUse> uses = views_.UsesOf(weight.id());
    const auto dense = std::ranges::find_if(uses, [&](auto& use) { return IsDense(OpOf(use)); });
    return dense == uses.end() ? uses.front() : *dense;
  }

  // An embedding table is left alone, also if the output layer shares it.
  Ids LayerWeights(const Ids& whole) const {
    Ids trainable;
    Ids frozen;
    for (const ValueId id : ir_.sources()) {
      const std::vector<WeightUse> uses = views_.UsesOf(id);
      const auto is_layer = [&](const WeightUse& use) {
        return IsMatrixOfDense(use) || (IsConvolution(OpOf(use)) && use.input == 1);
      };
      const auto is_table = [&](const WeightUse& use) { return OpOf(use).Is(ops::kGather); };
      if (whole.contains(id) || std::ranges::none_of(uses, is_layer) ||
          std::ranges::any_of(uses, is_table)) {
        continue;
      }
      const bool is_stored_for_good = !IsFloatWeight(ir_.Handle(id)) && !views_.Of(id);
      if (ir_.value(id).trainable || is_stored_for_good) trainable.insert(id);
      if (ir_.value(id).annotations.contains(kFrozenByUser)) frozen.insert(id);
    }
    return trainable.empty() ? frozen : trainable;
  }

  bool HasInputsFirst(const SDVariable& weight) const {
    const auto [value, named] = views_.FormOf(weight.id());
    if (value.rank() != 2) return false;
    const WeightUse use = MainUse(weight);
    const NodeView op = OpOf(use);
    if (IsDense(op)) return (use.input == 1) != use.transposed;
    const std::vector<const ModulePath*> paths = ir_.record().paths.Of(named.id());
    return op.Is(ops::kGather) || (!paths.empty() && paths.front()->role == PathRole::kTransposed);
  }

  SDVariable AddMatrix(const SDVariable& weight, std::string_view which, const NDArray& array) {
    const SDVariable named = views_.FormOf(weight.id()).named;
    const ModulePath* own = PathOfWeightAt(ir_, named.id(), MainUse(weight).node);
    if (!own) return splicer_.draft().Variable(Text(named.name(), "/lora_", which), array);
    const std::string path =
        Text(absl::StripSuffix(own->path, ".weight"), ".lora_", which, ".weight");
    const SDVariable matrix = splicer_.draft().Variable(path, array);
    ir_.record().paths.Add({path, matrix.id(), PathRole::kParameter});
    return matrix;
  }

  Adapter NewAdapter(const SDVariable& weight, int64_t number) {
    const auto rank = static_cast<double>(options_.rank);
    Adapter adapter{.weight = weight,
                    .scale = options_.alpha.value_or(rank) / rank,
                    .inputs_first = HasInputsFirst(weight)};
    const SDVariable value = views_.FormOf(weight.id()).value;
    Shape of_a = ToShape(value.shape());
    if (adapter.inputs_first) std::ranges::reverse(of_a);
    Shape of_b(of_a.size(), 1);
    of_b[0] = std::exchange(of_a[0], options_.rank);
    of_b[1] = options_.rank;
    const Fans fans = {.in = ElementCount(of_a) / options_.rank, .out = options_.rank};
    constexpr uint64_t kFarApart = 0x9E3779B97F4A7C15;
    adapter.a = AddMatrix(weight, "A",
                          RandomWeights(of_a, kFanInUniform, (options_.seed * kFarApart) + number,
                                        {.fans = fans, .dtype = value.dtype()}));
    adapter.b = AddMatrix(weight, "B", NDArray::Zeros(of_b, value.dtype()));
    Record(adapter, number);
    return adapter;
  }

  static SDVariable Scaled(const SDVariable& x, const Adapter& adapter) {
    return adapter.scale == 1 ? x : x * adapter.scale;
  }

  // A dense layer sends its input through both small matrices, so no gradient has the weight's
  // size. Any other op reads the adapted weight itself.
  void Attach(const Adapter& adapter) {
    const std::vector<WeightUse> uses = views_.UsesOf(adapter.weight.id());
    if (std::ranges::all_of(uses, [&](const WeightUse& use) { return IsMatrixOfDense(use); })) {
      for (const WeightUse& use : uses) AttachToDense(adapter, use);
      return;
    }
    const SDVariable weight = views_.FormOf(adapter.weight.id()).value;
    splicer_.Replace(weight, [&] {
      const Graph::NameScope scope(splicer_.draft(), weight.name() + "/lora");
      const int64_t rank = options_.rank;
      const SDVariable product =
          MatMul(Reshape(adapter.b, {-1, rank}), Reshape(Scaled(adapter.a, adapter), {rank, -1}));
      return weight +
             (adapter.inputs_first ? Transpose(product) : Reshape(product, weight.shape()));
    });
  }

  void AttachToDense(const Adapter& adapter, const WeightUse& use) {
    const NodeView op = OpOf(use);
    const std::string name = op.output().name();
    splicer_.Replace(op.output(), [&] {
      const Graph::NameScope scope(splicer_.draft(), name + "/lora");
      const SDVariable x =
          options_.dropout > 0 ? Dropout(op.input(0), options_.dropout) : op.input(0);
      const auto like_x = [&](const SDVariable& y) {
        return y.dtype() == x.dtype() ? y : Cast(y, x.dtype());
      };
      const SDVariable a = like_x(adapter.a);
      const SDVariable b = like_x(adapter.b);
      // A layer that shares the weight may read it the other way round.
      const bool a_first = adapter.inputs_first != use.transposed;
      const SDVariable narrow = Scaled(MatMul(x, a_first ? Transpose(a) : b), adapter);
      return op.output() + MatMul(narrow, a_first ? Transpose(b) : a);
    });
  }

  const LoraOptions& options_;
  Splicer splicer_;
  Ir& ir_;
  WeightViews views_;
};

}  // namespace

Graph WithLora(const Graph& graph, const LoraOptions& options) {
  Check(options);
  if (LoraRank(graph)) {
    Fail(ErrorCode::kAlreadyExists,
         "the graph has LoRA adapters already. Train those, or merge them first.");
  }
  return AdapterBuilder(graph, options).Run();
}

std::optional<int64_t> LoraRank(const Graph& graph) {
  const std::vector<Adapter> adapters = RecordedAdapters(graph.ir());
  if (adapters.empty()) return std::nullopt;
  return adapters.front().a.dim(0).value();
}

}  // namespace cotangent
