#include "cotangent/training/updaters.h"

#include "absl/strings/ascii.h"
#include "cotangent/training/step/fields.h"

namespace cotangent {
namespace {

constexpr KindNames<Updater> kNames = {"sgd",     "nesterov",  "adam",     "adamw",
                                       "amsgrad", "adabelief", "adamax",   "nadam",
                                       "adagrad", "rmsprop",   "adadelta", "noop"};

}  // namespace

std::string_view NameOf(const Updater& updater) { return kNames[updater.index()]; }

Updater ParseUpdater(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(name);
  return KindNamed<Updater>(lower == "nesterovs" ? "nesterov" : lower, kNames, "updater");
}

}  // namespace cotangent
