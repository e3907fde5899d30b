#include "cotangent/executors/cuda/replay.h"

#include <bit>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace cotangent::cuda {
namespace {

// A loop that unrolls to more is left to the host, and its body may replay on its own.
constexpr int64_t kMostStepsOfLoop = 20'000;

}  // namespace

void Replayer::Run(std::span<const int64_t> addresses, RunStep run_step) {
  std::unique_lock lock(mutex_);
  const bool watched = !segments_.empty();
  lock.unlock();
  if (watched) {
    for (Segment& segment : segments_) RunSegment(segment, addresses, run_step);
    return;
  }
  std::deque<Segment> segments = Watch(run_step);
  lock.lock();
  if (segments_.empty()) segments_.swap(segments);
}

auto Replayer::Watch(RunStep run_step) const -> std::deque<Segment> {
  const Context::Counts& counts = Context::Current().counts;
  std::deque<Segment> segments;
  for (size_t i = 0; i < plan_.steps.size(); ++i) {
    const Context::Counts before = counts;
    run_step(plan_.steps[i]);
    const int64_t steps = counts.steps - before.steps;
    const bool is_static = counts.waits == before.waits && steps <= kMostStepsOfLoop;
    if (segments.empty() || segments.back().is_static != is_static) {
      segments.emplace_back(i, is_static);
    }
    Segment& segment = segments.back();
    ++segment.end;
    segment.counts.steps += steps;
    segment.counts.checks += counts.checks - before.checks;
  }
  return segments;
}

void Replayer::RunSegment(Segment& segment, std::span<const int64_t> addresses,
                          RunStep run_step) const {
  if (!segment.is_static || segment.counts.steps == 1) {
    for (size_t i = segment.begin; i < segment.end; ++i) run_step(plan_.steps[i]);
    return;
  }
  Context& context = Context::Current();
  // A graph has its stream's fault word built in. The rehearsal on that same stream has also made
  // the stream's handles for cuBLAS and cuDNN, which cannot be made during a capture.
  std::vector<int64_t> key = {context.arena_version(), std::bit_cast<int64_t>(&Stream::Current())};
  key.insert(key.end(), addresses.begin(), addresses.end());
  const auto recording = segment.recordings.Get(key, [] { return std::make_shared<Recording>(); });
  if (recording->in_turn.empty()) {
    recording->in_turn = Rehearse(segment, run_step);
    return;
  }
  if (!recording->graph) recording->graph = Record(segment, recording->in_turn, run_step);
  context.counts.steps += segment.counts.steps;
  context.counts.checks += segment.counts.checks;
  recording->graph->Replay();
}

std::vector<bool> Replayer::Rehearse(const Segment& segment, RunStep run_step) const {
  const Context::Counts& counts = Context::Current().counts;
  std::vector<bool> in_turn;
  for (size_t i = segment.begin; i < segment.end; ++i) {
    const Context::Counts before = counts;
    run_step(plan_.steps[i]);
    in_turn.push_back(counts.checks > before.checks || counts.blocks > before.blocks);
  }
  return in_turn;
}

// Each step waits only for those that it conflicts with, and an update also for every check.
std::unique_ptr<CudaGraph> Replayer::Record(const Segment& segment,
                                            const std::vector<bool>& in_turn,
                                            RunStep run_step) const {
  Context& context = Context::Current();
  const absl::Cleanup restore = [&context, counts = context.counts] {
    context.capturing = false;
    context.counts = counts;
  };
  context.capturing = true;
  Capture capture;
  std::vector<Capture::Nodes> tips;  // By step.
  Capture::Nodes last_in_turn;
  for (size_t i = segment.begin; i < segment.end; ++i) {
    const Step& step = plan_.steps[i];
    const bool takes_turn = in_turn[i - segment.begin];
    Capture::Nodes after = takes_turn || step.writes_input ? last_in_turn : Capture::Nodes();
    for (const size_t earlier : step.after) {
      if (earlier < segment.begin) continue;
      const Capture::Nodes& nodes = tips[earlier - segment.begin];
      after.insert(after.end(), nodes.begin(), nodes.end());
    }
    capture.ContinueAfter(std::move(after));
    run_step(step);
    tips.push_back(capture.Tips());
    if (takes_turn) last_in_turn = tips.back();
  }
  return capture.Finish();
}

}  // namespace cotangent::cuda
