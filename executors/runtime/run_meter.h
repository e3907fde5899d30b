// Holds the run on this thread to its `RunLimits`. Without any, each call here is one test of a
// pointer. Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_RUN_METER_H_
#define COTANGENT_EXECUTORS_RUNTIME_RUN_METER_H_

#include <cstdint>

#include "cotangent/executors/runtime/run_limits.h"

namespace cotangent {

// One lives for each run.
class RunMeter {
 public:
  RunMeter();
  RunMeter(const RunMeter&) = delete;
  RunMeter& operator=(const RunMeter&) = delete;
  ~RunMeter();

  // Whether the current run has limits at all.
  static bool IsOn();
  static void CheckStop();
  // Also checks for a stop.
  static void CountIteration();

  // Counts memory for as long as it lives.
  class Memory {
   public:
    explicit Memory(int64_t bytes);
    Memory(const Memory&) = delete;
    Memory& operator=(const Memory&) = delete;
    ~Memory();

    // What was asked for, whether or not the run limits memory.
    int64_t bytes() const { return bytes_; }

   private:
    int64_t bytes_;
    RunMeter* meter_ = nullptr;  // Null if they are not counted.
  };

 private:
  const RunLimits* limits_;
  RunMeter* outer_;
  int64_t bytes_ = 0;
  int64_t iterations_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_RUN_METER_H_
