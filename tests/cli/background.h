// A program that runs while the test goes on.

#ifndef COTANGENT_TESTS_CLI_BACKGROUND_H_
#define COTANGENT_TESTS_CLI_BACKGROUND_H_

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <functional>
#include <string>
#include <thread>
#include <utility>

namespace cotangent {

// Whether it came true within a minute.
inline bool Eventually(const std::function<bool()>& condition) {
  for (int tries = 0; tries < 6000 && !condition(); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return condition();
}

class Background {
 public:
  // For the shell. It should end in `exec`, so that signals reach the program.
  explicit Background(std::string command) {
    std::string shell = "sh";
    std::string flag = "-c";
    const std::array<char*, 4> words = {shell.data(), flag.data(), command.data(), nullptr};
    if (posix_spawnp(&id_, "sh", nullptr, nullptr, words.data(), environ) != 0) id_ = 0;
  }
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() {
    Signal(SIGTERM);
    Wait();
  }

  void Signal(int signal) const {
    if (id_ > 0) kill(id_, signal);
  }

  // Its exit status, which is 128 and up after a signal.
  int Wait() {
    int status = 0;
    if (id_ <= 0 || waitpid(std::exchange(id_, 0), &status, 0) < 0) return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }

 private:
  pid_t id_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_TESTS_CLI_BACKGROUND_H_
