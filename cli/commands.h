// The commands, one to a file. Each prints to standard output and returns its exit status, and
// throws on bad input. docs/cli.md is their manual.

#ifndef COTANGENT_CLI_COMMANDS_H_
#define COTANGENT_CLI_COMMANDS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/cli/c_output.h"
#include "cotangent/cli/train/train_flags.h"
#include "cotangent/core/compare.h"
#include "cotangent/executors/runtime/run_limits.h"
#include "cotangent/executors/session.h"
#include "cotangent/training/tuning/narrowing.h"

namespace cotangent::cli {

enum class ExitStatus : uint8_t { kDone = 0, kCheckFailed = 1, kBadInput = 2, kInterrupted = 130 };

// One --freeze or --unfreeze.
struct Freezing {
  std::string pattern;
  bool freeze;
};

// The command line. A flag means the same to every command that takes it.
struct Arguments {
  std::string model;
  std::string base;  // Of a model that holds only changes.
  std::optional<std::string> weights;
  bool partial_weights = false;
  std::vector<Freezing> freezings;
  std::vector<std::string> inputs;  // Each is NAME=FILE or FILE.
  std::optional<bool> header;       // Whether the first row of each table names its columns.
  std::vector<std::string> outputs;
  std::optional<std::string> loss;
  std::vector<std::string> wrt;
  std::string out;
  std::vector<std::string> ops;
  SessionOptions session;
  CudaSettings cuda;
  RunLimits limits;
  uint64_t seed = 0;
  std::optional<uint64_t> random_seed;  // Of `run` and `grad`, for the model's random ops.
  std::optional<int> runs;
  bool json = false;
  bool markdown = false;
  std::vector<std::string> libraries;
  std::string intermediates;

  // Of `check` and `validate`.
  int order = 1;
  std::optional<int64_t> elements;
  std::optional<int> directions;
  std::string junit;
  std::string reproducer;
  bool coverage = false;

  TrainFlags train;

  // Of `bench`.
  bool profile = false;
  std::string trace;

  // Of `inspect`.
  std::optional<std::string> html;
  bool all = false;

  // Of `convert`, whose IN is `model` even if it holds arrays.
  std::optional<std::string> dtype;  // Of an array, or for a model that of `NarrowType`.
  bool merge_lora = false;
  NarrowOptions narrowing;  // Without its type, feeds and session, which other flags give.

  // Of `convert` and `check`.
  CFlags c;

  // Of `compare`.
  std::array<std::string, 2> sides;
  Tolerance tolerance;
};

ExitStatus Run(const Arguments& arguments);
ExitStatus Grad(const Arguments& arguments);
ExitStatus Check(const Arguments& arguments);
ExitStatus Train(const Arguments& arguments);
ExitStatus Bench(const Arguments& arguments);
ExitStatus Inspect(const Arguments& arguments);
ExitStatus Convert(const Arguments& arguments);
ExitStatus Compare(const Arguments& arguments);
ExitStatus Validate(const Arguments& arguments);
ExitStatus Ops(const Arguments& arguments);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_COMMANDS_H_
