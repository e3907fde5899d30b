#include "cotangent/executors/runtime/run_limits.h"

#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/executors/runtime/run_meter.h"

namespace cotangent {
namespace {

constinit thread_local const RunLimits* current_limits = nullptr;
constinit thread_local RunMeter* current_meter = nullptr;

}  // namespace

ScopedRunLimits::ScopedRunLimits(RunLimits limits)
    : limits_(std::move(limits)), outer_(current_limits) {
  if (limits_.memory_bytes.value_or(0) < 0 || limits_.loop_iterations.value_or(0) < 0) {
    Fail(ErrorCode::kInvalidArgument, "a run's limits cannot be negative.");
  }
  current_limits = &limits_;
}

ScopedRunLimits::~ScopedRunLimits() { current_limits = outer_; }

RunMeter::RunMeter() : limits_(current_limits), outer_(current_meter) {
  if (limits_ && limits_->stop.stop_requested())
    Fail(ErrorCode::kCancelled, "the run was cancelled.");
  current_meter = limits_ ? this : nullptr;
}

RunMeter::~RunMeter() { current_meter = outer_; }

bool RunMeter::IsOn() { return current_meter != nullptr; }

void RunMeter::CheckStop() {
  if (current_meter && current_meter->limits_->stop.stop_requested()) {
    Fail(ErrorCode::kCancelled, "the run was cancelled.");
  }
}

void RunMeter::CountIteration() {
  if (!current_meter) return;
  CheckStop();
  const std::optional<int64_t>& most = current_meter->limits_->loop_iterations;
  if (most && ++current_meter->iterations_ > *most) {
    Fail(ErrorCode::kLimitExceeded, "the run's loops exceed its limit of ", *most, " iterations.");
  }
}

RunMeter::Memory::Memory(int64_t bytes) : bytes_(bytes) {
  if (!current_meter || !current_meter->limits_->memory_bytes) return;
  const int64_t most = *current_meter->limits_->memory_bytes;
  if (bytes > most - current_meter->bytes_) {
    Fail(ErrorCode::kLimitExceeded, "the run needs ",
         static_cast<uint64_t>(current_meter->bytes_) + bytes, " bytes or more, and its limit is ",
         most, ".");
  }
  meter_ = current_meter;
  meter_->bytes_ += bytes;
}

RunMeter::Memory::~Memory() {
  if (meter_) meter_->bytes_ -= bytes_;
}

}  // namespace cotangent
