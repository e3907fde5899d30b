// Cotangent's side of the solvers suite, on one thread.
//
//   time_solvers serve|prepare PROBLEM SECONDS FILE.npz
//   time_solvers profile PROBLEM SECONDS
//   time_solvers export PROBLEM FILE.npz
//
// The first saves the inputs and the results for the peers, says that it is ready, and then times
// the problem once for each line of input: through a `Session`, or as a `PreparedCall`. The last
// saves them too, and beside them FILE.c and the names of its inputs.

#include <algorithm>
#include <ctime>
#include <exception>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/benchmarks/solvers/problem.h"

namespace cotangent::benchmarks {
namespace {

// Of this thread, which does all the work. OpenMP's others spin for a while after making the
// inputs.
double CpuSeconds() {
  timespec time = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// The median over groups of calls, in the same way as solver_peer.py. A group is long enough for
// the clock to be a small part of it.
double MedianMicroseconds(const std::function<void()>& work, double seconds) {
  const auto time = [&](int64_t calls) {
    const double start = CpuSeconds();
    for (int64_t i = 0; i < calls; ++i) work();
    return CpuSeconds() - start;
  };
  int64_t calls = 1;
  while (time(calls) < 2e-3) calls *= 2;
  std::vector<double> times;
  for (const double end = CpuSeconds() + seconds; times.size() < 3 || CpuSeconds() < end;)
    times.push_back(time(calls) / static_cast<double>(calls));
  std::ranges::sort(times);
  return times[times.size() / 2] * 1e6;
}

Values Build(Problem& problem, const std::string& name) {
  for (const Problems& family : {GradBenchProblems(), ControlProblems()}) {
    for (const auto& [own, build] : family) {
      if (own == name) return build(problem);
    }
  }
  throw Error(ErrorCode::kInvalidArgument, "there is no problem named " + name + ".");
}

void Save(const Problem& problem, const std::vector<NDArray>& results, const std::string& path) {
  NamedArrays arrays = problem.feeds;
  for (const auto& [name, array] : problem.constants) arrays[name] = array;
  for (size_t i = 0; i < results.size(); ++i) arrays["result" + std::to_string(i)] = results[i];
  SaveNpz(arrays, path);
}

int Export(const std::string& name, std::filesystem::path path) {
  Problem problem;
  const Values outputs = Build(problem, name);
  Save(problem, Session(problem.graph).Eval(problem.feeds, outputs), path);
  const CFunction function =
      SaveC(problem.graph, path.replace_extension(".c"), {.outputs = outputs});
  std::ofstream names(path.replace_extension(".inputs"));
  for (const CArray& input : function.inputs) names << input.name << '\n';
  return 0;
}

int Main(const std::vector<std::string>& words) {
  const ScopedDefaultFloatType wide(DataType::kFloat64);
  if (words.size() == 3 && words[0] == "export") return Export(words[1], words[2]);
  const bool serves = words.size() == 4 && (words[0] == "serve" || words[0] == "prepare");
  if (!serves && !(words.size() == 3 && words[0] == "profile")) {
    std::cerr << "usage: time_solvers serve|prepare PROBLEM SECONDS FILE.npz\n"
                 "       time_solvers profile PROBLEM SECONDS\n"
                 "       time_solvers export PROBLEM FILE.npz\n";
    return 2;
  }
  const double seconds = std::stod(words[2]);
  const double start = CpuSeconds();
  Problem problem;
  const Values outputs = Build(problem, words[1]);
  const Session session(problem.graph, {.threads = 1});
  const std::vector<NDArray> results = session.Eval(problem.feeds, outputs);
  const double first = CpuSeconds() - start;
  std::function<void()> work = [&] { session.Eval(problem.feeds, outputs); };
  std::optional<PreparedCall> call;
  if (words[0] == "prepare") {
    NamedArrays bound;
    for (size_t i = 0; i < outputs.size(); ++i)
      bound.emplace(outputs[i].name(), results[i]).first->second.Fill(0);
    call.emplace(problem.graph, problem.feeds, bound).Run();
    work = [&prepared = *call] { prepared.Run(); };
  }
  if (!serves) {
    std::cout << Profile::Of([&] { MedianMicroseconds(work, seconds); }).Table();
    return 0;
  }
  Save(problem, results, words[3]);
  std::cout << "{}\n";
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << R"({"median_us": )" << MedianMicroseconds(work, seconds) << R"(, "first_call_s": )"
              << first << "}\n";
  }
  return 0;
}

}  // namespace
}  // namespace cotangent::benchmarks

int main(int argc, char** argv) {
  try {
    return cotangent::benchmarks::Main({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "time_solvers: " << error.what() << '\n';
    return 2;
  }
}
