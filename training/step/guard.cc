#include "cotangent/training/step/guard.h"

#include <mutex>
#include <shared_mutex>

#include "cotangent/core/message.h"
#include "cotangent/executors/runtime/magnitude_check.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/kernels/cpu/reduce.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent {
namespace {

// Our checks throw as the model's own do, so their reasons are set between these.
constexpr std::string_view kOpening = "[step refused: ";
constexpr char kClosing = ']';

std::string Marked(std::string_view reason) { return Text(kOpening, reason, kClosing); }

SDVariable CheckGradient(const SDVariable& token, const SDVariable& weight,
                         const SDVariable& gradient) {
  return RefuseUnless(token, IsFinite(gradient),
                      Text("the gradient of ", Quoted(weight.name()), " is not finite."));
}

// An element that was not finite before, such as the -infinity of a mask, may stay as it is.
SDVariable CheckAssignment(const SDVariable& token, const Assignment& assignment) {
  const auto& [before, after, owner, key] = assignment;
  const std::string what = key.empty()
                               ? Quoted(owner.name())
                               : Text("the updater's ", Quoted(key), " for ", Quoted(owner.name()));
  return RefuseUnless(token, Or(IsFinite(after), Or(Equal(after, before), IsNan(before))),
                      Text("this training step would make ", what, " non-finite."));
}

}  // namespace

SDVariable RefuseUnless(const SDVariable& x, const SDVariable& condition, std::string_view reason) {
  return Check(x, condition, Marked(reason));
}

std::optional<std::string> RefusalIn(const Error& error) {
  std::string_view message = error.what();
  const size_t opening = message.find(kOpening);
  if (opening == std::string_view::npos) return std::nullopt;
  message.remove_prefix(opening + kOpening.size());
  return std::string(message.substr(0, message.rfind(kClosing)));
}

void Guard::Gradient(const SDVariable& weight, const SDVariable& gradient) {
  gradients_.emplace_back(weight, gradient);
}

void Guard::Screen(const SDVariable& weight, const Variables& values) {
  screened_weights_.insert(weight.id());
  screened_values_.insert(screened_values_.end(), values.begin(), values.end());
}

void Guard::Watch(const std::vector<Assignment>& assignments) {
  for (const Assignment& assignment : assignments) {
    if (assignment.owner.valid() && IsFloat(assignment.value.dtype()))
      watched_.push_back(assignment);
  }
}

SDVariable Guard::ScreenedChecks(SDVariable token) const {
  token = CheckMagnitudes(token, screened_values_, kModerateGradient, Marked(kFailedScreen));
  for (const auto& [weight, gradient] : gradients_) {
    if (!IsScreened(weight)) token = CheckGradient(token, weight, gradient);
  }
  for (const Assignment& assignment : watched_) {
    if (!IsScreened(assignment.owner)) token = CheckAssignment(token, assignment);
  }
  return token;
}

SDVariable Guard::ExactChecks(SDVariable token) const {
  for (const auto& [weight, gradient] : gradients_) token = CheckGradient(token, weight, gradient);
  for (const Assignment& assignment : watched_) token = CheckAssignment(token, assignment);
  return token;
}

SDVariable Guard::IsModerate(Ir& ir) const {
  SDVariable moderate = Full(ir, {DataType::kBool, {}}, 1);
  const auto require = [&](const SDVariable& x, double limit) {
    moderate = And(moderate, Equal(Sum(Cast(Not(Abs(x) <= limit), DataType::kFloat32)), 0));
  };
  for (const SDVariable& x : screened_values_) require(x, kModerateGradient);
  for (const Assignment& assignment : watched_) {
    if (!assignment.key.empty()) require(assignment.value, kModerateState);
  }
  return moderate;
}

GuardedRun Guard::Finish(const Variables& outputs,
                         const std::vector<Assignment>& assignments) const {
  GuardedRun run = {IdsOf(outputs), IdsOf(outputs)};
  run.screened_outputs.front() = ScreenedChecks(outputs.front()).id();
  run.exact_outputs.front() = ExactChecks(outputs.front()).id();
  run.exact_outputs.push_back(IsModerate(outputs.front().ir()).id());
  for (const Assignment& assignment : assignments)
    run.updates.push_back({assignment.variable.id(), assignment.value.id()});
  return run;
}

bool IsModerate(const Ir& graph, const UpdaterState& state) {
  const std::shared_lock lock(graph.weights().mutex());
  for (const auto& [weight, arrays] : state) {
    for (const auto& [key, array] : arrays) {
      graph.weights().device_copies().BringToHost(array);
      if (!cpu::AllWithin(array.dtype(), array.raw_data(), array.size(), kModerateState))
        return false;
    }
  }
  return true;
}

}  // namespace cotangent
