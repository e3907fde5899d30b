#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "cotangent/cli/commands.h"
#include "cotangent/cli/feeds.h"
#include "cotangent/cli/model.h"
#include "cotangent/cli/output.h"
#include "cotangent/cli/selection.h"
#include "cotangent/core/message.h"
#include "cotangent/executors/diagnostics/profile.h"
#include "cotangent/training/trainer.h"

namespace cotangent::cli {
namespace {

using Work = std::function<void()>;

double Microseconds(const Work& work) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  work();
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

// The sorted times of at least `runs` runs, which together take at least `total_us`.
std::vector<double> Sample(const Work& work, int runs, double total_us) {
  std::vector<double> times;
  double spent = 0;
  while (std::ssize(times) < runs || spent < total_us) {
    spent += times.emplace_back(Microseconds(work));
  }
  std::ranges::sort(times);
  return times;
}

// In runs of their own, since reading the clock at each step takes time.
void ReportProfile(const Work& work, size_t runs, const Arguments& arguments) {
  constexpr size_t kMostRuns = 50;
  const Profile profile = Profile::Of([&] {
    for (size_t run = 0; run < std::min(runs, kMostRuns); ++run) work();
  });
  if (arguments.profile) std::cout << "profile: " << profile.Table();
  if (!arguments.trace.empty()) WriteText(profile.ChromeTrace(), arguments.trace);
}

void Report(const char* name, const Work& work, const Arguments& arguments) {
  const double first = Microseconds(work);  // Compiles the plan.
  Sample(work, 1, 1e5);                     // Warms the caches and wakes the threads.
  const std::vector<double> times =
      arguments.runs ? Sample(work, *arguments.runs, 0) : Sample(work, 5, 1e6);
  const size_t runs = times.size();
  const double median = (times[(runs - 1) / 2] + times[runs / 2]) / 2;
  if (arguments.json) {
    PrintJson({{"work", name},
               {"median_us", median},
               {"min_us", times.front()},
               {"max_us", times.back()},
               {"first_us", first},
               {"runs", runs}});
  } else {
    std::cout << absl::StrFormat(
        "%s: median %.1f us over %d runs, from %.1f to %.1f; the first, which compiles, %.1f us\n",
        name, median, runs, times.front(), times.back(), first);
  }
  if (arguments.profile || !arguments.trace.empty()) ReportProfile(work, runs, arguments);
}

}  // namespace

ExitStatus Bench(const Arguments& arguments) {
  if (arguments.loss && !arguments.outputs.empty()) {
    Fail(ErrorCode::kInvalidArgument, "-o times a forward run and --loss a step. Give only one.");
  }
  Graph graph = LoadModel(arguments);
  const std::vector<SDVariable> outputs = arguments.loss ? std::vector{graph.Get(*arguments.loss)}
                                                         : ChooseOutputs(graph, arguments.outputs);
  const Feeds feeds = ReadFeeds(graph, arguments.inputs,
                                {.header = arguments.header, .needed = InputsBehind(outputs)});
  if (arguments.loss) {
    Trainer trainer(graph, outputs.front(), Adam{}, arguments.session);
    Report("adam step", [&] { trainer.Step(feeds); }, arguments);
  } else {
    const Session session(graph, arguments.session);
    Report("forward", [&] { session.Eval(feeds, outputs); }, arguments);
  }
  return ExitStatus::kDone;
}

}  // namespace cotangent::cli
