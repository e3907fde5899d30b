// Times the steps of plans for `Profile::Of`. Internal.

#ifndef COTANGENT_EXECUTORS_DIAGNOSTICS_RECORDER_H_
#define COTANGENT_EXECUTORS_DIAGNOSTICS_RECORDER_H_

#include <chrono>
#include <map>
#include <memory>
#include <vector>

#include "cotangent/executors/diagnostics/profile.h"
#include "cotangent/executors/runtime/step_loop.h"

namespace cotangent {

class Recorder final : public StepObserver {
 public:
  explicit Recorder(Profile& profile) : profile_(profile) {}
  ~Recorder() override { profile_.seconds = Now(); }

  void Run(const Plan& plan, RunStep run_step) override;

 private:
  double Now() const;

  Profile& profile_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  // Where each plan's steps begin in the profile's. Each plan has a graph of its own, which is kept
  // so that no later one gets its address.
  std::map<std::shared_ptr<const Ir>, int> first_steps_;
  // The time that has been credited to any step, which tells what a loop's body has taken.
  double credited_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_DIAGNOSTICS_RECORDER_H_
