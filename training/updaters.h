// The rules that turn gradients into new weights. Their formulas and defaults are PyTorch's, and
// AdaBelief's are its paper's.
//
// Below, g is the gradient. m and v are running means of g and of g^2, by beta1 and beta2, each
// corrected for starting at zero.

#ifndef COTANGENT_TRAINING_UPDATERS_H_
#define COTANGENT_TRAINING_UPDATERS_H_

#include <string_view>
#include <variant>

#include "cotangent/training/schedules.h"

namespace cotangent {

// velocity = momentum * velocity + g;  weight -= learning_rate * velocity.
struct Sgd {
  Schedule learning_rate = 0.01;
  Schedule momentum = 0;
};

// With the same velocity:  weight -= learning_rate * (g + momentum * velocity).
struct Nesterov {
  Schedule learning_rate = 0.01;
  Schedule momentum = 0.9;
};

// weight -= learning_rate * m / (sqrt(v) + epsilon).
struct Adam {
  Schedule learning_rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

// Adam, and  weight -= learning_rate * weight_decay * weight.
struct AdamW {
  Schedule learning_rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  Schedule weight_decay = 0.01;
};

// Adam with the greatest v so far.
struct AmsGrad {
  Schedule learning_rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

// Adam in which v follows (g - m)^2, and gains epsilon in each step (Zhuang et al., 2020).
struct AdaBelief {
  Schedule learning_rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

// u = max(beta2 * u, |g| + epsilon);  weight -= learning_rate * m / u.
struct AdaMax {
  Schedule learning_rate = 0.002;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

// Adam with Nesterov's momentum, which at step t is beta1 * (1 - 0.96^(t * momentum_decay) / 2).
struct Nadam {
  Schedule learning_rate = 0.002;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double momentum_decay = 0.004;
};

// sum += g^2;  weight -= learning_rate * g / (sqrt(sum) + epsilon).
struct AdaGrad {
  Schedule learning_rate = 0.01;
  double epsilon = 1e-10;
  double initial_sum = 0;
};

// `Sgd` on g / (sqrt(s) + epsilon), where s is the running mean of g^2 by alpha. If centered, s is
// less the square of the running mean of g.
struct RmsProp {
  Schedule learning_rate = 0.01;
  double alpha = 0.99;
  double epsilon = 1e-8;
  Schedule momentum = 0;
  bool centered = false;
};

// With running means by rho:  d = g * sqrt(mean(d^2) + epsilon) / sqrt(mean(g^2) + epsilon);
// weight -= learning_rate * d.
struct AdaDelta {
  Schedule learning_rate = 1;
  double rho = 0.9;
  double epsilon = 1e-6;
};

// The gradient passes through as it is, as in SameDiff:  weight -= g. To leave a weight alone,
// freeze it.
struct NoOp {};

// Any one of the above.
using Updater = std::variant<Sgd, Nesterov, Adam, AdamW, AmsGrad, AdaBelief, AdaMax, Nadam, AdaGrad,
                             RmsProp, AdaDelta, NoOp>;

// The name of its struct in lower case: "sgd", "adamw".
std::string_view NameOf(const Updater& updater);
// That updater with its defaults. Case does not matter. Throws for any other text.
Updater ParseUpdater(std::string_view name);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_UPDATERS_H_
