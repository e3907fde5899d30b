// A profile as a table and as a trace.

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "cotangent/executors/diagnostics/profile.h"

namespace cotangent {
namespace {

struct Row {
  std::string label;
  int64_t calls = 0;
  double seconds = 0;
  double flops = 0;
  double bytes = 0;

  void Add(const Profile::Step& step) {
    calls += step.calls;
    seconds += step.seconds;
    flops += step.flops * static_cast<double>(step.calls);
    bytes += step.bytes * static_cast<double>(step.calls);
  }
};

// A fused step goes by its last value, which is most often the one that it is for.
std::string TitleOf(const Profile::Step& step) {
  if (step.names.empty()) return "a result";
  if (step.names.size() == 1) return step.names.back();
  return absl::StrFormat("%s and %d more", step.names.back(), step.names.size() - 1);
}

std::string Lines(const char* heading, std::vector<Row> rows, double total, size_t most) {
  std::ranges::stable_sort(rows, std::greater(), &Row::seconds);
  rows.resize(std::min(rows.size(), most));
  std::string text = absl::StrFormat("\n%6s %8s %10s %8s %7s  %s\n", "share", "calls", "us a call",
                                     "GFLOP/s", "GB/s", heading);
  for (const Row& row : rows) {
    if (row.seconds <= 0) break;
    absl::StrAppendFormat(&text, "%5.1f%% %8d %10.1f %8.1f %7.1f  %s\n", 100 * row.seconds / total,
                          row.calls, 1e6 * row.seconds / static_cast<double>(row.calls),
                          1e-9 * row.flops / row.seconds, 1e-9 * row.bytes / row.seconds,
                          row.label);
  }
  return text;
}

}  // namespace

std::string Profile::Table(int max_steps) const {
  if (steps.empty()) return "No plan has run.\n";
  Row all;
  std::map<std::string, size_t> positions;
  std::vector<Row> by_op;
  std::vector<Row> by_step;
  for (const Step& step : steps) {
    if (positions.try_emplace(step.op, by_op.size()).second) by_op.push_back({step.op});
    by_step.push_back({absl::StrFormat("%s: %s %s", TitleOf(step), step.op, step.types)});
    for (Row* row : {&all, &by_op[positions[step.op]], &by_step.back()}) row->Add(step);
  }
  return absl::StrFormat("%.3f ms, %.1f%% of it in %d calls of %d steps, at %.1f GFLOP/s\n",
                         1e3 * seconds, 100 * all.seconds / seconds, all.calls, steps.size(),
                         1e-9 * all.flops / seconds) +
         Lines("op", by_op, seconds, by_op.size()) +
         Lines("step", by_step, seconds, std::max(max_steps, 0));
}

std::string Profile::ChromeTrace() const {
  using Json = nlohmann::json;
  // What each call of a step repeats, as the members of an object.
  std::vector<std::string> members;
  for (const Step& step : steps) {
    const Json arguments = {
        {"types", step.types}, {"names", step.names}, {"flops", step.flops}, {"bytes", step.bytes}};
    const Json event = {
        {"name", TitleOf(step)}, {"cat", step.op}, {"ph", "X"}, {"pid", 1}, {"tid", 1},
        {"args", arguments}};
    members.push_back(event.dump(-1, ' ', false, Json::error_handler_t::replace).substr(1));
  }
  std::string text = R"({"traceEvents":[)";
  for (const Call& call : calls) {
    absl::StrAppendFormat(&text, R"(%s{"ts":%.3f,"dur":%.3f,%s)",
                          &call == calls.data() ? "\n" : ",\n", 1e6 * call.start,
                          1e6 * (call.end - call.start), members[call.step]);
  }
  return text + "\n]}\n";
}

}  // namespace cotangent
