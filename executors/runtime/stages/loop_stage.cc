// A loop that runs outside plans, so that its number of steps is in no plan's key.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/executors/runtime/loop_flow.h"
#include "cotangent/executors/runtime/stages/port.h"
#include "cotangent/executors/runtime/stages/schedule.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/control/in_place.h"
#include "cotangent/ops/control/loops.h"

namespace cotangent {
namespace {

int64_t BytesOfRows(int64_t rows, int64_t row_bytes) {
  return BytesOf(DataType::kUInt8, std::array{rows, row_bytes});
}

std::vector<Port> InputPortsOf(StageContext& context, const NodeView& op) {
  std::vector<Port> ports = PortsOf(context, op.node().operands());
  for (const ValueId capture : Part(RunTimeInputs(op), op.node().operand_count))
    ports.emplace_back(context, capture, Port::Use::kHandedOn);
  return ports;
}

// What the two kinds below share: the node's inputs and outputs, and their checks.
struct LoopStage : Stage {
  LoopStage(StageContext& context, const NodeView& op, const std::vector<bool>& wanted_outputs,
            const std::vector<bool>& last_used)
      : backend(context.backend),
        label(context.ir.Label(op.node())),
        states(CarriedCount(op)),
        wanted(wanted_outputs),
        inputs(InputPortsOf(context, op)),
        outputs(PortsOf(context, op.node().outputs)),
        parameters(PortsOf(context, BodyOf(op).parameters)),
        results(PortsOf(context, BodyOf(op).results)),
        last_used_(last_used) {
    for (size_t i = states; i < results.size(); ++i) {
      if (wanted[i]) stacks.push_back(i);
    }
    if (op.Is(ops::kScan)) length_.emplace(Dims{op.Get<Dim>("length")}, context.slots);
  }

  bool IsFixed(size_t state) const {
    return parameters[state].is_fixed() && results[state].is_fixed();
  }

  // Takes the shape that a step returns for a state.
  void SettleState(Frame& frame, size_t i, std::span<const int64_t> shape) const {
    try {
      parameters[i].Settle(frame, shape, label);
    } catch (const Error&) {
      Fail(ErrorCode::kShapeMismatch, label, ": item ", i, " of the state must have the shape ",
           Bracketed(parameters[i].shape(frame)), ", but a step returns ", Bracketed(shape),
           ". A size that becomes a number, or another size of a placeholder, must stay the same.");
    }
  }

  // Checks the operands against the parameters. Returns the length of a scan.
  std::optional<int64_t> Begin(Frame& frame) const {
    for (size_t i = 0; i < states; ++i) parameters[i].SettleLike(frame, inputs[i], label);
    if (!length_) return std::nullopt;
    const int64_t length = (*length_)(frame.sizes).front();
    if (length < 0)
      Fail(ErrorCode::kInvalidArgument, label, ": the length must be at least 0, not ", length,
           ".");
    for (size_t i = states; i < parameters.size(); ++i) {
      const SmallShape shape = inputs[i].shape(frame);
      if (shape.front() != length) {
        Fail(ErrorCode::kShapeMismatch, label, ": the scan takes ", length,
             " steps, but a sequence has the shape ", Bracketed(shape), ".");
      }
      parameters[i].Settle(frame, std::span(shape).subspan(1), label);
    }
    return length;
  }

  Block TakeInitial(Frame& frame, size_t i) const {
    Block& block = inputs[i].block(frame);
    return last_used_[i] ? std::move(block) : block;
  }

  const Backend& backend;
  const std::string label;
  const size_t states;
  const std::vector<bool> wanted;
  const std::vector<Port> inputs;
  const std::vector<Port> outputs;
  const std::vector<Port> parameters;  // Of the body, as are the next.
  const std::vector<Port> results;
  std::vector<size_t> stacks;  // The wanted outputs that are stacks.

 private:
  std::vector<bool> last_used_;
  std::optional<SizeFormula> length_;
};

SymbolSet SymbolsOfRegions(const NodeView& op) {
  SymbolSet symbols;
  CollectFreeSymbols(op.ir(), {.regions = op.node().regions}, symbols);
  for (const SDVariable& x : Part(op.inputs(), op.node().operand_count))
    CollectSymbols(x.shape(), symbols);
  return symbols;
}

// The state keeps its sizes, and each region is one plan.
class FixedLoopStage final : public LoopStage {
 public:
  FixedLoopStage(StageContext& context, const NodeView& op, const std::vector<bool>& wanted_outputs,
                 const std::vector<bool>& last_used)
      : LoopStage(context, op, wanted_outputs, last_used),
        ir_(context.ir),
        node_(op.node()),
        flows_(backend, SymbolsOfRegions(op)) {
    for (const std::string& symbol : flows_.symbols()) symbols_.push_back(context.slots.Of(symbol));
    for (size_t i = 0; i < states; ++i)
      is_in_place_.push_back(InputChangedInPlace(op, static_cast<int>(i)).has_value());
    const auto is_tiny = [&](size_t i) {
      const TensorType& type = ir_.value(BodyOf(op).results[i]).type;
      return AllConstant(type.shape) && BytesOf(type) <= 64;
    };
    if (std::ranges::all_of(stacks, is_tiny)) first_rows_ = 64;
  }

  void Run(Frame& frame) const override {
    const std::optional<int64_t> length = Begin(frame);
    const std::shared_ptr<const LoopFlow> flow =
        flows_.Get([&](size_t i) { return frame.sizes[symbols_[i]]; },
                   [&](const Binding& binding) {
                     // A gradient may have given the node further outputs since.
                     std::vector<bool> now(node_.outputs.size());
                     std::copy_n(wanted.begin(), results.size(), now.begin());
                     if (!length) now.back() = wanted.back();
                     return std::make_shared<LoopFlow>(backend, NodeView(ir_, node_), now, binding,
                                                       LoopFlow::Place::kOutsidePlans);
                   });

    absl::InlinedVector<void*, kMostOperandsOnStack> from;
    absl::InlinedVector<void*, kMostOperandsOnStack> to(
        std::max(outputs.size(), flow->output_count()));
    for (const Port& input : inputs) from.push_back(input.block(frame).data());
    for (size_t i = 0; i < states; ++i) {
      if (!IsFixed(i)) SettleState(frame, i, results[i].shape(frame));
      if (!wanted[i]) continue;
      const int64_t bytes = outputs[i].bytes(frame);
      Block& output = outputs[i].block(frame);
      if (is_in_place_[i]) {
        frame.Reserve(output = TakeInitial(frame, i), bytes, bytes, label);
        from[i] = output.data();
      } else {
        output = frame.Allocate(bytes, label);
      }
      to[i] = output.data();
    }
    if (!length && wanted.back())
      to.back() = (outputs.back().block(frame) = frame.Allocate(sizeof(int64_t), label)).data();

    const auto reserve = [&](int64_t used, int64_t rows) {
      for (const size_t i : stacks) {
        const int64_t bytes = results[i].bytes(frame);
        frame.Reserve(outputs[i].block(frame), used * bytes, BytesOfRows(rows, bytes), label);
        to[i] = outputs[i].block(frame).data();
      }
      return rows;
    };
    const Block scratch = frame.Allocate(flow->scratch_bytes(), label);
    const int64_t steps =
        flow->Run(from, to, scratch.data(), reserve(0, length.value_or(first_rows_)),
                  [&](int64_t rows) { return reserve(rows, 2 * rows); });
    for (const size_t i : stacks) outputs[i].SettleLikeStack(frame, steps, results[i], label);
  }

 private:
  const Ir& ir_;
  const Node& node_;
  PlanCache<LoopFlow> flows_;
  std::vector<int> symbols_;
  std::vector<bool> is_in_place_;
  int64_t first_rows_ =
      1;  // Of the stacks of a while. Growing tiny ones would cost more than the steps.
};

// Any other loop. Between steps, its state is in the slots of the body's parameters.
class ResizingLoopStage final : public LoopStage {
 public:
  ResizingLoopStage(StageContext& context, const NodeView& op,
                    const std::vector<bool>& wanted_outputs, const std::vector<bool>& last_used)
      : LoopStage(context, op, wanted_outputs, last_used),
        reverse_(op.Is(ops::kScan) && op.Get<bool>("reverse")) {
    const int body = op.descriptor().regions - 1;
    Schedule::Request request = {op.node().regions[body], ResultsToCompute(op, body, wanted)};
    for (size_t i = 0; i < states; ++i) {
      const std::optional<ListState> list = AsListState(op, static_cast<int>(i));
      if (list) request.results[i] = list->piece;
      if (!list) request.given_up.push_back(BodyOf(op).parameters[i]);
      pieces_.push_back(list ? std::optional(Port(context, list->piece)) : std::nullopt);
    }
    for (size_t i = states; i < results.size(); ++i) {
      const std::optional<ValueId> vector = JoinedVector(op, static_cast<int>(i));
      pieces_.push_back(vector ? std::optional(Port(context, *vector)) : std::nullopt);
    }
    body_.emplace(context, request);
    for (const ValueId id : request.results) {
      const Value& value = context.ir.value(id);
      if (value.region == request.region && value.producer != kNoNode)
        computed_.push_back(context.slots.Of(id));
    }
    if (op.Is(ops::kScan)) return;
    const Region& condition = op.region(0);
    condition_.emplace(Condition{Schedule(context, {op.node().regions[0], condition.results}),
                                 PortsOf(context, condition.parameters),
                                 Port(context, condition.results.front())});
  }

  void Run(Frame& frame) const override {
    const std::optional<int64_t> length = Begin(frame);
    for (size_t i = 0; i < states; ++i) parameters[i].block(frame) = TakeInitial(frame, i);
    int64_t step = 0;
    for (; length ? step < *length : Holds(frame); ++step) {
      RunMeter::CountIteration();
      const int64_t row = reverse_ ? *length - 1 - step : step;
      for (size_t i = states; i < parameters.size(); ++i) {
        const int64_t bytes = parameters[i].bytes(frame);
        parameters[i].block(frame) = inputs[i].block(frame).From(row * bytes);
      }
      body_->Run(frame);
      for (const size_t i : stacks) {
        if (pieces_[i]) {
          Join(frame, i, step);
        } else {
          Stack(frame, i, step, row, length);
        }
      }
      Advance(frame);
    }

    for (size_t i = states; i < parameters.size(); ++i) parameters[i].block(frame) = {};
    for (size_t i = 0; i < states; ++i) {
      outputs[i].SettleLike(frame, parameters[i], label);
      Block last = std::move(parameters[i].block(frame));
      if (wanted[i]) outputs[i].block(frame) = std::move(last);
    }
    for (const size_t i : stacks) {
      if (step > 0) break;
      outputs[i].block(frame) =
          frame.Allocate(outputs[i].BytesOf(outputs[i].EmptyShape(frame)), label);
    }
    if (length || !wanted.back()) return;
    Block& trips = outputs.back().block(frame) = frame.Allocate(sizeof step, label);
    backend.Write(trips.data(), &step, sizeof step);
  }

 private:
  struct Condition {
    Schedule schedule;
    std::vector<Port> parameters;
    Port verdict;
  };

  bool Holds(Frame& frame) const {
    for (size_t i = 0; i < states; ++i) {
      condition_->parameters[i].SettleLike(frame, parameters[i], label);
      condition_->parameters[i].block(frame) = Block::Borrow(parameters[i].block(frame).data());
    }
    condition_->schedule.Run(frame);
    return backend.IsTrue(condition_->verdict.block(frame).data());
  }

  void Stack(Frame& frame, size_t i, int64_t step, int64_t row,
             std::optional<int64_t> length) const {
    if (step > 0 && !results[i].is_fixed()) RequireShapeOfStack(frame, i, step);
    const int64_t bytes = results[i].bytes(frame);
    const int64_t rows = length.value_or(step + 1);
    Block& stack = outputs[i].block(frame);
    if (!length || step == 0) frame.Reserve(stack, step * bytes, BytesOfRows(rows, bytes), label);
    backend.CopyIfApart(stack.data() + row * bytes, results[i].block(frame).data(), bytes);
    outputs[i].SettleLikeStack(frame, rows, results[i], label);
  }

  void RequireShapeOfStack(const Frame& frame, size_t i, int64_t step) const {
    const SmallShape shape = results[i].shape(frame);
    const SmallShape before = outputs[i].shape(frame);
    if (std::equal(shape.begin(), shape.end(), before.begin() + 1)) return;
    Fail(ErrorCode::kShapeMismatch, label, ": its outputs are stacked, and must have one shape, ",
         "but step ", step, " gives ", Bracketed(shape), " after ",
         Bracketed(std::span(before).subspan(1)), ".\nConcatenate them to the state instead.");
  }

  void Join(Frame& frame, size_t i, int64_t step) const {
    const SmallShape before = step == 0 ? SmallShape{0} : outputs[i].shape(frame);
    const SmallShape after = {before[0] + pieces_[i]->shape(frame)[0]};
    Extend(frame, outputs[i].block(frame), outputs[i].BytesOf(before), pieces_[i]->block(frame),
           outputs[i].BytesOf(after) - outputs[i].BytesOf(before));
    outputs[i].Settle(frame, after, label);
  }

  void Extend(Frame& frame, Block& list, int64_t used, const Block& piece, int64_t bytes) const {
    frame.Reserve(list, used, used + bytes, label);
    backend.CopyIfApart(list.data() + used, piece.data(), bytes);
  }

  void Append(Frame& frame, size_t i, const Block& piece) const {
    const SmallShape before = parameters[i].shape(frame);
    const SmallShape added = pieces_[i]->shape(frame);
    if (!std::equal(added.begin() + 1, added.end(), before.begin() + 1)) {
      Fail(ErrorCode::kShapeMismatch, label, ": an array of the shape ", Bracketed(added),
           " cannot be appended to one of the shape ", Bracketed(before), ".");
    }
    Extend(frame, parameters[i].block(frame), parameters[i].BytesOf(before), piece,
           parameters[i].BytesOf(added));
  }

  // All of the new state is taken before any of the old is replaced.
  void Advance(Frame& frame) const {
    absl::InlinedVector<std::pair<Block, SmallShape>, 32> next(states);
    for (size_t i = 0; i < states; ++i) {
      next[i].first = (pieces_[i] ? *pieces_[i] : results[i]).block(frame);
      if (!IsFixed(i)) next[i].second = results[i].shape(frame);
    }
    for (const int slot : computed_) frame.values[slot] = {};
    for (size_t i = 0; i < states; ++i) {
      if (pieces_[i]) {
        Append(frame, i, next[i].first);
      } else {
        parameters[i].block(frame) = std::move(next[i].first);
      }
    }
    for (size_t i = 0; i < states; ++i) {
      if (!IsFixed(i)) SettleState(frame, i, next[i].second);
    }
  }

  bool reverse_;
  std::vector<std::optional<Port>>
      pieces_;  // By result: what a step appends, if it is a list or is joined.
  std::optional<Schedule> body_;
  std::vector<int> computed_;  // The slots of the body's results.
  std::optional<Condition> condition_;
};

}  // namespace

std::unique_ptr<Stage> MakeLoopStage(StageContext& context, const NodeView& op,
                                     const std::vector<bool>& wanted,
                                     const std::vector<bool>& last_used) {
  if (HasStagedRegions(op, wanted))
    return std::make_unique<ResizingLoopStage>(context, op, wanted, last_used);
  return std::make_unique<FixedLoopStage>(context, op, wanted, last_used);
}

}  // namespace cotangent
