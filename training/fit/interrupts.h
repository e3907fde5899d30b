// Internal.

#ifndef COTANGENT_TRAINING_FIT_INTERRUPTS_H_
#define COTANGENT_TRAINING_FIT_INTERRUPTS_H_

namespace cotangent {

// While any of these lives, SIGINT, SIGTERM, SIGHUP and SIGXCPU are noted and do not end the
// process. A SIGINT or SIGTERM that comes a second or more after the first signal does end it.
// SIGPIPE is ignored, since Ctrl-C also ends a `tee` that takes the output.
class Interrupts {
 public:
  Interrupts();
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  static bool Pending();
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_FIT_INTERRUPTS_H_
