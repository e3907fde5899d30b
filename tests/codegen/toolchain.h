#ifndef COTANGENT_TESTS_CODEGEN_TOOLCHAIN_H_
#define COTANGENT_TESTS_CODEGEN_TOOLCHAIN_H_

#include <cstdlib>
#include <string>

#include "cotangent/cotangent.h"

namespace cotangent {

// The build's own compiler with those flags. `./dev conformance --c` names others in two variables.
inline CToolchain TestToolchain(const std::string& flags = "-O2") {
  const char* compiler = std::getenv("COTANGENT_TEST_CC");
  const char* emulator = std::getenv("COTANGENT_TEST_EMULATOR");
  return {compiler ? compiler : COTANGENT_C_COMPILER " " + flags, emulator ? emulator : ""};
}

}  // namespace cotangent

#endif  // COTANGENT_TESTS_CODEGEN_TOOLCHAIN_H_
