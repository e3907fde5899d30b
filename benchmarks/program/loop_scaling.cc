// Times a loop or a chain of data-dependent sizes, with its gradient: `loop_scaling NAME:SIZE`. Run
// at a size and at ten times that, it shows whether time and memory grow linearly.

#include <cotangent/cotangent.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <vector>

namespace cotangent::benchmarks {
namespace {

using Values = std::vector<SDVariable>;
using Step = std::function<SDVariable(const SDVariable& i, const SDVariable& state)>;
// From x, which is [rows, 16], the fed size and the size itself.
using Build = std::function<SDVariable(const SDVariable& x, const SDVariable& n, int64_t size)>;

SDVariable Repeat(const SDVariable& count, const SDVariable& initial, const Step& step) {
  return While(
      {ZerosLike(count), initial}, [&](const Values& s) { return s[0] < count; },
      [&](const Values& s) { return Values{s[0] + 1, step(s[0], s[1])}; })[1];
}

SDVariable Recurrence(const SDVariable& x, const SDVariable& n, int64_t /*size*/) {
  return Repeat(n, x, [&](const SDVariable& i, const SDVariable& table) {
    return Put(table, {i}, Tanh(Get(table, {i - 1}) + Get(x, {i})));
  });
}

SDVariable List(const SDVariable& x, const SDVariable& n, int64_t /*size*/) {
  return Repeat(n, At(x, 0), [&](const SDVariable& i, const SDVariable& list) {
    return Concat({list, Tanh(Get(x, {i}))}, 0);
  });
}

SDVariable Filters(const SDVariable& x, const SDVariable& /*n*/, int64_t size) {
  SDVariable y = At(x, 0);
  for (int64_t i = 0; i < size; ++i) y = Tanh(Compress(y, y > -2));
  return y;
}

SDVariable LoopsInARow(const SDVariable& x, const SDVariable& n, int64_t size) {
  SDVariable y = At(x, 0);
  for (int64_t i = 0; i < size; ++i)
    y = Repeat(Minimum(n, 5), y, [](const SDVariable&, const SDVariable& v) { return Tanh(v); });
  return y;
}

SDVariable Nested(const SDVariable& y, const SDVariable& n, int64_t depth) {
  if (depth == 0) return y;
  return Cond(
      n >= depth, [&] { return Values{Nested(Tanh(y), n, depth - 1)}; },
      [&] { return Values{y}; })[0];
}

double SecondsOf(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void Time(const std::string& name, int64_t size) {
  const std::map<std::string, Build> builds = {
      {"put", Recurrence},
      {"list", List},
      {"filters", Filters},
      {"loops", LoopsInARow},
      {"branches", [](const SDVariable& x, const SDVariable& n, int64_t depth) {
         return Nested(At(x, 0), n, depth);
       }}};
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"rows", 16});
  const SDVariable n = graph.Placeholder("n", DataType::kInt64, {});
  const Feeds feeds = {{"x", NDArray::RandomNormal({size, 16}, 1)}, {"n", NDArray::Scalar(size)}};
  const Session session(graph, {.threads = 1});
  Values outputs;
  const double first = SecondsOf([&] {
    const SDVariable y = Sum(builds.at(name)(x, n, size));
    session.Eval(feeds, outputs = {y, Gradient(y, x)});
  });
  std::vector<double> times(21);
  for (double& time : times) time = SecondsOf([&] { session.Eval(feeds, outputs); });
  std::ranges::sort(times);
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  std::cout << R"({"median_us": )" << times[times.size() / 2] * 1e6 << R"(, "first_step_s": )"
            << first << R"(, "peak_mb": )" << usage.ru_maxrss / 1024 << "}\n";
}

}  // namespace
}  // namespace cotangent::benchmarks

int main(int argc, char** argv) try {
  const std::string request = argc == 2 ? argv[1] : "";
  const size_t colon = request.find(':');
  cotangent::benchmarks::Time(request.substr(0, colon), std::stoll(request.substr(colon + 1)));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "usage: loop_scaling NAME:SIZE (" << error.what() << ")\n";
  return 2;
}
