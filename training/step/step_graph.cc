#include "cotangent/training/step/step_graph.h"

#include <algorithm>
#include <utility>

#include "absl/strings/strip.h"
#include "cotangent/autodiff/reverse.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/training/parallel/rank_sums.h"
#include "cotangent/training/step/accumulation.h"
#include "cotangent/training/step/forward_pass.h"
#include "cotangent/training/step/step_memory.h"
#include "cotangent/training/step/wide_copies.h"

namespace cotangent {
namespace {

constexpr DataType kScalarType = DataType::kFloat64;

SDVariable Times(const SDVariable& x, const SDVariable& scalar) {
  return x * Cast(scalar, x.dtype());
}

SDVariable NormOf(const Variables& gradients) {
  SDVariable squares = Cast(Sum(Square(gradients.front())), kScalarType);
  for (const SDVariable& g : std::span(gradients).subspan(1))
    squares += Cast(Sum(Square(g)), kScalarType);
  return Sqrt(squares);
}

class StepBuilder {
 public:
  StepBuilder(const Graph& graph, const StepRequest& request)
      : graph_(graph),
        request_(request),
        settings_(request.rule.settings),
        forward_(graph, {settings_.compute_type, request.exchange ? request.exchange->rank() : 0,
                         request.losses}),
        scope_(forward_.graph(), "training"),
        memory_(ir()),
        steps_(memory_.Hold(request.counters.steps)),
        loss_scale_(memory_.Hold(request.counters.loss_scale)),
        clock_{steps_, memory_.Hold(request.counters.epochs)} {}

  StepGraph Build() && {
    Variables losses;
    for (const SDVariable& loss : request_.losses) losses.push_back(forward_.Of(loss));
    loss_ = TotalOf(losses);
    for (const StateUpdate& update : forward_.updates())
      statistics_.push_back(WideUpdate(memory_, update));
    if (settings_.accumulate > 1 || request_.exchange) {
      DifferentiateBySums();
    } else {
      Differentiate();
    }
    rules_ = request_.rule.rules_for(weights_);
    const SDVariable rate = request_.rule.learning_rate(clock_);

    Variables outputs = {CheckedLoss()};
    for (const std::string& name : request_.watched) outputs.push_back(Watched(name));
    AssignStatistics();
    if (settings_.accumulate > 1) {
      BuildAccumulation(outputs, rate);
    } else {
      Guard guard;
      Update(gradients_, guard, outputs.front());
      step_.main = Finish(guard, outputs, memory_.TakeAssignments());
    }

    SDVariable penalty = clock_.Constant(0);
    for (size_t i = 0; i < weights_.size(); ++i) penalty += rules_[i].penalty(weights_[i], clock_);
    step_.learning_rate = rate.id();
    step_.penalty = penalty.id();
    step_.state = memory_.StateFor(graph_.ir());
    step_.ir = ir().shared_from_this();
    return std::move(step_);
  }

 private:
  Ir& ir() { return forward_.graph().ir(); }
  bool scales_loss() const { return settings_.compute_type == DataType::kFloat16; }

  // For each trainable variable, times the loss scale. Zero gradients are not `valid()`.
  Variables ScaledGradients(const SDVariable& value) {
    const SDVariable seed = scales_loss() ? Cast(loss_scale_, value.dtype()) : OnesLike(value);
    return Backpropagate({value}, {seed}, forward_.graph().TrainableVariables());
  }

  void RequireWeights() const {
    if (!weights_.empty()) return;
    Fail(ErrorCode::kInvalidArgument, "the loss ", Quoted(request_.losses.front().name()),
         " depends on no trainable variable. Make the weights with Graph::Variable.");
  }

  void Differentiate() {
    const Variables trainable = forward_.graph().TrainableVariables();
    const Variables gradients = ScaledGradients(loss_);
    for (size_t i = 0; i < trainable.size(); ++i) {
      if (!gradients[i].valid()) continue;
      weights_.push_back(trainable[i]);
      const SDVariable g = Widened(gradients[i]);
      gradients_.push_back(scales_loss() ? Times(g, 1 / loss_scale_) : g);
    }
    RequireWeights();
  }

  // For a batch that is merged with others. Each term of the loss takes a backward pass.
  void DifferentiateBySums() {
    const SDVariable weight = ir().AddSource(
        {ir().names().Fresh("weight"), {kScalarType, {}}, VariableKind::kPlaceholder});
    step_.weight_input = weight.name();
    const SplitLoss& split =
        split_.emplace(loss_, SplitLoss::Options{settings_.loss_sums_rows, weight});
    sums_.amounts = split.amounts();
    Variables factors;
    for (const SplitLoss::Term& term : split.terms())
      factors.push_back(scales_loss() ? term.factor / loss_scale_ : term.factor);

    const NodeId backward = ir().node_count();
    std::vector<Variables> by_term;
    for (const SplitLoss::Term& term : split.terms())
      by_term.push_back(ScaledGradients(term.value));
    const Variables trainable = forward_.graph().TrainableVariables();
    for (size_t i = 0; i < trainable.size(); ++i) {
      const size_t before = sums_.gradients.size();
      for (size_t term = 0; term < by_term.size(); ++term) {
        if (by_term[term][i].valid())
          sums_.gradients.push_back({term, weights_.size(), by_term[term][i], factors[term]});
      }
      if (sums_.gradients.size() > before) weights_.push_back(trainable[i]);
    }
    RequireWeights();
    if (request_.exchange) {
      step_.buckets = SumOverRanks(sums_, statistics_, backward, clock_.step, *request_.exchange);
      loss_ = split.Loss(sums_.amounts);
    }
    for (BatchSums::Gradient& g : sums_.gradients) g.value = Widened(g.value);
    gradients_ = GradientsOf(split, sums_, weights_.size());
  }

  // `Trainer` answers the second refusal by lowering the loss scale.
  SDVariable CheckedLoss() const {
    SDVariable loss = loss_;
    // A part in which no label counts may have the mean 0 / 0, and still add finite sums.
    const bool is_part = settings_.accumulate > 1 && !split_->is_linear();
    for (const SDVariable& x : is_part ? sums_.amounts : Variables{loss_}) {
      if (request_.is_guarded) loss = RefuseUnless(loss, IsFinite(x), kLossNotFinite);
    }
    if (scales_loss()) loss = RefuseUnless(loss, IsFinite(NormOf(gradients_)), kGradientNotFinite);
    return loss;
  }

  SDVariable Watched(const std::string& name) {
    std::string_view weight = name;
    if (graph_.Has(name) || !absl::ConsumeSuffix(&weight, ".grad")) {
      return forward_.Of(graph_.ir().Handle(graph_.ir().RootIdOf(graph_.Get(name))));
    }
    const SDVariable of = forward_.Of(graph_.Get(weight));
    const auto found = std::ranges::find(weights_, of.id(), &SDVariable::id);
    return found == weights_.end() ? ZerosLike(of) : gradients_[found - weights_.begin()];
  }

  void AssignStatistics() {
    for (size_t i = 0; i < statistics_.size(); ++i)
      AssignWide(memory_, ir().Handle(forward_.updates()[i].variable), statistics_[i]);
    if (const auto random = ir().names().Find(kRandomState);
        random && ir().value(*random).kind == VariableKind::kVariable) {
      SDVariable& state = memory_.Of(ir().Handle(*random));
      state += Arange(ir(), 2, state.dtype());
    }
  }

  // A batch is refused if the update from all batches so far would be. So the one to blame is the
  // one that is dropped, and the update itself, which takes no batch, passes.
  void BuildAccumulation(Variables outputs, SDVariable rate) {
    Accumulation accumulation(memory_, *split_, weights_, sums_);
    step_.batches_gathered = accumulation.batches();
    accumulation.Add();
    const Variables gradients_so_far = accumulation.Gradients();
    const std::vector<Assignment> gathering = memory_.TakeAssignments();
    // A sum or a mean of moderate gradients cannot overflow, and theirs are at hand.
    std::vector<Variables> screened(split_->is_linear() ? weights_.size() : 0);
    for (const BatchSums::Gradient& g : sums_.gradients) {
      if (split_->is_linear()) screened[g.weight] = {g.value, g.factor};
    }
    Guard rehearsal;
    Update(gradients_so_far, rehearsal, outputs.front(), screened);
    rehearsal.Watch(memory_.TakeAssignments());
    step_.main = Finish(rehearsal, outputs, gathering);

    Guard guard;
    Update(accumulation.Gradients(), guard, rate);
    accumulation.Clear();
    step_.flush = Finish(guard, {rate}, memory_.TakeAssignments());
  }

  // Assigns the new weights, state and counters. `token` is the output that carries the checks.
  // `screened` may give, for each weight, what is to be screened in place of its gradient.
  void Update(Variables gradients, Guard& guard, SDVariable& token,
              const std::vector<Variables>& screened = {}) {
    const auto& [clip_value, clip_norm] = settings_.clip;
    for (size_t i = 0; i < weights_.size(); ++i) {
      if (clip_value) gradients[i] = Clip(gradients[i], -*clip_value, *clip_value);
      guard.Gradient(weights_[i], gradients[i]);
      // A 16-bit weight may overflow by a moderate change.
      if (!rules_[i].screened || SizeOf(weights_[i].dtype()) == 2) continue;
      guard.Screen(weights_[i], screened.empty() ? Variables{gradients[i]} : screened[i]);
      guard.Screen(weights_[i], rules_[i].screened(weights_[i], clock_));
    }
    if (clip_norm) {
      const SDVariable norm = NormOf(gradients);
      token = RefuseUnless(token, IsFinite(norm), kGradientNotFinite);
      const SDVariable factor = Minimum(*clip_norm / (norm + 1e-6), 1);
      for (SDVariable& g : gradients) g = Times(g, factor);
    }
    for (size_t i = 0; i < weights_.size(); ++i) UpdateWeight(weights_[i], gradients[i], rules_[i]);
    CountStep();
  }

  void UpdateWeight(const SDVariable& weight, const SDVariable& gradient, const UpdateRule& rule) {
    const Graph::NameScope scope(forward_.graph(), "update/" + weight.name());
    const auto memory = [&](const std::string& name, const TensorType& type,
                            double initial) -> SDVariable& {
      return memory_.Of(weight, rule.name + "/" + name, type, initial);
    };
    AssignWide(memory_, weight, rule.apply({WideValue(memory_, weight), gradient, clock_, memory}));
  }

  GuardedRun Finish(Guard& guard, const Variables& outputs,
                    const std::vector<Assignment>& assignments) const {
    guard.Watch(assignments);
    return request_.is_guarded ? guard.Finish(outputs, assignments)
                               : Guard().Finish(outputs, assignments);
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

  const Graph& graph_;
  const StepRequest& request_;
  const TrainingSettings& settings_;
  ForwardPass forward_;
  Graph::NameScope scope_;
  StepMemory memory_;
  SDVariable& steps_;
  SDVariable& loss_scale_;
  Clock clock_;

  Variables weights_;  // Those that the loss depends on.
  std::vector<UpdateRule> rules_;
  // Of the batch, on all ranks together. There is a statistic for each of the model's updates.
  SDVariable loss_;
  Variables gradients_;
  Variables statistics_;
  // Only where batches are merged.
  std::optional<SplitLoss> split_;
  BatchSums sums_;

  StepGraph step_;
};

}  // namespace

StepGraph BuildStep(const Graph& graph, const StepRequest& request) {
  return StepBuilder(graph, request).Build();
}

}  // namespace cotangent
