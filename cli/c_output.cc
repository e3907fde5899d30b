#include "cotangent/cli/c_output.h"

#include <CLI/CLI.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "absl/strings/numbers.h"
#include "cotangent/cli/commands.h"
#include "cotangent/cli/output.h"
#include "cotangent/cli/selection.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"

namespace cotangent::cli {
namespace {

CExportOptions OptionsOf(const Graph& graph, const Arguments& arguments) {
  const CFlags& flags = arguments.c;
  CExportOptions options = {.training_step = flags.training_step, .unroll = flags.unroll};
  options.max_iterations = arguments.limits.loop_iterations.value_or(options.max_iterations);
  std::vector<SDVariable>& inputs =
      options.inputs.emplace(graph.Variables(VariableKind::kPlaceholder));
  for (const std::string& pattern : flags.weight_inputs)
    inputs = Joined(inputs, graph.Match(pattern));
  for (const std::string& text : flags.sizes) {
    const size_t sign = text.rfind('=');
    if (sign == std::string::npos ||
        !absl::SimpleAtoi(text.substr(sign + 1), &options.sizes[text.substr(0, sign)])) {
      Fail(ErrorCode::kInvalidArgument, "--size takes a name and a whole number, as in batch=1, ",
           "and not ", Quoted(text), ".");
    }
  }
  return options;
}

void AddUnrollFlag(CLI::App& app, CFlags& flags, const char* group) {
  app.add_flag("!--no-unroll", flags.unroll, "Keeps even small ops as loops, for the least code")
      ->group(group);
}

}  // namespace

void AddFlagsForWritingC(CLI::App& app, CFlags& flags) {
  const char* group = "For a .c file";
  app.add_option("--size", flags.sizes, "The number for a named size of the inputs, as in batch=1")
      ->allow_extra_args(false)
      ->type_name("NAME=N")
      ->group(group);
  app.add_option("--weight-input", flags.weight_inputs, "Weights to take as further arguments")
      ->allow_extra_args(false)
      ->type_name("PATTERN")
      ->group(group);
  app.add_flag("--training-step", flags.training_step,
               "Writes one step of the model's stored training")
      ->excludes("--loss", "--wrt")
      ->group(group);
  AddUnrollFlag(app, flags, group);
}

void AddFlagsForCheckingC(CLI::App& app, CFlags& flags) {
  const char* group = "For the model as C";
  auto* checks =
      app.add_flag("--c", flags.checks,
                   "Holds the C of the outputs, and of the gradients of --loss and --wrt, "
                   "to the reference executor");
  checks->excludes("--order", "--elements", "--project", "--reproducer", "--junit", "--training")
      ->group(group);
  app.add_option("--cc", flags.toolchain.compiler, "The C compiler; by default cc -O2")
      ->type_name("COMMAND")
      ->needs(checks)
      ->group(group);
  app.add_option("--emulator", flags.toolchain.emulator,
                 "What runs the program, such as qemu-aarch64")
      ->type_name("COMMAND")
      ->needs(checks)
      ->group(group);
  AddUnrollFlag(app, flags, group);
}

void RefuseFlagsForWritingC(const CFlags& flags) {
  if (flags.sizes.empty() && flags.weight_inputs.empty() && !flags.training_step && flags.unroll)
    return;
  Fail(ErrorCode::kInvalidArgument,
       "--size, --weight-input, --training-step and --no-unroll are for writing a .c file.");
}

void WriteC(const Graph& graph, const std::vector<SDVariable>& outputs,
            const Arguments& arguments) {
  CExportOptions options = OptionsOf(graph, arguments);
  options.outputs = outputs;
  const CFunction function = SaveC(graph, arguments.out, options);
  std::cout << function.name << " works in " << function.work_bytes << " bytes, and has "
            << function.table_bytes << " bytes of weights and tables\n";
  if (function.bounds_loops) {
    std::cout << "it has room for the gradient of " << options.max_iterations
              << " iterations of a loop; --max-iterations sets that\n";
  }
}

bool CheckAsC(const Graph& graph, const Feeds& feeds, const Arguments& arguments) {
  CExportOptions options = OptionsOf(graph, arguments);
  options.outputs = ChooseOutputs(graph, {});
  if (arguments.loss || !arguments.wrt.empty()) {
    const std::vector<SDVariable> wrt = ChooseWrt(graph, arguments.wrt);
    options.outputs =
        Joined(options.outputs, NamedGradients(graph, arguments.loss, wrt, arguments.wrt));
  }
  const std::vector<std::string> differences = CheckC(graph, feeds, options, arguments.c.toolchain);
  if (arguments.json) {
    PrintJson({{"ok", differences.empty()},
               {"outputs_checked", options.outputs.size()},
               {"differences", differences}});
    return differences.empty();
  }
  for (const std::string& line : differences) std::cout << line << '\n';
  std::cout << "the C " << (differences.empty() ? "agrees with" : "differs from")
            << " the reference executor, in " << options.outputs.size() << " outputs\n";
  return differences.empty();
}

}  // namespace cotangent::cli
