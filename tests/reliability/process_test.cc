// Runs at the edges of a process's life: at its exit, and across a fork.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <latch>
#include <thread>

#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

// Builds, compiles, trains, saves and loads, with a random op and a grouped convolution.
double UseEveryLayer() {
  Graph graph = Classifier({.noisy = true});
  Trainer(graph, graph.Get("loss"), Adam{}).Step(Examples(4));
  const Graph loaded = Deserialize(Serialize(graph));
  Graph grouped;
  const SDVariable y = Conv1d(grouped.Variable("x", NDArray::Ones({1, 4, 8})),
                              grouped.Variable("w", NDArray::Ones({4, 2, 3})), {.groups = 2});
  return Session(loaded).Eval(Examples(4), loaded.Get("loss")).Item() +
         Session(grouped).Eval({}, Sum(y)).Item();
}

// An atexit handler runs after the destructors of thread-local objects, and of the statics that
// were made after it was registered.
TEST(ProcessDeathTest, SessionsRunDuringExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  static double before = 0;
  const auto run_at_exit = [] {
    std::atexit([] { std::_Exit(UseEveryLayer() == before ? 7 : 1); });
    before = UseEveryLayer();
    std::exit(0);
  };
  EXPECT_EXIT(run_at_exit(), testing::ExitedWithCode(7), "");
}

TEST(ProcessDeathTest, PlansFromBeforeStillRunDuringExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // Its constructor has finished before the first run, so it is destroyed after all that runs make.
  struct Service {
    Graph graph;
    Session session{graph};
    SDVariable y;
    ~Service() { std::_Exit(session.Eval({}, y).Item() == 144 + 512 * 512 ? 7 : 1); }
  };
  const auto serve = [] {
    static Service service;
    const auto ones = [](const char* name, const Shape& shape) {
      return service.graph.Variable(name, NDArray::Ones(shape));
    };
    service.y = Sum(Conv1d(ones("x", {1, 4, 8}), ones("w", {4, 2, 3}), {.groups = 2})) +
                Sum(MatMul(ones("a", {512, 512}), Abs(ones("b", {512, 1}))));
    service.session.Eval({}, service.y);
    std::exit(0);
  };
  EXPECT_EXIT(serve(), testing::ExitedWithCode(7), "");
}

// A destructor function runs after those of all the program's static objects.
bool use_after_statics = false;
[[gnu::destructor]] void AfterStatics() {
  if (!use_after_statics) return;
  Graph graph;
  const SDVariable draws = RandomUniform(graph, {1000});
  const double mean = Session(graph, {.threads = 1}).Eval({}, Mean(Transpose(draws))).Item();
  std::_Exit(std::abs(mean - 0.5) < 0.1 ? 7 : 1);
}

// This is what a thread meets that still runs when `main` has returned.
TEST(ProcessDeathTest, NoStaticObjectIsGoneAfterExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run_after_exit = [] {
    UseEveryLayer();
    use_after_statics = true;
    std::exit(0);
  };
  EXPECT_EXIT(run_after_exit(), testing::ExitedWithCode(7), "");
}

constexpr int kWorked = 0;
constexpr int kThrew = 3;

// The child's exit status, or -1 if it hangs or crashes.
int InChildProcess(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    try {
      body();
    } catch (const Error& error) {
      std::_Exit(std::string_view(error.what()).find("forked") != std::string_view::npos ? kThrew
                                                                                         : 1);
    }
    std::_Exit(kWorked);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST(ForkTest, AChildCanUseTheModelThatAnotherThreadWasTraining) {
  Graph graph = Classifier();
  Trainer trainer(graph, graph.Get("loss"), Adam{});
  const Session session(graph);
  const Feeds batch = Examples(8192);
  trainer.Step(batch);
  const std::jthread training([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) trainer.Step(batch);
  });
  for (int i = 0; i < 10; ++i) {
    EXPECT_EQ(InChildProcess([&] {
                session.Run(batch);
                trainer.Step(batch);
                Serialize(graph);
              }),
              kWorked);
  }
}

TEST(ForkTest, AChildThrowsIfARunWouldNotEnd) {
  static std::latch entered(1);
  static std::latch released(1);
  static const CustomOp kWait({.name = "wait_for_the_fork", .kernel = [](const KernelCall&) {
                                 entered.count_down();
                                 released.wait();
                               }});
  Graph graph;
  const SDVariable y = kWait.Apply({graph.Variable("x", NDArray::Zeros({1}))})[0];
  const Session session(graph);
  const std::jthread running([&] { session.Eval({}, y); });
  entered.wait();
  EXPECT_EQ(InChildProcess([&] { graph.Get("x").SetValue(NDArray::Ones({1})); }), kThrew);
  released.count_down();
}

}  // namespace
}  // namespace cotangent
