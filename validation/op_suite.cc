#include "cotangent/validation/op_suite.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <ostream>
#include <set>
#include <thread>

#include "cotangent/core/message.h"
#include "cotangent/core/parallel.h"
#include "cotangent/executors/runtime/run_meter.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/rules/custom_registry.h"
#include "cotangent/validation/checks/case_runner.h"
#include "cotangent/validation/op_validation.h"

namespace cotangent {
namespace {

struct Job {
  OpSuiteResult::Case outcome;
  // Returns what went wrong.
  std::function<std::vector<std::string>(OpCoverage&)> run;
  bool wants_threads = false;
  OpCoverage coverage;

  void Run() {
    const auto start = std::chrono::steady_clock::now();
    try {
      for (const std::string& failure : run(coverage)) {
        outcome.message += Text(outcome.message.empty() ? "" : "\n", failure);
      }
    } catch (const std::exception& error) {
      outcome.message = Text("it threw: ", error.what());
    }
    outcome.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
};

std::set<std::string> Resolved(const std::vector<std::string>& ops) {
  std::set<std::string> names;
  for (const std::string& op : ops) names.insert(FindOp(op).name);
  if (!ops.empty()) return names;
  for (const OpDescriptor* op : AllOps()) names.insert(op->name);
  return names;
}

// A row that cannot be built contains nothing.
bool ContainsAny(const OpCase& row, const std::set<std::string>& ops) try {
  return !ops.empty() && std::ranges::any_of(OpsUsedBy(row), [&](const std::string& op) {
    return ops.contains(op);
  });
} catch (const Error&) {
  return false;
}

// The second order is checked too, unless the op's gradient has none of its own.
std::vector<std::string> RunExample(const std::string& op, const OpExample& example, Device device,
                                    OpCoverage& coverage) {
  ValidationReport report;
  try {
    report = OpValidation::Validate(op, example, {.order = 2, .device = device});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotDifferentiable) throw;
    report = OpValidation::Validate(op, example, {.device = device});
  }
  coverage.Add(report);
  return report.ok() ? std::vector<std::string>() : std::vector{Text(report)};
}

std::vector<Job> JobsFor(const std::set<std::string>& wanted, Device device) {
  std::vector<Job> jobs;
  std::set<std::string> without_rows = wanted;
  for (const std::string& op : wanted) {
    if (!FindCustomOp(op)) continue;
    int number = 0;
    for (const OpExample& example : FindCustomOp(op)->examples) {
      jobs.push_back(
          {{op, Text("example ", ++number)}, [op, example, device](OpCoverage& coverage) {
             return RunExample(op, example, device, coverage);
           }});
      without_rows.erase(op);
    }
  }
  for (const OpCase& row : AllOpCases()) without_rows.erase(row.op);
  for (const OpCase& row : AllOpCases()) {
    if (!wanted.contains(row.op) && !ContainsAny(row, without_rows)) continue;
    jobs.push_back({{row.op, row.name},
                    [&row, device](OpCoverage& coverage) { return RunCase(row, device, coverage); },
                    row.outputs.empty() && !row.refusal && device == Device::kCpu});
  }
  return jobs;
}

// Small cases run side by side, each on one thread. Large ones are there to test threaded kernels.
void RunAll(std::vector<Job>& jobs) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    const ScopedThreadCount alone(1);
    for (size_t i = next++; i < jobs.size(); i = next++) {
      if (!jobs[i].wants_threads) jobs[i].Run();
    }
  };
  // Limits belong to a thread, so a caller that has set any does all the work itself.
  if (const RunMeter meter; RunMeter::IsOn()) {
    work();
  } else {
    std::vector<std::jthread> workers(ThreadCount());
    for (std::jthread& worker : workers) worker = std::jthread(work);
  }
  for (Job& job : jobs) {
    if (job.wants_threads) job.Run();
  }
}

}  // namespace

OpSuiteResult RunOpSuite(const std::vector<std::string>& ops, Device device) {
  TestCase(Graph()).On(device);  // Throws if the device is not usable.
  const std::set<std::string> wanted = Resolved(ops);
  std::vector<Job> jobs = JobsFor(wanted, device);
  RunAll(jobs);

  OpSuiteResult result;
  for (const Job& job : jobs) {
    result.cases.push_back(job.outcome);
    if (!job.outcome.message.empty()) result.failures.push_back(job.outcome);
    result.coverage.Add(job.coverage);
  }
  result.uncovered = result.coverage.Uncovered();
  std::erase_if(result.uncovered, [&](const std::string& op) { return !wanted.contains(op); });
  return result;
}

std::ostream& operator<<(std::ostream& out, const OpSuiteResult& result) {
  for (const OpSuiteResult::Case& failure : result.failures) {
    out << "FAILED " << failure.op << ": " << failure.name << '\n' << failure.message << "\n\n";
  }
  if (!result.uncovered.empty())
    out << "no passing case covers " << Bracketed(result.uncovered) << '\n';
  return out << result.cases.size() << " cases, " << result.failures.size() << " failed, "
             << result.uncovered.size() << " ops uncovered";
}

}  // namespace cotangent
