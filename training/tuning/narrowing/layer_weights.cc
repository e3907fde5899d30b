#include "cotangent/training/tuning/narrowing/layer_weights.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <unordered_map>

#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/training/tuning/weight_uses.h"

namespace cotangent {
namespace {

using enum LayerUse::Kind;

struct View {
  ValueId weight;
  std::vector<int> axes;  // For each of the view's axes, the weight's that it runs along.
  bool is_whole = true;
};

// An axis spans a range of strides. Each new axis goes with the old one that it shares most with.
std::vector<int> AxesAfterReshape(const std::vector<int>& axes, const Shape& from,
                                  const Shape& to) {
  std::vector<int> result;
  double start = 1;
  for (const int64_t size : to) {
    const double end = start * static_cast<double>(size);
    double most = 0;
    double old_start = 1;
    result.push_back(axes.front());
    for (size_t i = 0; i < from.size(); ++i) {
      const double old_end = old_start * static_cast<double>(from[i]);
      const double shared = std::min(end, old_end) / std::max(start, old_start);
      if (shared > most) result.back() = axes[i];
      most = std::max(most, shared);
      old_start = old_end;
    }
    start = end;
  }
  return result;
}

std::optional<View> ViewAfter(const NodeView& op, View view) {
  if (op.Is(ops::kIdentity) || (op.Is(ops::kCast) && IsFloat(op.output().dtype()))) return view;
  if (op.Is(ops::kTranspose) && AllConstant(op.Get<Dims>("axes"))) {
    std::vector<int> axes;
    for (const int64_t axis : op.Ints("axes"))
      axes.push_back(view.axes[NormalizeAxis(axis, op.input().rank())]);
    return View{view.weight, axes, view.is_whole};
  }
  view.is_whole = false;
  if (op.IsOneOf({ops::kSlice, ops::kSplit})) return view;
  if (!op.IsOneOf({ops::kReshape, ops::kExpandDims, ops::kSqueeze, ops::kFlatten}) ||
      view.axes.empty() || !AllConstant(op.input().shape()) || !AllConstant(op.output().shape())) {
    return std::nullopt;
  }
  view.axes =
      AxesAfterReshape(view.axes, ToShape(op.input().shape()), ToShape(op.output().shape()));
  return view;
}

class UseFinder {
 public:
  explicit UseFinder(const Ir& ir) : ir_(ir) {}

  std::map<ValueId, std::vector<LayerUse>> Run() && {
    for (const ValueId id : ir_.sources()) {
      const Value& source = ir_.value(id);
      if (!source.array || !IsFloat(source.type.dtype) || source.type.rank() < 2) continue;
      std::vector<int> axes(source.type.rank());
      std::iota(axes.begin(), axes.end(), 0);
      views_[id] = {id, axes};
    }
    Visit(ir_.region(kRootRegion));
    return std::move(uses_);
  }

 private:
  void Visit(const Region& region) {
    for (const NodeId id : region.nodes) {
      const NodeView op(ir_, ir_.node(id));
      for (int i = 0; i < op.node().operand_count; ++i) {
        const auto found = views_.find(op.node().inputs[i]);
        if (found == views_.end()) continue;
        const View view = found->second;
        if (!op.node().regions.empty()) {
          Enter(op, i, view);
        } else if (const std::optional<View> next = ViewAfter(op, view)) {
          for (const ValueId output : op.node().outputs) views_[output] = *next;
        } else if (view.axes.size() >= 2) {
          NoteUse(id, i, view);
        }
      }
      for (const RegionId inner : op.node().regions) Visit(ir_.region(inner));
    }
  }

  // A loop may carry a weight unchanged, or take one slice of a stack of weights in each step.
  void Enter(const NodeView& op, int operand, View view) {
    if (!op.IsOneOf({ops::kScan, ops::kWhile})) return;
    const Region& body = BodyOf(op);
    if (operand >= CarriedCount(op)) {
      view.axes.erase(view.axes.begin());
      view.is_whole = false;
    } else if (body.results[operand] != body.parameters[operand]) {
      return;
    }
    views_[body.parameters[operand]] = view;
  }

  void NoteUse(NodeId id, int input, const View& view) {
    const NodeView op(ir_, ir_.node(id));
    const int last = static_cast<int>(view.axes.size()) - 1;
    const auto note = [&](LayerUse::Kind kind, int channel, int depth) {
      const int channel_axis = view.axes[channel];
      // A reshape may have made both of one axis.
      const int depth_axis =
          view.axes[depth] == channel_axis ? (channel_axis == 0 ? 1 : 0) : view.axes[depth];
      uses_[view.weight].push_back({kind, id, input, channel_axis, depth_axis, view.is_whole});
    };
    const std::string& name = op.descriptor().name;
    if (IsDense(op) && input < 2) {
      note(kProduct, last - 1 + input, last - input);
    } else if (IsConvolution(op) && input == 1) {
      note(kConvolution, 0, 1);
    } else if ((name == "conv_transpose" || name == "depthwise_conv") && input == 1) {
      note(kConvolution, 1, 0);
    } else if (op.Is(ops::kGather) && last == 1) {
      const int rows = NormalizeAxis(op.Get<int64_t>("axis"), 2);
      note(kEmbedding, rows, 1 - rows);
    }
  }

  const Ir& ir_;
  std::unordered_map<ValueId, View> views_;
  std::map<ValueId, std::vector<LayerUse>> uses_;
};

}  // namespace

std::map<ValueId, std::vector<LayerUse>> FindLayerUses(const Ir& ir) { return UseFinder(ir).Run(); }

}  // namespace cotangent
