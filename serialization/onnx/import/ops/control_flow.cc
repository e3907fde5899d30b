// If, Loop and Scan.

#include "cotangent/ops/control/control_flow.h"

#include <algorithm>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/converters.h"

namespace cotangent::onnx {
namespace {

// A loop whose state changes shape is unrolled, if it has at most this many steps.
constexpr int64_t kMostUnrolledSteps = 256;

SDVariable Scalar(const SDVariable& x) { return x.rank() == 0 ? x : Reshape(x, {}); }

// `x` with the sizes that it must have, where they cannot be compared before a run.
SDVariable Settled(const SDVariable& x, const std::optional<Dims>& shape) {
  return shape && MayBeEqual(x.shape(), *shape) ? EnsureShape(x, *shape) : x;
}

// The results from `first` on are a state like `state`, and the rest are as the model declares.
Variables Step(const Body& body, const Variables& arguments, const Variables& state, size_t first) {
  Variables results = body.build(arguments);
  if (results.size() < first + state.size()) {
    Fail(ErrorCode::kCorruptData, "its body has too few outputs.");
  }
  for (size_t i = first; i < results.size(); ++i) {
    const bool is_state = i - first < state.size();
    results[i] = Settled(results[i], is_state ? state[i - first].shape() : body.result_shapes[i]);
  }
  return results;
}

// A condition that is known leaves one branch, and the other need not even fit the shapes.
Variables Branches(const Op& op) {
  const auto branch = [&](bool taken) {
    return op.Get<Body>(taken ? "then_branch" : "else_branch").build({});
  };
  if (const std::optional<bool> verdict = op.folder.VerdictOf(op[0])) return branch(*verdict);
  return Cond(Scalar(op[0]), [&] { return branch(true); }, [&] { return branch(false); });
}

class Loop {
 public:
  explicit Loop(const Op& op)
      : op_(op),
        body_(op.Get<Body>("body")),
        initial_(op.Inputs(2)),
        first_node_(op.ir().node_count()) {}

  Variables Build() const {
    const std::optional<Dims> limit =
        op_.HasInput(0) ? op_.folder.ElementsOf(op_[0]) : std::nullopt;
    const bool may_unroll = limit && limit->size() == 1 && limit->front().is_constant() &&
                            limit->front().value() <= kMostUnrolledSteps;
    try {
      const Ir::Transaction transaction(op_.ir());
      return Rolled();
    } catch (const Error&) {
      if (!may_unroll) throw;
      if (std::optional<Variables> results = Unrolled(limit->front().value())) return *results;
      throw;
    }
  }

 private:
  SDVariable True() const { return Literal(op_.ir(), NDArray::Scalar(true)); }
  bool Holds(const SDVariable& condition) const {
    return !condition.valid() || op_.folder.VerdictOf(condition) == true;
  }

  // Exporters write a `while` loop with the largest integer for its limit.
  bool IsEndless() const {
    const std::optional<NDArray> limit = op_.folder.ArrayOf(op_[0]);
    return limit && limit->size() == 1 && limit->Item<int64_t>() >= INT32_MAX;
  }

  // A `for` loop is a scan. Any other runs once to count its steps, if it has outputs to stack.
  Variables Rolled() const {
    if (op_.HasInput(0) && !IsEndless() && Holds(op_.Optional(1))) {
      bool holds = true;
      Variables results = Counted(MaxDim(op_.DimOf(0), 0), holds);
      if (holds) return results;
      op_.ir().DropUnused(first_node_, {});
    }
    const Variables last = Conditional();
    if (body_.result_shapes.size() == 1 + initial_.size()) return Part(last, 2);
    bool ignored = false;
    return Counted(AsDims(last[0]).front(), ignored);
  }

  // Sets `holds` to whether the body leaves the condition true.
  Variables Counted(const Dim& steps, bool& holds) const {
    const auto step = [&](const Variables& state, const Variables& count) {
      const Variables results = Step(body_, Joined({count[0], True()}, state), state, 1);
      holds = Holds(results[0]);
      return ScanResult{Part(results, 1, state.size()), Part(results, 1 + state.size())};
    };
    const ScanResult result = Scan(initial_, {Arange(op_.ir(), steps, DataType::kInt64)}, step);
    return Joined(result.state, result.outputs);
  }

  // The number of steps, the last condition, and the state.
  Variables Conditional() const {
    const auto goes_on = [&](const Variables& all) {
      return op_.HasInput(0) ? And(all[1], all[0] < Scalar(op_[0])) : all[1];
    };
    const auto step = [&](const Variables& all) {
      const Variables results = Step(body_, all, initial_, 1);
      return Joined({all[0] + 1, Scalar(results[0])}, Part(results, 1, initial_.size()));
    };
    const SDVariable zero = Literal(op_.ir(), NDArray::Scalar<int64_t>(0));
    return While(Joined({zero, op_.HasInput(1) ? Scalar(op_[1]) : True()}, initial_), goes_on,
                 step);
  }

  // Nothing if the condition is not known to hold throughout.
  std::optional<Variables> Unrolled(int64_t steps) const {
    Variables state = initial_;
    std::vector<Variables> outputs;
    if (steps <= 0 || !Holds(op_.Optional(1))) return std::nullopt;
    for (int64_t i = 0; i < steps; ++i) {
      const SDVariable count = Literal(op_.ir(), NDArray::Scalar(i));
      const Variables results = Step(body_, Joined({count, True()}, state), state, 1);
      if (i + 1 < steps && !Holds(results[0])) return std::nullopt;
      state = Part(results, 1, state.size());
      outputs.resize(results.size() - 1 - state.size());
      for (size_t j = 0; j < outputs.size(); ++j)
        outputs[j].push_back(results[1 + state.size() + j]);
    }
    for (const Variables& each : outputs) state.push_back(Stack(each));
    return state;
  }

  const Op& op_;
  const Body& body_;
  const Variables initial_;
  const NodeId first_node_;
};

SDVariable MovedAxis(const SDVariable& x, int64_t from, int64_t to) {
  Dims axes = AxisRange(0, x.rank());
  const int moved = NormalizeAxis(from, x.rank());
  axes.erase(axes.begin() + moved);
  axes.insert(axes.begin() + NormalizeAxis(to, x.rank()), moved);
  return from == to ? x : Transpose(x, axes);
}

Variables Scanned(const Op& op, const Variables& inputs) {
  const int64_t states = std::ssize(inputs) - op.Int("num_scan_inputs");
  if (states < 0 || states >= std::ssize(inputs)) {
    Fail(ErrorCode::kCorruptData, "it cannot scan ", op.Int("num_scan_inputs"), " of its inputs.");
  }
  const auto entry = [&](std::string_view name, size_t i) {
    const auto list = op.Get<Shape>(name, {});
    return i < list.size() ? list[i] : 0;
  };
  const auto directed = [&](const SDVariable& x, std::string_view name, size_t i) {
    return entry(name, i) ? Reverse(x, 0) : x;
  };
  Variables sequences = Part(inputs, states);
  for (size_t i = 0; i < sequences.size(); ++i) {
    sequences[i] = directed(MovedAxis(sequences[i], entry("scan_input_axes", i), 0),
                            op.version < 9 ? "directions" : "scan_input_directions", i);
  }
  const auto step = [&](const Variables& state, const Variables& elements) {
    const Variables results = Step(op.Get<Body>("body"), Joined(state, elements), state, 0);
    return ScanResult{Part(results, 0, states), Part(results, states)};
  };
  auto [results, outputs] = Scan(Part(inputs, 0, states), sequences, step);
  for (size_t i = 0; i < outputs.size(); ++i) {
    results.push_back(MovedAxis(directed(outputs[i], "scan_output_directions", i), 0,
                                entry("scan_output_axes", i)));
  }
  return results;
}

// In opset 8, every input has an axis of examples first.
Variables AnyScan(const Op& op) {
  if (op.version >= 9) return Scanned(op, op.Inputs());
  if (op.HasInput(0)) Fail(ErrorCode::kUnsupported, "sequence lengths are not supported.");
  return Scan({}, op.Inputs(1),
              [&](const Variables&, const Variables& example) {
                return ScanResult{{}, Scanned(op, example)};
              })
      .outputs;
}

}  // namespace

Converters ControlFlowConverters() {
  return {
      {"If", Branches}, {"Loop", [](const Op& op) { return Loop(op).Build(); }}, {"Scan", AnyScan}};
}

}  // namespace cotangent::onnx
