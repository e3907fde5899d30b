// The `cotangent` command: its flags, and how errors become exit statuses.

#include <dlfcn.h>

#include <CLI/CLI.hpp>
#include <exception>
#include <filesystem>
#include <iostream>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/strip.h"
#include "cotangent/cli/commands.h"
#include "cotangent/cli/limit_flags.h"
#include "cotangent/cli/overwrite_guard.h"
#include "cotangent/core/message.h"
#include "cotangent/core/version.h"
#include "cotangent/validation/intermediates.h"

namespace cotangent::cli {
namespace {

constexpr std::string_view kPrefix = "cotangent: ";

// Its static `CustomOp`s register themselves, and it stays loaded.
void LoadOpsLibrary(const std::string& path) {
  if (!dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW)) {
    Fail(ErrorCode::kIo,
         "cannot load the library of ops: ", dlerror());  // NOLINT(concurrency-mt-unsafe)
  }
}

// Declares one command, and the flags that it takes.
class Command {
 public:
  Command(CLI::App& app, Arguments& arguments) : app_(app), arguments_(arguments) {}

  Command& Model() {
    app_.add_option("MODEL", arguments_.model, "A model file")->required()->type_name("");
    return Weights().Libraries();
  }

  Command& Conversion() {
    app_.add_option("IN", arguments_.model,
                    "A model, a file of arrays, FILE:KEY for one of them, or FILE:a,b for columns")
        ->required()
        ->type_name("");
    app_.add_option(
            "OUT", arguments_.out,
            ".ctg, .onnx or .c for a model; .safetensors or .npz for its weights or for arrays; "
            ".npy, .pb, .csv, .tsv, or ND4J's .bin or .txt for one array")
        ->required()
        ->type_name("");
    app_.add_option("--dtype", arguments_.dtype,
                    "Narrows a model to float16, bfloat16, int8 or int4. For one array, its type; "
                    "text is float64 by default")
        ->type_name("TYPE");
    app_.add_flag("--merge-lora", arguments_.merge_lora,
                  "Adds LoRA's adapters to their weights, as an export without gradients does");
    return Weights().Libraries();
  }

  Command& Narrows() {
    NarrowOptions& options = arguments_.narrowing;
    app_.add_option("--block-size", options.block_size,
                    "Weights that share a scale; by default 32 for int4, and a channel for int8")
        ->type_name("N");
    app_.add_option("--batch", options.batch_size, "Rows of the feeds to run at once; by default 8")
        ->type_name("N");
    app_.add_flag("--weights-only", options.weights_only,
                  "With int8 and feeds, leaves the activations as they are");
    app_.add_flag("--trainable", options.trainable,
                  "Keeps float weights behind fake quantisation, to train and then narrow again");
    return List("--except", options.except, "PATTERN", "Weights not to narrow");
  }

  Command& Weights() {
    app_.add_option("--base", arguments_.base, "Where the base of a checkpoint of adapters is now")
        ->type_name("FILE");
    auto* weights = app_.add_option("--weights", arguments_.weights,
                                    "Replaces the model's weights with the arrays of their names");
    app_.add_flag("--partial-weights", arguments_.partial_weights,
                  "Lets names there be missing or unexpected")
        ->needs(weights->type_name("FILE"));
    return *this;
  }

  Command& Freezes() {
    for (const bool freeze : {true, false}) {
      const auto add = [&all = arguments_.freezings, freeze](const std::string& pattern) {
        all.push_back({pattern, freeze});
      };
      app_.add_option_function<std::string>(
              freeze ? "--freeze" : "--unfreeze", add,
              freeze ? "Weights not to train: a name, or a pattern in which * is any text"
                     : "Weights to train; of these two flags, a later one wins")
          ->trigger_on_parse()
          ->type_name("PATTERN");
    }
    return *this;
  }

  Command& Inspects() {
    app_.add_flag("--all", arguments_.all,
                  "Lists every value and weight after the summary, as it does outside a terminal");
    app_.add_option("--html", arguments_.html, "Writes a web page that draws the graph")
        ->type_name("FILE");
    return *this;
  }

  Command& Libraries() {
    return List("--ops-library", arguments_.libraries, "FILE",
                "A shared library that registers custom ops");
  }

  Command& Training() {
    app_.add_flag("--training,!--inference", arguments_.session.training,
                  "Whether dropout and batch norms work as in a training step; by default not, "
                  "unless the file was exported so");
    return *this;
  }

  Command& Debugs() {
    app_.add_flag_callback(
        "--print-plan", [&session = arguments_.session] { session.compiler_log = &std::cerr; },
        "Prints the graph after each of the compiler's passes, and the plan");
    app_.add_flag("--check-finite", arguments_.session.check_finite,
                  "If a result holds NaN or infinity, names the first node to give it");
    app_.add_option("--save-intermediates", arguments_.intermediates,
                    "Writes every computed variable there")
        ->type_name("FOLDER");
    return Training();
  }

  Command& Checks() {
    const auto from_1 = CLI::Range(1, 1'000'000'000).description("");
    app_.add_option("--order", arguments_.order, "2 also checks the gradients of the gradients")
        ->check(CLI::Range(1, 8).description(""))
        ->type_name("N");
    auto* elements = app_.add_option("--elements", arguments_.elements,
                                     "The sample of each variable; by default 24");
    elements->check(from_1)->type_name("N");
    app_.add_option("--project", arguments_.directions,
                    "For large models: moves each variable along N random directions")
        ->check(from_1)
        ->type_name("N")
        ->excludes(elements);
    app_.add_option("--reproducer", arguments_.reproducer,
                    "On a fault, writes a C++ program that shows it")
        ->type_name("FILE");
    return Training().JUnit();
  }

  Command& JUnit() {
    app_.add_option("--junit", arguments_.junit, "Writes the results as JUnit XML")
        ->type_name("FILE");
    return *this;
  }

  Command& Coverage() {
    app_.add_flag("--coverage", arguments_.coverage, "Lists how many checks each op has");
    return *this;
  }

  Command& Markdown() {
    app_.add_flag("--markdown", arguments_.markdown, "Prints the op reference")->excludes("--json");
    return *this;
  }

  Command& Sides() {
    app_.add_option("A", arguments_.sides[0],
                    "A file of arrays, or a folder of files with one each")
        ->required()
        ->type_name("");
    app_.add_option("B", arguments_.sides[1], "What to hold it to")->required()->type_name("");
    const auto not_negative = CLI::Range(0.0, 1e300).description("");
    app_.add_option("--rtol", arguments_.tolerance.relative,
                    "Allowed as a share of B; by default 1e-5")
        ->check(not_negative)
        ->type_name("X");
    app_.add_option("--atol", arguments_.tolerance.absolute,
                    "Allowed on top of that; by default 1e-8")
        ->check(not_negative)
        ->type_name("X");
    return Header();
  }
  Command& Inputs() {
    List("-i,--input", arguments_.inputs, "[NAME=]FILE",
         "Feeds one input from FILE, FILE:KEY, or a table's FILE:a,b or FILE:first..last; or each "
         "input by its name from FILE");
    return Header();
  }
  Command& Header() {
    app_.add_flag("--header,!--no-header", arguments_.header,
                  "Whether the first row of each table names its columns");
    return *this;
  }
  Command& Draws() {
    app_.add_option("--seed", arguments_.random_seed,
                    "Chooses what random ops draw; by default the model's own seed")
        ->type_name("N");
    return *this;
  }
  Command& Outputs() {
    return List("-o,--output", arguments_.outputs, "NAME",
                "A variable to compute; by default the graph's outputs");
  }
  Command& Wrt(const char* help) { return List("--wrt", arguments_.wrt, "NAME", help); }
  Command& Ops() { return List("--op", arguments_.ops, "NAME", "An op to test; by default all"); }
  Command& Loss(const char* help = "By default the stored loss, or the one float output") {
    app_.add_option("--loss", arguments_.loss, help)->type_name("NAME");
    return *this;
  }
  Command& Out(const char* help = "The .npz, .safetensors, .csv or .tsv to write") {
    app_.add_option("--out", arguments_.out, help)->required()->type_name("FILE");
    return *this;
  }
  Command& Trains() {
    AddTrainFlags(app_, arguments_.train);
    return *this;
  }
  Command& WritesC() {
    AddFlagsForWritingC(app_, arguments_.c);
    return *this;
  }
  Command& ChecksC() {
    AddFlagsForCheckingC(app_, arguments_.c);
    return *this;
  }
  Command& Seed() {
    app_.add_option("--seed", arguments_.seed, "Chooses random inputs, and the elements to check")
        ->type_name("N");
    return *this;
  }
  Command& Runs() {
    app_.add_option("--runs", arguments_.runs, "Runs to time; by default a second's worth")
        ->check(CLI::Range(1, 10'000'000).description(""))
        ->type_name("N");
    return *this;
  }
  Command& Profiles() {
    app_.add_flag("--profile", arguments_.profile, "Also prints the time of each op and step")
        ->excludes("--json");
    app_.add_option("--trace", arguments_.trace, "Writes the steps as a Chrome trace")
        ->type_name("FILE");
    return *this;
  }
  Command& Json() {
    app_.add_flag("--json", arguments_.json, "Prints JSON");
    return *this;
  }
  Command& Computes() {
    const auto set_device = [&session = arguments_.session](const std::string& name) {
      session.device = ParseDevice(name);
    };
    app_.add_option_function<std::string>("--device", set_device, "By default cpu")
        ->check(CLI::IsMember({"cpu", "cuda", "reference"}).description(""))
        ->type_name("cpu|cuda|reference");
    app_.add_option("--threads", arguments_.session.threads, "By default one for each core")
        ->check(CLI::Range(1, 4096).description(""))
        ->type_name("N");
    AddLimitFlags(app_, arguments_.limits);
    return Cuda();
  }

 private:
  Command& Cuda() {
    CudaSettings& cuda = arguments_.cuda;
    const char* group = "With --device cuda";
    app_.add_option("--gpu", cuda.device, "Which GPU; by default 0")
        ->check(CLI::Range(0, 1 << 16).description(""))
        ->type_name("N")
        ->group(group);
    app_.add_flag("--tf32", cuda.allow_tf32, "Lets float32 products round their operands to TF32")
        ->group(group);
    app_.add_flag("--deterministic", cuda.deterministic, "Gives the same bits on every run")
        ->group(group);
    app_.add_flag("--cuda-verbose", cuda.verbose, "Logs compilations, allocations and algorithms")
        ->group(group);
    app_.add_flag("--cuda-debug", cuda.debug, "Waits for each step, and logs its node and time")
        ->group(group);
    return *this;
  }

  // One value each time that the flag is given, so that it cannot swallow MODEL.
  Command& List(const char* flag, std::vector<std::string>& values, const char* type,
                const char* help) {
    app_.add_option(flag, values, help)->allow_extra_args(false)->type_name(type);
    return *this;
  }

  CLI::App& app_;
  Arguments& arguments_;
};

ExitStatus Dispatch(int argc, char** argv) {
  using Action = ExitStatus (*)(const Arguments&);
  CLI::App app("Runs, differentiates, checks, trains, times and converts saved graphs.",
               "cotangent");
  app.set_version_flag("--version", Text("cotangent ", Version()));
  app.require_subcommand(0, 1);
  Arguments arguments;
  Action chosen = nullptr;
  const auto add = [&](const char* name, Action action, const char* summary) {
    CLI::App* command = app.add_subcommand(name, summary);
    command->callback([&chosen, action] { chosen = action; });
    return Command(*command, arguments);
  };

  add("run", Run, "Computes variables")
      .Model()
      .Inputs()
      .Outputs()
      .Out()
      .Draws()
      .Debugs()
      .Computes();
  add("grad", Grad, "Computes the gradient of the sum of a loss")
      .Model()
      .Freezes()
      .Inputs()
      .Loss()
      .Wrt("A float variable; by default the trainable weights")
      .Out()
      .Draws()
      .Debugs()
      .Computes();
  add("check", Check, "Checks gradients against finite differences")
      .Model()
      .Freezes()
      .Inputs()
      .Loss()
      .Wrt("A float variable; by default all inputs and weights that the loss needs")
      .Seed()
      .Checks()
      .ChecksC()
      .Json()
      .Computes();
  add("train", Train, "Trains a model, or goes on training it")
      .Model()
      .Freezes()
      .Inputs()
      .Outputs()
      .Loss("By default the stored loss")
      .Out("The trained model, which is also the checkpoint: .ctg, or .onnx with a .ctg beside it")
      .Computes()
      .Trains();
  add("bench", Bench, "Times a forward run or a training step")
      .Model()
      .Freezes()
      .Inputs()
      .Outputs()
      .Loss("Times a whole Adam step on this loss")
      .Runs()
      .Json()
      .Profiles()
      .Computes();
  add("inspect", Inspect, "Summarises a model, or draws it").Model().Freezes().Json().Inspects();
  add("convert", Convert, "Writes a model or arrays in another format")
      .Conversion()
      .Narrows()
      .Inputs()
      .Outputs()
      .Loss("Makes the gradients of this loss outputs, each named NAME.grad")
      .Wrt("A variable whose gradient becomes an output; with --loss, by default the weights")
      .WritesC()
      .Freezes()
      .Computes();
  add("compare", Compare, "Compares two sets of arrays by name").Sides().Json();
  add("validate", Validate, "Runs the op validation suite")
      .Ops()
      .Libraries()
      .Coverage()
      .JUnit()
      .Json()
      .Computes();
  add("ops", Ops, "Lists the ops").Libraries().Json().Markdown();

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    app.exit(help);
    return ExitStatus::kDone;
  } catch (const CLI::ParseError& error) {
    // Some of CLI11's messages bring the program's name, which `main` adds to all.
    Fail(ErrorCode::kInvalidArgument, absl::StripPrefix(error.what(), kPrefix), ". See --help.");
  }
  if (!chosen) Fail(ErrorCode::kInvalidArgument, "a command is needed. See --help.");
  RefuseOverwrites(app.get_subcommands().front()->get_name(), arguments);
  SetCudaSettings(arguments.cuda);
  for (const std::string& library : arguments.libraries) LoadOpsLibrary(library);
  if (!arguments.intermediates.empty())
    arguments.session.listener = SaveIntermediates(arguments.intermediates);
  std::optional<ScopedRunLimits> limits;
  if (arguments.limits.memory_bytes || arguments.limits.loop_iterations) {
    limits.emplace(arguments.limits);
  }
  const ExitStatus status = chosen(arguments);
  if (!std::cout.flush()) Fail(ErrorCode::kIo, "cannot write to standard output.");
  return status;
}

}  // namespace
}  // namespace cotangent::cli

int main(int argc, char** argv) {
  try {
    return static_cast<int>(cotangent::cli::Dispatch(argc, argv));
  } catch (const std::exception& error) {
    std::cerr << cotangent::cli::kPrefix << error.what() << '\n';
    return static_cast<int>(cotangent::cli::ExitStatus::kBadInput);
  }
}
