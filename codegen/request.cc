#include "cotangent/codegen/request.h"

#include <algorithm>
#include <map>
#include <set>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/training/step/step_graph.h"

namespace cotangent::codegen {
namespace {

Variables InputsOf(const Graph& graph, const CExportOptions& options) {
  Variables inputs = options.inputs.value_or(graph.Variables(VariableKind::kPlaceholder));
  std::set<ValueId> seen;
  for (const SDVariable& x : inputs) {
    if (!seen.insert(graph.ir().RootIdOf(x)).second)
      Fail(ErrorCode::kInvalidArgument, "the input ", Quoted(x.name()), " is listed twice.");
    if (x.kind() != VariableKind::kPlaceholder && x.kind() != VariableKind::kVariable) {
      Fail(ErrorCode::kInvalidArgument, "an input of a C function is a placeholder or a variable, ",
           "and the kind of ", Quoted(x.name()), " is ", NameOf(x.kind()), ".");
    }
  }
  return inputs;
}

// Those that need the trainer to run a second plan, or the same one again.
void RefuseSettingsBeyondOneCall(const TrainingSettings& settings) {
  if (settings.accumulate > 1 || settings.compute_type == DataType::kFloat16) {
    Fail(ErrorCode::kUnsupported, "a training step in C cannot ",
         settings.accumulate > 1 ? "accumulate batches" : "scale its loss for float16",
         ". Make a Trainer without that setting, and export then.");
  }
}

// The names of the step's own variables, by the addresses of their arrays.
std::map<const void*, std::string> StateNames(const Graph& graph, const StepGraph& step,
                                              const Counters& counters) {
  std::map<const void*, std::string> names = {{Residency::AddressOf(counters.steps), "steps"},
                                              {Residency::AddressOf(counters.epochs), "epochs"}};
  for (const auto& [weight, arrays] : step.state) {
    for (const auto& [key, array] : arrays)
      names.emplace(Residency::AddressOf(array), graph.ir().value(weight).name + "/" + key);
  }
  return names;
}

Request TrainingStep(const Graph& graph, const Variables& inputs, const Variables& watched) {
  const std::optional<TrainingConfig>& config = graph.ir().record().training;
  if (!config || graph.Losses().empty()) {
    Fail(ErrorCode::kInvalidArgument,
         "the graph records no training. Make a Trainer for it first, ",
         "or train it with the command.");
  }
  const TrainingRule rule = RuleOf(*config);
  RefuseSettingsBeyondOneCall(rule.settings);
  const Counters counters = CountersFor(graph.ir(), rule.name);
  const StepGraph step = BuildStep(graph, {graph.Losses(), rule, counters, NamesOf(watched)});

  const Ir& ir = *step.ir;
  Request request = {.ir = step.ir, .updates = step.main.updates, .training = true};
  for (const SDVariable& x : inputs) request.inputs.push_back(ir.Handle(ir.Find(x.name())));
  for (size_t i = 0; i <= watched.size(); ++i)
    request.outputs.push_back(
        {ir.Handle(step.main.exact_outputs[i]), i == 0 ? "loss" : watched[i - 1].name()});
  const std::map<const void*, std::string> names = StateNames(graph, step, counters);
  for (const SDVariable& x : ir.Handles(ir.sources())) {
    if (x.kind() != VariableKind::kVariable) continue;
    const auto name = names.find(Residency::AddressOf(ir.value(x.id()).array.value()));
    if (name == names.end() &&
        std::ranges::count(request.updates, x.id(), &StateUpdate::variable) == 0)
      continue;
    if (std::ranges::count(request.inputs, x.id(), &SDVariable::id) > 0) {
      Fail(ErrorCode::kInvalidArgument, Quoted(x.name()),
           " cannot be an input of a step that updates it. It is a member of the state.");
    }
    request.state.push_back({x, name == names.end() ? x.name() : name->second});
  }
  return request;
}

}  // namespace

Request RequestOf(const Graph& graph, const CExportOptions& options) {
  const Variables inputs = InputsOf(graph, options);
  for (const SDVariable& y : options.outputs) graph.ir().RootIdOf(y);
  if (options.training_step) return TrainingStep(graph, inputs, options.outputs);
  Request request = {.ir = graph.ir().shared_from_this(),
                     .inputs = inputs,
                     .training = graph.ir().record().RunsInTrainingMode()};
  for (const SDVariable& y : options.outputs.empty() ? graph.Outputs() : options.outputs)
    request.outputs.push_back({y, y.name()});
  if (request.outputs.empty())
    Fail(ErrorCode::kInvalidArgument, "the graph has no outputs. Name the variables to compute.");
  return request;
}

}  // namespace cotangent::codegen
