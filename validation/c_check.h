// Compiles exported C, runs it, and holds it to the reference executor. With a cross compiler and
// an emulator, that is a test of the code as it will run on another processor.

#ifndef COTANGENT_VALIDATION_C_CHECK_H_
#define COTANGENT_VALIDATION_C_CHECK_H_

#include <optional>
#include <string>
#include <vector>

#include "cotangent/codegen/c_export.h"
#include "cotangent/executors/session.h"

namespace cotangent {

// Both are commands of the shell.
struct CToolchain {
  // It is given the flags for C99 and for warnings as errors, a source, and -lm.
  std::string compiler = "cc -O2";
  // What runs the program, such as "qemu-aarch64". By default it runs by itself.
  std::string emulator;
};

struct CCall {
  CFunction function;
  Feeds feeds;
  // A training step starts from its initial state, and takes this many steps on the same feeds.
  int repeats = 1;
};

struct CResult {
  // What NAME_error says of a call that failed. The outputs then mean nothing.
  std::optional<std::string> failure;
  std::vector<NDArray> outputs;
  std::vector<NDArray> state;
};

// Makes one program of the functions, whose names must differ, and runs each call in it. Throws
// `kIo`, with their own words, if the compiler or the program fails.
std::vector<CResult> RunC(const std::vector<CCall>& calls, const CToolchain& toolchain = {});

// A line for each of the `actual` values of `outputs` that differs from the reference executor's by
// more than rounding explains.
std::vector<std::string> DifferencesFromReference(const Graph& graph, const Feeds& feeds,
                                                  const std::vector<SDVariable>& outputs,
                                                  const std::vector<NDArray>& actual);

// Exports the graph at the sizes of the feeds, runs its C, and gives those lines.
std::vector<std::string> CheckC(const Graph& graph, const Feeds& feeds, CExportOptions options = {},
                                const CToolchain& toolchain = {});

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_C_CHECK_H_
