#include "cotangent/executors/runtime/step_loop.h"

#include <utility>

namespace cotangent {
namespace {

constinit thread_local StepObserver* current_observer = nullptr;

}  // namespace

StepObserver::StepObserver() : outer_(std::exchange(current_observer, this)) {}

StepObserver::~StepObserver() { current_observer = outer_; }

StepObserver* StepObserver::Current() { return current_observer; }

}  // namespace cotangent
