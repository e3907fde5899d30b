// Cotangent's side of the changing-sizes suite, which benchmarks/changing_sizes.py describes.
//
//   changing_sizes MODEL THREADS [CACHED [stateful]]

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/cotangent.h"

namespace cotangent::benchmarks {
namespace {

using Run = std::function<NamedArrays(const Feeds&)>;

constexpr int kTokens = 40;
constexpr int64_t kShortestSentence = 30;
constexpr int64_t kLongestSentence = 99;
constexpr std::string_view kPast = "past_key_values";

// The cache is fed back in each run, unless `run` goes through the session that keeps it.
void Decode(const Graph& graph, const Run& run, int64_t first_cached, StatefulSession* keeper) {
  Feeds feeds;
  for (const SDVariable& x : graph.Variables(VariableKind::kPlaceholder)) {
    if (!x.name().starts_with(kPast)) continue;
    const NDArray cache =
        NDArray::Full({1, x.dim(1).value(), first_cached, x.dim(3).value()}, 0.01);
    if (keeper) {
      keeper->Set(x.name(), cache);
    } else {
      feeds[x.name()] = cache;
    }
  }
  for (int64_t cached = first_cached; cached < first_cached + kTokens; ++cached) {
    feeds["input_ids"] = NDArray::From<int64_t>({1, 1}, {cached + 1});
    feeds["attention_mask"] = NDArray::Ones({1, cached + 1}, DataType::kInt64);
    feeds["position_ids"] = NDArray::From<int64_t>({1, 1}, {cached});
    const NamedArrays results = run(feeds);
    for (auto& [name, feed] : feeds) {
      if (name.starts_with(kPast)) feed = results.at("present" + name.substr(kPast.size()));
    }
  }
}

void Speak(const Run& run) {
  for (int64_t length = kShortestSentence; length <= kLongestSentence; ++length) {
    std::vector<int64_t> phonemes(length);
    for (int64_t i = 0; i < length; ++i) phonemes[i] = (i * 7 % 100) + 3;
    run({{"input", NDArray::From({1, length}, phonemes)},
         {"input_lengths", NDArray::From<int64_t>({1}, {length})},
         {"scales", NDArray::From<float>({3}, {0, 1, 0})}});
  }
}

void Time(const std::vector<std::string>& words) {
  using Clock = std::chrono::steady_clock;
  const Graph graph = Load(words.at(1));
  const SessionOptions options = {.threads = std::stoi(words.at(2))};
  const Session session(graph, options);
  const auto keeper =
      words.size() > 4 ? std::make_unique<StatefulSession>(graph, options) : nullptr;
  std::vector<Clock::duration> times;
  const auto run = [&](const Feeds& feeds) {
    const Clock::time_point start = Clock::now();
    NamedArrays results = keeper ? keeper->Run(feeds) : session.Run(feeds);
    times.push_back(Clock::now() - start);
    return results;
  };
  if (words.size() > 3) {
    Decode(graph, run, std::stoi(words[3]), keeper.get());
  } else {
    Speak(run);
  }
  std::ranges::sort(times);
  const Clock::duration median = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::cout << R"({"median_us": )" << median / std::chrono::microseconds(1) << R"(, "peak_mb": )"
            << usage.ru_maxrss / 1024 << "}\n";
}

}  // namespace
}  // namespace cotangent::benchmarks

int main(int argc, char** argv) {
  try {
    cotangent::benchmarks::Time({argv, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "changing_sizes: " << error.what() << '\n';
    return 2;
  }
}
