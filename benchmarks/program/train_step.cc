// Cotangent's side of the benchmark. Each command prints one JSON object; compare.py runs them.

#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

#include "cotangent/benchmarks/program/agreement.h"
#include "cotangent/benchmarks/program/fma_peak.h"
#include "cotangent/benchmarks/program/large_graph.h"
#include "cotangent/benchmarks/program/ranks.h"
#include "cotangent/benchmarks/program/single_kernels.h"
#include "cotangent/benchmarks/workloads.h"
#include "cotangent/core/parallel.h"
#include "cotangent/cotangent.h"

namespace cotangent::benchmarks {
namespace {

using Json = nlohmann::ordered_json;
using Clock = std::chrono::steady_clock;

struct Options {
  std::string workload;
  std::string reference;
  double seconds = 2;
  int threads = 2;
  int64_t batch_size = 0;
  int64_t nodes = 0;
  int callers = 0;
  bool takes_turns = false;
  std::string device = "cpu";
  bool bfloat16 = false;
  CudaSettings cuda;

  TrainingSettings training() const {
    return {.updater = Adam{.learning_rate = 1e-4},
            .compute_type = bfloat16 ? std::optional(DataType::kBFloat16) : std::nullopt};
  }
  SessionOptions session() const { return {.device = ParseDevice(device), .threads = threads}; }
};

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// In microseconds, and in the same way as peers.py.
double MedianTime(const std::function<void()>& work, double seconds) {
  for (int warm_up = 0; warm_up < 3; ++warm_up) work();
  std::vector<double> times;
  for (const Clock::time_point first = Clock::now();
       times.size() < 5 || SecondsSince(first) < seconds;) {
    const Clock::time_point start = Clock::now();
    work();
    times.push_back(SecondsSince(start));
  }
  std::ranges::sort(times);
  return std::round(times[times.size() / 2] * 1e7) / 10;
}

Json TimeKernel(const Options& options) {
  const ScopedThreadCount threads(options.threads);
  return {{"median_us", MedianTime(MakeSingleKernel(options.workload), options.seconds)}};
}

// The time for each request, when several threads call one session.
Json TimeServing(const Options& options) {
  constexpr int kRequests = 50;
  const Workload workload = MakeWorkload("lenet", 8);
  const Session session(workload.graph, {.threads = 1});
  const auto serve = [&] {
    std::vector<std::jthread> callers(options.callers);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int i = 0; i < kRequests; ++i) session.Eval(workload.batch, workload.loss);
      });
    }
  };
  return {{"median_us", MedianTime(serve, options.seconds) / (kRequests * options.callers)}};
}

Json TimeGraph(const Options& options) {
  return {{"median_us", std::round(TimeLargeGraph(options.nodes) * 1e6)}};
}

Json Time(const Options& options) {
  Workload workload = MakeWorkload(options.workload, options.batch_size);
  for (auto& [name, feed] : workload.batch) feed = feed.To(options.session().device);
  const Clock::time_point built = Clock::now();
  Trainer trainer(workload.graph, workload.loss, options.training(), options.session());
  const auto step = [&] {
    const double loss = trainer.Step(workload.batch);
    if (!std::isfinite(loss)) throw Error(ErrorCode::kInternal, "the loss is not finite.");
  };
  step();
  const double first = SecondsSince(built);
  const auto measure = [&]() -> Json {
    const double median = MedianTime(step, options.seconds);
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return {{"workload", options.workload},
            {"engine", "cotangent"},
            {"median_us", median},
            {"first_step_s", std::round(first * 1e3) / 1e3},
            {"peak_mb", usage.ru_maxrss / 1024}};
  };
  if (!options.takes_turns) return measure();
  std::cout << Json::object() << '\n';
  for (std::string line; std::getline(std::cin, line);) std::cout << measure() << '\n';
  return Json::object();
}

// The time for one batch's worth of rows. Only rank 0 has an answer.
Json TimeRanks(const Options& options) {
  const std::shared_ptr<Communicator> ranks = JoinMpi();
  const double step = TimeOnRanks(MakeWorkload(options.workload, options.batch_size), ranks,
                                  options.session(), options.seconds);
  return ranks->rank() == 0 ? Json{{"median_us", std::round(step * 1e6 / ranks->size())}} : Json();
}

Json ProfileSteps(const Options& options) {
  Workload workload = MakeWorkload(options.workload, options.batch_size);
  Trainer trainer(workload.graph, workload.loss, options.training(), options.session());
  for (int warm_up = 0; warm_up < 4; ++warm_up) trainer.Step(workload.batch);
  const Profile profile = Profile::Of([&] {
    for (const Clock::time_point start = Clock::now(); SecondsSince(start) < options.seconds;) {
      trainer.Step(workload.batch);
    }
  });
  return {{"table", profile.Table()}};
}

Json Match(const Options& options) {
  const Agreement found = CompareWithPyTorch(MakeWorkload(options.workload).graph,
                                             LoadNpz(options.reference), options.session());
  const auto as_json = [](const Errors& errors) {
    return Json{{"loss", errors.loss}, {"gradient", errors.gradient}};
  };
  return {{"float64", as_json(found.float64)}, {"float32", as_json(found.float32)}};
}

int Main(int argc, char** argv) {
  Options options;
  CLI::App app("Cotangent's side of the training benchmark.");
  app.require_subcommand(1)->fallthrough();
  app.add_option("--threads", options.threads)->check(CLI::PositiveNumber);
  app.add_option("--device", options.device)->check(CLI::IsMember({"cpu", "cuda"}));
  app.add_flag("--tf32", options.cuda.allow_tf32);
  app.add_flag("--deterministic", options.cuda.deterministic);
  app.add_flag("!--no-graphs", options.cuda.replay_graphs);
  app.add_flag("--cuda-verbose", options.cuda.verbose);
  app.add_flag("--cuda-debug", options.cuda.debug);
  CLI::App* device = app.add_subcommand("device", "Name the device.");
  CLI::App* time = app.add_subcommand("time", "Time a training step.");
  CLI::App* profile = app.add_subcommand("profile", "Time the parts of a training step.");
  CLI::App* ranks = app.add_subcommand("ranks", "Time a data-parallel step, under mpirun.");
  CLI::App* match = app.add_subcommand("match", "Compare the loss and gradients with PyTorch's.");
  CLI::App* kernel = app.add_subcommand("kernel", "Time a single op on arrays.");
  CLI::App* graph = app.add_subcommand("graph", "Time the way from nothing to a large plan.");
  CLI::App* share = app.add_subcommand("share", "Time threads that share one session.");
  app.add_subcommand("peak", "Measure the machine's FMA peak.");
  for (CLI::App* command : {time, profile, ranks, match}) {
    command->add_option("workload", options.workload)
        ->required()
        ->check(CLI::IsMember(AllWorkloadNames()));
  }
  for (CLI::App* command : {time, profile, ranks}) {
    command->add_option("--seconds", options.seconds);
    command->add_option("--batch", options.batch_size)->check(CLI::PositiveNumber);
  }
  for (CLI::App* command : {time, profile})
    command->add_flag("--bfloat16", options.bfloat16, "Train in mixed precision.");
  kernel->add_option("name", options.workload)->required();
  for (CLI::App* command : {kernel, share}) command->add_option("--seconds", options.seconds);
  share->add_option("callers", options.callers)->required()->check(CLI::PositiveNumber);
  graph->add_option("nodes", options.nodes)->required()->check(CLI::PositiveNumber);
  time->add_flag("--serve", options.takes_turns,
                 "Say when ready, and time once for each line of input.");
  match->add_option("reference", options.reference)->required();
  CLI11_PARSE(app, argc, argv);

  SetCudaSettings(options.cuda);
  const Json answer = *time      ? Time(options)
                      : *profile ? ProfileSteps(options)
                      : *ranks   ? TimeRanks(options)
                      : *kernel  ? TimeKernel(options)
                      : *share   ? TimeServing(options)
                      : *graph   ? TimeGraph(options)
                      : *match   ? Match(options)
                      : *device
                          ? Json{{"name", options.device == "cuda" ? CudaDeviceName() : "cpu"}}
                          : Json{{"gflops", MeasureFmaPeak(options.threads)}};
  if (!answer.is_null()) std::cout << answer << '\n';
  return 0;
}

}  // namespace
}  // namespace cotangent::benchmarks

int main(int argc, char** argv) {
  try {
    return cotangent::benchmarks::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "train_step: " << error.what() << '\n';
    return 2;
  }
}
