// libFuzzer's entry. COTANGENT_FUZZ_TARGET names the reader, and the current folder takes its
// files.

#include <cstdint>
#include <cstdlib>

#include "cotangent/tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const kTarget = std::getenv("COTANGENT_FUZZ_TARGET");
  cotangent::fuzz::Feed(kTarget, {reinterpret_cast<const char*>(data), size}, ".");
  return 0;
}
