#include "cotangent/executors/diagnostics/recorder.h"

#include <utility>

#include "cotangent/executors/diagnostics/description.h"

namespace cotangent {
namespace {

constexpr size_t kMostCalls = 1'000'000;

}  // namespace

double Recorder::Now() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void Recorder::Run(const Plan& plan, RunStep run_step) {
  const auto [entry, is_new] = first_steps_.try_emplace(plan.function.ir, profile_.steps.size());
  if (is_new) {
    for (Profile::Step& step : Describe(plan)) profile_.steps.push_back(std::move(step));
  }
  int index = entry->second;
  for (const Step& step : plan.steps) {
    const double credited_before = credited_;
    const double start = Now();
    run_step(step);
    const double end = Now();
    const double own = end - start - (credited_ - credited_before);
    credited_ += own;
    profile_.steps[index].seconds += own;
    ++profile_.steps[index].calls;
    if (profile_.calls.size() < kMostCalls) profile_.calls.push_back({index, start, end});
    ++index;
  }
}

Profile Profile::Of(const std::function<void()>& work) {
  Profile profile;
  {
    const Recorder recorder(profile);
    work();
  }
  return profile;
}

}  // namespace cotangent
