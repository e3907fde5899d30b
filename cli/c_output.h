// The parts of `convert` and `check` that write and test C.

#ifndef COTANGENT_CLI_C_OUTPUT_H_
#define COTANGENT_CLI_C_OUTPUT_H_

#include <string>
#include <vector>

#include "cotangent/codegen/c_export.h"
#include "cotangent/validation/c_check.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's.
class App;
}

namespace cotangent::cli {

struct Arguments;

struct CFlags {
  std::vector<std::string> sizes;  // Each is NAME=N.
  std::vector<std::string> weight_inputs;
  bool training_step = false;
  bool unroll = true;
  // Of `check`.
  bool checks = false;
  CToolchain toolchain;
};

void AddFlagsForWritingC(CLI::App& app, CFlags& flags);
void AddFlagsForCheckingC(CLI::App& app, CFlags& flags);
// Throws if one of the first kind is given.
void RefuseFlagsForWritingC(const CFlags& flags);

// Writes OUT and its header, and prints what they hold.
void WriteC(const Graph& graph, const std::vector<SDVariable>& outputs, const Arguments& arguments);

// Prints the differences from the reference executor, and returns whether there are none.
bool CheckAsC(const Graph& graph, const Feeds& feeds, const Arguments& arguments);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_C_OUTPUT_H_
