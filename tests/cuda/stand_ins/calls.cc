#include "cotangent/tests/cuda/stand_ins/calls.h"

#include <cstdio>
#include <cstdlib>

namespace cotangent::stand_in {
namespace {

constinit Controls controls;
constinit std::mutex mutex;
constinit uint64_t random_state = 0;

[[gnu::constructor]] void ReadEnvironment() {
  controls.memory_limit = EnvironmentNumber("COTANGENT_STAND_IN_MEMORY", int64_t{8} << 30);
  random_state = EnvironmentNumber("COTANGENT_STAND_IN_SEED", 1);
}

}  // namespace

extern "C" Controls* CotangentStandInControls() { return &controls; }

Controls& TheControls() { return controls; }

std::mutex& TheMutex() { return mutex; }

int64_t EnvironmentNumber(const char* name, int64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr && *text != '\0' ? std::strtoll(text, nullptr, 10) : otherwise;
}

void Report(std::string_view where, std::string_view message) {
  if (message.empty()) return;
  ++controls.faults;
  std::fputs(Concat("CUDA stand-in: ", where, ": ", message, "\n").c_str(), stderr);
}

std::optional<int> PlannedFailure(std::string_view function) {
  if (controls.calls_until_failure <= 0) return std::nullopt;
  const std::string_view wanted = controls.failing_function.load();
  if (!function.starts_with(wanted)) return std::nullopt;
  const std::string_view suffix = function.substr(wanted.size());
  if (!suffix.empty() && suffix[0] != '_' && suffix != "WithFlags") return std::nullopt;
  if (--controls.calls_until_failure != 0) return std::nullopt;
  return controls.failure_status.load();
}

// The high half of Knuth's 64-bit linear congruential generator, scaled to the bound.
uint32_t RandomBelow(uint32_t bound) {
  random_state = random_state * 6364136223846793005U + 1442695040888963407U;
  return (random_state >> 32) * bound >> 32;
}

}  // namespace cotangent::stand_in
