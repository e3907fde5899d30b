// `WithNewHead`: finding a model's head, and making another.

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/training/initializers.h"
#include "cotangent/training/tuning/adapters.h"
#include "cotangent/training/tuning/splicer.h"
#include "cotangent/training/tuning/surgery.h"
#include "cotangent/training/tuning/weight_uses.h"

namespace cotangent {
namespace {

// A dense or convolutional layer.
struct Layer {
  NodeId product;
  SDVariable output;  // After any bias.
  SDVariable weights;
  // The bias as it is added, which is not `valid()` if the layer has none.
  SDVariable bias;
};

class HeadFinder {
 public:
  HeadFinder(const Graph& graph, std::string head)
      : graph_(graph), ir_(graph.ir()), head_(std::move(head)), varies_(FindActivations(ir_)) {
    if (head_.empty()) return;
    for (const SDVariable& x : graph.VariablesInScope(head_)) members_.insert(x.id());
  }

  // The result of the named head, or else of the model.
  SDVariable Output() const {
    if (head_.empty()) {
      const Variables outputs = graph_.Outputs();
      if (outputs.empty()) Fail(ErrorCode::kInvalidArgument, "the graph has no outputs.");
      return outputs.front();
    }
    const ModulePath* module = ir_.record().paths.Find(head_);
    if (module && module->role == PathRole::kOutput) return ir_.Handle(module->value);
    for (const ValueId id : std::views::reverse(members_)) {
      // A batch norm's updates of its statistics come last in its scope, and are no result.
      const auto& updates = ir_.record().state_updates;
      if (varies_[id] && std::ranges::count(updates, id, &StateUpdate::value) == 0)
        return ir_.Handle(id);
    }
    Fail(ErrorCode::kNotFound, "the graph has no module or name scope ", Quoted(head_),
         ". `cotangent inspect` lists them.");
  }

  Layer LastLayer() const {
    const ValueId output = Output().id();
    const WeightViews views(ir_);
    const std::vector<NodeId> nodes = NodesBehind(ir_, {&output, 1});
    for (const NodeId id : std::views::reverse(nodes)) {
      const NodeView op(ir_, ir_.node(id));
      if (!IsDense(op) && !IsConvolution(op)) continue;
      const std::optional<WeightView> view = views.Of(op.input(1).id());
      if (!view || !varies_[op.input(0).id()] || (IsDense(op) && op.input(1).rank() != 2)) continue;
      const SDVariable weights = views.FormOf(view->weight).named;
      if (!head_.empty() && !members_.contains(weights.id())) continue;
      for (const Adapter& adapter : RecordedAdapters(ir_)) {
        if (view->weight != adapter.a.id() && view->weight != adapter.b.id()) continue;
        Fail(ErrorCode::kInvalidArgument, "the head has a LoRA adapter. Replace the head before ",
             "adding adapters, or merge them first.");
      }
      return WithBias({id, op.output(), weights});
    }
    Fail(ErrorCode::kNotFound, "there is no dense or convolutional layer ",
         head_.empty() ? "before the graph's first output" : "in " + Quoted(head_), ".");
  }

  // The one activation that the named head reads from outside.
  SDVariable Input() const {
    std::set<ValueId> inputs;
    std::set<ValueId> seen;
    // Each value comes with the name of the last member on the way, since an importer names the
    // steps of an op after the op's result.
    std::vector<std::pair<ValueId, std::string>> pending = {{Output().id(), ""}};
    while (!pending.empty()) {
      const auto [id, member] = pending.back();
      pending.pop_back();
      if (!varies_[id] || !seen.insert(id).second) continue;
      const Value& value = ir_.value(id);
      const bool is_member = member.empty() || members_.contains(id);
      if (value.producer == kNoNode || !(is_member || value.name.starts_with(member + '/'))) {
        if (IsFloat(value.type.dtype)) inputs.insert(id);
        continue;
      }
      for (const ValueId input : ir_.node(value.producer).inputs)
        pending.emplace_back(input, is_member ? value.name : member);
    }
    if (inputs.size() == 1) return ir_.Handle(*inputs.begin());
    const std::vector<ValueId> ids(inputs.begin(), inputs.end());
    Fail(ErrorCode::kInvalidArgument, "a head needs one input of floats, but ", Quoted(head_),
         " has ", ids.size(), ids.empty() ? "" : ": ",
         absl::StrJoin(NamesOf(ir_.Handles(ids)), ", "), ".");
  }

 private:
  Layer WithBias(Layer layer) const {
    const NodeView product(ir_, ir_.node(layer.product));
    if (product.input_count() > 2) {
      layer.bias = product.input(2);
      return layer;
    }
    for (const SDVariable& sum : graph_.Consumers(layer.output)) {
      if (sum.op() != ops::kAdd || sum.type() != layer.output.type()) continue;
      const SDVariable other = sum.inputs()[sum.inputs()[0].Is(layer.output) ? 1 : 0];
      if (!varies_[other.id()] && AllConstant(other.shape()))
        return {layer.product, sum, layer.weights, other};
    }
    return layer;
  }

  const Graph& graph_;
  const Ir& ir_;
  std::string head_;
  std::vector<bool> varies_;
  std::set<ValueId> members_;
};

// What the paths of a layer's parameters start with, such as "fc.", if it is one of PyTorch's.
std::optional<std::string> PathPrefixOf(const Layer& layer) {
  const ModulePath* path = PathOfWeightAt(layer.weights.ir(), layer.weights.id(), layer.product);
  if (!path) return std::nullopt;
  const std::string_view module = path->module();
  return Text(module, module.empty() ? "" : ".");
}

// The layer again, on fresh arrays: its weights, and then any bias.
class FreshLayer {
 public:
  FreshLayer(Graph& graph, const Layer& old, int64_t outputs, uint64_t seed)
      : graph_(graph),
        old_(old),
        op_(graph.ir(), graph.ir().node(old.product)),
        outputs_(outputs),
        seed_(seed) {
    shape_ = ToShape(op_.input(1).shape());
    old_outputs_ = std::exchange(shape_[IsDense(op_) ? 1 : 0], outputs);
  }

  int64_t old_outputs() const { return old_outputs_; }
  const std::vector<std::string>& added() const { return added_; }

  SDVariable Build(bool outputs_first) {
    Variables inputs = op_.inputs();
    const bool transposed = outputs_first && IsDense(op_);
    inputs[1] = transposed ? Transpose(Add({shape_[1], shape_[0]})) : Add(shape_);
    if (inputs.size() > 2) inputs[2] = Add({outputs_});
    SDVariable product = Reapply(op_, inputs).front();
    if (inputs.size() > 2 || !old_.bias.valid()) return product;
    Dims along = old_.bias.shape();
    const auto axis = std::ranges::find(along, Dim(old_outputs_));
    if (IsDense(op_) || axis == along.end()) return product + Add({outputs_});
    *axis = outputs_;
    return product + Reshape(Add({outputs_}), along);
  }

 private:
  SDVariable Add(const Shape& shape) {
    const DataType dtype = (IsFloat(old_.weights.dtype()) ? old_.weights : op_.input(1)).dtype();
    const NDArray array = RandomWeights(shape, kFanInUniform, (2 * seed_) + added_.size(),
                                        {.fans = FansOf(shape_), .dtype = dtype});
    const char* name = added_.empty() ? "new_head/weights" : "new_head/bias";
    const SDVariable x = graph_.Variable(graph_.ir().names().Fresh(name), array);
    added_.push_back(x.name());
    return dtype == op_.input(1).dtype() ? x : Cast(x, op_.input(1).dtype());
  }

  Graph& graph_;
  const Layer& old_;
  NodeView op_;
  int64_t outputs_;
  uint64_t seed_;
  Shape shape_;
  int64_t old_outputs_ = 0;
  std::vector<std::string> added_;
};

void ReplaceHead(Splicer& splicer, const SDVariable& output,
                 absl::FunctionRef<SDVariable()> build) {
  Ir& ir = splicer.draft().ir();
  const ValueId first_new = ir.value_count();
  splicer.Replace(output, [&] {
    const SDVariable y = build();
    return ir.IdOf(y) >= first_new && y.kind() == VariableKind::kComputed ? y : Identity(y);
  });
  for (const ValueId id : ir.sources()) {
    if (id >= first_new && ir.value(id).trainable) ir.annotations(id)[kNewWeight] = true;
  }
}

// A path is the array's name too. An old array of that name is one that another layer shares, and
// takes the path that it has there.
void GivePath(Ir& ir, ValueId array, const std::string& name) {
  if (const std::optional<ValueId> shared = ir.names().Find(name)) {
    const std::vector<const ModulePath*> own = ir.record().paths.Of(*shared);
    const auto other = std::ranges::find_if(own, [&](auto* x) { return x->path != name; });
    ir.Rename(*shared, ir.names().Fresh(other == own.end() ? name : (*other)->path));
  }
  ir.Rename(array, name);
  ModulePaths paths;
  paths.Add({name, array, PathRole::kParameter});
  for (const ModulePath& path : ir.record().paths.all()) paths.Add(path);
  ir.record().paths = std::move(paths);
}

}  // namespace

Graph WithNewHead(const Graph& graph, int64_t outputs, const HeadOptions& options) {
  if (outputs < 1) {
    Fail(ErrorCode::kInvalidArgument, "a head needs at least 1 output, and not ", outputs, ".");
  }
  Splicer splicer(graph);
  const Layer old = HeadFinder(splicer.draft(), options.head).LastLayer();
  const std::optional<std::string> prefix = PathPrefixOf(old);
  FreshLayer fresh(splicer.draft(), old, outputs, options.seed);
  ReplaceHead(splicer, old.output,
              [&] { return fresh.Build(/*outputs_first=*/prefix.has_value()); });
  splicer.Resize(fresh.old_outputs(), outputs);
  Graph result = std::move(splicer).Finish();
  for (size_t i = 0; prefix && i < fresh.added().size(); ++i)
    GivePath(result.ir(), result.Get(fresh.added()[i]).id(),
             *prefix + (i == 0 ? "weight" : "bias"));
  return result;
}

Graph WithNewHead(const Graph& graph,
                  const std::function<SDVariable(Graph&, const SDVariable&)>& build,
                  const HeadOptions& options) {
  Splicer splicer(graph);
  Graph& draft = splicer.draft();
  const HeadFinder finder(draft, options.head);
  SDVariable features;
  SDVariable output;
  if (options.head.empty()) {
    const Layer layer = finder.LastLayer();
    features = draft.ir().Handle(draft.ir().node(layer.product).inputs.front());
    output = layer.output;
  } else {
    features = finder.Input();
    output = finder.Output();
  }
  ReplaceHead(splicer, output, [&] { return build(draft, features); });
  return std::move(splicer).Finish();
}

}  // namespace cotangent
