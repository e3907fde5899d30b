// What every call into a stand-in shares: the lock, the refusals and the controls.

#ifndef COTANGENT_TESTS_CUDA_STAND_INS_CALLS_H_
#define COTANGENT_TESTS_CUDA_STAND_INS_CALLS_H_

#include <cuda.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "cotangent/tests/cuda/stand_ins/controls.h"

namespace cotangent::stand_in {

Controls& TheControls();

// Guards all state, and is held while work runs. Only the wait for a compiler releases it. These
// libraries are not instrumented, so ThreadSanitizer would not see a finer scheme's atomics.
std::mutex& TheMutex();

// The one `T`, which is never destroyed: callers' static destructors may still need it.
template <typename T>
T& Immortal() {
  static T* const kInstance = new T;
  return *kInstance;
}

int64_t EnvironmentNumber(const char* name, int64_t otherwise);

template <typename... Parts>
std::string Concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

// Thrown to end a call with `status`. It has no message if the caller made no mistake.
template <typename Status>
struct Refusal {
  Status status;
  std::string message;
};

template <typename Status, typename... Parts>
void Require(bool condition, Status status, const Parts&... parts) {
  if (condition) return;
  if constexpr (sizeof...(parts) == 0) {
    throw Refusal<Status>{status, ""};
  } else {
    throw Refusal<Status>{status, Concat(parts...)};
  }
}

// Prints and counts a mistake, unless the message is empty.
void Report(std::string_view where, std::string_view message);

// The status that `Controls::FailCall` gave, if this is the call that must fail.
std::optional<int> PlannedFailure(std::string_view function);

// Runs the body of an API function. `general` also stands for a refusal by the driver underneath.
template <typename Status, typename Body>
Status CallUnlocked(const char* function, Status general, const Body& body) {
  if (const std::optional<int> status = PlannedFailure(function)) {
    return *status != 0 ? static_cast<Status>(*status) : general;
  }
  try {
    try {
      body();
      return Status{};
    } catch (const Refusal<Status>& refusal) {
      Report(function, refusal.message);
      return refusal.status;
    }
  } catch (const Refusal<CUresult>& refusal) {
    Report(function, refusal.message);
    return general;
  }
}

template <typename Status, typename Body>
Status Call(const char* function, Status general, const Body& body) {
  const std::scoped_lock lock(TheMutex());
  return CallUnlocked(function, general, body);
}

template <typename Body>
CUresult DriverCall(const char* function, const Body& body) {
  return Call(function, CUDA_ERROR_UNKNOWN, body);
}

// Owns the objects behind one type of handle, so that a stale or invented handle is refused.
template <typename T>
class Handles {
 public:
  static T* Add(T object) {
    auto owner = std::make_unique<T>(std::move(object));
    T* handle = owner.get();
    Immortal<Handles>().objects_.emplace(handle, std::move(owner));
    return handle;
  }

  template <typename Status>
  static T& Get(T* handle, Status status, const char* what) {
    Require(Immortal<Handles>().objects_.contains(handle), status, handle, " is not a live ", what);
    return *handle;
  }

  template <typename Status>
  static void Remove(T* handle, Status status, const char* what) {
    Immortal<Handles>().objects_.erase(&Get(handle, status, what));
  }

 private:
  std::unordered_map<T*, std::unique_ptr<T>> objects_;
};

// A number below `bound`, from the process's one seeded sequence. Needs the lock.
uint32_t RandomBelow(uint32_t bound);

template <typename Iterator>
void Shuffle(Iterator first, Iterator last) {
  for (auto count = last - first; count > 1; --count) {
    std::swap(first[count - 1], first[RandomBelow(count)]);
  }
}

}  // namespace cotangent::stand_in

#endif  // COTANGENT_TESTS_CUDA_STAND_INS_CALLS_H_
