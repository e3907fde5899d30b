// How executors report their steps to `Profile::Of`. Internal.

#ifndef COTANGENT_EXECUTORS_PROFILING_RECORDER_H_
#define COTANGENT_EXECUTORS_PROFILING_RECORDER_H_

#include <chrono>
#include <map>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cotangent/compiler/function.h"
#include "cotangent/compiler/plan.h"
#include "cotangent/executors/profile.h"

namespace cotangent {

// While it lives, it is its thread's `Current` one.
class Recorder {
 public:
  explicit Recorder(Profile& profile);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  // Null unless a profile is being taken.
  static Recorder* Current();

  // Runs and times each step of the plan that was made from `function`.
  void Run(const Function& function, const Plan& plan, absl::FunctionRef<void(const Step&)> run);

 private:
  double Now() const;

  Profile& profile_;
  Recorder* outer_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  // Where each plan's steps begin in the profile's. Each plan has a graph of its own, which is kept
  // so that no later one gets its address.
  std::map<std::shared_ptr<const Ir>, int> first_steps_;
  // The time that has been credited to any step, which tells what a loop's body has taken.
  double credited_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_PROFILING_RECORDER_H_
