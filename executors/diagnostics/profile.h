// Where a run's time goes, step by step.
//
//   trainer.Step(batch);  // Compiles the plan.
//   Profile profile = Profile::Of([&] { for (int i = 0; i < 20; ++i) trainer.Step(batch); });
//   std::cout << profile.Table();

#ifndef COTANGENT_EXECUTORS_DIAGNOSTICS_PROFILE_H_
#define COTANGENT_EXECUTORS_DIAGNOSTICS_PROFILE_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace cotangent {

// The timings of some work. `Of` makes one.
struct Profile {
  // One step of a plan, which is one kernel.
  struct Step {
    // An op's name, "fused" for several elementwise ops, or "copy" for a change of layout. An op
    // that takes in the elementwise work before or after it reads "fused+sum" or "matmul+fused",
    // and one that has no tuned kernel reads "svd (reference)".
    std::string op;
    // Its largest operands and results, such as "float32[8, 784], float32[784, 10] -> ...".
    std::string types;
    // The graph's variables that it computes or helps to, in order.
    std::vector<std::string> names;
    // Of one call: the arithmetic that the op's definition takes, and the size of its operands and
    // results. An elementwise op counts once for each element, whatever it is.
    double flops = 0;
    double bytes = 0;

    int64_t calls = 0;
    // Of all calls. That of a loop or a branch leaves out its body's steps, which have their own.
    double seconds = 0;
  };

  // One execution of a step.
  struct Call {
    int step;      // Its position in `steps`.
    double start;  // In seconds, since the profile began.
    double end;
  };

  // Times every step of the plans that `work` runs on this thread, on the CPU or the GPU. The GPU
  // is then awaited after each step. The reference executor has no plans.
  static Profile Of(const std::function<void()>& work);

  // The time of each op, and then the slowest steps.
  std::string Table(int max_steps = 20) const;
  // JSON in the trace event format, for Perfetto or chrome://tracing.
  std::string ChromeTrace() const;

  std::vector<Step> steps;  // In the order of their first calls.
  std::vector<Call> calls;  // The first million, in the order in which they ended.
  double seconds = 0;       // Of all of `work`.
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_DIAGNOSTICS_PROFILE_H_
