#include "cotangent/training/step/step_graph.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "absl/strings/strip.h"
#include "cotangent/autodiff/reverse.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/ops/arithmetic.h"
#include "cotangent/ops/logic.h"
#include "cotangent/ops/math/clipping.h"
#include "cotangent/ops/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/sources.h"
#include "cotangent/ops/unary.h"
#include "cotangent/training/parallel/averaging.h"
#include "cotangent/training/step/batch_result.h"
#include "cotangent/training/step/forward_pass.h"
#include "cotangent/training/step/step_memory.h"

namespace cotangent {
namespace {

constexpr DataType kScalarType = DataType::kFloat64;

SDVariable Widened(const SDVariable& x) {
  return SizeOf(x.dtype()) > 2 ? x : Cast(x, DataType::kFloat32);
}

SDVariable Times(const SDVariable& x, const SDVariable& scalar) {
  return x * Cast(scalar, x.dtype());
}

SDVariable NormOf(const Variables& gradients) {
  SDVariable squares = Cast(Sum(Square(gradients.front())), kScalarType);
  for (const SDVariable& g : std::span(gradients).subspan(1))
    squares += Cast(Sum(Square(g)), kScalarType);
  return Sqrt(squares);
}

Variables Clipped(Variables gradients, const GradientClipping& clip) {
  if (clip.value) {
    for (SDVariable& g : gradients) g = Clip(g, -*clip.value, *clip.value);
  }
  if (clip.norm) {
    const SDVariable factor = Minimum(*clip.norm / (NormOf(gradients) + 1e-6), 1);
    for (SDVariable& g : gradients) g = Times(g, factor);
  }
  return gradients;
}

class StepBuilder {
 public:
  StepBuilder(Graph& graph, const StepRequest& request)
      : graph_(graph),
        request_(request),
        settings_(request.rule.settings),
        forward_(graph, {settings_.compute_type, request.exchange ? request.exchange->rank() : 0}),
        scope_(forward_.graph(), "training"),
        memory_(ir()),
        steps_(memory_.Hold(request.counters.steps)),
        loss_scale_(memory_.Hold(request.counters.loss_scale)),
        clock_{steps_, memory_.Hold(request.counters.epochs)} {}

  StepGraph Build() && {
    BatchResult batch = Differentiate();
    const std::vector<UpdateRule> rules = request_.rule.rules_for(weights_);
    step_.buckets = batch.buckets;
    step_.sums_rows = sums_rows();
    step_.outputs = {batch.loss.id()};
    for (const std::string& name : request_.watched)
      step_.outputs.push_back(Watched(name, batch).id());

    if (settings_.accumulate > 1) batch = Gather(batch);
    const Variables gradients = Clipped(batch.gradients, settings_.clip);
    SDVariable penalty = clock_.Constant(0);
    for (size_t i = 0; i < weights_.size(); ++i) {
      const Graph::NameScope scope(forward_.graph(), "update/" + weights_[i].name());
      batch.updates.push_back(
          {weights_[i].id(), Updated(weights_[i], gradients[i], rules[i]).id()});
      penalty += rules[i].penalty(weights_[i], clock_);
    }
    CountStep();
    step_.updates = WithMemory(batch.updates);
    step_.learning_rate = request_.rule.learning_rate(clock_).id();
    step_.penalty = penalty.id();
    step_.ir = ir().shared_from_this();

    const std::unique_lock lock(ir().weights_mutex());
    memory_.LeaveWith(graph_.ir(), weights_);
    return std::move(step_);
  }

 private:
  Ir& ir() { return forward_.graph().ir(); }
  bool scales_loss() const { return settings_.compute_type == DataType::kFloat16; }

  bool sums_rows() const {
    const auto grows = [](const SDVariable& loss) {
      return !std::ranges::all_of(loss.shape(), &Dim::is_constant);
    };
    return settings_.loss_sums_rows || std::ranges::any_of(request_.losses, grows);
  }

  std::vector<StateUpdate> WithMemory(std::vector<StateUpdate> updates) const {
    std::ranges::copy(memory_.Updates(), std::back_inserter(updates));
    return updates;
  }

  SDVariable TotalLoss() {
    SDVariable total;
    for (const SDVariable& original : request_.losses) {
      SDVariable loss = Widened(forward_.Of(original));
      if (loss.rank() > 0) loss = Sum(loss);
      total = total.valid() ? total + Cast(loss, total.dtype()) : loss;
    }
    return total;
  }

  BatchResult Differentiate() {
    BatchResult batch = {.loss = TotalLoss(), .updates = ir().state_updates};
    const SDVariable seed =
        scales_loss() ? Cast(loss_scale_, batch.loss.dtype()) : OnesLike(batch.loss);
    const NodeId backward = ir().node_count();
    const Variables trainable = forward_.graph().TrainableVariables();
    const Variables gradients = Backpropagate({batch.loss}, {seed}, trainable);
    for (size_t i = 0; i < trainable.size(); ++i) {
      if (!gradients[i].valid()) continue;
      weights_.push_back(trainable[i]);
      batch.gradients.push_back(gradients[i]);
    }
    if (weights_.empty()) {
      Fail(ErrorCode::kInvalidArgument, "the loss ", Quoted(request_.losses.front().name()),
           " depends on no trainable variable. Make the weights with Graph::Variable.");
    }
    if (request_.exchange)
      batch = AverageOverRanks(batch, backward, clock_.step, *request_.exchange);
    if (request_.exchange && sums_rows()) {
      batch.loss = Times(batch.loss, batch.weight);
      for (SDVariable& g : batch.gradients) g = Times(g, batch.weight);
    }
    for (SDVariable& g : batch.gradients)
      g = scales_loss() ? Times(Widened(g), 1 / loss_scale_) : Widened(g);

    if (request_.check_loss)
      batch.loss = Check(batch.loss, IsFinite(batch.loss), std::string(kLossNotFinite));
    if (scales_loss() || settings_.clip.norm) {
      batch.loss =
          Check(batch.loss, IsFinite(NormOf(batch.gradients)), std::string(kGradientNotFinite));
    }
    if (const auto random = ir().names().Find(kRandomState);
        random && ir().value(*random).kind == VariableKind::kVariable) {
      const SDVariable state = ir().Handle(*random);
      batch.updates.push_back({*random, (state + Arange(ir(), 2, state.dtype())).id()});
    }
    return batch;
  }

  SDVariable Watched(const std::string& name, const BatchResult& batch) {
    std::string_view weight = name;
    if (graph_.Has(name) || !absl::ConsumeSuffix(&weight, ".grad")) {
      return forward_.Of(graph_.ir().Handle(graph_.ir().RootIdOf(graph_.Get(name))));
    }
    const SDVariable of = forward_.Of(graph_.Get(weight));
    const auto found = std::ranges::find(weights_, of.id(), &SDVariable::id);
    return found == weights_.end() ? ZerosLike(of) : batch.gradients[found - weights_.begin()];
  }

  // Ends the batch's part of the step by adding to the gathered gradients, and returns what the
  // update starts from. Each weight has its own total, since it may be unfrozen meanwhile.
  BatchResult Gather(BatchResult batch) {
    const TensorType scalar = {kScalarType, {}};
    if (sums_rows()) batch.weight = clock_.Constant(1);
    if (!batch.weight.valid()) {
      batch.weight =
          ir().AddSource({ir().names().Fresh("weight"), scalar, VariableKind::kPlaceholder});
      step_.weight_input = batch.weight.name();
    }
    BatchResult gathered;
    std::vector<SDVariable*> sums = {
        &(memory_.Of(weights_.front(), "gathered/batches", scalar) += 1)};
    for (size_t i = 0; i < weights_.size(); ++i) {
      const SDVariable& g = batch.gradients[i];
      SDVariable& total = memory_.Of(weights_[i], "gathered/weight", scalar);
      SDVariable& sum =
          memory_.Of(weights_[i], "gathered/gradient", {g.dtype(), weights_[i].shape()});
      gathered.gradients.push_back(sums_rows() ? sum : ChainMul(sum, Cast(1 / total, g.dtype())));
      sums.insert(sums.end(), {&(total += batch.weight), &(sum += Times(g, batch.weight))});
    }
    step_.gathering_updates = WithMemory(batch.updates);
    step_.batches_gathered = memory_.ArrayOf(weights_.front(), "gathered/batches");
    for (SDVariable* sum : sums) *sum = Full(ir(), sum->type(), 0);
    return gathered;
  }

  SDVariable Updated(const SDVariable& weight, const SDVariable& gradient, const UpdateRule& rule) {
    const auto memory = [&](const std::string& name, const TensorType& type,
                            double initial) -> SDVariable& {
      return memory_.Of(weight, rule.name + "/" + name, type, initial);
    };
    return Cast(rule.apply({Widened(weight), gradient, clock_, memory}), weight.dtype());
  }

  // The loss scale tries to rise now and then, and `Trainer` lowers it when gradients overflow.
  void CountStep() {
    constexpr int kStepsBetweenRises = 2000;
    constexpr double kGreatestScale = 0x1p24;
    steps_ += 1;
    if (!scales_loss()) return;
    loss_scale_ = Select(Equal(Mod(steps_, kStepsBetweenRises), 0),
                         Minimum(2 * loss_scale_, kGreatestScale), loss_scale_);
  }

  Graph& graph_;
  const StepRequest& request_;
  const TrainingSettings& settings_;
  ForwardPass forward_;
  Graph::NameScope scope_;
  StepMemory memory_;
  SDVariable& steps_;
  SDVariable& loss_scale_;
  Clock clock_;
  Variables weights_;  // Those that the loss depends on.
  StepGraph step_;
};

}  // namespace

StepGraph BuildStep(Graph& graph, const StepRequest& request) {
  return StepBuilder(graph, request).Build();
}

}  // namespace cotangent
